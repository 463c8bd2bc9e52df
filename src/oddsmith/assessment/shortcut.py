"""Many small binary fits at once, where the solver's cost for each call would outweigh the work."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats

_MOST_STEPS = 10
_SETTLED = 1e-5  # Newton's next step would be about the square of this
_LEAST_EIGENVALUE = 1e-8


class Fits(NamedTuple):
    """The solver must redo those that are not `sound`: they may be separated, or aliased."""

    coefficients: Floats
    log_odds: Floats
    sound: Array


def newton_fits(design: Floats, event: Array, weight: Floats, start: Floats) -> Fits:
    """Plain Newton steps from the log-odds `start`, to which the coefficients then add.

    `design` is (columns, rows). It, `weight` and `start` may have a leading axis of fits.
    """
    batch = np.broadcast_shapes(design.shape[:-2], weight.shape[:-1], start.shape[:-1])
    columns = np.arange(design.shape[-2])
    coefficients, log_odds = np.zeros((*batch, len(columns))), start
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            risk = 1 / (1 + np.exp(-log_odds))
            slope = design @ (weight * (event - risk))[..., None]
            hessian = (design * (weight * risk * (1 - risk))[..., None, :]) @ design.mT
            scale = hessian[..., columns, columns, None] ** -0.5
            hessian = np.nan_to_num(hessian * scale * scale.mT)
            step = scale * np.linalg.solve(hessian + 1e-12 * np.eye(len(columns)), scale * slope)
            movement = (step.mT @ design)[..., 0, :]
            coefficients, log_odds = coefficients + step[..., 0], log_odds + movement
            largest = abs(movement).max(axis=-1)
            if not (largest > _SETTLED).any():
                break
    sound = (largest <= _SETTLED) & (np.linalg.eigvalsh(hessian)[..., 0] > _LEAST_EIGENVALUE)
    return Fits(coefficients, log_odds, sound)
