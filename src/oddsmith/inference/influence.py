"""What each independent unit of the data adds to the score, and how far it sways the fit.

A unit is an observation, a row of trials or a cluster. Sandwich errors, leverage and Cook's
distance are all made from these.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.scores import Loadings, probabilities, row_terms
from oddsmith.sources import Block

_NUMBERS_AT_ONCE = 200_000
_WHOLE = 1 - 1e-9  # a direction that one unit alone informs has no residual to correct


class Units(NamedTuple):
    """`codes` gives each row's unit, or is None if each row is one.

    A row counts `weight` times within its unit, and a unit stands for `copies` independent ones.
    """

    codes: Array | None
    weight: Floats
    copies: Floats


class Influence(NamedTuple):
    """Some units. Their `scores` are whitened: the information is the identity matrix."""

    units: Array
    scores: Floats
    leverage: Floats | None


def influences(
    likelihood: Likelihood, block: Block, units: Units, power: float
) -> Iterator[Influence]:
    """Each unit's score, times (identity - its information) to the minus `power`.

    With a power of 1 that is one Newton step towards the fit without the unit.
    """
    scores, roots = row_terms(likelihood, block, with_roots=power > 0)
    sums = unit_sums(block, likelihood.problem.centre, units, scores, roots if power else None)
    for members, score, root in sums:
        yield Influence(members, *corrected(likelihood, score, root, power))


def corrected(
    likelihood: Likelihood, score: Floats, root: Floats | None, power: float
) -> tuple[Floats, Floats | None]:
    """The scores and leverages of `influences`, from a batch of `unit_sums`."""
    score = score @ likelihood.root
    if root is None:
        return score, None
    root = (root.reshape(-1, likelihood.size) @ likelihood.root).reshape(root.shape)
    shares, axes = np.linalg.eigh(root @ root.mT)
    along = (root @ score[:, :, None]).mT @ axes * _growth(shares, power)[:, None]
    return score + (along @ axes.mT @ root)[:, 0], shares.sum(axis=1)


def _growth(leverage: Floats, power: float) -> Floats:
    """((1 - h) ** -power - 1) / h."""
    h = np.clip(leverage, 1e-300, _WHOLE)
    return np.asarray(np.expm1(-power * np.log1p(-h)) / h * (leverage < _WHOLE))


def binary_influences(
    likelihood: Likelihood, block: Block, weight: Floats, power: float
) -> tuple[Floats, Floats | None]:
    """Where each row is a unit: its corrected residual, and its whitened values' squared length.

    Categories stay codes here, so that thousands of levels cost no more than a few.
    """
    fitted = probabilities(likelihood, block)
    residuals = weight * np.where(block.outcome, fitted[:, 0], -fitted[:, 1])
    if not power:
        return residuals, None
    inverse = np.pad(likelihood.inverse, (1 - likelihood.lead, 0))
    lengths = block.design.quadratic_forms(inverse, likelihood.problem.centre)
    leverage = weight * fitted[:, 0] * fitted[:, 1] * lengths
    return residuals * (1 + leverage * _growth(leverage, power)), lengths


def unit_sums(
    block: Block, centre: Floats, units: Units, scores: Loadings, roots: Loadings | None = None
) -> Iterator[tuple[Array, Floats, Floats | None]]:
    """Batches of units: their numbers, summed scores and, if wanted, their information's roots."""
    size = scores.intercepts.shape[2] + len(centre) * scores.products.shape[2]
    per_row = size * (1 if roots is None else 1 + roots.products.shape[1])
    at_once = max(_NUMBERS_AT_ONCE // per_row, 256)
    for members, table in _by_size(units.codes, block.design.n_rows, at_once):
        score = np.zeros((len(table), size))
        root: Floats = np.empty((len(table), 0, size))
        for start in range(0, table.shape[1], at_once):
            rows = table[:, start : start + at_once].ravel()
            values, weight = block.design.to_array(rows, centre), units.weight[rows]
            score += scores.expand(rows, values, weight).reshape(len(table), -1, size).sum(axis=1)
            if roots is not None:
                more = roots.expand(rows, values, np.sqrt(weight)).reshape(len(table), -1, size)
                root = np.concatenate([root, more], axis=1) if start else more
                if root.shape[1] > size:
                    root = np.asarray(np.linalg.qr(root, mode="r"))
        yield members, score, None if roots is None else root


def _by_size(codes: Array | None, n_rows: int, at_once: int) -> Iterator[tuple[Array, Array]]:
    """Units of one size, and a table with a line of row numbers for each."""
    order = np.arange(n_rows) if codes is None else np.argsort(codes, kind="stable")
    sizes = np.ones(n_rows, int) if codes is None else np.bincount(codes)
    starts = sizes.cumsum() - sizes
    for size in np.flatnonzero(np.bincount(sizes)).tolist():
        alike, step = np.flatnonzero(sizes == size), max(1, at_once // size)
        for first in range(0, len(alike), step):
            members = alike[first : first + step]
            yield members, order[starts[members, None] + np.arange(size)]
