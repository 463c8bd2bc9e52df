"""Tables in memory: pandas, Polars, Arrow, or plain lists. They are taken as they are."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.notes import quote
from oddsmith.tables.files.places import Place, Span
from oddsmith.tables.files.source import BATCH_ROWS, Chunk, Request, Source, numbered
from oddsmith.tables.files.streaming import stream

_WORTH_ARROW = 2000  # cells of text
_FEW_ROWS = 2048  # copying such a column is quicker than asking pandas for it
_UNKNOWN_TO_DASK = "__UNKNOWN_CATEGORIES__"  # stands in an empty partition's dtype


class LazySource(Source):
    """Anything that Polars can scan."""

    name = "the table"

    def __init__(self, frame: pl.LazyFrame | pl.DataFrame) -> None:
        self._frame = frame
        self.columns = frame.collect_schema().names()

    def declare_levels(self, arrow_table: Any) -> None:
        """Take from Arrow the order of categories, which Polars does not keep."""
        by_pandas_or_r = not {b"pandas", b"r"}.isdisjoint(arrow_table.schema.metadata or ())
        schema, ordered, declared = self._frame.collect_schema(), set(), {}
        for field, column in zip(arrow_table.schema, arrow_table.columns, strict=True):
            if schema[field.name] == pl.Categorical and (field.type.ordered or by_pandas_or_r):
                levels = (
                    level for chunk in column.chunks for level in chunk.dictionary.to_pylist()
                )
                declared[field.name] = tuple(dict.fromkeys(levels))
                ordered |= {field.name} if field.type.ordered else set()
        self.ordered, self.levels = ordered, declared

    def size_in_memory(self, columns: Sequence[str]) -> float | None:
        if isinstance(self._frame, pl.LazyFrame):
            return None
        return sum(self._frame.get_column(name).estimated_size() for name in set(columns))

    def chunks(self, request: Request) -> Iterator[Chunk]:
        if isinstance(self._frame, pl.LazyFrame):
            return numbered(self._streamed(self._frame, request))
        frame = self._frame
        if frame.columns != request.columns:
            frame = frame[list(request.columns)]
        return numbered([frame] if request.budget else frame.iter_slices(BATCH_ROWS))

    def _streamed(self, frame: pl.LazyFrame, request: Request) -> Iterator[pl.DataFrame]:
        try:
            yield from stream(frame, request, self)
        except pl.exceptions.PolarsError as error:
            raise OddsmithError(
                f"The LazyFrame cannot be computed: {str(error).strip()[:500]}. If it reads files, "
                "give their paths instead: their types may then differ, and a damaged one is named."
            ) from error


class PandasSource(Source):
    """Converted column by column, so that only the wanted ones cost time, and without PyArrow."""

    name = "the table"

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.columns = [str(name) for name in frame.columns.tolist()]
        self._counts = Counter(self.columns)
        self._positions = {name: position for position, name in enumerate(self.columns)}
        self._dtypes = frame.dtypes.tolist()
        named = zip(self.columns, self._dtypes, strict=True)
        self.ordered = {name for name, dtype in named if getattr(dtype, "ordered", False)}

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for name in (name for name in request.columns if self._counts[name] > 1):
            raise OddsmithError(f"The table has several columns named {quote(name)}. Rename them.")
        rows = len(self._frame)
        step = BATCH_ROWS
        if request.budget:
            size = self.size_in_memory(request.columns)
            step = max(rows, 1) if request.budget.holds(size) else request.rows_at_once(size / rows)

        short = self._short_numbers(request.columns) if rows <= min(step, _FEW_ROWS) else {}
        others = (name for name in request.columns if name not in short)
        columns = {name: self._frame.iloc[:, self._positions[name]] for name in others}

        def piece(name: str, start: int) -> pl.Series:
            if name in short:
                return short[name]
            column = columns[name]
            return _from_pandas(name, column if step >= rows else column.iloc[start : start + step])

        return numbered(
            pl.DataFrame([piece(name, start) for name in request.columns])
            for start in range(0, rows or 1, step)
        )

    def _short_numbers(self, names: Sequence[str]) -> dict[str, pl.Series]:
        """The columns of one dtype are converted end to end, and then cut apart."""
        alike, columns, rows = defaultdict(list), {}, len(self._frame)
        for position in map(self._positions.__getitem__, names):
            if _is_native(dtype := self._dtypes[position]):
                alike[dtype].append(position)
        for positions in alike.values():
            cells = _from_numpy("", self._frame.take(positions, axis=1).to_numpy().ravel("F"))
            for i, name in enumerate(map(self.columns.__getitem__, positions)):
                columns[name] = cells.slice(i * rows, rows).alias(name)
        return columns

    def size_in_memory(self, columns: Sequence[str]) -> float:
        dtypes, rows = self._dtypes, len(self._frame)
        return sum(
            rows * dtypes[i].itemsize
            if isinstance(dtypes[i], np.dtype)
            else int(self._frame.iloc[:, i].nbytes)
            for i in {self._positions[name] for name in columns}
        )

    def originals(self, column: str) -> dict[str, float | bool]:
        categories = getattr(self._dtypes[self._positions[column]], "categories", None)
        values = [] if categories is None else categories.tolist()
        if not values or not all(isinstance(value, int | float) for value in values):
            return {}
        return dict(zip(_labels(values), values, strict=True))

    def locate(self, positions: pl.Series | range) -> Place:
        span = Span.of(self.noun, self.within, positions)
        labels = self._frame.index[span.first - 1 : span.first - 1 + span.height]
        return Place((replace(span, labels=labels),))


def _from_pandas(name: str, column: Any) -> pl.Series:
    dtype = column.dtype
    if getattr(dtype, "tz", None) is not None:
        return _from_pandas(name, column.dt.tz_convert(None))
    if _is_native(dtype):
        return _from_numpy(name, column.to_numpy())
    if hasattr(dtype, "categories"):
        labels = _labels([c for c in dtype.categories.tolist() if c != _UNKNOWN_TO_DASK])
        codes, values = column.cat.codes.to_numpy(), pl.Series(name, labels, pl.Enum(labels))
    elif hasattr(dtype, "pyarrow_dtype") or getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, column.array.__arrow_array__())
    else:
        if len(column) and type(column.iloc[0]) is str:
            with suppress(TypeError, ValueError):  # not all are text
                return pl.Series(name, column.tolist(), pl.String)
        try:
            codes, distinct = column.factorize()
        except TypeError:  # cells that are lists or dictionaries
            return pl.Series(name, column.tolist(), dtype=pl.Object)
        values = series_of(name, distinct.tolist())
    return values.extend_constant(None, 1).gather(np.where(codes < 0, len(values), codes))


def _is_native(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biufmM"


def _from_numpy(name: str, values: Any) -> pl.Series:
    kind = values.dtype.kind
    return pl.Series(name, values.astype(f"{kind}8[us]") if kind in "mM" else values)


def _from_cells(name: str, cells: Any) -> pl.Series:
    """A value of a dict of columns."""
    if not isinstance(cells, list):
        is_array = hasattr(cells, "tolist") and not isinstance(cells, np.ma.MaskedArray)
        if is_array and _is_native(getattr(cells, "dtype", None)) and cells.ndim == 1:
            return _from_numpy(name, np.asarray(cells))
        cells = [cells] if np.ndim(cells) == 0 else list(cells)
    return series_of(name, cells)


def _labels(values: list[Any]) -> list[str]:
    spelt = [_spell(value) for value in values]
    return spelt if len(set(spelt)) == len(spelt) else [repr(value) for value in values]


def _spell(value: Any) -> str:
    """Spell a value as Polars does, so that a label is the same from a frame and from a file."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def series_of(name: str, values: list[Any]) -> pl.Series:
    """Make a column of Python objects. If they are of several kinds, it is text."""
    if any(issubclass(kind, np.generic) for kind in set(map(type, values))):
        values = [v.item() if isinstance(v, np.generic) else v for v in values]
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, float) for kind in kinds):
        values = [None if isinstance(v, float) and v != v else v for v in values]
        kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, list | dict | bytes) for kind in kinds):
        return pl.Series(name, values, dtype=pl.Object)
    if len(kinds) <= 1 and kinds <= {bool, int, float, str, date, time, timedelta}:
        return pl.Series(name, values)
    if all(issubclass(kind, Real | Decimal) for kind in kinds):
        return pl.Series(name, [None if v is None else float(v) for v in values])
    # Datetimes are left to be read from their text, which copes with any mixture of time zones.
    return pl.Series(name, [None if v is None else _spell(v) for v in values], dtype=pl.String)


