"""Rows in memory, shared out among threads."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design
from oddsmith.sources.base import Block, NotFinite
from oddsmith.threads import ordered_sum

# In the units of `Design.pass_cost`.
_WORTH_A_THREAD = 300_000
_BLOCK_COST = 900_000
_COST_PER_PARAMETER = 12


class MemorySource:
    """The split into blocks ignores the number of threads, so that the sums do too."""

    is_held, fetch_cost, pilot = True, 0.0, None

    def __init__(self, whole: Block, width: int = 1) -> None:
        self.whole, self._width = whole, width

    @property
    def layout(self) -> Design:
        return self.whole.design

    @cached_property
    def _blocks(self) -> list[Block]:
        ranges = _ranges(self.whole.design, self._width)
        return [self._part(rows) for rows in ranges] if ranges else [self.whole]

    def sum[Sums: tuple[Any, ...]](
        self, function: Callable[[Block], Sums], work: float = np.inf
    ) -> Sums:
        blocks = self._blocks
        if len(blocks) == 1:
            return function(blocks[0])
        if work < _COST_PER_PARAMETER * len(blocks) and len(blocks) > 2:
            count = 2 * max(1, int(work / _COST_PER_PARAMETER / 2))
            blocks = [self._joined(part) for part in _even_parts(len(blocks), count)]
        return cast(Sums, ordered_sum(function, blocks))

    def _part(self, rows: slice) -> Block:
        block = self.whole.rows(rows)
        block.place = rows
        return block

    def _joined(self, part: slice) -> Block:
        """Neighbouring blocks as one, with what they remember."""
        blocks = self._blocks[part]
        joined = self._part(slice(blocks[0].place.start, blocks[-1].place.stop))
        memos = [block.memo for block in blocks if block.memo]
        if len(memos) == len(blocks) and all(memo[0] is memos[0][0] for memo in memos):
            joined.memo = memos[0][0], np.hstack([memo[1] for memo in memos])
        joined.rarity = _joined_rarity(blocks)
        return joined

    def map(self, function: Callable[[Block], Block]) -> MemorySource:
        if len(blocks := vars(self).get("_blocks", [])) > 1 and self.whole.rarity is None:
            self.whole.rarity = _joined_rarity(blocks)
        return MemorySource(function(self.whole), self._width)

    def split_for(self, width: int) -> MemorySource:
        return self if width == self._width else MemorySource(self.whole, width)

    def class_totals(self, n_classes: int) -> Floats:
        return self.sum(lambda block: (block.class_totals(n_classes),))[0]

    def column_sums(self) -> Floats:
        return self.sum(lambda block: (block.column_sums(),))[0]

    def first_not_finite(self) -> NotFinite | None:
        return self.layout.first_not_finite()


def _joined_rarity(blocks: list[Block]) -> Array | None:
    scores = [block.rarity for block in blocks if block.rarity is not None]
    return np.concatenate(scores) if len(scores) == len(blocks) else None


def _ranges(design: Design, width: int) -> list[slice]:
    """Rows for each block, or none if threads would not pay."""
    cost = design.pass_cost(width)
    if max(cost, design.gram_cost() / 10) < _WORTH_A_THREAD or design.n_rows < 16:
        return []
    # Each block brings back a gradient, which must stay cheap beside its work.
    least = max(_BLOCK_COST, 3 * _COST_PER_PARAMETER * design.n_columns * width)
    count = 2 * max(1, int(min(cost / least, design.n_rows / 256) / 2))
    return _even_parts(design.n_rows, count)


def _even_parts(total: int, count: int) -> list[slice]:
    bounds = [total * part // count for part in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def threaded_product(design: Design, coefficients: Array) -> Floats:
    """`design.product`, on threads where that pays."""
    ranges = _ranges(design, coefficients.shape[1])
    if not ranges:
        return design.product(coefficients)
    coefficients = np.array(coefficients, np.float64, order="C")
    out = np.empty((design.n_rows, coefficients.shape[1]))

    def fill(rows: slice) -> tuple[()]:
        out[rows] = design.rows(rows).product(coefficients)
        return ()

    ordered_sum(fill, ranges)
    return out
