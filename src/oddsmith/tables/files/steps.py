"""The steps that turn any rows of a column of text into values, once it has been judged."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.cells import clean, different_cells, in_slices
from oddsmith.tables.files.hashing import look_up
from oddsmith.tables.files.notes import quote

Step = Callable[[pl.Series], pl.Series]


class Unreadable(Exception):
    """A cell that is like none of those that its column was judged by."""

    def __init__(self, column: pl.Series, cell: str, what: str) -> None:
        self.name, self.cell, self.what = column.name, cell, what
        self.row = int((column == cell).arg_true()[0])

    def at(self, place: Callable[[int], str]) -> OddsmithError:
        return OddsmithError(
            f"Column {quote(self.name)} holds {self.what}, but {place(self.row)} has "
            f"{quote(self.cell)}. Correct it, or pass --missing-values {quote(self.cell)}."
        )


def read_cells(
    read: Step, dtype: pl.DataType, missing_values: Sequence[str], forced: bool, column: pl.Series
) -> pl.Series:
    """If the type is `forced`, a cell that cannot be read is missing."""
    column = column.cast(pl.String)
    raw, text, _ = different_cells(column, missing_values)
    values = pl.concat([pl.Series(dtype=dtype), *map(read, in_slices(text))])
    if values.has_nulls() and not forced:
        what = "numbers" if dtype.is_numeric() else "dates"
        raise Unreadable(column, raw.filter(values.is_null())[0], what)
    return values.alias(column.name) if len(raw) == len(column) else look_up(raw, values, column)


def relabel(old: pl.Series, new: pl.Series, column: pl.Series) -> pl.Series:
    column = column.cast(pl.String)
    return column.replace(old, new) if len(old) else column


def read_labels(
    tidy: bool, missing: list[str], merged: Mapping[str, str], column: pl.Series
) -> pl.Series:
    labels = column.cast(pl.String)
    labels = clean(labels) if tidy else labels
    changes: dict[str, str | None] = {**merged, **dict.fromkeys(missing)}
    return labels.replace(changes) if changes else labels
