"""Confidence intervals for predicted probabilities.

Each is Wald's for the probability's log-odds, so it stays between 0 and 1.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.model.state import ModelState
from oddsmith.tables.terms import Encoding

_NUMBERS_AT_ONCE = 500_000
_FAR = 700.0  # a log-odds beyond which exp() overflows


def critical_value(level: float) -> float:
    from statistics import NormalDist

    if not 0 < level < 1:
        raise OddsmithError(f"`level` must lie between 0 and 1, as 0.95 does, not {level!r}.")
    return NormalDist().inv_cdf((1 + level) / 2)


def dense_design(
    encoding: Encoding, values: Sequence[Any], n: int
) -> Iterator[tuple[slice, Floats]]:
    """A few rows at a time, as (columns, rows) in the model's order."""
    parts = list(zip(encoding.parts(values), encoding.part_positions, strict=True))
    step = max(_NUMBERS_AT_ONCE // max(encoding.n_columns, 1), 64)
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


def probability_bounds(
    state: ModelState, values: Sequence[Any], predictors: Floats, z: float
) -> Floats:
    """(2, the probabilities that are reported, rows). `predictors` lack the intercepts."""
    n, levels = predictors.shape[1], state.outcome.levels
    bounds = np.empty((2, 1 if len(levels) == 2 else len(levels), n))
    family = _ordinal if state.outcome.family == "ordinal" else _unordered
    for rows, design in dense_design(state.encoding, values, n):
        for k, (log_odds, variance) in enumerate(family(state, design, predictors[:, rows])):
            margin = z * np.sqrt(np.maximum(variance, 0.0))
            bounds[:, k, rows] = 1 / (1 + np.exp([margin - log_odds, -margin - log_odds]))
    return bounds


def _unordered(
    state: ModelState, design: Floats, predictors: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Each class's log-odds against all the others, and their variance."""
    estimates, reference = state.estimates, state.outcome.reference
    if estimates.intercepts.size:
        design = np.vstack([np.ones(design.shape[1]), design])
        predictors = predictors + estimates.intercepts
    m, size = estimates.parameters.shape
    blocks = estimates.covariance_matrix.reshape(m, size, m * size)
    crossed = np.array(
        [
            np.einsum("ljn,jn->ln", (block.T @ design).reshape(m, size, -1), design)
            for block in blocks
        ]
    )
    if m == 1:
        yield predictors[0], crossed[0, 0]
        return
    predictors = state.by_level(predictors)
    for k in range(m + 1):
        rivals = predictors.copy()
        rivals[k] = -np.inf
        top = rivals.max(axis=0)
        slopes = np.exp(rivals - top)
        total = slopes.sum(axis=0)
        slopes[k] = -total
        slopes = np.delete(slopes / total, reference, axis=0)
        variance = np.einsum("kn,kln,ln->n", slopes, crossed, slopes)
        yield predictors[k] - top - np.log(total), variance


def _ordinal(
    state: ModelState, design: Floats, predictors: Floats
) -> Iterator[tuple[Floats, Floats]]:
    cuts, covariance = state.estimates.intercepts[0], state.estimates.covariance_matrix
    n_cuts, mapped = len(cuts), covariance[:, len(cuts) :] @ design
    with_cuts, own = mapped[:n_cuts], (mapped[n_cuts:] * design).sum(axis=0)
    margins = cuts[:, None] - predictors

    def between(a: int, b: int) -> Floats:
        return np.asarray(covariance[a, b] - with_cuts[a] - with_cuts[b] + own)

    yield margins[0], between(0, 0)
    for low, high in zip(range(n_cuts - 1), range(1, n_cuts), strict=True):
        below, above = (
            1 / (1 + np.exp(np.clip(x, -_FAR, _FAR))) for x in (-margins[low], margins[high])
        )
        gap, outside = cuts[high] - cuts[low], below + above
        log_inside = -np.logaddexp(0, margins[low]) - np.logaddexp(0, -margins[high])
        falls, rises = ((side + 1 / np.expm1(gap)) / outside for side in (below, above))
        variance = falls**2 * between(low, low) + rises**2 * between(high, high)
        variance -= 2 * falls * rises * between(low, high)
        yield log_inside + np.log(-np.expm1(-gap) / outside), variance
    yield -margins[-1], between(n_cuts - 1, n_cuts - 1)
