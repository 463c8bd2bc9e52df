"""Arithmetic on the parameters, fused where there can be millions of them."""

import math

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel


@kernel
def scale_centred(
    gradient: Array, pull: Array, mean: Array, scale: Array, out: Array, shift: Array
) -> None:
    """out = (gradient - mean * pull) * scale, and shift += the column sums of mean * out."""
    rows, width = gradient.shape
    if width == 1:
        total = 0.0
        for j in range(rows):
            value = (gradient[j, 0] - mean[j, 0] * pull[0]) * scale[j, 0]
            out[j, 0] = value
            total += mean[j, 0] * value
        shift[0] += total
        return
    for j in range(rows):
        for k in range(width):
            value = (gradient[j, k] - mean[j, k] * pull[k]) * scale[j, k]
            out[j, k] = value
            shift[k] += mean[j, k] * value


@kernel
def centre_gradient(gradient: Array, centre: Array, lead: int) -> None:
    for k in range(gradient.shape[1] if lead else 0):
        pull = 0.0
        for j in range(lead):
            pull += gradient[j, k]
        for j in range(centre.size):
            gradient[lead + j, k] -= centre[j] * pull


@kernel
def shift_intercepts(parameters: Array, centre: Array, lead: int, sign: float) -> None:
    """Add `sign` times the centre's predictor, without intercepts, to each intercept."""
    for k in range(parameters.shape[1] if lead else 0):
        total = 0.0
        for j in range(centre.size):
            total += centre[j] * parameters[lead + j, k]
        for j in range(lead):
            parameters[j, k] += sign * total


@kernel
def recur(
    probes: Array, updates: Array, order: Array, bends: Array, weights: Array, vector: Array
) -> None:
    """Either of L-BFGS's two loops, over the rows in `order`. Changes `weights` and `vector`."""
    for place in order:
        probe, update, total = probes[place], updates[place], vector.dtype.type(0)
        for j in range(vector.size):
            total += probe[j] * vector[j]
        weights[place] -= total / bends[place]
        weight = weights[place]
        for j in range(vector.size):
            vector[j] += weight * update[j]


@kernel
def level_rows(values: Array) -> None:
    """Make each row sum to zero."""
    for j in range(len(values)):
        total = 0.0
        for k in range(values.shape[1]):
            total += values[j, k]
        for k in range(values.shape[1]):
            values[j, k] -= total / values.shape[1]


@kernel
def add_ridge(ridge: Array, direction: Array, product: Array) -> float:
    """product += ridge * direction. Returns the sum of ridge * direction**2."""
    total = 0.0
    if direction.shape[1] == 1:
        for j in range(len(direction)):
            product[j, 0] += ridge[j, 0] * direction[j, 0]
            total += ridge[j, 0] * direction[j, 0] * direction[j, 0]
        return total
    for j in range(len(direction)):
        for k in range(direction.shape[1]):
            product[j, k] += ridge[j, 0] * direction[j, k]
            total += ridge[j, 0] * direction[j, k] * direction[j, k]
    return total


@kernel
def measure_pressure(
    parameters: Array, gradient: Array, lasso: Array, lower: Array, upper: Array, out: Array
) -> None:
    """Each row's steepest allowed slope over its L1 weight; infinity if it is not held at zero."""
    for j in range(out.size):
        push, held = 0.0, lasso[j, 0] > 0
        for k in range(gradient.shape[1]):
            push = max(
                push, gradient[j, k] * (lower[j, 0] < 0), -gradient[j, k] * (upper[j, 0] > 0)
            )
            held &= parameters[j, k] == 0
        out[j] = push / lasso[j, 0] if held else math.inf


@kernel
def add_diagonal(
    matrix: Array, weight: float, ridge: Array, jitter: float, out: Array, diagonal: Array
) -> None:
    """out = weight * matrix + diag(ridge), on and above a diagonal that is raised by `jitter`."""
    # A pinned coefficient's ridge is beyond float32's range.
    most = 1e36 if out.itemsize == 4 else math.inf
    for i in range(len(out)):
        source, target = matrix[i, i:], out[i, i:]
        for j in range(target.size):
            target[j] = weight * source[j]
        value = weight * source[0] + ridge[i]
        diagonal[i] = 1.0 if value <= 0 else most if value > most else value
        target[0] = diagonal[i] * (1 + jitter)
