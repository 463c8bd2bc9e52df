"""A table's parts as one frame."""

from bisect import bisect_right
from itertools import accumulate
from types import SimpleNamespace

import polars as pl


def whole(table):
    parts = table.parts.each(lambda part: part)
    assert all(part.frame.schema == parts[0].frame.schema for part in parts)
    starts = [0, *accumulate(part.frame.height for part in parts)]

    def place(row):
        index = bisect_right(starts, row) - 1
        return parts[index].place(row - starts[index])

    frame = pl.concat(part.frame for part in parts)
    return SimpleNamespace(frame=frame, place=place, **vars(table))
