"""Probabilities, or their rates of change, summed over rows, with the derivatives of those sums."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design import Design
from oddsmith.model.state import ModelState
from oddsmith.probabilities import sigmoid, softmax

_NUMBERS_AT_ONCE = 200_000


class Response(NamedTuple):
    """For each class that is reported: a weighted sum over rows, and its derivatives."""

    total: Floats  # (classes,)
    on_shifts: Floats  # (classes, predictors), as a predictor moves alike in every row
    on_intercepts: Floats  # (classes, predictors, intercepts)
    on_columns: Callable[[Design], Floats]  # (classes, predictors, the design's columns)


def respond(
    state: ModelState, predictors: Floats, weight: Floats, direction: Floats | None = None
) -> Response:
    """The probabilities; with a `direction`, their derivatives as the predictors move along it.

    Both arrays are (predictors, rows), and `predictors` lack the intercepts.
    """
    intercepts = state.estimates.intercepts
    if state.outcome.family == "ordinal":
        return _ordinal(intercepts[0], predictors, weight, direction)
    predictors = predictors + intercepts.sum(axis=1, keepdims=True)
    if state.outcome.family == "multinomial":
        return _softmax(state, predictors, weight, direction)
    value, slope = _logistic(predictors, weight, direction)
    on_shifts = slope.sum(axis=1, keepdims=True)
    return Response(
        value,
        on_shifts,
        on_shifts[..., None][..., : intercepts.size],
        lambda design: design.transposed_product(slope).T[:, None],
    )


def _logistic(x: Floats, weight: Floats, direction: Floats | None) -> tuple[Floats, Floats]:
    """For each row of `x`: the weighted sum, and each term's slope."""
    chance, against = sigmoid(x), sigmoid(-x)
    slope = chance * against
    slope *= weight
    if direction is None:
        return chance @ weight, slope
    slope *= direction
    against -= chance
    return slope.sum(axis=1), np.multiply(slope, against, out=against)


def _ordinal(
    cuts: Floats, predictors: Floats, weight: Floats, direction: Floats | None
) -> Response:
    """A class's probability is that of passing the cut below it, less that of passing the next."""
    value, slope = _logistic(predictors - cuts[:, None], weight, direction)
    signs = np.eye(len(cuts) + 1, len(cuts), -1) - np.eye(len(cuts) + 1, len(cuts))
    total, on_cuts = signs @ value, -signs * slope.sum(axis=1)
    total[0] += weight.sum() * (direction is None)
    return Response(
        total,
        -on_cuts.sum(axis=1, keepdims=True),
        on_cuts[:, None],
        lambda design: (signs @ design.transposed_product(slope).T)[:, None],
    )


def _softmax(
    state: ModelState, predictors: Floats, weight: Floats, direction: Floats | None
) -> Response:
    """A row adds `left[c] * fitted[d] + left[d] * fitted[c]` to the pair of classes c and d.

    Class c's derivative in predictor d is minus that. In its own it is the sum of its pairs.
    """
    modelled, k = state.modelled, len(state.outcome.levels)

    def widened(by_predictor: Floats) -> Floats:
        by_class = np.zeros((k, by_predictor.shape[1]))
        by_class[modelled] = by_predictor
        return by_class

    def derivatives(halves: Floats) -> Floats:
        slopes, own = -halves - halves.swapaxes(0, 1), np.diag_indices(k)
        slopes[own] = 0.0
        slopes[own] = -slopes.sum(axis=1)
        return slopes[:, modelled]

    fitted = softmax(widened(predictors))
    if direction is None:
        total, left = fitted @ weight, fitted * (weight / 2)
    else:
        moves = widened(direction)
        left = fitted * weight * (moves - (fitted * moves).sum(axis=0))
        total = left.sum(axis=1)
    on_shifts = derivatives(left @ fitted.T)
    return Response(
        total,
        on_shifts,
        on_shifts[..., None][..., : state.estimates.intercepts.shape[1]],
        lambda design: derivatives(_crossed(design, left, fitted)),
    )


def _crossed(design: Design, left: Floats, right: Floats) -> Floats:
    """The sum over rows of `left[c] * right[d] * column j`, by c, d and j."""
    k, width = len(left), design.n_columns
    if width > 3 * k:
        return np.array([design.transposed_product(each * right).T for each in left])
    total, step = np.zeros((k * width, k)), max(_NUMBERS_AT_ONCE // (k * width or 1), 256)
    for start in range(0, design.n_rows, step):
        rows = slice(start, min(start + step, design.n_rows))
        values = design.to_array(np.arange(rows.start, rows.stop)).T.copy()
        total += (left[:, None, rows] * values).reshape(k * width, rows.stop - start) @ right.T[
            rows
        ]
    return total.reshape(k, width, k).swapaxes(1, 2)
