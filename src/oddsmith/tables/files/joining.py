"""Dtypes: which are of use, and one for a column whose pieces differ from file to file."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import chain, pairwise

import polars as pl

from oddsmith.tables.files.notes import quote

Dtypes = Mapping[pl.DataType, bool]  # in the order met, and whether any value has it


def has_values(piece: pl.Series) -> bool:
    if piece.dtype.is_float() and piece.count() and ((first := piece[0]) is None or first != first):
        return not piece.is_nan().all()
    return piece.count() > 0


def dtypes_of(pieces: Iterable[pl.Series]) -> dict[pl.DataType, bool]:
    dtypes: dict[pl.DataType, bool] = {}
    for piece in pieces:
        dtypes[piece.dtype] = dtypes.get(piece.dtype, False) or has_values(piece)
    return dtypes


def is_coded(dtype: pl.DataType) -> bool:
    return isinstance(dtype, (pl.Enum, pl.Categorical))


def is_unusable(dtype: pl.DataType) -> bool:
    return isinstance(dtype, (pl.Object, pl.Binary)) or dtype.is_nested()


def unusable(name: str, held: str) -> str:
    return (
        f"Column {quote(name)} holds {held} values, which are not "
        "numbers, dates or labels. Convert it, or leave it out."
    )


def as_text(column: pl.Series) -> pl.Series:
    """Spell a column's values as labels: 2.0 is "2", as it would be in a file."""
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def common_dtype(dtypes: Dtypes) -> pl.DataType:
    """Pieces without values have no say. Enums that differ give Categorical: see `merged_order`."""
    used = [dtype for dtype in dtypes if dtypes[dtype] or len(dtypes) == 1]
    if len(dtypes) > 1 and all(map(is_coded, used or dtypes)):
        return pl.Categorical()
    if len(used) <= 1:
        return used[0] if used else pl.Null()
    if all(dtype.is_numeric() for dtype in used):
        frames = [pl.DataFrame(schema={"x": dtype}) for dtype in used]
        return pl.concat(frames, how="vertical_relaxed").dtypes[0]
    if all(dtype in (pl.Date, pl.Datetime) for dtype in used):
        return pl.Datetime("us")
    return pl.Duration("us") if all(dtype == pl.Duration for dtype in used) else pl.String()


def joined(pieces: Sequence[pl.Series], dtype: pl.DataType) -> pl.Series:
    pieces = [piece if piece.dtype == dtype else _cast(piece, dtype) for piece in pieces]
    return pl.concat(pieces) if len(pieces) > 1 else pieces[0]


def _cast(piece: pl.Series, dtype: pl.DataType) -> pl.Series:
    if not has_values(piece):
        return pl.Series(piece.name, dtype=dtype).clear(len(piece))
    if dtype == pl.String:
        return as_text(piece.fill_nan(None) if piece.dtype.is_float() else piece)
    return (piece.cast(pl.String) if is_coded(piece.dtype) else piece).cast(dtype)


def merged_order(orders: Collection[Sequence[str]], must_follow: bool) -> list[str] | None:
    """One order for levels that were declared piece by piece.

    If it `must_follow` from the declarations alone, and does not, the answer is None.
    """
    met = list(dict.fromkeys(chain.from_iterable(orders)))
    if len(orders) == 1:
        return met
    # pandas sorts the categories that it finds, and so would have sorted them all.
    for key in (float,) if must_follow else (float, str):
        with suppress(ValueError):
            if all(sorted(order, key=key) == list(order) for order in orders):
                return sorted(met, key=key)
    sorter = TopologicalSorter[str](dict.fromkeys(met, ()))
    for earlier, later in chain.from_iterable(map(pairwise, orders)):
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return None if must_follow else met
    merged, ranks = list[str](), {level: rank for rank, level in enumerate(met)}
    ready: list[int] = []
    while sorter.is_active():
        for level in sorter.get_ready():
            heappush(ready, ranks[level])
        if must_follow and len(ready) > 1:
            return None
        merged.append(met[heappop(ready)])
        sorter.done(merged[-1])
    return merged
