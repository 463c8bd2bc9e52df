"""Samples of the rows, for a starting point or a rough Hessian. No answer rests on one."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from oddsmith.arrays import Floats, frozen
from oddsmith.design import Design
from oddsmith.kernels.sampling import draw, thin
from oddsmith.sources import Block
from oddsmith.sources.pilot import Rarity

_MANY_COLUMNS = 120
_NO_RARITY = np.empty(0, np.float32)


def look_independent(design: Design, centre: Floats, intercept: bool) -> bool:
    """Whether many dense columns are, in a sample, no more correlated than by chance."""
    columns, rows = design.n_dense, 3 * design.n_dense
    if columns < _MANY_COLUMNS or not design.is_dense or design.n_rows < 6 * rows:
        return False
    for size in (_MANY_COLUMNS // 2, columns):  # a corner of the matrix usually settles it
        sample = design.rows(
            np.linspace(0, design.n_rows - 1, rows * size // columns).astype(np.int64)
        )
        chosen = np.arange(size)
        gram = (sample if size == columns else sample.columns(chosen)).gram(
            np.ones(sample.n_rows), centre[chosen], np.float32
        )
        body = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:] * (intercept / gram[0, 0]))
        norms = np.sqrt(body.diagonal())
        correlations = body / norms / norms[:, None]
        by_chance = size * (size - 1) / sample.n_rows
        if not np.vdot(correlations, correlations) - size < 1.15 * by_chance:
            return False
    # That mean would not show a few columns that repeat others.
    factor, failed = dpotrf(correlations)
    return not failed and bool(factor.diagonal().min() ** 2 > 0.4)


def thinning(block: Block, curvature: Floats, share: float, rarity: Rarity | None) -> Floats:
    """Factors for the rows' curvatures that leave about `share` of them, without bias."""
    importance = curvature * rarity.scores(block) if rarity else curvature
    factors = np.empty(len(importance))
    thin(frozen(importance), importance.mean() / share, factors)
    return factors


def weighted_sample(block: Block, rates: Floats, rarity: Rarity | None) -> Block:
    """Rows drawn at their class's rate for each unit of weight, weighted to stand for them all."""
    chosen, scores = (
        np.zeros(block.design.n_rows, bool),
        rarity.scores(block) if rarity else _NO_RARITY,
    )
    largest = (block.weight.max() if block.weight.size else 1.0) * float(scores.max(initial=1.0))
    draw(block.outcome, block.weight, scores, rates, largest, chosen)
    rows = np.flatnonzero(chosen)
    taken = block.rows(rows)
    standing_for = 1 / (rates[taken.outcome] * (scores[rows] if rarity else 1.0))
    weight = np.maximum(taken.weight if taken.weight.size else 1.0, standing_for)
    return taken.with_weight(weight)
