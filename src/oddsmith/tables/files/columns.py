"""The verdict on one whole column, from any source."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from oddsmith.tables.files.dates import compact_dates, may_be_compact_dates
from oddsmith.tables.files.inference import Context, TextColumn, Verdict, note_missing, plain_values
from oddsmith.tables.files.joining import as_text, is_coded
from oddsmith.tables.files.labelled import is_categorical, label_codes
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.stored import StoredColumn
from oddsmith.tables.files.table import ColumnType


class Precedents:
    """Judges a table's columns. Those that have the same few words, as a survey's do, fare alike.

    How often each word occurs matters only where spellings are merged, and then a note lists them.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._known: dict[frozenset[str], tuple[Verdict, list[str]]] = {}

    def judge(self, column: StoredColumn, way: str | None, labels: Mapping[float, str]) -> Verdict:
        words = column.tally.words if column.tally and column.dtype == pl.String else None
        if way or words is None:
            return judge(column, way, labels, self._context)
        if words not in self._known:
            verdict = judge(column, way, labels, replace(self._context, notes=(notes := Notes())))
            if (sentences := notes.about_only(quote(column.name))) is None:
                self._context.notes.extend(notes)
                return verdict
            self._known[words] = verdict, sentences
        verdict, sentences = self._known[words]
        for sentence in sentences:
            self._context.notes.add(sentence, quote(column.name))
        return verdict


def judge(
    column: StoredColumn, way: str | None, labels: Mapping[float, str], context: Context
) -> Verdict:
    """Give a column its type. `way` is "numbers" or "categories" if the user chose.

    It is "unreadable" for a column that has already failed, and is to be left as text.
    """
    if is_coded(column.dtype) and way != "numbers":
        if not context.options.missing_values:
            return Verdict(column.witnesses, ColumnType("text"))
        verdict = TextColumn(column, replace(context, hand_typed=False)).as_labels()
        return verdict.then(partial(_cast, column.dtype), ColumnType("text"))
    if column.dtype == pl.String or is_coded(column.dtype):
        cells = TextColumn(column, context)
        if way in ("categories", "unreadable"):
            verdict = cells.as_labels()
            return _in_numeric_order(verdict) if way == "categories" else verdict
        verdict = _plain(cells.as_numbers() if way else cells.infer(), context)
        return _unless_dates(verdict, way, context)

    convention = context.style.decimal if context.hand_typed else None
    verdict = _plain(
        Verdict(column.witnesses, ColumnType("number", convention=convention)), context
    )
    values, notes = verdict.values, context.notes
    if labels and way != "numbers" and (way or is_categorical(values, labels, notes)):
        notes.add("Value labels were read as categories (see --numbers): {}.", quote(column.name))
        verdict = verdict.then(
            partial(label_codes, labels=labels, others=values), ColumnType("text")
        )
        return _without_declared_labels(verdict, context)
    if way == "categories":
        return _in_numeric_order(verdict.then(as_text, ColumnType("text")))
    if values.dtype == pl.Boolean:
        return replace(verdict, type=ColumnType("boolean"))
    if values.dtype.is_temporal():
        return replace(verdict, type=ColumnType("time"))
    return _unless_dates(verdict, way, context)


def _cast(dtype: pl.DataType, column: pl.Series) -> pl.Series:
    return column.cast(dtype)


def _plain(verdict: Verdict, context: Context) -> Verdict:
    step = partial(plain_values, missing_values=context.options.missing_values)
    values = step(verdict.values, notes=context.notes)
    return Verdict(values, verdict.type, (*verdict.steps, step))


def _without_declared_labels(verdict: Verdict, context: Context) -> Verdict:
    found = set(verdict.values).intersection(context.options.missing_values)
    note_missing(context.notes, verdict.values.name, found)
    return verdict.then(partial(_without, list(found))) if found else verdict


def _without(labels: list[str], column: pl.Series) -> pl.Series:
    return column.replace(labels, None)


def _unless_dates(verdict: Verdict, way: str | None, context: Context) -> Verdict:
    if way or not context.hand_typed or not may_be_compact_dates(verdict.values):
        return verdict
    sentence = "Numbers such as 20240131 were read as dates (see --numbers): {}."
    context.notes.add(sentence, quote(verdict.values.name))
    return verdict.then(compact_dates, ColumnType("time"))


def _in_numeric_order(verdict: Verdict) -> Verdict:
    """Declare the order of labels that are all numbers, so that 9 comes before 10."""
    levels = verdict.values.drop_nulls().unique().sort()
    numbers = levels.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return verdict
    return verdict.then(partial(_cast, pl.Enum(levels.gather(numbers.arg_sort()))))
