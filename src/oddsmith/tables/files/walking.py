"""The rows of one source, as raw pieces to fit on or as batches to score."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget
from oddsmith.tables.files.conforming import Conformer
from oddsmith.tables.files.inference import Context
from oddsmith.tables.files.joining import is_unusable
from oddsmith.tables.files.labelled import label_codes
from oddsmith.tables.files.notes import Notes
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.pieces import About, Raw
from oddsmith.tables.files.places import Place
from oddsmith.tables.files.source import Chunk, Request, Source
from oddsmith.tables.files.table import Batch, ColumnType


def _chunks(
    source: Source,
    names: Sequence[str],
    as_text: Collection[str],
    notes: Notes,
    budget: Budget | None,
) -> Iterator[Chunk]:
    """Yield the chunks with their columns under the names that were asked for."""
    found = {name: source.names.find(name) for name in names}
    columns = list(dict.fromkeys(found.values()))
    for chunk in source.chunks(Request(columns, {found[name] for name in as_text}, notes, budget)):
        if columns != names:
            frame = pl.DataFrame({name: chunk.frame[found[name]] for name in names})
            chunk = replace(chunk, frame=frame)
        yield chunk


@dataclass(frozen=True)
class RawReading:
    """Reads columns as they are."""

    names: list[str]
    as_text: Collection[str]
    budget: Budget

    def pieces(self, source: Source, about: About) -> Iterator[Raw]:
        for name in self.names:
            column = source.names.find(name)
            if column in source.levels:
                about.levels.setdefault(name, {})[source.levels[column]] = None
            if values := source.originals(column):
                about.originals.setdefault(name, {}).update(values)
        for chunk in _chunks(source, self.names, self.as_text, about.notes, self.budget):
            place = source.locate(chunk.positions)
            for row, fault in chunk.faults.items():
                raise OddsmithError(
                    f"The row on {place(row)} {fault}. Put quotes around a cell that holds the "
                    "separator (a decimal comma too), or see --separator and --header-line."
                )
            about.styles.add(source.style)
            about.hand_typed |= source.hand_typed
            yield Raw([_usable(chunk.frame, about)], place)

    def no_rows(self) -> Raw:
        return Raw([pl.DataFrame(schema=dict.fromkeys(self.names, pl.Null))], Place())

    def __call__(self, source: Source) -> Raw:
        """All of a source, as a task of Dask's."""
        pieces = list(self.pieces(source, about := About()))
        return replace(Raw.joined(pieces or [self.no_rows()]).compact(), about=about)


def _usable(frame: pl.DataFrame, about: About) -> pl.DataFrame:
    """Lists and objects are of no use, and might not even be stored."""
    unusable = [n for n, d in zip(frame.columns, frame.dtypes, strict=True) if is_unusable(d)]
    for name in (name for name in unusable if frame[name].count()):
        about.unusable.setdefault(name, str(frame[name].dtype.base_type()))
    nulls = pl.repeat(None, frame.height, eager=True) if unusable else None
    return frame if nulls is None else frame.with_columns(**dict.fromkeys(unusable, nulls))


@dataclass(frozen=True)
class BatchReading:
    """Reads columns by a model's types."""

    names: list[str]
    types: Mapping[str, ColumnType]
    levels: Mapping[str, Sequence[str]]
    keep: list[str]
    options: ReadOptions

    def batches(self, source: Source, notes: Notes) -> Iterator[Batch]:
        worded = [name for name, kind in self.types.items() if kind.kind != "number" or kind.unit]
        chunks = _chunks(source, self.names, [*self.keep, *worded], notes, None)
        return self._conformed(source, chunks, notes)

    def no_rows(self, source: Source) -> Batch:
        chunk = Chunk(pl.DataFrame(schema=dict.fromkeys(self.names, pl.String)), range(0))
        return next(self._conformed(source, [chunk], Notes()))

    def __call__(self, source: Source) -> tuple[Batch, Notes]:
        """All of a source, as a task of Dask's."""
        batches = list(self.batches(source, notes := Notes())) or [self.no_rows(source)]
        frame = pl.concat([batch.frame for batch in batches], rechunk=True)
        problems = pl.concat([batch.problems for batch in batches], rechunk=True)
        return Batch(frame, problems, pl.DataFrame()), notes

    def _conformed(self, source: Source, chunks: Iterable[Chunk], notes: Notes) -> Iterator[Batch]:
        conformers = {n: Conformer(kind, self.levels.get(n, ())) for n, kind in self.types.items()}
        context = Context(self.options, source.style, source.hand_typed, notes)
        for chunk in chunks:
            columns, place = {}, source.locate(chunk.positions)
            problems = pl.repeat(None, chunk.frame.height, dtype=pl.String, eager=True)
            for name, conformer in conformers.items():
                column, labels = chunk.frame[name], source.value_labels.get(source.names.find(name))
                if labels and conformer.type.kind == "text" and column.dtype.is_numeric():
                    column = label_codes(column, labels, column)
                columns[name], unreadable = conformer.read(column, context, place)
                problems = problems if unreadable is None else problems.fill_null(unreadable)
            if rows := list(chunk.faults):
                reasons = [f"{place(row)} {fault}" for row, fault in chunk.faults.items()]
                problems = problems.scatter(rows, reasons)
                columns = {n: column.clone().scatter(rows, None) for n, column in columns.items()}
            yield Batch(pl.DataFrame(columns), problems.alias("problem"), chunk.frame[:, self.keep])
