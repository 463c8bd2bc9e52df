"""An opened table: its column names, and its rows whole or in batches."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget, Held, Shards
from oddsmith.tables.files.clutter import holds_sums
from oddsmith.tables.files.columns import joined, type_column
from oddsmith.tables.files.conforming import Conformer
from oddsmith.tables.files.frames import to_library
from oddsmith.tables.files.inference import Context
from oddsmith.tables.files.labelled import label_codes
from oddsmith.tables.files.local import LocalFile
from oddsmith.tables.files.notes import Notes
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.source import Chunk, Request, Source, Style
from oddsmith.tables.files.table import Batch, ColumnType, Part, Table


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
        After `batches` is exhausted: all that it skipped or merged.
    """

    def __init__(
        self,
        first: Source,
        others: Sequence[Callable[[], Source]],
        options: ReadOptions,
        paths: tuple[Path, ...] = (),
        native: Any = None,
        files: Sequence[LocalFile] = (),
    ) -> None:
        self._first, self._others, self._options, self._native = first, others, options, native
        self.columns, self.paths = first.columns, paths
        self.name = first.name + (f" (and {len(others)} more)" if others else "")
        self.notes: list[str] = []
        self._files = files

    def find(self, name: str) -> str:
        """Return the column that `name` means, or raise an error that suggests the nearest."""
        return self._first.names.find(name)

    def read(
        self,
        columns: Sequence[str] | None = None,
        *,
        strict: bool = True,
        budget: Budget = Budget(),
    ) -> Table:
        """Read the given columns (default: all). The frame has them under the names given.

        With ``strict=False``, a column that cannot be read soundly (numbers with a stray word,
        ambiguous dates) raises nothing: it is left as text and listed in `Table.problems`.
        """
        names = list(dict.fromkeys(self.columns if columns is None else columns))
        forced = {
            self.find(name): way
            for way in ("numbers", "categories")
            for name in getattr(self._options, way)
        }
        ways = {name: forced.get(self.find(name)) for name in names}
        notes = Notes()
        raw, context = self._gather(names, [n for n in names if ways[n] == "categories"], notes)
        typed, types, problems = {}, {}, {}
        for name in names:
            column = joined(raw.pop(name))
            labels = self._first.value_labels.get(self.find(name), {})
            try:
                typed[name], types[name] = type_column(column, ways[name], labels, context)
            except OddsmithError as error:
                if strict:
                    raise
                problems[name] = str(error)
                typed[name], types[name] = type_column(column, "unreadable", {}, context)
        if declared := tuple(self._options.missing_values):
            types = {name: replace(kind, missing_values=declared) for name, kind in types.items()}
        frame = pl.DataFrame(typed)
        first, last = 0, frame.height - 1
        if context.hand_typed and holds_sums(frame, last):
            notes.add("Skipped totals or footnotes: {}.", context.place(last))
            frame = frame[:-1]
        if context.hand_typed and holds_sums(frame, first):
            notes.add("Skipped totals or footnotes: {}.", context.place(first))
            frame, first = frame[1:], 1
        coded = {name: self.find(name) for name in names if typed[name].dtype == pl.Enum}
        ordered = frozenset(name for name in coded if coded[name] in self._first.ordered)
        originals = {n: values for n in coded if (values := self._first.originals(coded[n]))}

        def place(row: int) -> str:
            return context.place(first + row)

        parts = Held([Part(frame, place)])
        return Table(parts, types, notes.sentences(), ordered, problems, originals)

    def check_unchanged(self) -> None:
        """Raise an error that names any file that has changed or vanished since it was opened."""
        for file in self._files:
            file.check_unchanged()

    def conformed(
        self, types: Mapping[str, ColumnType], levels: Mapping[str, Sequence[str]] | None = None
    ) -> Shards[Batch] | None:
        """The `batches`, where they lie, of a table that is on a cluster. None for any other."""
        return None

    def _gather(
        self, names: list[str], as_text: Collection[str], notes: Notes
    ) -> tuple[dict[str, list[pl.Series]], Context]:
        """Read the columns of every file, each in pieces."""
        parts = list(self._chunks(names, as_text, notes, whole=True))
        for source, chunk in parts:
            for row, fault in chunk.faults.items():
                raise OddsmithError(
                    f"The row on {source.place(chunk.positions[row])} {fault}. Put quotes "
                    "around a cell that holds the separator (a decimal comma too), or see "
                    "--separator and --header-line."
                )
        if not sum(chunk.frame.height for _, chunk in parts):
            raise OddsmithError(f"There are no data rows in {self.name}.")
        pieces = {name: [chunk.frame[name] for _, chunk in parts] for name in names}
        sources = [source for source, _ in parts]
        hand_typed = any(source.hand_typed for source in sources)
        # A column that began as plain numbers and went on as text must be judged as a whole.
        mixed = [n for n in names if len({piece.dtype == pl.String for piece in pieces[n]}) > 1]
        if mixed and hand_typed:
            again = [chunk for _, chunk in self._chunks(mixed, mixed, Notes(), whole=True)]
            pieces |= {name: [chunk.frame[name] for chunk in again] for name in mixed}
        styles = {source.style for source in sources}
        doubt = any(style.may_group_by_points for style in styles)
        style = styles.pop() if len(styles) == 1 else Style(may_group_by_points=doubt)
        place = _placer([(source, chunk.positions) for source, chunk in parts])
        context = Context(self._options, style, hand_typed, notes, place)
        return pieces, context

    def _chunks(
        self, names: Sequence[str], as_text: Collection[str], notes: Notes, whole: bool
    ) -> Iterator[tuple[Source, Chunk]]:
        """Yield every file's chunks, with their columns under the names that were asked for."""
        for source in chain([self._first], (open_next() for open_next in self._others)):
            found = {name: source.names.find(name) for name in names}
            columns = list(dict.fromkeys(found.values()))
            request = Request(columns, {found[name] for name in as_text}, notes, whole)
            for chunk in source.chunks(request):
                if columns != names:
                    frame = pl.DataFrame({name: chunk.frame[found[name]] for name in names})
                    chunk = replace(chunk, frame=frame)
                yield source, chunk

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
        for name in types:
            self.find(name)
        return self._batches(types, levels or {}, list(dict.fromkeys(map(self.find, keep))))

    def _batches(
        self, types: Mapping[str, ColumnType], levels: Mapping[str, Sequence[str]], keep: list[str]
    ) -> Iterator[Batch]:
        # A model with no columns still needs the rows counted.
        names = list(dict.fromkeys([*types, *keep])) or self.columns[:1]
        as_text = [
            *keep,
            *(name for name in types if types[name].kind != "number" or types[name].unit),
        ]
        notes, current = Notes(), None
        parts = self._chunks(names, as_text, notes, whole=False)
        no_rows = Chunk(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), range(0))
        for source, chunk in chain([next(parts, (self._first, no_rows))], parts):
            if source is not current:
                conformers = {name: Conformer(types[name], levels.get(name, ())) for name in types}
                current = source
            place = _placer([(source, chunk.positions)])
            context = Context(self._options, source.style, source.hand_typed, notes, place)
            yield _conform(source, chunk, conformers, context, keep)
        self.notes = notes.sentences()

    def to_native(self, result: pl.DataFrame, *, by_row: bool = False) -> Any:
        """Return `result` in the library that the data came in (Polars for files).

        With `by_row`, it has one row an input row, and takes a pandas input's index.
        """
        return to_library(result, self._native, by_row)


