"""A table's parts as one frame."""

from bisect import bisect_right
from itertools import accumulate
from types import SimpleNamespace

import polars as pl

from oddsmith import OddsmithError

TOLD = ("types", "notes", "ordered", "problems", "originals")


def whole(table):
    parts = table.parts.each(lambda part: part)
    assert all(part.frame.schema == parts[0].frame.schema for part in parts)
    starts = [0, *accumulate(part.frame.height for part in parts)]

    def place(row):
        index = bisect_right(starts, row) - 1
        return parts[index].place(row - starts[index])

    frame = pl.concat(part.frame for part in parts)
    return SimpleNamespace(frame=frame, place=place, **vars(table))


def outcome(reader, columns=None, **how):
    """All that a reading tells, or its error."""
    try:
        table = whole(reader.read(columns, **how))
    except OddsmithError as error:
        return str(error)
    height = table.frame.height
    return {
        "schema": table.frame.schema,
        "rows": table.frame.to_dict(as_series=False),
        "places": [table.place(row) for row in (*range(0, height, height // 20 + 1), height - 1)],
        **{name: getattr(table, name) for name in TOLD},
    }
