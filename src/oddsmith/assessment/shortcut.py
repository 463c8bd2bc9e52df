"""Many small fits at once, where the solver's cost for each call would outweigh the work."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats

MOST_CELLS = 120_000  # in a design, beyond which the solver is as quick

_MOST_STEPS = 10
_SETTLED = 1e-5  # Newton's next step would be about the square of this
_LEAST_EIGENVALUE = 1e-8


class Fits(NamedTuple):
    """The solver must redo those that are not `sound`: they may be separated, or aliased."""

    coefficients: Floats
    log_odds: Floats
    sound: Array


def newton_fits(
    design: Floats,
    event: Array,
    weight: Floats,
    start: Floats,
    amend: Callable[[Floats, Floats, Floats], None] | None = None,
) -> Fits:
    """Plain Newton steps from the log-odds `start`, to which the coefficients then add.

    `design` is (columns, rows). It, `weight` and `start` may have a leading axis of fits.
    `amend(coefficients, slope, hessian)` adds any part of the likelihood that needs no rows.
    """
    batch = np.broadcast_shapes(design.shape[:-2], weight.shape[:-1], start.shape[:-1])
    columns = np.arange(design.shape[-2])
    coefficients, log_odds = np.zeros((*batch, len(columns))), start
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            risk = 1 / (1 + np.exp(-log_odds))
            slope = design @ (weight * (event - risk))[..., None]
            hessian = (design * (weight * risk * (1 - risk))[..., None, :]) @ design.mT
            if amend is not None:
                amend(coefficients, slope, hessian)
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


def ordinal_fits(
    columns: Floats, classes: Array, weight: Floats, score: Floats, cuts: Floats
) -> Fits:
    """As `newton_fits`, from a score and cuts. The coefficients start with the cuts' changes.

    A row is two binary ones, for reaching its class and for not passing it: see `Ordinal`.
    """
    n_cuts = cuts.shape[-1]
    reaches, stays = np.flatnonzero(classes > 0), np.flatnonzero(classes < n_cuts)
    rows, cut = np.r_[reaches, stays], np.r_[classes[reaches] - 1, classes[stays]]
    at_cut = np.broadcast_to(np.eye(n_cuts)[:, cut], (*columns.shape[:-2], n_cuts, len(cut)))
    design = np.concatenate([at_cut, columns[..., rows]], axis=-2)
    inner = weight @ (classes[:, None] == np.arange(1, n_cuts))
    differences = -np.diff(np.eye(n_cuts, design.shape[-2]), axis=0)

    def add_gaps(coefficients: Floats, slope: Floats, hessian: Floats) -> None:
        gaps = coefficients @ differences.T - np.diff(cuts)
        pull = np.where(gaps > 0, inner / np.expm1(gaps), np.nan)
        slope += (pull @ differences)[..., None]
        hessian += (differences.T * (pull / -np.expm1(-gaps))[..., None, :]) @ differences

    event, start = np.arange(len(rows)) < len(reaches), score[..., rows] + cuts[..., cut]
    coefficients, _, sound = newton_fits(design, event, weight[..., rows], start, add_gaps)
    movement = coefficients[..., None, n_cuts:] @ columns
    return Fits(coefficients, score + movement[..., 0, :], sound)
