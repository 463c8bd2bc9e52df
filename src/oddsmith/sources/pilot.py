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
    n, weight = block.design.n_rows, block.weighted(np.ones(block.design.n_rows))
    if size >= n:
        return Block.joined([block])
    totals = np.bincount(block.outcome, weight)
    quotas = class_quotas(totals * n / max(totals.sum(), 1e-300), size)
    chance = weight * (quotas / np.maximum(totals, 1e-300))[block.outcome]
    if not block.design.is_dense and (rarity := _rarity(block) * (weight > 0)).sum() > 0:
        chance = (chance + size * rarity / rarity.sum()) / 2
    # Evenly spaced in the cumulative chance, which leaves no doubt about the number of rows.
    reached = np.floor(np.minimum(chance, 1.0).cumsum() + 0.5)
    rows = np.flatnonzero(np.diff(reached, prepend=0.0))
    rows = rows if rows.size else np.array([weight.argmax()])
    taken = block.rows(rows)
    standing_for = weight[rows] / np.clip(chance[rows], 1e-300, 1.0)
    return Block.joined([taken.with_weight(standing_for)])


def _rarity(block: Block) -> Floats:
    """Each row's leverage, roughly, in the columns that few rows have."""
    design = block.design
    counts = design.sign_counts(np.zeros_like(block.outcome), block.weight, 1).sum(axis=(1, 2))
    scarcity = (counts < _RARE_SHARE * design.n_rows) / np.maximum(counts, 1)
    return np.nan_to_num(abs(design.product(scarcity[:, None])[:, 0]), posinf=0.0)
