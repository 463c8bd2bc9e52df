"""New rows, read by a model's types and handed to its scorer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.model.frames import plain_frame
from oddsmith.model.scoring import Scorer, Scores
from oddsmith.tables.expressions import MISSING, Columns, Labels, Values
from oddsmith.tables.files import Batch, ColumnType, SparseReader, TableReader
from oddsmith.tables.files.names import Names
from oddsmith.tables.rows import take, values_of
from oddsmith.tables.terms import FEATURES, Encoding
from oddsmith.tables.wording import quoted

Reader = TableReader | SparseReader

_FEW_ROWS = 1_000  # up to here, Python's dict is quicker than a call to Polars
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 65_536, 1 << 22, 4_096
_WORTH_THREADS = 40_000


class NewRows(NamedTuple):
    """`unreadable` says, by row, why a cell could not be read. `kept` has columns as they came."""

    columns: Columns
    n: int
    unreadable: pl.Series | None = None
    kept: pl.DataFrame | None = None

    def cut(self, rows: slice) -> NewRows:
        if (n := rows.stop - rows.start) == self.n:
            return self
        columns = {name: take(values, rows) for name, values in self.columns.items()}
        unreadable = None if self.unreadable is None else self.unreadable[rows]
        return NewRows(columns, n, unreadable, None if self.kept is None else self.kept[rows])


def has_column(reader: Reader, name: str) -> bool:
    columns = reader.columns if isinstance(reader, TableReader) else []
    return name in columns or bool(Names(columns, reader.name).matches(name))


class Feed:
    """A model's columns, and any `more` with their `labels`, as the scorer takes them.

    Labels need no order here, unlike in training.
    """

    def __init__(
        self,
        encoding: Encoding,
        more: Mapping[str, ColumnType] = {},
        labels: Mapping[str, list[str]] = {},
    ) -> None:
        self._matrix = encoding.matrix
        self.types = {**more, **{column.name: column.type for column in encoding.inputs}}
        self.levels = {name: list(known) for name, known in encoding.known_labels.items()}
        self.levels |= labels
        self._enums: dict[str, pl.Enum] = {}

    def check_format(self, reader: Reader) -> None:
        if isinstance(reader, SparseReader) and self._matrix is None:
            raise OddsmithError(f"{reader.name} is LIBSVM text, but the model needs named columns.")
        if isinstance(reader, TableReader) and self._matrix is not None:
            raise OddsmithError(f"The model was fitted on LIBSVM text, and {reader.name} is not.")

    def read(
        self, reader: Reader, keep: Sequence[str] = (), frame: Any = None
    ) -> Iterator[NewRows]:
        """Every row in order, in bounded memory. `frame` is the reader's, if it has no options."""
        self.check_format(reader)
        if isinstance(reader, SparseReader):
            assert self._matrix is not None
            if any(name != "label" for name in keep):
                raise OddsmithError("The only column of a LIBSVM file that can be kept is 'label'.")
            for block in reader.batches(self._matrix.n_columns, self._matrix.first_index):
                kept = pl.DataFrame({"label": block.label}).select(keep[:1])
                yield NewRows({FEATURES: block.matrix}, len(block.label), None, kept)
        elif not keep and (parts := self.plain_parts(frame)):
            yield from (part() for part in parts)
        else:
            batches = reader.batches(self.types, self.levels, list(dict.fromkeys(keep)))
            yield from map(self.unpack, batches)

    def unpack(self, batch: Batch) -> NewRows:
        columns = {x.name: self._convert(x) for x in batch.frame if x.name in self.types}
        return NewRows(columns, len(batch.problems), batch.problems, batch.kept)

    def plain_parts(self, frame: Any) -> list[Callable[[], NewRows]]:
        """What gives each part of a frame that needs no reader. Other data has none."""
        if (cut := plain_frame(frame, self.types, self._convert)) is None or not (n := len(frame)):
            return []
        size = min(max(_MOST_CELLS // len(self.types), _LEAST_ROWS), _MOST_ROWS)
        count = 1 if n < min(_WORTH_THREADS, 2 * size) else 2 * -(-n // (2 * size))

        def part(i: int) -> NewRows:
            start, stop = n * i // count, n * (i + 1) // count
            return NewRows(cut(slice(start, stop)), stop - start)

        return [partial(part, i) for i in range(count)]

    def _convert(self, series: pl.Series) -> Values:
        dtype = series.dtype
        if isinstance(dtype, pl.Float64 | pl.Int64):
            return series.to_numpy().astype(np.float64, copy=False)
        if series.name not in self.levels:
            return values_of(series)
        if len(series) <= _FEW_ROWS:
            codes: dict[str | None, int] = {None: MISSING}
            found = [codes.setdefault(label, len(codes) - 1) for label in series.to_list()]
            return Labels(np.array(found, np.int32), list(codes)[1:])
        return self._labels(series) if dtype == pl.String else values_of(series)

    def _labels(self, series: pl.Series) -> Labels:
        """One look-up a row finds the known labels. Only the others are sorted out."""
        known = self.levels[series.name]
        if series.name not in self._enums:
            self._enums[series.name] = pl.Enum(known)
        coded = series.cast(self._enums[series.name], strict=False).to_physical()
        if not coded.has_nulls():
            return Labels(coded.to_numpy().astype(np.int32), known)
        codes = coded.cast(pl.Int32).fill_null(MISSING).to_numpy(writable=True)
        if coded.null_count() == series.null_count():
            return Labels(codes, known)
        rows = np.flatnonzero(codes == MISSING)
        others = values_of(series.gather(rows))
        assert isinstance(others, Labels)
        codes[rows] = np.where(others.codes == MISSING, MISSING, others.codes + len(known))
        return Labels(codes, known + others.levels)


def score_rows(scorer: Scorer, rows: NewRows) -> Scores:
    """The kept columns come first."""
    scores, kept = scorer.score(rows.columns, rows.n, rows.unreadable), rows.kept
    if kept is None or not kept.width:
        return scores
    refuse_clashes(kept.columns, scores.table.columns)
    return scores._replace(table=kept.hstack(scores.table))


def refuse_clashes(kept: Sequence[str], results: Sequence[str]) -> None:
    if clashes := [name for name in kept if name in results]:
        raise OddsmithError(f"{quoted(clashes)} cannot be kept: the scores have that name too.")


def one_ahead(items: Iterator[Any]) -> Iterator[Any]:
    """The same items, with the next being made on another thread while one is in use."""
    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(next, items, None)
        while (item := following.result()) is not None:
            following = thread.submit(next, items, None)
            yield item
