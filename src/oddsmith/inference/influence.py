"""What each independent unit of the data adds to the score, and how far it sways the fit.

A unit is an observation, a row of trials or a cluster. Sandwich errors, leverage and Cook's
distance are all made from these.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.scores import Score
from oddsmith.sources import Block

WHOLE = 1 - 1e-9  # a direction that one unit alone informs has no residual to correct

_NUMBERS_AT_ONCE = 200_000
_SLIGHT = 0.2  # a norm below which a series is quicker than eigenvalues


def corrected(
    whitening: Floats, score: Floats, root: Floats, power: float
) -> tuple[Floats, Floats]:
    """For a batch of `unit_sums`: each score times (identity - its information) ** -power.

    With a power of 1 that is one Newton step towards the fit without the unit. `whitening` is the
    likelihood's root, which makes the whole information the identity. The leverages come second.
    """
    score = score @ whitening
    root = (root.reshape(-1, len(whitening)) @ whitening).reshape(root.shape)
    hat, along = root @ root.mT, np.einsum("grj,gj->gr", root, score)
    norms = np.sqrt(np.einsum("grs,grs->g", hat, hat))
    is_slight = norms < _SLIGHT
    grown = _by_series(hat, along * is_slight[:, None], power, norms[is_slight].max(initial=1e-300))
    if not is_slight.all():
        shares, axes = np.linalg.eigh(hat[~is_slight])
        turned = along[~is_slight, None] @ axes * _growth(shares, power)[:, None]
        grown[~is_slight] = (turned @ axes.mT)[:, 0]
    return score + np.einsum("gr,grj->gj", grown, root), np.einsum("grr->g", hat)


def _growth(leverage: Floats, power: float) -> Floats:
    """((1 - h) ** -power - 1) / h."""
    h = np.clip(leverage, 1e-300, WHOLE)
    return np.asarray(np.expm1(-power * np.log1p(-h)) / h * (leverage < WHOLE))


def _by_series(hat: Floats, vectors: Floats, power: float, norm: float) -> Floats:
    """`_growth` of each matrix, times its vector, by the binomial series."""
    total = term = power * vectors
    for j in range(1, math.ceil(-36 / math.log(norm))):
        term = np.einsum("grs,gs->gr", hat, term) * ((power + j) / (j + 1))
        total = total + term
    return total


def binary_influences(
    likelihood: Likelihood, block: Block, power: float
) -> tuple[Floats, Floats, Floats]:
    """Where each row is a unit: its corrected residual, leverage, and whitened squared length.

    Without a `power`, the last two are empty. Categories stay codes here, so that thousands of
    levels cost no more than a few.
    """
    fitted = likelihood.probabilities(likelihood.predictors(block))
    residuals = block.weighted(np.where(block.outcome, fitted[:, 0], -fitted[:, 1]))
    if not power:
        return residuals, np.empty(0), np.empty(0)
    inverse = likelihood.inverse if likelihood.lead else np.pad(likelihood.inverse, (1, 0))
    lengths = block.design.quadratic_forms(inverse, likelihood.problem.centre)
    leverage = block.weighted(fitted[:, 0] * fitted[:, 1] * lengths)
    return residuals * (1 + leverage * _growth(leverage, power)), leverage, lengths


def unit_sums(
    likelihood: Likelihood, score: Score, block: Block, codes: Array | None
) -> Iterator[tuple[Array, Floats, Floats | None]]:
    """Batches of units: their numbers, summed scores and, if wanted, their information's roots.

    `codes` gives each row's unit, or is None if each row is one.
    """
    size, centre, predictors = score.size, likelihood.problem.centre, likelihood.predictors(block)
    weights = block.weighted(np.ones(len(predictors)))
    at_once = max(_NUMBERS_AT_ONCE // size, size * bool(score.n_roots), 512)
    at_once = -(-at_once // (score.n_roots or 1))
    for members, table in _by_size(codes, len(weights), at_once):
        total, root = np.zeros((len(table), size)), None
        is_large = table.shape[1] * score.n_roots > size  # only such units can take several turns
        information: Any = 0.0
        for start in range(0, table.shape[1], at_once):
            rows = table[:, start : start + at_once].ravel()
            values, weight = block.design.to_array(rows, centre), weights[rows]
            scores, roots = score.terms(predictors[rows], block.outcome[rows])
            total += scores.summed(values, weight, len(table))
            if roots is not None:
                root = roots.expand(values, np.sqrt(weight)).reshape(len(table), -1, size)
                information += root.mT @ root if is_large else 0.0
        yield members, total, roots_of(information) if is_large else root


def roots_of(information: Floats) -> Floats:
    """For each matrix, one whose rows' outer products sum to it."""
    # At unit diagonal, so that columns in small units keep their digits.
    scale = np.sqrt(np.einsum("gii->gi", information)).clip(1e-150)[:, None]
    effects, axes = np.linalg.eigh(information / scale / scale.mT)
    return np.asarray(np.sqrt(effects.clip(0))[:, :, None] * axes.mT * scale)


def _by_size(codes: Array | None, n_rows: int, at_once: int) -> Iterator[tuple[Array, Array]]:
    """Units of one size, and a table with a line of row numbers for each."""
    order = np.arange(n_rows)
    if codes is not None:  # several times as fast as a stable argsort
        order = np.sort(codes * np.int64(n_rows) + order) % max(n_rows, 1)
    sizes = np.ones(n_rows, int) if codes is None else np.bincount(codes)
    starts = sizes.cumsum() - sizes
    for size in np.flatnonzero(np.bincount(sizes)).tolist():
        alike, step = np.flatnonzero(sizes == size), max(1, at_once // size)
        for first in range(0, len(alike), step):
            members = alike[first : first + step]
            yield members, order[starts[members, None] + np.arange(size)]
