"""Moving within a face: where no coefficient changes sign or leaves its bounds, all is smooth."""

from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve.penalty import Kinks


def face_of(kinks: Kinks, position: Floats, steepest: Floats) -> tuple[Array, Floats, Floats]:
    """Which coefficients may move, and their lower and upper limits on this face."""
    side = np.where(position == 0, -np.sign(steepest), np.sign(position)) * (kinks.lasso > 0)
    lower = np.where(side > 0, np.maximum(kinks.lower, 0), kinks.lower)
    upper = np.where(side < 0, np.minimum(kinks.upper, 0), kinks.upper)
    inside = (position > kinks.lower) & (position < kinks.upper)
    return (steepest != 0) | (inside & ((position != 0) | (kinks.lasso == 0))), lower, upper


def projected_search(
    product: Callable[[Floats], Array],
    position: Floats,
    steepest: Floats,
    direction: Floats,
    lower: Floats,
    upper: Floats,
) -> tuple[Floats, Array, float]:
    """Follow a Newton direction of the quadratic model, stopping each coefficient at its limit.

    Returns the new position, the change in the model's gradient, and the gain.
    """
    room = np.where(direction > 0, upper, lower) - position
    direction = np.where(room == 0, 0.0, direction)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        first_limit = float(np.where(direction != 0, room / direction, np.inf).min())
    lengths = [length for length in (1.0, 0.4, 0.1, 0.01) if length > first_limit]
    for length in [*lengths, min(1.0, first_limit * (1 + 1e-12))]:
        moved = np.clip(position + length * direction, lower, upper)
        change = moved - position
        curved = product(change)
        gain = -float(np.vdot(change, steepest + 0.5 * curved))
        if gain > 0:
            return moved, curved, gain
    return position, np.zeros_like(position), 0.0
