"""Frames in memory whose columns already have the model's types, which so need no reader."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from oddsmith.model.feeding import Converter
from oddsmith.model.scoring import Scorer
from oddsmith.tables.expressions import Labels, Values
from oddsmith.tables.files.frames import library_of
from oddsmith.tables.terms import Input
from oddsmith.threads import ordered_sum

_MOST_ROWS, _WORTH_THREADS = 65_536, 40_000


class _NeedsReading(Exception):
    pass


def score_plain(scorer: Scorer, convert: Converter, frame: Any) -> pl.DataFrame | None:
    """None if `frame` is anything else, or any of its columns must be searched for or read."""
    column_of: Callable[[Any, Input, Converter], Values]
    if isinstance(frame, pl.DataFrame):
        column_of, sliced = _polars_column, frame
    elif library_of(frame) == "pandas" and frame.ndim == 2 and frame.columns.is_unique:
        column_of, sliced = _pandas_column, frame.iloc
    else:
        return None
    inputs, names, n = scorer.state.encoding.inputs, set(frame.columns), len(frame)
    if not (inputs and n) or any(
        c.name not in names or c.type.spellings or c.type.missing_values for c in inputs
    ):
        return None

    def score(part: Any) -> pl.DataFrame:
        columns = {column.name: column_of(part[column.name], column, convert) for column in inputs}
        return scorer.score(columns, len(part)).table

    try:
        if n < _WORTH_THREADS:
            return score(frame)
        count = 2 * -(-n // (2 * _MOST_ROWS))
        parts = [sliced[n * i // count : n * (i + 1) // count] for i in range(count)]
        tables: list[pl.DataFrame] = ordered_sum(lambda part: ([score(part)],), parts)[0]
        return pl.concat(tables)
    except _NeedsReading:
        return None


def _polars_column(series: pl.Series, column: Input, convert: Converter) -> Values:
    dtype = series.dtype
    match column.type.kind:
        case "number" if dtype.is_numeric():
            return convert(series)
        case "number" | "boolean" if dtype == pl.Boolean:
            return convert(series)
        case "text" if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
            return convert(series)
        case "time" if dtype == pl.Date or (isinstance(dtype, pl.Datetime) and not dtype.time_zone):
            return convert(series)
    raise _NeedsReading


def _pandas_column(series: Any, column: Input, _: Converter) -> Values:
    dtype, kind = series.dtype, column.type.kind
    if kind == "text" and dtype.kind in "OU":
        try:
            codes, distinct = series.array.factorize()
        except TypeError:  # cells that are lists or dictionaries
            raise _NeedsReading from None
        labels = distinct.tolist()
        if all(type(label) is str for label in labels):
            return Labels(codes, labels)
    elif dtype.kind in {"number": "biuf", "boolean": "b"}.get(kind, ""):
        if isinstance(dtype, np.dtype):
            return np.asarray(series.values, np.float64)
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    raise _NeedsReading
