"""Rows on disk or on a cluster, for which every pass has its price."""

from collections.abc import Callable
from functools import partial
from operator import iadd
from typing import Any, NamedTuple, Self, cast

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design
from oddsmith.design.outline import Outline
from oddsmith.shards import Shards
from oddsmith.sources.base import Block, NotFinite, Source
from oddsmith.sources.memory import MemorySource
from oddsmith.sources.pilot import draw_pilot

# In the units of `Design.pass_cost`.
_COST_OF_A_BYTE = 1.0
_COST_OF_A_ROUND, _COST_OF_A_TASK = 3e7, 5e5
# Pilots: the least that shows a design's spread, and rows for each column to start a fit from.
_FEW_ROWS, _USEFUL, _ENOUGH, _AMPLE = 1000, 20, 40, 4000
_MOST_BYTES_TO_SEND = 1 << 23


def source_of(blocks: Shards[Block], sums_columns: bool = False, is_lean: bool = False) -> Source:
    """In memory if the blocks are there, or turn out to be small enough to be.

    With `sums_columns`, the first pass also finds `column_sums`. A lean source has a small
    pilot, for where several are alive at once.
    """
    if blocks.is_held and len(blocks) == 1:
        return MemorySource(blocks.whole("A fit"))
    room = _MOST_BYTES_TO_SEND if blocks.is_remote else blocks.spare_bytes
    by_column = _ENOUGH if blocks.is_remote or is_lean else _AMPLE
    visit = partial(_survey, room, by_column, len(blocks), blocks.is_remote, sums_columns)
    surveys = blocks.each(visit)
    pilot = Block.joined([survey.pilot for survey in surveys])
    if not blocks.is_remote and pilot.design.n_rows == sum(each.n_rows for each in surveys):
        return MemorySource(pilot)
    return ShardedSource(blocks, surveys, pilot)


class _Survey(NamedTuple):
    n_rows: int
    n_entries: float
    n_bytes: float
    totals: Floats
    column_sums: Floats
    not_full: Array | None  # the sparse columns that cannot be centred
    pilot: Block


def _survey(
    room: float, by_column: int, n_blocks: int, is_remote: bool, sums_columns: bool, block: Block
) -> _Survey:
    design, n = block.design, block.design.n_rows
    row_bytes = design.n_dense * design.dtype.itemsize + 12 * design.entries_per_row + 18
    size, columns = room / n_blocks / row_bytes, (design.n_columns + 8) / n_blocks
    if is_remote or size < n:
        wanted = min(size, columns * by_column, n / 8)
        size = wanted if wanted > _USEFUL * columns else min(size, _FEW_ROWS / n_blocks, n / 8)
    has_gaps = n and not design.n_dense
    return _Survey(
        n,
        n * design.entries_per_row,
        n * row_bytes,
        block.class_totals(int(block.outcome.max(initial=0)) + 1),
        block.column_sums() if sums_columns else np.empty(0),
        np.packbits(design.centre() == 0) if has_gaps else None,
        draw_pilot(block, size),
    )


class ShardedSource:
    is_held = False

    def __init__(self, blocks: Shards[Block], surveys: list[_Survey], pilot: Block) -> None:
        self._blocks, self.pilot = blocks, pilot
        self._sizes = [survey.n_rows for survey in surveys]
        self._column_sums = sum(survey.column_sums for survey in surveys)
        self._totals = np.zeros(max(len(survey.totals) for survey in surveys))
        centre = pilot.design.centre() if pilot.design.n_rows else np.zeros(0)
        for survey in surveys:
            self._totals[: len(survey.totals)] += survey.totals
            if survey.not_full is not None:
                centre[np.unpackbits(survey.not_full, count=len(centre)).view(bool)] = 0.0
        n_rows, entries = sum(self._sizes), sum(survey.n_entries for survey in surveys)
        self.layout: Design = Outline(pilot.design, n_rows, entries / max(n_rows, 1), centre)
        self.n_bytes, self.fetch_cost = sum(survey.n_bytes for survey in surveys), 0.0
        if blocks.is_remote:
            self.fetch_cost = _COST_OF_A_ROUND + _COST_OF_A_TASK * len(blocks)
        elif not blocks.is_held:
            self.fetch_cost = _COST_OF_A_BYTE * self.n_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        """It goes along with the functions that are sent to workers, but is of no use there."""
        return type(None), ()

    def sum[Sums: tuple[Any, ...]](
        self, function: Callable[[Block], Sums], work: float = np.inf
    ) -> Sums:
        skips_empty = self.layout.n_rows > 0

        def visit(block: Block) -> tuple[_Partial]:
            with np.errstate(all="ignore"):
                is_skipped = skips_empty and not block.design.n_rows
                return (_Partial(None if is_skipped else function(block)),)

        return cast(Sums, self._blocks.sum(visit, is_narrow=not self.layout.n_columns)[0].sums)

    def map(self, function: Callable[[Block], Block]) -> Source:
        return source_of(self._blocks.map(function).keep(), is_lean=True)

    def in_one_place[Result](self, function: Callable[[Block], Result]) -> Result:
        """A function of all the rows, which must be few. On a cluster, one worker gathers them."""
        gathered = self._blocks.regroup(lambda block: [block], 1)
        return gathered.each(lambda blocks: function(Block.joined(blocks)))[0]

    def split_for(self, width: int) -> Self:
        return self

    def class_totals(self, n_classes: int) -> Floats:
        return np.pad(self._totals, (0, n_classes - len(self._totals)))

    def column_sums(self) -> Floats:
        assert np.size(self._column_sums) == self.layout.n_columns
        return np.asarray(self._column_sums)

    def first_not_finite(self) -> NotFinite | None:
        start = 0
        found = self._blocks.each(lambda block: block.design.first_not_finite())
        for size, fault in zip(self._sizes, found, strict=True):
            if fault:
                return start + fault[0], fault[1], fault[2]
            start += size
        return None


class _Partial:
    """Sums, or None for a block without rows."""

    def __init__(self, sums: tuple[Any, ...] | None) -> None:
        self.sums = sums

    def __iadd__(self, other: Self) -> Self:
        if self.sums is None or other.sums is None:
            self.sums = self.sums or other.sums
        else:
            self.sums = tuple(map(iadd, self.sums, other.sums, strict=True))
        return self
