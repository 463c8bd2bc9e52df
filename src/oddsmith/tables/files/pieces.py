"""Rows as they were parsed, before their columns have types, and how they are stored."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby
from typing import Protocol, Self

import polars as pl

from oddsmith.shards import Budget, Held, Shards, spool
from oddsmith.tables.files.notes import Notes
from oddsmith.tables.files.places import Place
from oddsmith.tables.files.source import ROOM_TO_FIT, Style, parsed_size

_TELLING = 1 << 22  # bytes, from which to foresee the whole table's


@dataclass
class About:
    """What the sources of some rows say beside the rows."""

    notes: Notes = field(default_factory=Notes)
    styles: set[Style] = field(default_factory=set)
    hand_typed: bool = False
    unusable: dict[str, str] = field(default_factory=dict)  # by column: what it holds
    levels: dict[str, dict[tuple[str, ...], None]] = field(default_factory=dict)  # as declared
    originals: dict[str, dict[str, float | bool]] = field(default_factory=dict)

    def extend(self, later: About) -> None:
        self.notes.extend(later.notes)
        self.styles |= later.styles
        self.hand_typed |= later.hand_typed
        self.unusable = later.unusable | self.unusable
        for name, orders in later.levels.items():
            self.levels.setdefault(name, {}).update(orders)
        for name, values in later.originals.items():
            self.originals.setdefault(name, {}).update(values)

    @property
    def style(self) -> Style:
        if len(self.styles) == 1:
            return next(iter(self.styles))
        return Style(may_group_by_points=any(style.may_group_by_points for style in self.styles))


@dataclass(frozen=True)
class Raw:
    """Consecutive rows, in frames that have the same columns but maybe not the same dtypes.

    `about` comes along only from a task of Dask's.
    """

    frames: list[pl.DataFrame]
    place: Place
    about: About | None = None

    @classmethod
    def joined(cls, pieces: Sequence[Raw]) -> Raw:
        frames = chain.from_iterable(piece.frames for piece in pieces)
        alike = [list(run) for _, run in groupby(frames, lambda frame: frame.dtypes)]
        frames_joined = [run[0] if len(run) == 1 else pl.concat(run) for run in alike]
        return cls(frames_joined, Place.joined(piece.place for piece in pieces))

    @property
    def height(self) -> int:
        return sum(frame.height for frame in self.frames)

    @cached_property
    def size(self) -> int:
        return sum(map(parsed_size, self.frames))

    def column(self, name: str) -> list[pl.Series]:
        return [frame.get_column(name) for frame in self.frames]

    def cut(self, start: int, stop: int) -> Raw:
        frames, offset = [], 0
        for frame in self.frames:
            frames.append(frame[max(start - offset, 0) : max(stop - offset, 0)])
            offset += frame.height
        return Raw(frames, self.place.cut(start, stop))

    def compact(self) -> Raw:
        return Raw([frame.rechunk() for frame in self.frames], self.place, self.about)

    def checksum(self) -> int:
        return checksum(self.frames)


def checksum(frames: Iterable[pl.DataFrame]) -> int:
    """Every cell counts, and so does the order of the rows."""
    coded = pl.selectors.categorical() | pl.selectors.enum()  # their codes may vary
    hashes = (frame.with_columns(coded.cast(pl.String)).hash_rows() for frame in frames)
    return hash(tuple(int(rows.to_numpy().cumsum().sum()) for rows in hashes))


class Piece(Protocol):
    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self: ...

    @property
    def height(self) -> int: ...

    @property
    def size(self) -> int: ...

    def cut(self, start: int, stop: int) -> Self: ...

    def compact(self) -> Self: ...


def store[Rows: Piece](
    pieces: Iterable[Rows],
    budget: Budget,
    look: Callable[[Rows, bool], None],
    fits: bool | None = None,
    share_read: Callable[[], float] = float,
) -> Shards[Rows]:
    """Hold the pieces as one shard, if a fit on them `fits` the budget. Else spill them.

    There must be a piece. `look` is given each shard in order, and whether it is held.
    """
    waiting, size, pieces = deque[Rows](), 0, iter(pieces)
    for piece in pieces:
        waiting.append(piece)
        size += piece.size if fits is None else 0
        # Freed memory is seldom given back, so what is sure to be spilled is not held first.
        foreseen = size / (2 * share) if size > _TELLING and (share := share_read()) else 0
        if fits is False or not budget.holds(ROOM_TO_FIT * max(size, foreseen)):
            break
    else:
        look(whole := type(piece).joined(waiting), True)
        return Held([whole])
    del piece

    def shards() -> Iterator[Rows]:
        for shard in resized(chain(drained(waiting), pieces), budget.shard_bytes):
            look(shard, False)
            yield shard

    return spool(shards(), budget, lambda _: math.inf)


def drained[Rows: Piece](waiting: deque[Rows]) -> Iterator[Rows]:
    """Each is let go as soon as it has been used."""
    return (waiting.popleft() for _ in range(len(waiting)))


def resized[Rows: Piece](pieces: Iterable[Rows], wanted: int) -> Iterator[Rows]:
    """The same rows in pieces of about so many bytes, of which there is at least one."""
    held: list[Rows] = []
    size, is_first = 0.0, True
    for piece in pieces:
        start, height = 0, piece.height
        row_size = max(piece.size / max(height, 1), 1)
        while (stop := start + math.ceil((wanted - size) / row_size)) <= height:
            yield type(piece).joined([*held, piece.cut(start, stop)]).compact()
            held, size, start, is_first = [], 0, stop, False
        if start < height or (is_first and not held):
            held.append(piece.cut(start, height))
            size += (height - start) * row_size
    if held:
        yield type(held[0]).joined(held).compact()
