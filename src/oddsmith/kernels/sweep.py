"""The fused pass: predictors, link and gradient, a few cached rows at a time."""

import math

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import helper, kernel
from oddsmith.kernels.elementary import reinterpret
from oddsmith.kernels.links import Batch, Link
from oddsmith.kernels.storage import Storage


@kernel
def sweep(
    storage: Storage,
    link: Link,
    n_rows: int,
    weight: Array,
    offset: Array,
    intercepts: Array,
    coefficients: Array,
    step: Array,
    sums: Array,
    gradient: Array,
    kept: Array,
    residuals: Array,
    room: Array,
    row: Array,
) -> tuple[float, float]:
    """Add to `sums` and `gradient`, and write the residuals to `kept`.

    Returns the loss, and how far `step` moves a predictor.

    An empty array stands for an absent argument. `intercepts` has a second row for the step's, if
    there is a step. `residuals` is (predictors, batch), in the precision that products are to have,
    `room` is (2 * predictors + 5, batch), and `row` holds one number for each predictor.
    """
    width, batch = residuals.shape
    predictors, changes, spare = room[:width], room[width : 2 * width], room[2 * width :]
    weights = spare[4]
    for i in range(batch):
        weights[i] = 1.0
    loss = movement = 0.0
    for first in range(0, n_rows, batch):
        count = min(batch, n_rows - first)
        if weight.size:
            given = weight[first:]
            for i in range(count):
                weights[i] = given[i]
        fill_predictors(predictors, count, intercepts[0], offset[first:])
        if coefficients.size:
            storage.forward(first, coefficients, predictors[:, :count], row)
        if len(intercepts) > 1:
            fill_predictors(changes, count, intercepts[1], offset[:0])
            storage.forward(first, step, changes[:, :count], row)
            movement = max(movement, _largest_movement(predictors, changes, weights[:count], spare))
        loss += link.apply(Batch(first, count, predictors, weights, residuals, spare), sums)
        for k in range(kept.shape[1]):
            for i in range(count):
                kept[first + i, k] = residuals[k, i]
        if gradient.size:
            storage.backward(first, residuals[:, :count], gradient, row)
    return loss, movement


@helper
def fill_predictors(predictors: Array, count: int, intercepts: Array, offset: Array) -> None:
    for k in range(len(predictors)):
        for i in range(count):
            predictors[k, i] = intercepts[k]
        if offset.size:
            for i in range(count):
                predictors[k, i] += offset[i, k]


@helper
def _largest_movement(predictors: Array, changes: Array, weights: Array, spare: Array) -> float:
    """Far out, where a probability is all but 0 or 1, a change counts relative to the predictor."""
    top, top_change = spare[0], spare[1]  # only differences between classes mean anything
    for i in range(weights.size):
        top[i], top_change[i] = -math.inf if len(predictors) > 1 else 0.0, 0.0
    for k in range(len(predictors) if len(predictors) > 1 else 0):
        for i in range(weights.size):
            top_change[i] = changes[k, i] if predictors[k, i] > top[i] else top_change[i]
            top[i] = max(top[i], predictors[k, i])
    largest = 0
    for k in range(len(predictors)):
        for i in range(weights.size):
            movement = abs(changes[k, i] - top_change[i]) / max(
                1.0, 0.1 * abs(predictors[k, i] - top[i])
            )
            # Non-negative floats order as their bits do, and a maximum of integers vectorises.
            largest = max(largest, reinterpret(movement) if weights[i] > 0 else 0)
    return float(reinterpret(largest))
