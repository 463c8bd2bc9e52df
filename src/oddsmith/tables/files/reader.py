"""An opened table: its column names, and its rows in shards or in batches."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import accumulate
from operator import itemgetter
from typing import Any

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget, Held, Shards
from oddsmith.tables.files.assembly import assemble, surveyed
from oddsmith.tables.files.frames import to_library
from oddsmith.tables.files.notes import Notes
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.origins import Origin
from oddsmith.tables.files.packing import packed
from oddsmith.tables.files.pieces import About, Raw, checksum, resized, store
from oddsmith.tables.files.source import ROOM_TO_FIT, ahead
from oddsmith.tables.files.survey import Plan, Survey
from oddsmith.tables.files.table import Batch, ColumnType, Table
from oddsmith.tables.files.walking import BatchReading, RawReading


class TableReader:
    """A table that has been opened, and not yet read.

    Attributes
    ----------
    columns : list of str
        The column names, trimmed and made unique. Of several files, the first one's.
    name : str
        What to call the table in a message.
    paths : tuple of Path
        The files behind it; none for a frame or standard input.
    notes : list of str
        After `conformed`, or once `batches` is exhausted: all that it skipped or merged.
    """

    def __init__(self, origin: Origin, options: ReadOptions, native: Any = None) -> None:
        self._origin, self._first = origin, origin.first
        self._options, self._native = options, native
        self.columns, self.paths = origin.first.columns, origin.files.paths
        others = len(origin.files) - 1
        self.name = origin.first.name + (f" (and {others} more)" if others > 0 else "")
        self.notes: list[str] = []

    def find(self, name: str) -> str:
        """Return the column that `name` means, or raise an error that suggests the nearest."""
        return self._first.names.find(name)

    def check_unchanged(self) -> None:
        """Raise an error that names any file that has changed or vanished since it was opened."""
        self._origin.files.check_unchanged()

    def read(
        self,
        columns: Sequence[str] | None = None,
        *,
        strict: bool = True,
        budget: Budget = Budget(),
    ) -> Table:
        """Read the given columns (default: all). The parts have them under the names given.

        Rows that a fit could not hold within the `budget` are spilled to disk.

        With ``strict=False``, a column that cannot be read soundly (numbers with a stray word,
        ambiguous dates) raises nothing: it is left as text and listed in `Table.problems`.
        """
        plan = self._plan(list(dict.fromkeys(self.columns if columns is None else columns)))
        as_text = {name for name, way in plan.ways.items() if way == "categories"}
        with self._origin.files.watched():
            raw, survey, about = self._gather(plan, as_text, budget)
            # A column that began as plain numbers and went on as text must be judged as a whole.
            if about.hand_typed and (mixed := _mixed(survey)):
                passes, rounds = raw.meter.passes, raw.meter.rounds
                del raw
                raw, survey, about = self._gather(plan, as_text | mixed, budget)
                raw.meter.passes += passes
                raw.meter.rounds += rounds
        if not sum(survey.heights.values()):
            raise OddsmithError(f"There are no data rows in {self.name}.")
        ordered = {name for name in plan.ways if self.find(name) in self._first.ordered}
        return assemble(raw, survey, about, self._options, ordered, strict)

    def _plan(self, names: list[str]) -> Plan:
        first, options = self._first, self._options
        forced = {
            self.find(name): way
            for way in ("numbers", "categories")
            for name in getattr(options, way)
        }
        found = {name: self.find(name) for name in names}
        return Plan(
            {name: forced.get(found[name]) for name in names},
            tuple(options.missing_values),
            {n: first.value_labels[found[n]] for n in names if found[n] in first.value_labels},
            {name for name in names if found[name] in first.levels},
            first.hand_typed or len(self._origin.files) > 1,
        )

    def _gather(
        self, plan: Plan, as_text: Collection[str], budget: Budget
    ) -> tuple[Shards[Raw], Survey, About]:
        reading = RawReading(list(plan.ways), as_text, budget)
        about = About(self._origin.files.notes())
        if self._origin.has_tasks:
            return self._gather_by_tasks(plan, reading, about)
        surveys: list[Survey] = []

        def look(shard: Raw, is_held: bool) -> None:
            if is_held:
                surveys.append(Survey.of_whole(shard, plan))
            elif surveys:
                surveys[0] += Survey.of(shard, len(surveys[0].heights), plan)
            else:
                surveys.append(Survey.of(shard, 0, plan).thinned())

        def pieces() -> Generator[Raw]:
            is_empty = True
            for piece in self._origin.walk(lambda source: reading.pieces(source, about)):
                is_empty = False
                yield piece
            if is_empty:
                yield reading.no_rows()

        size = self._first.size_in_memory([self.find(name) for name in plan.ways])
        fits = None if size is None else budget.holds(size)
        share_read = partial(getattr, self._origin, "share_read")
        with ExitStack() as stack:  # so that an error ends the progress bar at once
            stream: Iterator[Raw] = stack.enter_context(closing(pieces()))
            if self._origin.files.are_large:
                stream = stack.enter_context(closing(ahead(stream)))
                stream = packed(stream, share_read, budget)
            return store(stream, budget, look, fits, share_read), surveys[0], about

    def _gather_by_tasks(
        self, plan: Plan, reading: RawReading, about: About
    ) -> tuple[Shards[Raw], Survey, About]:
        def cut(piece: Raw) -> list[Raw]:
            if piece.size <= 2 * reading.budget.shard_bytes:
                return [piece]
            first, *others = resized([piece], reading.budget.shard_bytes)
            return [Raw(first.frames, first.place, piece.about), *others]

        columns = [self.find(name) for name in plan.ways]
        with self._origin.computing():
            raw = self._origin.computed(
                reading, columns, reading.budget, Raw.checksum, lambda r: ROOM_TO_FIT * r.size, cut
            )
            if isinstance(raw, Held):
                return _as_one(raw.items, plan, about)
            survey = surveyed(raw, plan)
        for _, later in sorted(survey.abouts.items(), key=itemgetter(0)):
            about.extend(later)
        if not self._origin.files:
            raw = raw.map(_renumbered, _partition_starts(survey))
        return raw, survey, about

    def batches(
        self,
        types: Mapping[str, ColumnType],
        levels: Mapping[str, Sequence[str]] | None = None,
        keep: Sequence[str] = (),
    ) -> Iterator[Batch]:
        """Read every data row, in order and in bounded memory, by a model's `types`.

        `levels` gives the known labels of text columns, so that another letter case of one is
        recognised in a typed file, and a known "NA" is not taken for missing. A column that the
        table lacks raises at once. There is always at least one batch, which may have no rows.
        """
        return self._batches(self._batch_reading(types, levels, keep))

    def conformed(
        self, types: Mapping[str, ColumnType], levels: Mapping[str, Sequence[str]] | None = None
    ) -> Shards[Batch] | None:
        """The `batches`, where they lie, of a table that is on a cluster. None for any other."""
        if not self._origin.is_remote:
            return None
        reading, notes = self._batch_reading(types, levels, ()), self._origin.files.notes()
        columns = [self.find(name) for name in reading.names]
        with self._origin.files.watched(), self._origin.computing():
            read = self._origin.computed(reading, columns, Budget(), _batch_checksum)
            for later in read.each(itemgetter(1), is_narrow=True):
                notes.extend(later)
        self.notes = notes.sentences()
        return read.map(itemgetter(0))

    def _batch_reading(
        self,
        types: Mapping[str, ColumnType],
        levels: Mapping[str, Sequence[str]] | None,
        keep: Sequence[str],
    ) -> BatchReading:
        for name in types:
            self.find(name)
        kept = list(dict.fromkeys(map(self.find, keep)))
        # A model with no columns still needs the rows counted.
        names = list(dict.fromkeys([*types, *kept])) or self.columns[:1]
        return BatchReading(names, types, levels or {}, kept, self._options)

    def _batches(self, reading: BatchReading) -> Iterator[Batch]:
        notes, is_empty = self._origin.files.notes(), True
        with self._origin.files.watched():
            for source in self._origin.sources([self.find(name) for name in reading.names]):
                for batch in reading.batches(source, notes):
                    is_empty = False
                    yield batch
        if is_empty:
            yield reading.no_rows(self._first)
        self.notes = notes.sentences()

    def to_native(self, result: pl.DataFrame, *, by_row: bool = False) -> Any:
        """Return `result` in the library that the data came in (Polars for files and Dask).

        With `by_row`, it has one row an input row, and takes a pandas input's index.
        """
        return to_library(result, self._native, by_row)


def _mixed(survey: Survey) -> set[str]:
    """The columns that have text in some pieces, and were parsed as something else in others."""
    return {
        name
        for name, column in survey.columns.items()
        if column.dtypes.get(pl.String(), (None, False))[1]
        and any(dtype not in (pl.String, pl.Null) for dtype in column.dtypes)
    }


def _as_one(
    partitions: Sequence[Raw], plan: Plan, about: About
) -> tuple[Shards[Raw], Survey, About]:
    starts = accumulate((partition.height for partition in partitions), initial=0)
    whole = Raw.joined(list(map(_renumbered, partitions, starts, strict=False)))
    for later in filter(None, (partition.about for partition in partitions)):
        about.extend(later)
    return Held([whole]), Survey.of_whole(whole, plan), about


def _partition_starts(survey: Survey) -> list[int]:
    """For each shard, the rows before its partition. Only a partition's first has an `About`."""
    starts, rows = list[int](), 0
    for index in range(len(survey.heights)):
        starts.append(rows if index in survey.abouts else starts[-1])
        rows += survey.heights[index]
    return starts


def _renumbered(raw: Raw, rows_before: int) -> Raw:
    return Raw(raw.frames, raw.place.after(rows_before))


def _batch_checksum(read: tuple[Batch, Notes]) -> int:
    return checksum(part for part in (read[0].frame, read[0].problems.to_frame()) if part.width)
