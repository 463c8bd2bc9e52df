"""A weighted sample, drawn block by block without any knowledge of the other blocks."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design
from oddsmith.kernels.sampling import score_rarity
from oddsmith.sources.base import Block

_RARE_SHARE = 0.1
_PILOT_ROWS = 1000
_PILOT_VALUES = 60_000


class Rarity(NamedTuple):
    """Scores rows by leverage, roughly, so that samples keep rare values and heavy tails."""

    centre: Floats
    scale: Floats
    most: float

    @classmethod
    def of(cls, design: Design, centre: Floats) -> Rarity | None:
        """None if the columns are so even that any sample will do."""
        if not design.is_dense or not design.n_columns:
            return None
        squares = design.pilot(max(100, min(_PILOT_ROWS, _PILOT_VALUES // design.n_columns))) ** 2
        sums = squares.sum(axis=0)
        if (squares.max(axis=0) < 0.2 * sums).all():
            return None
        return cls(
            design.centre(), np.sqrt(len(squares) / np.maximum(sums, 1e-280)), 5.0 * len(squares)
        )

    def scores(self, block: Block) -> Array:
        if block.rarity is None:
            scores, room = np.empty(block.design.n_rows, np.float32), np.empty(len(self.centre))
            score_rarity(block.design.storage, *self, room, scores)
            block.rarity = scores
        return block.rarity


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
    totals = block.class_totals(int(block.outcome.max()) + 1)
    quotas = class_quotas(totals * n / max(totals.sum(), 1e-300), size)
    chance = block.weighted((quotas / np.maximum(totals, 1e-300)).take(block.outcome))
    if (rarity := _leverage(block)) is not None and (rarity := rarity * (chance > 0)).sum() > 0:
        chance = (chance + size * rarity / rarity.sum()) / 2
    # Evenly spaced in the cumulative chance, which leaves no doubt about the number of rows.
    reached = np.minimum(chance, 1.0, out=chance).cumsum()
    marks = np.arange(min(0.5, reached[-1] / 2), reached[-1])
    taken = block.rows(rows := np.unique(reached.searchsorted(marks)))
    return Block.joined([taken.with_weight(taken.weighted(1 / chance[rows]))])


def _leverage(block: Block) -> Array | None:
    """Roughly, or None if the rows are alike. Of sparse columns, only those that few rows have."""
    if (design := block.design).is_dense:
        rarity = Rarity.of(design, design.centre())
        return None if rarity is None else rarity.scores(block).astype(np.float64)
    counts = design.sign_counts(np.zeros_like(block.outcome), block.weight, 1).sum(axis=(1, 2))
    scarcity = (counts < _RARE_SHARE * design.n_rows) / np.maximum(counts, 1)
    return np.nan_to_num(abs(design.product(scarcity[:, None])[:, 0]), posinf=0.0)
