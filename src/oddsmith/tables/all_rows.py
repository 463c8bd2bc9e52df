"""The training rows in all their shards, and the statistics that an encoding is learned from.

None of them depends on how the rows are split.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, distinct, scrambled
from oddsmith.shards import Held, Shards
from oddsmith.tables.census import Census, LevelCounts
from oddsmith.tables.expressions import Expression, Mask, Name, evaluate
from oddsmith.tables.quantiles import Weighted, quantiles
from oddsmith.tables.rows import ROWS_WORTH_THREADS, Rows, keys_of, take

_KEYS_IN_A_SHARD = 1 << 21


class Amount(NamedTuple):
    """The rows' total `weight`. Times `scale`, weights count rows: fractions only compare them."""

    weight: float
    scale: float
    has_fractions: bool = False


@dataclass(frozen=True)
class AllRows:
    """Every statistic counts a row `weight` times, except the `census` and its `sizes` by shard."""

    shards: Shards[Rows]
    census: Census
    sizes: list[int]
    names: Collection[str]
    is_weighted: bool = False

    @classmethod
    def of(cls, shards: Shards[Rows], names: Collection[str]) -> AllRows:
        shards = shards.keep()
        numbered = shards.map(lambda rows, index: (index, rows), range(len(shards)))
        census, sizes = numbered.sum(lambda pair: (Census.of(pair[1]), [(pair[0], pair[1].n)]))
        return cls(shards, census, [size for _, size in sorted(sizes)], names)

    @classmethod
    def held(cls, rows: Rows) -> AllRows:
        """Without a census of the columns."""
        census = Census(rows.n, Counter(), {}, {})
        return cls(Held([rows]), census, [rows.n], [*rows.columns], rows.weight is not None)

    @property
    def n(self) -> int:
        return self.census.n

    def sum[Sums: tuple[Any, ...]](self, function: Callable[[Rows], Sums]) -> Sums:
        """For a function that reads a few columns."""
        return self.shards.sum(function, is_narrow=True)

    def first(self, name: str, test: Callable[[Any], Mask]) -> tuple[str, Any]:
        """Where a column first passes a test, which it must somewhere, and its value there."""

        def visit(rows: Rows) -> tuple[str, Any] | None:
            found = np.flatnonzero(test(values := rows.columns[name]))[:1]
            return (rows.place(found[0]), take(values, found)[0][()]) if found.size else None

        return next(filter(None, self.shards.each(visit, is_narrow=True)))

    def select(self, test: Callable[[Rows], Mask]) -> AllRows:
        return replace(AllRows.of(self._where(test), self.names), is_weighted=self.is_weighted)

    def divide(self, test: Callable[[Rows], Mask]) -> tuple[AllRows, AllRows]:
        """The rows that pass a test, and the others, which have no census."""
        passed, others = self.select(test), self._where(lambda rows: ~test(rows)).keep()
        sizes = [whole - own for whole, own in zip(self.sizes, passed.sizes, strict=True)]
        return passed, AllRows(others, Census(sum(sizes), Counter(), {}, {}), sizes, self.names)

    def _where(self, test: Callable[[Rows], Mask]) -> Shards[Rows]:
        return self.shards.map(lambda rows: rows.select(np.flatnonzero(test(rows))))

    def only(self, names: Collection[str]) -> AllRows:
        return replace(self, shards=self.shards.map(lambda rows: rows.only(names)), names=names)

    def weighted(self, weight: Callable[[Rows], Floats]) -> AllRows:
        shards = self.shards.map(lambda rows: replace(rows, weight=weight(rows)))
        return replace(self, shards=shards, is_weighted=True)

    @cached_property
    def amount(self) -> Amount:
        if not self.is_weighted:
            return Amount(self.n, 1.0)

        def visit(rows: Rows) -> tuple[int, float, int]:
            weight = np.asarray(rows.weight)
            return rows.n, float(weight.sum()), int((weight % 1).any())

        n, weight, fractions = self.sum(visit)
        return Amount(weight, n / weight if fractions else 1.0, fractions > 0)

    def repeated(self, expression: Expression) -> Callable[[Rows], Weighted]:
        """A function that gives a shard's values, and how many rows each stands for."""
        return partial(_repeated, expression, self.amount.scale)

    def levels(
        self,
        expression: Expression,
        weight: Callable[[Rows], Floats | None] | None = None,
        most: float = np.inf,
    ) -> LevelCounts:
        """By rows, unless a `weight` is given."""
        known = self.census.labels.get(expression.name) if isinstance(expression, Name) else None
        if known and known.is_complete and weight is None:
            return known

        def visit(rows: Rows) -> tuple[LevelCounts]:
            values = evaluate(expression, rows.columns)
            return (LevelCounts(values, weight(rows) if weight else None, most),)

        return self.sum(visit)[0]

    def distinct(self, values: Callable[[Rows], Array]) -> Shards[Array]:
        """Each different value once, spread over some shards. They must take eight bytes."""
        if self.shards.is_held:
            return Held([distinct(np.concatenate(self.shards.each(values)))])
        count = self.n // _KEYS_IN_A_SHARD + 1

        def split(rows: Rows) -> list[Array]:
            own = distinct(values(rows) + 0)  # -0.0 is 0.0
            homes = (scrambled(own.view(np.int64)) % count).astype(np.intp)
            return np.split(own[homes.argsort()], np.bincount(homes, minlength=count).cumsum()[:-1])

        return self.shards.regroup(split, count).map(lambda own: distinct(np.concatenate(own)))

    def n_distinct(self, name: str) -> int:
        """Missing values aside."""
        if (known := self.census.labels.get(name)) and known.is_complete:
            return len(known.sizes)
        keys = self.distinct(lambda rows: keys_of(rows.columns[name]))
        return int(keys.sum(lambda own: (len(own),), True)[0]) - bool(self.census.missing[name])

    def count_values(self, expression: Expression, most: int) -> int:
        """How many different values it has, up to `most`."""

        def visit(rows: Rows) -> tuple[list[Floats]]:
            x = evaluate(expression, rows.columns)
            found = np.unique(x[: 20 * most])
            return ([(found if len(found) >= most else np.unique(x))[:most].copy()],)

        return min(most, len(np.unique(np.concatenate(self.sum(visit)[0]))))

    def mean(self, expression: Expression) -> float:
        values = self.repeated(expression)
        return float(self.sum(lambda rows: (_total(*values(rows)),))[0]) / self.n_repeats

    def sd(self, expression: Expression, mean: float) -> float:
        values, n = self.repeated(expression), self.n_repeats

        def visit(rows: Rows) -> tuple[float]:
            x, repeats = values(rows)
            return (_total((x - mean) ** 2, repeats),)

        return float(np.sqrt(self.sum(visit)[0] / max(n - 1, 1)))

    @property
    def n_repeats(self) -> float:
        return self.amount.weight * self.amount.scale

    def quantiles(self, expressions: Sequence[Expression], probabilities: Floats) -> Floats:
        variables = list(map(self.repeated, expressions))
        is_narrow, is_long = 2 * len(variables) < len(self.names), self.n >= ROWS_WORTH_THREADS
        return quantiles(self.shards, variables, probabilities, is_narrow, is_long)


def positions_by_shard(positions: Array, sizes: Sequence[int]) -> list[Array]:
    """Ascending positions among all the rows, as positions within each shard."""
    ends = np.cumsum(sizes)
    pieces = np.split(positions, positions.searchsorted(ends[:-1]))
    return [own - start for own, start in zip(pieces, ends - sizes, strict=True)]


def _repeated(expression: Expression, scale: float, rows: Rows) -> Weighted:
    return evaluate(expression, rows.columns), rows.repeats(scale)


def _total(x: Floats, repeats: Any) -> float:
    return float((x if repeats is None else x * repeats).sum())