def _placer(parts: list[tuple[Source, pl.Series | range]]) -> Callable[[int], str]:
    starts = [0, *accumulate(len(positions) for _, positions in parts)]

    def place(row: int) -> str:
        part = bisect_right(starts, row) - 1
        source, positions = parts[part]
        return source.place(positions[int(row) - starts[part]])

    return place


def _conform(
    source: Source,
    chunk: Chunk,
    conformers: Mapping[str, Conformer],
    context: Context,
    keep: list[str],
) -> Batch:
    columns = {}
    problems = pl.repeat(None, chunk.frame.height, dtype=pl.String, eager=True)
    for name, conformer in conformers.items():
        column, labels = chunk.frame[name], source.value_labels.get(source.names.find(name))
        if labels and conformer.type.kind == "text" and column.dtype.is_numeric():
            column = label_codes(column, labels)
        columns[name], unreadable = conformer.read(column, context)
        problems = problems if unreadable is None else problems.fill_null(unreadable)
    if rows := list(chunk.faults):
        reasons = [f"{context.place(row)} {fault}" for row, fault in chunk.faults.items()]
        problems = problems.scatter(rows, reasons)
        columns = {name: column.clone().scatter(rows, None) for name, column in columns.items()}
    return Batch(pl.DataFrame(columns), problems.alias("problem"), chunk.frame[:, keep])
