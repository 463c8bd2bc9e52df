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

    places, dtypes = (
        {name: j for j, name in enumerate(frame.columns.tolist())},
        frame.dtypes.tolist(),
    )
    numbers, texts = {}, {}
    for name, read in types.items():
        if (j := places.get(name)) is None or dtypes[j].kind not in _DTYPE_KINDS[read.kind]:
            return None
        if read.kind != "text":
            numbers[name] = j
            continue
        texts[name] = cells = frame[name].array
        if infer_dtype(getattr(cells, "categories", cells)) != "string":
            return None
    # Numbers are taken together, since pandas spends 20 µs on handing out a column.
    has_masks = not all(isinstance(dtypes[j], np.dtype) for j in numbers.values())
    options = {"na_value": np.nan} if has_masks else {}

    def cut(rows: slice) -> Columns:
        part = frame if rows.stop - rows.start == len(frame) else frame.iloc[rows]
        block = part.take([*numbers.values()], axis=1).to_numpy(np.float64, **options).T
        block = block if block.strides[1] == block.itemsize else block.copy()
        columns: dict[str, Values] = dict(zip(numbers, block, strict=True))
        for name, cells in texts.items():
            codes, distinct = cells[rows].factorize()
            columns[name] = Labels(codes, [*map(str.__str__, distinct.tolist())])  # not NumPy's str
        return columns

    return cut
