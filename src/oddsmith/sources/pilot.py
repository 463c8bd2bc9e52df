"""A weighted sample, drawn block by block without any knowledge of the other blocks."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.sources.base import Block

_RARE_SHARE = 0.1


def class_quotas(counts: Floats, size: float) -> Floats:
    """Rows to take of each class: equal numbers, but what a small class lacks goes to the rest."""
    quotas, left = np.empty(len(counts)), size
    for done, label in enumerate(np.argsort(counts)):
        quotas[label] = min(counts[label], left / (len(counts) - done))
        left -= quotas[label]
    return quotas


def draw_pilot(block: Block, size: float) -> Block:
    """About `size` rows that stand for all. Rare classes and levels get more than their share."""
    if size >= (n := block.design.n_rows):
        return Block.joined([block])
    totals = block.class_totals(block.outcome.max() + 1)
    quotas = class_quotas(totals * n / max(totals.sum(), 1e-300), size)
    chance = block.weighted((quotas / np.maximum(totals, 1e-300)).take(block.outcome))
    if not block.design.is_dense and (rarity := _rarity(block) * (chance > 0)).sum() > 0:
        chance = (chance + size * rarity / rarity.sum()) / 2
    # Evenly spaced in the cumulative chance, which leaves no doubt about the number of rows.
    reached = np.minimum(chance, 1.0, out=chance).cumsum()
    marks = np.arange(min(0.5, reached[-1] / 2), reached[-1])
    taken = block.rows(rows := np.unique(reached.searchsorted(marks)))
    return Block.joined([taken.with_weight(taken.weighted(1 / chance[rows]))])


def _rarity(block: Block) -> Floats:
    """Each row's leverage, roughly, in the columns that few rows have."""
    design = block.design
    counts = design.sign_counts(np.zeros_like(block.outcome), block.weight, 1).sum(axis=(1, 2))
    scarcity = (counts < _RARE_SHARE * design.n_rows) / np.maximum(counts, 1)
    return np.nan_to_num(abs(design.product(scarcity[:, None])[:, 0]), posinf=0.0)
