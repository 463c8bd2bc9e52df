"""The query's middle: the terms, added up in one step if they fit, and else as running totals."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.export import guards
from oddsmith.export.dialects import BREAK, case, chain
from oddsmith.export.operations import Operations
from oddsmith.export.plan import Block, Node, Plan
from oddsmith.export.sizes import MOST, sizes

_MOST_JOINS = 16  # in one step; SQLite allows 63


class Predictors:
    """A running total is taken whenever `most_values` have been named, to keep the steps narrow."""

    def __init__(
        self, operations: Operations, plan: Plan, blocks: Sequence[Block], most_values: int
    ) -> None:
        self.operations, self.steps, self.dialect = operations, operations.steps, operations.dialect
        self.plan, self.blocks, self.most_values = plan, blocks, most_values
        # Where a sum must not overflow, its terms are divided by a power of two, which is exact.
        self._scale = 1
        if self.dialect.traps_overflow:
            terms = (term for block in blocks for term in block.tables.items())
            n_large = sum(sizes(x)[1] * _extremes(table)[1] > 1e290 for x, table in terms)
            self._scale = 1 << n_large.bit_length() if n_large > 1 else 1
        self._over = f" / {self._scale}" if self._scale > 1 else ""

    def totals(self, gate: list[str]) -> list[str]:
        """The name of each predictor, NULL unless finite. The `gate` is added to the first."""
        dialect = self.dialect
        sums = [
            [dialect.typed(dialect.number(x)) + self._over] if x else []
            for x in self.plan.intercepts.tolist()
        ]
        sums[0] += gate
        for terms in itertools.chain.from_iterable(map(self._terms, self.blocks)):
            if self.steps.n_values >= self.most_values or self.steps.n_joins > _MOST_JOINS:
                sums = [[name] for name in self._close(sums, "subtotal", "subtotals")]
            for k, term in terms:
                sums[k].append(term)
        totals = self._close(sums, "sum", "sums")
        if not dialect.infinity:
            return totals
        limit = repr(MOST / self._scale) if self._over else dialect.infinity
        times = f" * {self._scale}" if self._over else ""
        finite = [case([(f"ABS({x}) < {limit}", x + times)]) for x in totals]
        return self.steps.finish("score", "scores", self.plan.names, finite)

    def _close(self, sums: list[list[str]], label: str, title: str) -> list[str]:
        zero = self.dialect.typed(self.dialect.number(0.0))
        totals = [chain(terms or [zero], f"{BREAK}+ ") for terms in sums]
        totals = [total.replace(f"{BREAK}+ -", f"{BREAK}- ") for total in totals]
        self.operations.forget()
        return self.steps.finish(label, title, self.plan.names, totals)

    def _terms(self, block: Block) -> Iterator[list[tuple[int, str]]]:
        """For each value, what it adds to each predictor that it moves."""
        moved = {value: _moved(table) for value, table in block.tables.items()}
        tables = [table[..., moved[value]] for value, table in block.tables.items()]
        factors: Iterator[str]
        if block.keys:
            factors = iter(self.operations.lookups.columns(block.keys, np.concatenate(tables, -1)))
        else:
            factors = (self.dialect.number(x) for table in tables for x in table.tolist())
        for (value, predictors), table in zip(moved.items(), tables, strict=True):
            times = "" if value == 1.0 else f" * {self._value(value, table)}"
            yield [(k, next(factors) + times + self._over) for k in predictors]

    def _value(self, value: Node, table: Floats) -> str:
        operations = self.operations
        if self.dialect.traps_overflow:
            (least, most), (low, high) = _extremes(table), sizes(value)
            if low * least < guards.TINY or high * most > MOST:
                safe = guards.summand(operations.named(value), least, most)
                return self.steps.define(f"{operations.label(value)} safe", safe)
        return operations.named(value) if table.shape[-1] > 1 else operations.inline(value)


def _moved(table: Floats) -> list[int]:
    """A term that moves no predictor stays in the first, where a missing value still tells."""
    moves = (np.abs(table) > 0).reshape(-1, table.shape[-1]).any(axis=0)
    return [int(k) for k in np.flatnonzero(moves)] or [0]


def _extremes(table: Floats) -> tuple[float, float]:
    size = np.abs(table[np.abs(table) > 0])
    return (float(size.min()), float(size.max())) if len(size) else (1.0, 1.0)
