"""What every file format, and a frame, offers to the reader."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from oddsmith.tables.files.names import Names
from oddsmith.tables.files.notes import Notes

BATCH_ROWS = 100_000


@dataclass(frozen=True)
class Style:
    """How a file writes numbers and dates, as far as its first rows show. None is unknown."""

    decimal: str | None = None
    date_order: str | None = None
    # Semicolons between cells, say, hint that 1.234 may be a thousand and more.
    may_group_by_points: bool = False


@dataclass(frozen=True)
class Chunk:
    """Consecutive data rows, before their text is interpreted."""

    frame: pl.DataFrame
    positions: pl.Series | range  # each row's line or row number, for `Source.place`
    faults: Mapping[int, str] = field(default_factory=dict)  # by row: why it is unusable


@dataclass(frozen=True)
class Request:
    """Which columns to read, and how."""

    columns: Sequence[str]
    as_text: Collection[str]  # not to be parsed as numbers, where the format holds text
    notes: Notes
    whole: bool  # the rows will all be held at once, so there is no need to split them


class Source(ABC):
    """One file or frame."""

    name: str
    columns: list[str]
    hand_typed = False  # its text is as people type it, and so wants cleaning
    within = ""  # names the file, if it is one of several
    style = Style()
    advice = ""  # added to the message for a column that is not there
    ordered: Collection[str] = ()
    value_labels: Mapping[str, Mapping[float, str]] = {}

    @cached_property
    def names(self) -> Names:
        return Names(self.columns, self.name, self.advice)

    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Chunk]:
        """Yield the data rows: the same ones whichever columns are asked for."""

    def originals(self, column: str) -> dict[str, float | bool]:
        """Return the numbers or booleans that a categorical column's labels spell, if they do."""
        return {}

    def place(self, position: int) -> str:
        return f"row {position}{self.within}"


def numbered(frames: Iterator[pl.DataFrame]) -> Iterator[Chunk]:
    """Make chunks of frames whose rows are simply counted from 1."""
    start = 1
    for frame in frames:
        yield Chunk(frame, range(start, start + frame.height))
        start += frame.height
