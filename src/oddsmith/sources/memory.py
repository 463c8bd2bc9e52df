"""Rows in memory, shared out among threads."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design
from oddsmith.sources.base import Block, Sums
from oddsmith.sources.threads import ordered_sum

# In the units of `Design.pass_cost`.
_WORTH_A_THREAD = 200_000
_BLOCK_COST = 900_000
_COST_PER_PARAMETER = 12


class MemorySource:
    """The split into blocks ignores the number of threads, so that the sums do too."""

    def __init__(self, whole: Block, width: int = 1) -> None:
        self.whole, self._width = whole, width

    @property
    def layout(self) -> Design:
        return self.whole.design

    @cached_property
    def _blocks(self) -> list[Block]:
        ranges = _ranges(self.whole.design, self._width)
        return [self.whole.rows(rows) for rows in ranges] if ranges else [self.whole]

    def sum(self, function: Callable[[Block], Sums]) -> Sums:
        blocks = self._blocks
        return function(blocks[0]) if len(blocks) == 1 else ordered_sum(function, blocks)

    def map(self, function: Callable[[Block], Block]) -> "MemorySource":
        return MemorySource(function(self.whole), self._width)

    def split_for(self, width: int) -> "MemorySource":
        return self if width == self._width else MemorySource(self.whole, width)


def _ranges(design: Design, width: int) -> list[slice]:
    """Rows for each block, or none if threads would not pay."""
    cost = design.pass_cost(width)
    if max(cost, design.gram_cost() / 10) < _WORTH_A_THREAD or design.n_rows < 16:
        return []
    # Each block brings back a gradient, which must stay cheap beside its work.
    least = max(_BLOCK_COST, _COST_PER_PARAMETER * design.n_columns * width)
    count = 2 * max(1, int(min(cost / least, design.n_rows / 256) / 2))
    bounds = [design.n_rows * part // count for part in range(count + 1)]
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
