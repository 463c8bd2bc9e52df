"""New rows read by the types that a model was trained on. A bad cell spoils only its own row."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.cells import LABEL_MARKS, clean, different_cells
from oddsmith.tables.files.dates import parse_dates
from oddsmith.tables.files.inference import (
    Context,
    note_missing,
    plain_values,
    undecided_date,
    undecided_number,
)
from oddsmith.tables.files.joining import as_text, is_unusable, unusable
from oddsmith.tables.files.labels import TRUTH, label_key, label_marks
from oddsmith.tables.files.notes import quote
from oddsmith.tables.files.numbers import parse_numbers
from oddsmith.tables.files.places import Place
from oddsmith.tables.files.table import ColumnType

_DTYPES: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "time": pl.Datetime("us"),
}
_EXPECTED = {"number": "a number", "boolean": "true or false", "time": "a date"}
_TRUTH = {word: value == "true" for value, words in TRUTH.items() for word in words}


class Conformer:
    """Reads one column of one file, batch after batch."""

    def __init__(self, kind: ColumnType, levels: Sequence[str]) -> None:
        self.type, self.levels = kind, pl.Series(levels, dtype=pl.String)
        # What one batch shows of the decimal mark or the date order holds for the next.
        self.convention = kind.convention

    def read(
        self, column: pl.Series, context: Context, place: Place
    ) -> tuple[pl.Series, pl.Series | None]:
        """Return the values and, if any cell is unreadable, each row's problem."""
        if is_unusable(column.dtype):
            raise OddsmithError(unusable(column.name, str(column.dtype.base_type())))
        declared = (*context.options.missing_values, *self.type.missing_values)
        context = replace(context, options=replace(context.options, missing_values=declared))
        column = plain_values(column, declared, context.notes)
        kind, dtype = self.type.kind, column.dtype
        if kind == "text":
            return self._labels(as_text(column), context), None
        fits = dtype.is_temporal() if kind == "time" else dtype == pl.Boolean
        if fits or (kind == "number" and dtype.is_numeric()):
            return column.cast(_DTYPES[kind]), None

        column = as_text(column)
        raw, text, found = different_cells(column, context.options.missing_values)
        note_missing(context.notes, column.name, set(found))
        if raw.is_empty():
            return pl.repeat(None, len(column), dtype=_DTYPES[kind], eager=True), None
        values = self._parse(text, raw, column, context, place)
        problems = None
        if (bad := values.is_null()).any():
            expected = _EXPECTED[kind] + (f" in {self.type.unit}" if self.type.unit else "")
            reasons = [
                f"{column.name} is {quote(cell)}, not {expected}" for cell in text.filter(bad)
            ]
            problems = column.replace_strict(raw.filter(bad), reasons, default=None)
        values = column.replace_strict(raw, values, default=None).cast(_DTYPES[kind])
        return plain_values(values, context.options.missing_values, context.notes), problems

    def _parse(
        self, text: pl.Series, raw: pl.Series, column: pl.Series, context: Context, place: Place
    ) -> pl.Series:
        options, style = context.options, context.style
        if self.type.kind == "boolean":
            return text.str.to_lowercase().replace_strict(_TRUTH, default=None)
        if self.type.kind == "time":
            dates = parse_dates(text, options.date_order, style.date_order or self.convention)
            values, undecided, error = dates.values, dates.undecided, undecided_date
            self.convention = dates.order or self.convention
        else:
            numbers = parse_numbers(text, style, options.decimal, self.convention, self.type.unit)
            values, undecided, error = numbers.values, numbers.undecided, undecided_number
            self.convention = numbers.decimal or self.convention
        if undecided.any():
            cell = raw.filter(undecided)[0]
            raise error(column.name, place((column == cell).arg_true()[0]), cell)
        return values

    def _labels(self, column: pl.Series, context: Context) -> pl.Series:
        if not (context.hand_typed or self.type.spellings or context.options.missing_values):
            return column
        raw = column.drop_nulls().unique()
        known = self.levels.implode()
        labels = raw.replace(self.type.spellings) if self.type.spellings else raw
        missing = list(context.options.missing_values)
        if context.hand_typed:
            labels = labels.zip_with(labels.is_in(known), clean(labels))
            missing.append("")
            if not context.options.exact_levels:
                unknown = LABEL_MARKS.difference(self.levels)
                missing += unknown.intersection(
                    label_marks(self.levels) if len(self.levels) else unknown
                )
                labels = self._respell(labels, context, column.name)
        absent = labels.is_in(pl.Series(missing, dtype=pl.String).implode())
        note_missing(context.notes, column.name, set(labels.filter(absent)))
        labels = labels.set(absent, None)
        changed = raw.ne_missing(labels)
        return (
            column.replace(raw.filter(changed), labels.filter(changed)) if changed.any() else column
        )

    def _respell(self, labels: pl.Series, context: Context, name: str) -> pl.Series:
        """Turn another spelling of a known label into that label."""
        known = labels.is_in(self.levels.implode()) | labels.is_in(list(LABEL_MARKS))
        if not self.type.fold_case or self.levels.is_empty() or known.all():
            return labels
        keys = label_key(self.levels)
        alone = keys.is_unique()
        matched = label_key(labels).replace_strict(
            keys.filter(alone), self.levels.filter(alone), default=None, return_dtype=pl.String
        )
        respelt = labels.zip_with(known, matched.fill_null(labels))
        if (respelt != labels).any():
            context.notes.add("Other spellings of known labels were merged in {}.", quote(name))
        return respelt
