"""What `predict` and `drift` do with each kind of data, by the quickest route that suits it."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.model.drift import Drift, row_weight
from oddsmith.model.feeding import Converter, NewRows, read_rows, refuse_clashes, score_rows
from oddsmith.model.frames import score_plain
from oddsmith.model.one_row import RowColumns, RowScorer, plain_row
from oddsmith.model.scoring import Scorer
from oddsmith.model.state import ModelState
from oddsmith.shards import is_dask
from oddsmith.tables.files import ReadOptions, TableReader, open_table
from oddsmith.tables.files.frames import library_of, to_library

# Each partition must have the same types, whether or not it has rows without a score.
_NULLABLE = {pl.Int64: "Int64", pl.Boolean: "boolean", pl.String: "string"}


class Predictor:
    """`level` and `reasons` are as `Scorer` takes them."""

    def __init__(self, state: ModelState, level: float | None = None, reasons: int = 0) -> None:
        self._arguments = state, level, reasons
        self._scorer, self._encoding = Scorer(state, level, reasons), state.encoding
        self._is_bare = level is None and not reasons
        self._convert = Converter(state.encoding)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, self._arguments

    def predict(self, data: Any, keep: Sequence[str], options: ReadOptions | None) -> Any:
        if not keep and options is None:
            if isinstance(data, dict | Mapping) and (row := plain_row(self._encoding, data)):
                if self._is_bare:
                    return self._row_scorer.score(row)
                return self._scorer.score(RowColumns(row), 1).table
            if (table := score_plain(self._scorer, self._convert, data)) is not None:
                return to_library(table, data, by_row=True)
        if is_dask(data):
            return self._predict_lazily(data, keep, options)
        if _is_pandas_row(data):
            return self.predict(data.to_frame().T.infer_objects(), keep, options)
        reader = open_table(data, options)
        batches = read_rows(self._encoding, reader, keep)
        table = pl.concat(score_rows(self._scorer, rows).table for rows in batches)
        return reader.to_native(table, by_row=True) if isinstance(reader, TableReader) else table

    def predict_with_drift(
        self, data: Any, keep: Sequence[str], options: ReadOptions | None
    ) -> tuple[Any, Any]:
        """In one reading, since standard input allows no second."""
        if is_dask(data):
            raise OddsmithError(
                "Drift needs the rows now, and predictions for a Dask frame are lazy. Call "
                "model.predict(data) and model.drift(data) apart."
            )
        tally, reader = DriftTally(self._scorer.state), open_table(data, options)
        batches = read_rows(self._encoding, reader, keep, tally.amounts)
        table = pl.concat(score_rows(self._scorer, tally.add(rows)).table for rows in batches)
        assert isinstance(reader, TableReader)
        return reader.to_native(table, by_row=True), reader.to_native(tally.table())

    @cached_property
    def _row_scorer(self) -> RowScorer:
        return RowScorer(self._scorer)

    def _predict_lazily(self, frame: Any, keep: Sequence[str], options: ReadOptions | None) -> Any:
        """Scoring no rows shows the result's types, and any column that is missing."""
        reader = _empty_reader(frame, options)
        schema = score_rows(self._scorer, next(read_rows(self._encoding, reader))).table.schema
        kept = list(dict.fromkeys(map(reader.find, keep)))
        refuse_clashes(kept, schema.names())
        dtypes = {name: _NULLABLE.get(type(dtype), "float64") for name, dtype in schema.items()}
        score = partial(self._partition, dtypes, [*map(reader.columns.index, kept)], options)
        return frame.map_partitions(score, meta=score(frame._meta))

    def _partition(
        self, dtypes: dict[str, str], kept: list[int], options: ReadOptions | None, frame: Any
    ) -> Any:
        scores = self.predict(frame, (), options).astype(dtypes)
        for place, column in enumerate(kept):
            scores.insert(place, frame.columns[column], frame.iloc[:, column].array)
        return scores


class DriftTally:
    """Counts rows as they pass. They are weighted as in training, if they have its `amounts`."""

    def __init__(self, state: ModelState) -> None:
        self._drift, self.amounts = Drift(state), state.amounts
        self.counts: Floats = np.zeros(1)

    def add(self, rows: NewRows) -> NewRows:
        weight = row_weight(rows.columns, self.amounts)
        self.counts = self.counts + self._drift.counts(rows.columns, weight)
        return rows

    def table(self) -> pl.DataFrame:
        return self._drift.table(self.counts)


def measure_drift(state: ModelState, data: Any, options: ReadOptions | None) -> Any:
    drift = Drift(state)
    if not is_dask(data):
        reader = open_table(data, options)
        table = drift.table(_counts(state, reader))
        assert isinstance(reader, TableReader)
        return reader.to_native(table)

    import dask

    _counts(state, _empty_reader(data, options))
    count = dask.delayed(partial(_partition_counts, state, options))
    return drift.table(np.sum(dask.compute(*map(count, data.to_delayed())), axis=0))


def _is_pandas_row(data: Any) -> bool:
    """A series with names for its index, as `iloc` and `apply` give one."""
    is_series = library_of(data) == "pandas" and hasattr(data, "to_frame") and hasattr(data, "iloc")
    return is_series and data.index.inferred_type in ("string", "mixed-integer")


def _counts(state: ModelState, reader: Any) -> Floats:
    tally = DriftTally(state)
    for rows in read_rows(state.encoding, reader, (), tally.amounts):
        tally.add(rows)
    return tally.counts


def _partition_counts(state: ModelState, options: ReadOptions | None, frame: Any) -> Floats:
    return _counts(state, open_table(frame, options))


def _empty_reader(frame: Any, options: ReadOptions | None) -> TableReader:
    if not hasattr(frame, "columns") or frame.ndim != 2:
        raise OddsmithError(
            "The model finds its columns by name, so it needs a Dask frame, not a Dask "
            f"{type(frame).__name__.lower()}."
        )
    reader = open_table(frame._meta, options)
    assert isinstance(reader, TableReader)
    return reader