def library_of(data: Any) -> str:
    """Name the library that a frame, or the class that it extends, comes from."""
    homes = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    return next((name for name in ("pandas", "pyarrow") if name in homes), "polars")


def frame_source(data: Any) -> Source:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return LazySource(data)
    if library_of(data) == "pandas" and hasattr(data, "columns"):
        return PandasSource(data)
    if isinstance(data, Mapping):
        columns = [_from_cells(str(key), cells) for key, cells in data.items()]
        if len(set(map(len, columns))) > 1:
            raise OddsmithError("The table's columns differ in length.")
        return LazySource(pl.DataFrame(columns))
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return LazySource(frame_of_rows(data))
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        source = LazySource(pl.DataFrame(data))
        if library_of(data) == "pyarrow" and hasattr(data, "to_batches"):
            source.declare_levels(data)
        return source
    raise OddsmithError(
        "The data must be a pandas, Polars or Arrow table, a path or a list of paths, not "
        f"{type(data).__name__}. For arrays, use oddsmith.LogisticRegression."
    )


def frame_of_rows(rows: Any) -> pl.DataFrame:
    keys = dict.fromkeys(key for row in rows for key in row)
    return pl.DataFrame([series_of(str(key), [row.get(key) for row in rows]) for key in keys])


def to_library(result: pl.DataFrame, like: Any, by_row: bool) -> Any:
    """Convert a result to the library of the frame `like`."""
    library = library_of(like)
    if library == "polars":
        return result
    if library == "pyarrow":
        return result.to_arrow()
    import pandas as pd

    def converted(column: pl.Series) -> Any:
        if column.dtype == pl.String and column.count() > _WORTH_ARROW:
            dtype = pd.Series([""]).dtype  # text lies in Arrow from pandas 3, if that is installed
            if getattr(dtype, "storage", None) == "pyarrow":
                return pd.array(column.to_arrow(), dtype=dtype)
        return column.to_numpy(writable=True)

    columns = {column.name: converted(column) for column in result}
    # pandas warns of a frame with very many separate columns, and only a copy joins them.
    return pd.DataFrame(columns, index=like.index if by_row else None, copy=len(columns) > 50)
