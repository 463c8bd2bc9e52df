"""A shard as a small pickle and the large arrays that it refers to, which are not copied."""

import io
import pickle
import sys
from typing import Any

import numpy as np

from oddsmith.arrays import Array

_LEAST_APART = 1 << 10


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Polars would copy a frame into the pickle, so it goes column by column."""
        if (pl := sys.modules.get("polars")) is None:
            return NotImplemented
        if type(value) is pl.DataFrame and value.width:
            return pl.DataFrame, (value.get_columns(),)
        if type(value) is not pl.Series:
            return NotImplemented
        is_plain = value.dtype.is_integer() or value.dtype in (pl.Float32, pl.Float64)
        if is_plain and value.dtype not in (pl.Int128, pl.UInt128) and not value.has_nulls():
            return pl.Series, (value.name, value.to_numpy())
        return _series, (pickle.PickleBuffer(value.__getstate__()),)


def _series(state: Any) -> Any:
    import polars as pl

    series = pl.Series()
    series.__setstate__(bytes(state))
    return series


def pack(shard: Any) -> tuple[bytes, list[Array]]:
    buffers: list[Array] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LEAST_APART:
            return True
        buffers.append(np.frombuffer(buffer.raw(), np.uint8))
        return False

    _Pickler(text := io.BytesIO(), protocol=5, buffer_callback=is_small).dump(shard)
    return text.getvalue(), buffers


def address(buffer: Array) -> int:
    return int(buffer.__array_interface__["data"][0])


def size_of(shard: Any) -> int:
    """In bytes. An array that is referred to twice counts once."""
    text, buffers = pack(shard)
    return len(text) + sum({address(buffer): len(buffer) for buffer in buffers}.values())
