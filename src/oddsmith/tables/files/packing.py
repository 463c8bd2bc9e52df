"""Parsed numbers copied, as they come, into one array a column.

Joining the pieces at the end would hold the table twice. This way the parser uses its few pages
again and again.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.shards import Budget
from oddsmith.tables.files.pieces import Raw, drained
from oddsmith.tables.files.places import Place
from oddsmith.tables.files.source import ROOM_TO_FIT

_WORTH_PACKING = 1 << 24  # bytes
_SPARE = 2  # pages that are never written take no memory, and files are read ahead of the parser


def packed(pieces: Iterator[Raw], share_read: Callable[[], float], budget: Budget) -> Iterator[Raw]:
    """The same rows, with as many of the first pieces made one as a fit could hold."""
    first, size = deque[Raw](), 0
    for piece in pieces:
        first.append(piece)
        if (size := size + piece.size) >= _WORTH_PACKING or not budget.holds(ROOM_TO_FIT * size):
            break
    share = share_read()
    if size < _WORTH_PACKING or not 0 < share < 1 or not budget.holds(ROOM_TO_FIT * size / share):
        yield from chain(drained(first), pieces)
        return
    room = int(_SPARE * sum(piece.height for piece in first) / share)
    pack, size = _Pack(first[0].frames[0].schema, room), 0
    for piece in (rest := chain(drained(first), pieces)):
        if not budget.holds(ROOM_TO_FIT * (size := size + piece.size)) or not pack.take(piece):
            yield from chain(pack.finished(), [piece], rest)
            return
    yield from pack.finished()


class _Pack:
    def __init__(self, schema: pl.Schema, room: int) -> None:
        self._schema, self._room, self._height = schema, room, 0
        self._arrays = {
            name: np.empty(room, dtype.to_python())
            for name, dtype in schema.items()
            if dtype in (pl.Float64, pl.Int64)
        }
        self._gaps: dict[str, list[Array]] = {}
        self._others: dict[str, list[pl.Series]] = {n: [] for n in schema if n not in self._arrays}
        self._places: list[Place] = []

    def take(self, piece: Raw) -> bool:
        """Refuse a piece that has other dtypes, or for which there is no room."""
        (frame,), start, stop = piece.frames, self._height, self._height + piece.height
        if stop > self._room or frame.dtypes != self._schema.dtypes():
            return False
        for name, column in frame.rechunk().to_dict().items():
            if name in self._others:
                self._others[name].append(column)
                continue
            if column.has_nulls() and column.dtype.is_integer():  # in floats, NaN stands for them
                self._gaps.setdefault(name, []).append(
                    start + np.flatnonzero(column.is_null().to_numpy())
                )
                column = column.fill_null(0)
            self._arrays[name][start:stop] = column.to_numpy()
        self._height = stop
        self._places.append(piece.place)
        return True

    def finished(self) -> Iterator[Raw]:
        if self._places:
            frame = pl.DataFrame([self._column(name) for name in self._schema])
            yield Raw([frame], Place.joined(self._places))

    def _column(self, name: str) -> pl.Series:
        if name in self._others:
            return pl.concat(self._others.pop(name))
        array = self._arrays.pop(name)
        array.resize(self._height, refcheck=False)
        if name not in self._gaps:
            return pl.Series(name, array)
        return pl.Series(name, array).scatter(np.concatenate(self._gaps.pop(name)), None)
