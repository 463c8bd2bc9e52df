"""Text with very many different cells, which is far quicker to compare by its hashes."""

from typing import cast

import numpy as np
import polars as pl

_WORTH_HASHING = 5000  # cells


def are_mostly_lone(cells: pl.Series) -> bool:
    """Roughly, whether they are many, and few are repeated."""
    if len(cells) <= _WORTH_HASHING or cells.dtype != pl.String:
        return False
    parts = cells.head(_WORTH_HASHING), cells
    return all(2 * cast(int, part.hash().approx_n_unique()) > len(part) for part in parts)


def may_repeat(cells: pl.Series) -> pl.Series:
    """False for a cell that no other equals."""
    ordered = np.sort((hashes := cells.hash()).to_numpy())
    return hashes.is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode())


def look_up(cells: pl.Series, values: pl.Series, column: pl.Series) -> pl.Series:
    """The value of each row's cell, or null. The `cells` all differ."""
    if values.is_empty():
        return pl.Series(column.name, dtype=values.dtype).clear(len(column))
    column = column.cast(pl.String)
    if len(cells) > _WORTH_HASHING and (places := _places(cells, column)) is not None:
        return values.gather(places).alias(column.name)
    return column.replace_strict(cells, values, default=None, return_dtype=values.dtype)


def _places(cells: pl.Series, column: pl.Series) -> pl.Series | None:
    """None if two of the cells have one hash."""
    known, wanted = cells.hash().to_numpy(), column.hash().to_numpy()
    order, rows = known.argsort(), wanted.argsort()  # a search in order stays in the cache
    if ((known := known[order])[1:] == known[:-1]).any():
        return None
    places = np.empty(len(rows), np.uint32)
    places[rows] = order.take(known.searchsorted(wanted[rows]), mode="clip")
    return pl.Series(places).set(cells.gather(places).ne_missing(column), None)
