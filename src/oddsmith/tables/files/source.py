"""What every file format, and a frame, offers to the reader."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from oddsmith.shards import Budget
from oddsmith.tables.files.names import Names
from oddsmith.tables.files.notes import Notes
from oddsmith.tables.files.places import Place, Span

BATCH_ROWS = 100_000
ROOM_TO_FIT = 2.5  # the memory that a fit needs, for each byte of its parsed rows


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
    budget: Budget | None  # None for batches

    def holds(self, parsed_bytes: float) -> bool:
        """Whether so much would be held at once anyway, so that there is no need to split it."""
        return self.budget is not None and self.budget.holds(ROOM_TO_FIT * parsed_bytes)

    def rows_at_once(self, row_bytes: float) -> int:
        """For a source that is not held at once."""
        if self.budget is None:
            return BATCH_ROWS
        return max(int(self.budget.shard_bytes / row_bytes), 1000)


class Source(ABC):
    """One file or frame."""

    name: str
    columns: list[str]
    hand_typed = False  # its text is as people type it, and so wants cleaning
    noun = "row"  # what its positions count
    within = ""  # names the file, if it is one of several
    style = Style()
    advice = ""  # added to the message for a column that is not there
    ordered: Collection[str] = ()
    value_labels: Mapping[str, Mapping[float, str]] = {}
    levels: Mapping[str, tuple[str, ...]] = {}  # the declared order of Categorical columns
    share_read = 0.0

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
        return f"{self.noun} {position}{self.within}"

    def locate(self, positions: pl.Series | range) -> Place:
        """The places of a chunk's rows."""
        return Place((Span.of(self.noun, self.within, positions),))

    def size_in_memory(self, columns: Sequence[str]) -> float | None:
        """The bytes that these columns take, if they are in memory already."""
        return None


def parsed_size(frame: pl.DataFrame) -> int:
    """In bytes, once numbers are float64. A string takes 16 beside its letters."""
    text = [frame.to_series(i) for i, dtype in enumerate(frame.dtypes) if dtype == pl.String]
    letters = sum(int(column.estimated_size()) for column in text)
    return 8 * frame.height * (frame.width + len(text)) + letters


def numbered(frames: Iterable[pl.DataFrame], start: int = 1) -> Iterator[Chunk]:
    """Make chunks of frames whose rows are simply counted."""
    for frame in frames:
        yield Chunk(frame, range(start, start + frame.height))
        start += frame.height


def ahead[Item](items: Iterator[Item]) -> Generator[Item]:
    """Work out the next item on a thread, while this one is in use."""
    item = next(items, None)
    with ThreadPoolExecutor(1) as thread:
        while item is not None:
            following = thread.submit(next, items, None)
            yield item
            item = following.result()
