"""Probabilities, or their rates of change, summed over rows, with the derivatives of those sums."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from oddsmith.arrays import Floats
from oddsmith.model.state import ModelState


class Response(NamedTuple):
    """For each class that is reported: a weighted sum over rows, and its derivatives."""

    total: Floats  # (classes,)
    on_intercepts: Floats  # (classes, predictors, intercepts)
    on_predictors: Floats  # (classes, predictors, rows)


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
    if state.outcome.family == "binary":
        value, slope = _logistic(predictors, direction)
        total, on_predictors = value @ weight, (slope * weight)[None]
    else:
        total, on_predictors = _softmax(state, predictors, weight, direction)
    on_intercepts = on_predictors.sum(axis=2, keepdims=True)[..., : intercepts.shape[1]]
    return Response(total, on_intercepts, on_predictors)


def _logistic(x: Floats, direction: Floats | None) -> tuple[Floats, Floats]:
    small = np.exp(-abs(x))
    large = 1 / (1 + small)
    density = small * large * large
    if direction is None:
        return expit(x), density
    rate = density * direction
    return rate, rate * np.tanh(-x / 2)


def _ordinal(
    cuts: Floats, predictors: Floats, weight: Floats, direction: Floats | None
) -> Response:
    """A class's probability is that of passing the cut below it, less that of passing the next."""
    value, slope = _logistic(predictors - cuts[:, None], direction)
    slope *= weight
    signs = np.eye(len(cuts) + 1, len(cuts), -1) - np.eye(len(cuts) + 1, len(cuts))
    total = signs @ (value @ weight)
    total[0] += weight.sum() * (direction is None)
    return Response(total, (-signs * slope.sum(axis=1))[:, None], (signs @ slope)[:, None])


def _softmax(
    state: ModelState, predictors: Floats, weight: Floats, direction: Floats | None
) -> tuple[Floats, Floats]:
    modelled, k = state.modelled, len(state.outcome.levels)

    def widened(by_predictor: Floats) -> Floats:
        by_class = np.zeros((k, by_predictor.shape[1]))
        by_class[modelled] = by_predictor
        return by_class

    fitted = softmax(widened(predictors), axis=0)
    value = fitted * weight
    if direction is not None:
        moves = widened(direction)
        moves = moves - (fitted * moves).sum(axis=0)
        value, weighted = value * moves, value
    slopes = value[:, None] * (np.eye(k)[:, modelled, None] - fitted[modelled])
    if direction is not None:
        slopes -= weighted[:, None] * (fitted * moves)[modelled]
    return value.sum(axis=1), slopes
