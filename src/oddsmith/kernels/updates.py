"""Arithmetic on the parameters, fused where there can be millions of them."""

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel


@kernel
def scale_centred(gradient: Array, pull: Array, mean: Array, scale: Array, out: Array, shift: Array) -> None:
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
def descend_coordinates(
    hessian: Array, limits: Array, most_rounds: int, enough: float, position: Array, slope: Array
) -> bool:
    """Coordinate descent on a quadratic with L1 terms and bounds (Friedman et al. 2010).

    `limits` has a row each for the L1 weights and the lower and upper bounds. `slope` is the
    quadratic's gradient at `position`; both are updated. Returns whether a round's gain fell to
    the share `enough` of the total.
    """
    total = 0.0
    for _ in range(most_rounds):
        gain = 0.0
        for j in range(position.size):
            curvature = hessian[j, j]
            if curvature <= 0:
                continue
            pull = curvature * position[j] - slope[j]
            shrunk = max(abs(pull) - limits[0, j], 0.0) / curvature
            moved = min(max(shrunk if pull > 0 else -shrunk, limits[1, j]), limits[2, j])
            change = moved - position[j]
            if change != 0:
                position[j] = moved
                gain += curvature * change * change
                row = hessian[j]
                for i in range(slope.size):
                    slope[i] += change * row[i]
        total += gain
        if gain <= enough * total:
            return True
    return False
