"""What `predict` and `drift` do with each kind of data, by the quickest route that suits it."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.model.drift import Drift
from oddsmith.model.feeding import Feed, NewRows, Reader, has_column, refuse_clashes, score_rows
from oddsmith.model.one_row import RowColumns, RowScorer, plain_row
from oddsmith.model.scoring import Scorer
from oddsmith.model.state import ModelState
from oddsmith.shards import is_dask
from oddsmith.tables.files import ColumnType, ReadOptions, TableReader, open_table
from oddsmith.tables.files.frames import library_of, to_library
from oddsmith.threads import ordered_sum

# Each partition must have the same types, whether or not it has rows without a score.
_NULLABLE = {pl.Int64: "Int64", pl.Boolean: "boolean", pl.String: "string"}


class Predictor:
    """`level` and `reasons` are as `Scorer` takes them."""

    def __init__(self, state: ModelState, level: float | None = None, reasons: int = 0) -> None:
        self._arguments = state, level, reasons
        self._scorer, self._encoding = Scorer(state, level, reasons), state.encoding
        self._is_bare = level is None and not reasons
        self._feed = Feed(state.encoding)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, self._arguments

    def predict(self, data: Any, keep: Sequence[str], options: ReadOptions | None) -> Any:
        if not keep and options is None:
            if isinstance(data, dict | Mapping) and (row := plain_row(self._encoding, data)):
                if self._is_bare:
                    return self._row_scorer.score(row)
                return self._scorer.score(RowColumns(row), 1).table
            if parts := self._feed.plain_parts(data):
                (tables,) = ordered_sum(lambda part: ([self._score(part())],), parts)
                return to_library(pl.concat(tables), data, by_row=True)
        if is_dask(data):
            return self._predict_lazily(data, keep, options)
        if _is_pandas_row(data):
            return self.predict(data.to_frame().T.infer_objects(), keep, options)
        reader = open_table(data, options)
        table = pl.concat(map(self._score, self._feed.read(reader, keep)))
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
        table = pl.concat(map(self._score, tally.read(reader, keep, _unread(data, options))))
        assert isinstance(reader, TableReader)
        return reader.to_native(table, by_row=True), reader.to_native(tally.table())

    def _score(self, rows: NewRows) -> pl.DataFrame:
        return score_rows(self._scorer, rows).table

    @cached_property
    def _row_scorer(self) -> RowScorer:
        return RowScorer(self._scorer)

    def _predict_lazily(self, frame: Any, keep: Sequence[str], options: ReadOptions | None) -> Any:
        """Scoring no rows shows the result's types, and any column that is missing."""
        reader = _empty_reader(frame, options)
        schema = self._score(next(self._feed.read(reader))).schema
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
    """Counts rows as they are read. They are weighted as in training, if they have its columns."""

    def __init__(self, state: ModelState) -> None:
        self._state, self._drift = state, Drift(state, state.amounts)
        self.counts: Floats = np.zeros(1)

    def read(
        self, reader: Reader, keep: Sequence[str] = (), frame: Any = None
    ) -> Iterator[NewRows]:
        """As `Feed.read`."""
        found = (name for name in self._state.amounts if has_column(reader, name))
        feed = Feed(self._state.encoding, dict.fromkeys(found, ColumnType("number")))
        for rows in feed.read(reader, keep, frame):
            self.counts = self.counts + self._drift.counts(rows.columns)
            yield rows

    def table(self) -> pl.DataFrame:
        return self._drift.table(self.counts)


def measure_drift(state: ModelState, data: Any, options: ReadOptions | None) -> Any:
    tally = DriftTally(state)
    if not is_dask(data):
        reader = open_table(data, options)
        deque(tally.read(reader, (), _unread(data, options)), 0)
        assert isinstance(reader, TableReader)
        return reader.to_native(tally.table())

    import dask

    deque(tally.read(_empty_reader(data, options)), 0)
    count = dask.delayed(partial(_partition_counts, state, options))
    tally.counts = np.sum(dask.compute(*map(count, data.to_delayed())), axis=0)
    return tally.table()


def _partition_counts(state: ModelState, options: ReadOptions | None, frame: Any) -> Floats:
    tally = DriftTally(state)
    deque(tally.read(open_table(frame, options), (), _unread(frame, options)), 0)
    return tally.counts


def _unread(data: Any, options: ReadOptions | None) -> Any:
    """The data, if no option could change its cells."""
    return data if options in (None, ReadOptions()) else None


def _is_pandas_row(data: Any) -> bool:
    """A series with names for its index, as `iloc` and `apply` give one."""
    is_series = library_of(data) == "pandas" and hasattr(data, "to_frame") and hasattr(data, "iloc")
    return is_series and data.index.inferred_type in ("string", "mixed-integer")


def _empty_reader(frame: Any, options: ReadOptions | None) -> TableReader:
    if not hasattr(frame, "columns") or frame.ndim != 2:
        raise OddsmithError(
            "The model finds its columns by name, so it needs a Dask frame, not a Dask "
            f"{type(frame).__name__.lower()}."
        )
    reader = open_table(frame._meta, options)
    assert isinstance(reader, TableReader)
    return reader
