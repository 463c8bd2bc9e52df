"""Arithmetic on the parameters, fused where there can be millions of them."""

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel


@kernel
def solve_diagonal(
    gradient: Array,
    pull: Array,
    mean: Array,
    spread: Array,
    shares: Array,
    ridge: Array,
    moving: Array,
    balanced: bool,
    out: Array,
    shift: Array,
) -> None:
    """out = (gradient - mean * pull) / (spread * shares + ridge), and shift += mean @ out.

    Where `moving` is given and false, `out` is zero. If `balanced`, its rows sum to zero.
    """
    rows, width = gradient.shape
    if width == 1:
        total = 0.0
        for j in range(rows):
            curvature = spread[j] + ridge[j]
            value = (gradient[j, 0] - mean[j] * pull[0]) / curvature if curvature > 0 else 0.0
            out[j, 0] = value = value if moving.size == 0 or moving[j, 0] else 0.0
            total += mean[j] * value
        shift[0] += total
        return
    for j in range(rows):
        total = 0.0
        for k in range(width):
            curvature = spread[j] * shares[k] + ridge[j]
            value = (gradient[j, k] - mean[j] * pull[k]) / curvature if curvature > 0 else 0.0
            out[j, k] = value = value if moving.size == 0 or moving[j, k] else 0.0
            total += value
        level = total / width if balanced else 0.0
        for k in range(width):
            out[j, k] -= level
            shift[k] += mean[j] * out[j, k]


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
def combine(target: Array, keep: float, add: float, other: Array) -> None:
    """target = keep * target + add * other, on flat arrays."""
    for i in range(target.size):
        target[i] = keep * target[i] + add * other[i]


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
