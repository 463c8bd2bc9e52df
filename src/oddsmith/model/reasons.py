"""The raw columns that moved each row's log-odds most from the training average."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.model.attribution import Attribution
from oddsmith.model.state import ModelState
from oddsmith.tables.expressions import Columns, Integers, evaluate

MOST_SPARSE_REASONS = 100  # the result is dense, and could dwarf sparse rows

_CELLS_AT_ONCE, _FEWEST_ROWS = 100_000, 1_000


class _Contest(NamedTuple):
    """Each row's likeliest level and its runner-up."""

    first: Integers
    second: Integers

    @classmethod
    def of(cls, predictors: Floats, probabilities: Floats) -> _Contest:
        """The runner-up is found from the predictors, since probabilities can round to 0."""
        first, others = probabilities.argmax(axis=0), predictors.copy()
        others[first, np.arange(len(first))] = -np.inf
        return cls(first, others.argmax(axis=0))

    def lead(self, by_level: Floats) -> Floats:
        """The first's less the second's, from (levels, rows) or (levels, 1)."""
        rows = np.arange(len(self.first)) % by_level.shape[1]
        return np.asarray(by_level[self.first, rows] - by_level[self.second, rows])


class _Ranked(NamedTuple):
    columns: Integers  # (reasons, rows)
    amounts: Floats
    remainder: Floats


