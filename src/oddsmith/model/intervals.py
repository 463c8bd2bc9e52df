"""Confidence intervals for predicted probabilities.

Each is Wald's for the probability's log-odds, so it stays between 0 and 1.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from msgspec import structs

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.model.products import Products
from oddsmith.model.state import ModelState
from oddsmith.probabilities import log_sigmoid, log_softmax, sigmoid, softmax
from oddsmith.tables.terms import Encoding

_NUMBERS_AT_ONCE = 500_000
_MANY_LEVELS = 24  # beyond this, looking up covariances is quicker than multiplying zeros
_NEARLY_SURE = math.log(0.99)


def critical_value(level: float) -> float:
    from statistics import NormalDist

    if not 0 < level < 1:
        raise OddsmithError(f"`level` must lie between 0 and 1, as 0.95 does, not {level!r}.")
    return NormalDist().inv_cdf((1 + level) / 2)


def dense_design(
    encoding: Encoding, values: Sequence[Any], n: int, copies: int = 1
) -> Iterator[tuple[slice, Floats]]:
    """A few rows at a time, as (columns, rows) in the model's order, with room for `copies`."""
    parts = list(zip(encoding.parts(values), encoding.part_positions, strict=True))
    step = max(_NUMBERS_AT_ONCE // (encoding.n_columns + 1) // copies, 64)
    for start in range(0, n, step):
        rows, size = slice(start, start + step), min(step, n - start)
        design = np.zeros((encoding.n_columns + 1, size))  # the code -1 lands in the spare row
        for (codes, whole), positions in parts:
            numbers: Any = 1.0 if whole is None else whole[rows]
            if codes is not None:
                design[np.append(positions, -1)[codes[rows]], np.arange(size)] = numbers
            else:
                design[positions] = numbers if numbers.ndim == 1 else numbers.toarray().T
        yield rows, design[:-1]


def against_the_rest(logs: Floats) -> Floats:
    """Each class's log-odds, from log-probabilities by class and row."""
    rest = np.log1p(-np.exp(logs))
    # Summing the other classes keeps the digits that 1 - p would lose.
    classes, rows = np.nonzero(logs > _NEARLY_SURE)
    others = logs[:, rows]
    others[classes, np.arange(len(rows))] = -np.inf
    rest[classes, rows] = np.logaddexp.reduce(others, axis=0)
    return np.asarray(logs - rest)


class _Covariances:
    """Those of a row's linear predictors, with the intercept unless the model is ordinal."""

    def __init__(self, state: ModelState) -> None:
        encoding, estimates = state.encoding, state.estimates
        self._matrix = estimates.covariance_matrix.reshape(estimates.parameters.shape * 2)
        lead = estimates.intercepts.shape[1]
        self._ones = lead * (state.outcome.family != "ordinal")
        many = [
            math.prod(len(factor.levels) for _, factor in encoding.categoricals(t)) > _MANY_LEVELS
            for t in encoding.terms
        ]
        self._dense, self._coded = (
            structs.replace(encoding, terms=tuple(compress(encoding.terms, chosen)))
            for chosen in (np.logical_not(many), many)
        )
        is_coded = np.repeat(np.array(many, bool), [x.stop - x.start for x in encoding.spans])
        self._places = np.append(np.arange(self._ones), lead + np.flatnonzero(~is_coded))
        self._coded_places = [
            lead + np.flatnonzero(is_coded)[x] for x in self._coded.part_positions
        ]
        self._blocks = self._matrix.take(self._places, 1).take(self._places, 3)

    def of(self, values: Sequence[Any], n: int) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time, as (predictors, predictors, rows)."""
        m, size = self._blocks.shape[:2]
        coded = [
            (places[codes], (codes >= 0) * (1.0 if x is None else x))
            for (codes, x), places in zip(
                self._coded.parts(values), self._coded_places, strict=True
            )
            if codes is not None
        ]
        for rows, design in dense_design(self._dense, values, n, m * m):
            design = np.vstack([np.ones((self._ones, design.shape[1])), design])
            mapped = self._blocks.reshape(m * size * m, size) @ design
            crossed = np.einsum("kjln,jn->kln", mapped.reshape(m, size, m, design.shape[1]), design)
            some = [(places[rows], x[rows]) for places, x in coded]
            for i, x in some:
                side = np.einsum(
                    "njkl,jn->kln", self._matrix[:, i[:, None], :, self._places], design
                )
                crossed += x * (side + side.swapaxes(0, 1))
                for j, y in some:
                    crossed += x * y * self._matrix[:, i, :, j].transpose(1, 2, 0)
            yield rows, crossed


class Bounds:
    """A model's intervals at one level."""

    def __init__(self, state: ModelState, level: float) -> None:
        state.need_errors("intervals")
        self._state, self._z = state, critical_value(level)
        self._covariances, self._with_cuts = _Covariances(state), None
        if state.outcome.family == "ordinal":
            n_cuts, matrix = state.estimates.intercepts.size, state.estimates.covariance_matrix
            self._with_cuts = Products(state.encoding, matrix[:n_cuts, n_cuts:])

    def of(self, values: Sequence[Any], predictors: Floats) -> Floats:
        """(the probabilities that are reported, 2, rows). `predictors` lack the intercepts."""
        state, n, k = self._state, predictors.shape[1], len(self._state.outcome.levels)
        bounds = np.empty((1 if k == 2 else k, 2, n))
        cuts = self._with_cuts
        with_cuts = None if cuts is None else cuts.of(state.encoding.parts(values), n)
        for rows, crossed in self._covariances.of(values, n):
            if with_cuts is None:
                log_odds, variance = _unordered(state, predictors[:, rows], crossed)
            else:
                pairs = _ordinal(state, predictors[:, rows], with_cuts[:, rows], crossed[0, 0])
                log_odds, variance = map(np.array, zip(*pairs, strict=True))
            margin = self._z * np.sqrt(np.maximum(variance, 0.0))
            bounds[..., rows] = sigmoid(np.stack([log_odds - margin, log_odds + margin], axis=1))
        return bounds


def _unordered(state: ModelState, predictors: Floats, crossed: Floats) -> tuple[Floats, Floats]:
    """Each class's log-odds against all the others, and their variance."""
    predictors = predictors + state.estimates.intercepts.sum(axis=1, keepdims=True)
    if len(predictors) == 1:
        return predictors, crossed[0]
    logs = log_softmax(state.by_level(predictors))
    chances, crossed = np.exp(logs), state.by_level(state.by_level(crossed).swapaxes(0, 1))
    mapped = np.einsum("kln,ln->kn", crossed, chances)
    variance = (chances * mapped).sum(axis=0) - 2 * mapped + np.einsum("kkn->kn", crossed)
    variance /= (1 - chances) ** 2
    # For the likeliest class those terms cancel, so its rivals are shared out among themselves.
    top, rivals = (logs.argmax(axis=0), np.arange(logs.shape[1])), logs.copy()
    rivals[top] = -np.inf
    slopes = softmax(rivals)
    slopes[top] = -1
    variance[top] = np.einsum("kn,kln,ln->n", slopes, crossed, slopes)
    return against_the_rest(logs), variance


def _ordinal(
    state: ModelState, predictors: Floats, with_cuts: Floats, own: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """The same, class by class. The predictor has the variance `own`."""
    cuts, covariance = state.estimates.intercepts[0], state.estimates.covariance_matrix
    n_cuts, margins = len(cuts), cuts[:, None] - predictors

    def between(a: int, b: int) -> Floats:
        return np.asarray(covariance[a, b] - with_cuts[a] - with_cuts[b] + own)

    yield margins[0], between(0, 0)
    for low, high in zip(range(n_cuts - 1), range(1, n_cuts), strict=True):
        below, above = sigmoid(margins[low]), sigmoid(-margins[high])
        gap, outside = cuts[high] - cuts[low], np.maximum(below + above, 1e-300)
        log_inside = log_sigmoid(-margins[low]) + log_sigmoid(margins[high])
        falls, rises = ((side + 1 / np.expm1(gap)) / outside for side in (below, above))
        variance = falls**2 * between(low, low) + rises**2 * between(high, high)
        variance -= 2 * falls * rises * between(low, high)
        yield log_inside + np.log(-np.expm1(-gap) / outside), variance
    yield -margins[-1], between(n_cuts - 1, n_cuts - 1)
