"""One whole column, from any source, in its final type."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.conforming import as_text, is_unusable, unusable
from oddsmith.tables.files.dates import compact_dates
from oddsmith.tables.files.inference import Context, TextColumn, Typed, plain_values
from oddsmith.tables.files.labelled import is_categorical, label_codes
from oddsmith.tables.files.notes import quote
from oddsmith.tables.files.table import ColumnType


def joined(pieces: list[pl.Series]) -> pl.Series:
    """Join the pieces of a column, whose types may differ from block to block or file to file."""
    dtypes = {piece.dtype for piece in pieces}
    if len(dtypes) == 1:
        return pl.concat(pieces) if len(pieces) > 1 else pieces[0]
    used = [piece.dtype for piece in pieces if piece.count()]
    if used and all(isinstance(dtype, pl.Enum) for dtype in used):
        levels = (level for d in used if isinstance(d, pl.Enum) for level in d.categories)
        common = pl.Enum(list(dict.fromkeys(levels)))
        return pl.concat([piece.cast(pl.String).cast(common) for piece in pieces])
    if any(is_unusable(dtype) for dtype in used):
        return pl.Series(pieces[0].name, [None] * sum(map(len, pieces)), dtype=pl.Binary)
    if all(d.is_numeric() for d in used) or all(d == pl.Boolean for d in used):
        frames = [(p if p.count() else p.cast(pl.Null)).to_frame() for p in pieces]
        return pl.concat(frames, how="vertical_relaxed").to_series()
    return pl.concat([as_text(piece) for piece in pieces])


def type_column(
    column: pl.Series, way: str | None, labels: Mapping[float, str], context: Context
) -> Typed:
    """Give a column its type. `way` is "numbers" or "categories" if the user chose.

    It is "unreadable" for a column that has already failed, and is to be left as text.
    """
    if is_unusable(column.dtype):
        if way != "unreadable":
            raise OddsmithError(unusable(column))
        return pl.repeat(None, len(column), dtype=pl.String, eager=True), ColumnType("text")
    missing_values, notes = context.options.missing_values, context.notes
    if isinstance(column.dtype, pl.Enum | pl.Categorical) and way != "numbers":
        if missing_values:
            cells = TextColumn(column.cast(pl.String), replace(context, hand_typed=False))
            column = cells.as_labels()[0].cast(column.dtype)
        return column, ColumnType("text")
    if column.dtype in (pl.String, pl.Enum, pl.Categorical):
        cells = TextColumn(column.cast(pl.String), context)
        if way in ("categories", "unreadable"):
            column, kind = cells.as_labels()
            return _in_numeric_order(column) if way == "categories" else column, kind
        column, kind = cells.as_numbers() if way else cells.infer()
        column = plain_values(column, missing_values, notes)
        return _unless_dates(column, kind, way, context)

    column = plain_values(column, missing_values, notes)
    if labels and way != "numbers" and (way or is_categorical(column, labels, notes)):
        notes.add("Value labels were read as categories (see --numbers): {}.", quote(column.name))
        return type_column(label_codes(column, labels), None, {}, context)
    if way == "categories":
        return _in_numeric_order(as_text(column)), ColumnType("text")
    if column.dtype == pl.Boolean:
        return column, ColumnType("boolean")
    if column.dtype.is_temporal():
        return column, ColumnType("time")
    kind = ColumnType("number", convention=context.style.decimal if context.hand_typed else None)
    return _unless_dates(column, kind, way, context)


def _unless_dates(column: pl.Series, kind: ColumnType, way: str | None, context: Context) -> Typed:
    if way or not context.hand_typed or (dates := compact_dates(column)) is None:
        return column, kind
    sentence = "Numbers such as 20240131 were read as dates (see --numbers): {}."
    context.notes.add(sentence, quote(column.name))
    return dates, ColumnType("time")


def _in_numeric_order(column: pl.Series) -> pl.Series:
    """Declare the order of labels that are all numbers, so that 9 comes before 10."""
    levels = column.drop_nulls().unique().sort()
    numbers = levels.cast(pl.Float64, strict=False)
    return (
        column if numbers.has_nulls() else column.cast(pl.Enum(levels.gather(numbers.arg_sort())))
    )
