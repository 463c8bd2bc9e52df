"""Frames in memory whose columns already have the model's types, which so need no reader."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from oddsmith.tables.expressions import Columns, Labels, Values
from oddsmith.tables.files import ColumnType
from oddsmith.tables.files.frames import library_of

Convert = Callable[[pl.Series], Values]
Cutter = Callable[[slice], Columns]

_FEW_COLUMNS = 12  # pandas hands out a block of them in the time that it takes for so many
_DTYPE_KINDS = {"number": "biuf", "boolean": "b", "text": "OU", "time": ""}


def plain_frame(frame: Any, types: Mapping[str, ColumnType], convert: Convert) -> Cutter | None:
    """What gives some of its rows. None for other data, or if a column must be sought or read."""
    if not types or any(read.spellings or read.missing_values for read in types.values()):
        return None
    if isinstance(frame, pl.DataFrame):
        columns = [frame.get_column(name, default=None) for name in types]
        if all(x is not None and _suits(x.dtype, types[x.name].kind) for x in columns):
            return partial(_from_polars, columns, convert)
    elif library_of(frame) == "pandas" and frame.ndim == 2 and frame.columns.is_unique:
        return _pandas_frame(frame, types)
    return None


def _suits(dtype: pl.DataType, kind: str) -> bool:
    match kind:
        case "text":
            return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)
        case "time":
            return dtype == pl.Date or (isinstance(dtype, pl.Datetime) and not dtype.time_zone)
    return (kind == "number" and dtype.is_numeric()) or dtype == pl.Boolean


def _from_polars(columns: list[Any], convert: Convert, rows: slice) -> Columns:
    return {x.name: convert(x if rows.stop - rows.start == len(x) else x[rows]) for x in columns}


def _pandas_frame(frame: Any, types: Mapping[str, ColumnType]) -> Cutter | None:
    from pandas.api.types import infer_dtype

    places = {name: j for j, name in enumerate(frame.columns.tolist())}
    if not places.keys() >= types.keys():
        return None
    together = {}
    if len(types) > _FEW_COLUMNS:
        is_plain = [isinstance(x, np.dtype) and x.kind in "biuf" for x in frame.dtypes.tolist()]
        numbers = (name for name, read in types.items() if read.kind == "number")
        together = {name: places[name] for name in numbers if is_plain[places[name]]}
    apart = {name: frame[name].values for name in types if name not in together}
    for name, cells in apart.items():
        if (dtype := cells.dtype).kind not in _DTYPE_KINDS[types[name].kind]:
            return None
        labels = getattr(dtype, "categories", cells)
        if types[name].kind == "text" and infer_dtype(labels) != "string":
            return None

    def cut(rows: slice) -> Columns:
        columns = {name: _from_pandas(cells[rows]) for name, cells in apart.items()}
        if together:
            block = frame.iloc[rows].take([*together.values()], axis=1).to_numpy(np.float64).T
            block = block if block.strides[1] == block.itemsize else block.copy()
            columns.update(zip(together, block, strict=True))
        return columns

    return cut


def _from_pandas(cells: Any) -> Values:
    from pandas import factorize

    if cells.dtype.kind in _DTYPE_KINDS["number"]:
        is_native = isinstance(cells, np.ndarray)
        return np.asarray(cells if is_native else cells.to_numpy(float, na_value=np.nan), float)
    codes, distinct = factorize(cells)
    return Labels(codes, [*map(str.__str__, distinct.tolist())])  # NumPy's would show in messages
