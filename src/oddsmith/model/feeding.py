"""New rows, read by a model's types and handed to its scorer."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.model.scoring import Scorer, Scores
from oddsmith.tables.expressions import MISSING, Columns, Labels, Values
from oddsmith.tables.files import ColumnType, SparseReader, TableReader
from oddsmith.tables.files.names import Names
from oddsmith.tables.rows import values_of
from oddsmith.tables.terms import FEATURES, Encoding, Matrix
from oddsmith.tables.wording import quoted

_FEW_ROWS = 1_000  # up to here, Python's dict is quicker than a call to Polars


class NewRows(NamedTuple):
    """`unreadable` says, by row, why a cell could not be read. `kept` goes into the result."""

    columns: Columns
    n: int
    unreadable: pl.Series | None = None
    kept: pl.DataFrame | None = None


def read_rows(
    encoding: Encoding,
    reader: TableReader | SparseReader,
    keep: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> Iterator[NewRows]:
    """Every row in order, in bounded memory, with those `optional` numbers that the table has."""
    matrix = next((f for f in encoding.factors if isinstance(f, Matrix)), None)
    if isinstance(reader, SparseReader):
        if matrix is None:
            raise OddsmithError(f"{reader.name} is LIBSVM text, but the model needs named columns.")
        if any(name != "label" for name in keep):
            raise OddsmithError("The only column of a LIBSVM file that can be kept is 'label'.")
        for block in reader.batches(matrix.n_columns, matrix.first_index):
            kept = pl.DataFrame({"label": block.label}).select(keep[:1])
            yield NewRows({FEATURES: block.matrix}, len(block.label), None, kept)
        return
    if matrix is not None:
        raise OddsmithError(f"The model was fitted on LIBSVM text, and {reader.name} is not.")
    names = Names(reader.columns, reader.name)
    types = {name: ColumnType("number") for name in optional if names.matches(name)}
    types |= {column.name: column.type for column in encoding.inputs}
    levels = {name: list(known) for name, known in encoding.known_labels.items()}
    convert = Converter(encoding)
    for batch in reader.batches(types, levels, list(dict.fromkeys(keep))):
        columns = {series.name: convert(series) for series in batch.frame}
        yield NewRows(columns, len(batch.problems), batch.problems, batch.kept)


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


def score_batches(
    scorer: Scorer, reader: TableReader | SparseReader, keep: Sequence[str] = ()
) -> Iterator[Scores]:
    return (score_rows(scorer, rows) for rows in read_rows(scorer.state.encoding, reader, keep))


def one_ahead(items: Iterator[Any]) -> Iterator[Any]:
    """The same items, with the next being made on another thread while one is in use."""
    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(next, items, None)
        while (item := following.result()) is not None:
            following = thread.submit(next, items, None)
            yield item


class Converter:
    """Polars columns as the scorer takes them. Labels need no order here, unlike in training."""

    def __init__(self, encoding: Encoding) -> None:
        self._known = encoding.known_labels
        self._enums: dict[str, tuple[pl.Enum, list[str]]] = {}

    def __call__(self, series: pl.Series) -> Values:
        dtype = series.dtype
        if isinstance(dtype, pl.Float64 | pl.Int64):
            return series.to_numpy().astype(np.float64, copy=False)
        if series.name not in self._known:
            return values_of(series)
        if len(series) <= _FEW_ROWS:
            codes: dict[str | None, int] = {None: MISSING}
            found = [codes.setdefault(label, len(codes) - 1) for label in series.to_list()]
            return Labels(np.array(found, np.int32), list(codes)[1:])
        return self._labels(series) if dtype == pl.String else values_of(series)

    def _labels(self, series: pl.Series) -> Labels:
        """One look-up a row finds the known labels. Only the others are sorted out."""
        if series.name not in self._enums:
            known = list(self._known[series.name])
            self._enums[series.name] = pl.Enum(known), known
        enum, known = self._enums[series.name]
        coded = series.cast(enum, strict=False).to_physical()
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
