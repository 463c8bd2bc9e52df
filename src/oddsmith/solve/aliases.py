"""Columns that are linear combinations of the intercept and of earlier columns."""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.aliasing import factor_skipping
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Problem
from oddsmith.sources import Block

# Beyond this, the Gram matrix costs more than the fit.
MOST_COLUMNS = 4000
_CLEARLY_INDEPENDENT = 1e-4

NONE = np.empty(0, np.int64)


def find_aliases(problem: Problem, candidates: Array) -> Array:
    """Those of the candidate columns that add nothing to the candidates before them."""
    if not 0 < len(candidates) <= MOST_COLUMNS:
        return NONE
    if len(candidates) < problem.design.n_columns:
        problem = problem.columns(candidates)
    design, centre, skip = problem.design, problem.centre, int(problem.lead == 0)
    # Columns that are independent on some rows are so on all.
    stride = design.n_rows // (3 * design.n_columns + 500) if design.is_dense else 1
    if problem.source.is_held and _are_independent(problem, stride):
        return NONE
    if problem.totals.all() and problem.sample and _are_independent(problem.sample, 1):
        return NONE

    # One extreme row would make all the columns that it is extreme in look alike.
    spread = design.typical_spread()
    signs = np.random.default_rng(0).uniform(0.5, 1.5, len(spread))
    mixture = np.divide(signs, spread, out=np.zeros(len(spread)), where=spread > 0)[:, None]

    def tamed_gram(block: Block) -> tuple[Floats]:
        distance = (block.design.product(mixture)[:, 0] - centre @ mixture) / (30 * len(spread))
        return _gram(block, 1 / (1 + distance**2), centre)

    matrix = _unit_diagonal(problem.source.sum(tamed_gram)[0][skip:, skip:])
    skipped = np.zeros(len(matrix), bool)
    factor_skipping(matrix, np.empty(len(matrix)), skipped)
    return np.asarray(candidates[skipped[1 - skip :]])


def _gram(block: Block, weights: Floats, centre: Floats) -> tuple[Floats]:
    weights = weights * (block.weight > 0) if block.weight.size else weights
    return (block.design.gram(weights, centre),)


def _are_independent(problem: Problem, stride: int) -> bool:
    """Clearly so, on every `stride`-th row."""

    def visit(block: Block) -> tuple[Floats]:
        block = block.rows(np.arange(0, block.design.n_rows, stride)) if stride > 1 else block
        return _gram(block, np.ones(block.design.n_rows), centre)

    centre, skip = problem.centre, int(problem.lead == 0)
    factor, failed = dpotrf(_unit_diagonal(problem.source.sum(visit)[0][skip:, skip:]))
    return not failed and bool(factor.diagonal().min() > _CLEARLY_INDEPENDENT)


def find_constants(problem: Problem, terms: Terms) -> Array:
    """Constant columns whose penalty is too weak to outweigh their gradient's rounding error.

    The intercept does their work for nothing, so their optimum is zero.
    """
    if not problem.lead:
        return NONE
    centre, lead = problem.centre, problem.lead
    size = abs(centre) * math.sqrt(problem.totals.sum())
    exposed = size * abs(centre) > 1e4 * terms.ridge[lead:, 0]
    if terms.kinks:
        exposed &= size > 1e10 * terms.kinks.lasso[lead:, 0]
    candidates = np.flatnonzero(exposed)
    for rows in (3, 40):
        if candidates.size:
            spread = np.arange(rows) * problem.design.n_rows // rows
            varies = np.asarray(problem.design.to_array(spread, centre).any(axis=0))
            candidates = candidates[~varies[candidates]]
    if not candidates.size:
        return NONE

    def visit(block: Block) -> tuple[Floats]:
        weights = block.weighted(np.ones((1, block.design.n_rows)))
        return (block.design.column_moments(weights, centre)[candidates, 1, 0],)

    return np.asarray(candidates[problem.source.sum(visit)[0] == 0])


def _unit_diagonal(gram: Floats) -> Floats:
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1.0
    return np.ascontiguousarray(gram / norms / norms[:, None])