class Explainer:
    """A row's `baseline`, amounts and `remainder` add up to its `log_odds`.

    Those are the log-odds of the event; of an ordinal outcome above its lowest level; or of the
    predicted class against the runner-up.
    """

    def __init__(self, state: ModelState, n_reasons: int) -> None:
        if (
            isinstance(n_reasons, bool)
            or not isinstance(n_reasons, int | np.integer)
            or n_reasons < 0
        ):
            raise OddsmithError(
                f"`reasons` is how many to give for each row, such as 3, not {n_reasons!r}."
            )
        population, encoding = state.need_population("reasons"), state.encoding
        self._state, self._means = state, population.means
        self._coefficients = coefficients = state.by_level(state.estimates.coefficients)
        intercepts = state.by_level(state.estimates.intercepts)
        sign = -1.0 if state.outcome.family == "ordinal" else 1.0
        self._intercepts = sign * intercepts[:, :1].sum(axis=1, keepdims=True)
        average = coefficients @ population.means + population.offset_means.sum()
        self._baselines = self._intercepts + average[:, None]
        self._attribution, names = None, [column.name for column in encoding.inputs]
        if encoding.matrix:
            names = encoding.factors[0].names
        else:
            self._attribution = Attribution(encoding, coefficients, population)
        self._names, self._n_reasons = pl.Series(names, dtype=pl.String), min(n_reasons, len(names))
        if self._attribution is None and self._n_reasons > MOST_SPARSE_REASONS:
            raise OddsmithError(
                f"A LIBSVM row can have at most {MOST_SPARSE_REASONS} reasons. Ask for fewer: "
                "`remainder` has the sum of the others."
            )

    def explain(
        self, columns: Columns, values: Sequence[Any], predictors: Floats, probabilities: Floats
    ) -> list[pl.Series]:
        """`predictors` hold the offset, and not the intercepts."""
        n, contest, against = predictors.shape[1], None, []
        predictors = self._state.by_level(predictors) + self._intercepts
        log_odds, baseline = predictors[0], np.full(n, self._baselines[0, 0])
        if self._state.outcome.family == "multinomial":
            contest = _Contest.of(predictors, probabilities)
            log_odds, baseline = contest.lead(predictors), contest.lead(self._baselines)
            against = [pl.Series("against", self._state.outcome.levels)[contest.second]]
        ranked = _Ranked(
            np.empty((self._n_reasons, n), np.uint32), np.empty((self._n_reasons, n)), np.empty(n)
        )
        if self._attribution is None:
            self._rank_features(values[0].tocsr(), contest, ranked)
            ranked.remainder[:] = log_odds - baseline - ranked.amounts.sum(axis=0)
        else:
            self._rank_columns(self._attribution, columns, values, contest, ranked)
        found = []
        for rank, (places, amounts) in enumerate(zip(*ranked[:2], strict=True), 1):
            names = self._names[places].alias(f"reason_{rank}")
            found += [names, pl.Series(f"amount_{rank}", amounts)]
        sums = {"remainder": ranked.remainder, "baseline": baseline, "log_odds": log_odds}
        return [*found, *map(pl.Series, sums, sums.values(), strict=True), *against]

    def _rank_columns(
        self,
        attribution: Attribution,
        columns: Columns,
        values: Sequence[Any],
        contest: _Contest | None,
        ranked: _Ranked,
    ) -> None:
        offsets = [evaluate(offset.expression, columns) for offset in self._state.encoding.offsets]
        n, constants = len(ranked.remainder), attribution.constants
        step = max(_CELLS_AT_ONCE // max(len(constants), 1), _FEWEST_ROWS)
        for start in range(0, n, step):
            rows, size = slice(start, start + step), min(step, n - start)
            some = [[x[rows] for x in v] if isinstance(v, list) else v[rows] for v in values]
            if contest is None:
                amounts = np.repeat(-constants, size, axis=1)
            else:
                pair = _Contest(contest.first[rows], contest.second[rows])
                amounts = constants.take(pair.second, axis=1) - constants.take(pair.first, axis=1)
            for shares, effect in attribution.effects(some, [x[rows] for x in offsets], size):
                amount = effect[0] if contest is None else pair.lead(effect)
                for column, share in shares.items():
                    amounts[column] += amount if share == 1 else share * amount
            ranked.columns[:, rows] = chosen = _largest(amounts, self._n_reasons)
            cells = chosen * size + np.arange(size)
            ranked.amounts[:, rows] = amounts.take(cells)
            amounts.put(cells, 0.0)
            ranked.remainder[rows] = amounts.sum(axis=0)

    def _rank_features(self, matrix: Any, contest: _Contest | None, ranked: _Ranked) -> None:
        by_level = self._coefficients
        pairs = np.zeros(matrix.shape[0], np.intp)
        if contest is not None:
            pairs = contest.first * len(by_level) + contest.second
        order = pairs.argsort(kind="stable")
        distinct, starts = np.unique(pairs[order], return_index=True)
        for pair, rows in zip(distinct, np.split(order, starts)[1:], strict=True):
            first, second = divmod(pair, len(by_level))
            slopes = by_level[0] if contest is None else by_level[first] - by_level[second]
            found = _largest_sparse(matrix[rows], slopes, self._means, self._n_reasons)
            ranked.columns[:, rows], ranked.amounts[:, rows] = found


def _largest(amounts: Floats, count: int) -> Array:
    """For each of the second axis, the `count` places along the first that are greatest in size.

    Sizes order as their bits do. With each place written over the lowest bits, a plain sort does
    the work of a much slower argsort, and of equal sizes the earlier comes first.
    """
    mask = (1 << len(amounts).bit_length()) - 1
    keys = np.abs(amounts).view(np.int64)
    keys |= mask
    keys -= np.arange(len(amounts))[:, None]
    ordered = np.ascontiguousarray(keys.T)
    ordered.sort(axis=1)
    return np.asarray(~ordered[:, : -count - 1 : -1].T & mask)


def _largest_sparse(matrix: Any, slopes: Floats, means: Floats, count: int) -> tuple[Array, Floats]:
    """The same for sparse rows, with the amounts. A feature that a row lacks can be a reason too.

    Such a feature has one amount in every row, so a row's candidates are its own entries and as
    many of the largest such amounts as could be needed.
    """
    matrix.sum_duplicates()
    (n, p), lengths = matrix.shape, np.diff(matrix.indptr)
    absent, needed = -slopes * means, np.minimum(lengths + count, p)
    most = max(int(needed.max(initial=0)), 1)
    order = np.argpartition(-np.abs(absent), most - 1)[:most]
    order = order[np.argsort(-np.abs(absent[order]), kind="stable")]
    rank = np.full(p, p)
    rank[order] = np.arange(most)

    starts, owners = needed.cumsum() - needed, np.repeat(np.arange(n), lengths)
    rows = np.repeat(np.arange(n), needed)
    features = order[np.arange(len(rows)) - starts[rows]]
    amounts = absent[features]
    own = slopes[matrix.indices] * (matrix.data - means[matrix.indices])
    listed = rank[matrix.indices] < needed[owners]
    amounts[starts[owners[listed]] + rank[matrix.indices[listed]]] = own[listed]
    rows = np.append(rows, owners[~listed])
    features, amounts = (
        np.append(features, matrix.indices[~listed]),
        np.append(amounts, own[~listed]),
    )

    ranking = np.lexsort((-np.abs(amounts), rows))
    sizes = np.bincount(rows, minlength=n)
    chosen = ranking[sizes.cumsum() - sizes + np.arange(count)[:, None]]
    return features[chosen], amounts[chosen]
