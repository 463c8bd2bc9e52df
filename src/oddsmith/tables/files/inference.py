"""From a column as the source holds it to numbers, booleans, times or labels."""

import re
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.cells import LABEL_MARKS, clean, marks, numeric_marks
from oddsmith.tables.files.dates import ORDER_NAMES, SEASON, may_hold_dates, parse_dates, read_dates
from oddsmith.tables.files.hashing import look_up
from oddsmith.tables.files.labels import BOOLEAN, label_marks
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.numbers import (
    BIN,
    CLOCK,
    CODE,
    FRACTION,
    THOUSANDS,
    UNIT_NAMES,
    cast_plain,
    has_numbers,
    parse_numbers,
    plain_numbers,
)
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.source import Style
from oddsmith.tables.files.steps import Step, read_cells, read_labels, relabel
from oddsmith.tables.files.stored import StoredColumn
from oddsmith.tables.files.table import ColumnType
from oddsmith.tables.files.tally import MANY_CELLS, Tally
from oddsmith.tables.wording import quoted

_FEW_VALUES = 10  # so few different numbers make sound categories
_MANY_VALUES = 20


@dataclass(frozen=True)
class Context:
    """What is known of the table around a column."""

    options: ReadOptions
    style: Style
    hand_typed: bool
    notes: Notes


@dataclass(frozen=True)
class Verdict:
    """A column's type, and the `steps` that bring any of its rows to it.

    `values` are those of the cells that it was judged by.
    """

    values: pl.Series
    type: ColumnType
    steps: tuple[Step, ...] = ()

    def then(self, step: Step, kind: ColumnType | None = None) -> Verdict:
        return Verdict(step(self.values), kind or self.type, (*self.steps, step))


def note_missing(notes: Notes, column: str, found: Iterable[str]) -> None:
    for mark in sorted(filter(None, found)):
        notes.add(f"{quote(mark)} was read as missing in {{}}.", quote(column))


def undecided_number(column: str, where: str, cell: str) -> OddsmithError:
    return OddsmithError(
        f"Column {quote(column)} has {quote(cell)} on {where}, which could have a decimal mark "
        "or a thousands separator. Name the decimal mark: --decimal . or --decimal ,"
    )


def undecided_date(column: str, where: str, cell: str) -> OddsmithError:
    return OddsmithError(
        f"Column {quote(column)} has {quote(cell)} on {where}, and no date in it shows which "
        "part is the day. Pass --date-order dmy, mdy or ymd."
    )


def plain_values(
    column: pl.Series, missing_values: Collection[str], notes: Notes | None = None
) -> pl.Series:
    """Bring a column that is not text to a type that a model can use, with missing as null."""
    dtype = column.dtype
    if dtype.is_temporal():
        return _plain_times(column, notes or Notes())
    if isinstance(dtype, (pl.Decimal, pl.Null, pl.Float16)):
        column = column.cast(dtype := pl.Float64())
    # A sum is the quickest way to learn that there is no NaN.
    if dtype.is_float() and (total := column.sum()) != total:
        column = pl.Series(column.name, column.to_numpy(), nan_to_null=True)
    if not (missing_values and dtype.is_numeric()):
        return column
    for mark, number in numeric_marks(missing_values):
        if (found := column == number).any():
            column = column.set(found.fill_null(False), None)
            note_missing(notes or Notes(), column.name, [mark])
    return column


def _plain_times(column: pl.Series, notes: Notes) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype == pl.Duration:
        notes.add("Durations were read as days: {}.", quote(column.name))
        return column.dt.total_microseconds() / 86_400e6
    if dtype == pl.Time:
        notes.add("Times of day were read as hours: {}.", quote(column.name))
        return column.cast(pl.Int64) / 3_600e9
    return column


class TextColumn:
    """A column of text. Each different cell is judged once, however many rows hold it."""

    def __init__(self, column: StoredColumn, context: Context) -> None:
        self.column, self.context, self.name = column, context, quote(column.name)
        self.options, self.notes = context.options, context.notes
        tally = column.tally or Tally.of(column.witnesses)
        text = clean(tally.cells["raw"]).alias("text")
        is_mark = marks(text, self.options.missing_values).alias("mark")
        self.cells, self.is_whole = tally.cells.hstack([text, is_mark]), tally.is_whole
        self.filled = self.cells.filter(~is_mark) if is_mark.any() else self.cells
        # Very many cells vote by their rows, which is all that is known of those left out.
        is_many = not self.is_whole or self.cells.height > MANY_CELLS
        self.weights = self.filled["count"] if is_many else None

    def infer(self) -> Verdict:
        """Read the column as what its cells are. Raises if that is in doubt."""
        text = self.filled["text"]
        if not self.context.hand_typed:
            return self._dates() or self._numbers_held_as_text() or self.as_labels()
        if text.is_empty() and not self.options.exact_levels:
            return self._spread(pl.Series(dtype=pl.Float64), ColumnType("number"))
        if text.str.contains(BOOLEAN).all() and not self.options.exact_levels:
            return self._spread(text.str.to_lowercase() == "true", ColumnType("boolean"))
        if self._holds_codes():
            self.notes.add("Codes such as 007 were kept as labels (see --numbers): {}.", self.name)
            return self.as_labels()
        return self._dates() or self._numbers() or self.as_labels()

    def _holds_codes(self) -> bool:
        text = self.filled["text"]
        return text.str.contains(CODE).any() and not text.str.contains(FRACTION).any()

    def _numbers_held_as_text(self) -> Verdict | None:
        """In a frame, numbers are text on purpose, unless a blank or a word forced them to be."""
        numbers = self.filled["text"].cast(pl.Float64, strict=False).count()
        if numbers <= _MANY_VALUES or self._holds_codes():
            return None
        if numbers == self.cells.height:
            self.notes.add(
                "Numbers stored as text were kept as labels (see --numbers): {}.", self.name
            )
            return None
        if typed := self._numbers():
            self.notes.add("Text was read as numbers: {}.", self.name)
        return typed

    def as_numbers(self) -> Verdict:
        """Read the numbers, and every other cell as missing."""
        typed = self._numbers(forced=True)
        assert typed is not None
        return typed

    def _numbers(self, forced: bool = False) -> Verdict | None:
        text, style = self.filled["text"], self.context.style
        decimal = self.options.decimal or style.decimal
        if plain := cast_plain(text, decimal, ()):
            read = partial(plain_numbers, plain[0].dtype, decimal)
            return self._spread(plain[0], ColumnType("number", convention=decimal), read)
        if not forced and not has_numbers(text):
            return None
        numbers = parse_numbers(text, style, self.options.decimal, weights=self.weights)
        strays = self.filled.filter(numbers.values.is_null())
        is_word = numbers.unit.isalpha() and not re.fullmatch(UNIT_NAMES, numbers.unit)
        may_be_labels = (is_word and strays.height) or numbers.unit == CLOCK
        if not forced and may_be_labels and len(text) <= _FEW_VALUES:
            return None  # "1 Yes" and "2 No"; 1:10 and 1:20
        if forced and strays.height:
            item = f"{self.name} ({strays['count'].sum():,}, such as {self._first(strays)[1]!r})"
            self.notes.add("Cells that are not numbers were read as missing: {}.", item)
        elif not forced and not self._accept(strays, "numbers"):
            return None
        if numbers.undecided.any():
            raise undecided_number(
                self.column.name, *self._first(self.filled.filter(numbers.undecided))
            )
        if numbers.unit == CLOCK:
            self.notes.add("Times of day were read as hours: {}.", self.name)
        elif numbers.unit:
            self.notes.add(f"The unit {quote(numbers.unit)} was dropped in {{}}.", self.name)
        if numbers.decimal == "," and style.decimal != ",":
            self.notes.add("Commas were read as decimal marks in {}.", self.name)
        elif numbers.decimal == "." and text.str.contains(THOUSANDS).any():
            self.notes.add("Commas were read as thousands separators in {}.", self.name)
        kind = ColumnType("number", convention=numbers.decimal, unit=numbers.unit)
        return self._spread(numbers.values, kind, numbers.read, forced)

    def _dates(self) -> Verdict | None:
        if not may_hold_dates(self.filled["text"]):
            return None
        dates = parse_dates(
            self.filled["text"],
            self.options.date_order,
            self.context.style.date_order,
            self.weights,
        )
        strays = self.filled.filter(dates.values.is_null())
        # 2011-12 is a month, unless 2012-13 shows it to be a season.
        seasons = not dates.has_days and strays["text"].str.contains(SEASON).any()
        if seasons or not self._accept(strays, "dates"):
            return None
        if dates.undecided.any():
            raise undecided_date(
                self.column.name, *self._first(self.filled.filter(dates.undecided))
            )
        if not self.context.hand_typed:
            self.notes.add("Text was read as dates (see --categories): {}.", self.name)
        if dates.order:
            self.notes.add(f"Dates were read {ORDER_NAMES[dates.order]} in {{}}.", self.name)
        days = dates.values.dt.date()
        values = days if (days == dates.values).all() else dates.values
        read = partial(read_dates, dates.order, values.dtype)
        return self._spread(values, ColumnType("time", convention=dates.order), read)

    def _accept(self, strays: pl.DataFrame, what: str) -> bool:
        """Say whether the column holds values, given the cells that are not. A few are an error."""
        words, values = strays.height, self.filled.height - strays.height
        if not (words and values):
            return values > 0
        share = float(strays["count"].sum()) / float(self.filled["count"].sum())
        mostly_values = (share <= 0.1 and (values > 1 or words == 1)) or (
            words <= 3 and values >= words and (share <= 0.5 or values > _MANY_VALUES)
        )
        are_levels = values <= _FEW_VALUES and (
            strays["text"].str.contains(BIN).all() or (share > 0.1 and strays["count"].sum() >= 5)
        )
        if mostly_values and not are_levels:
            raise self._stray_error(strays, what)
        if share <= 0.5:
            where, cell = self._first(strays)
            item = f"{self.name} ({quote(cell)} on {where})"
            self.notes.add(f"Columns that mix {what} and words were read as labels: {{}}.", item)
        return False

    def _stray_error(self, strays: pl.DataFrame, what: str) -> OddsmithError:
        where, cell = self._first(strays)
        column = shlex.quote(self.column.name) if self.column.name.isprintable() else self.name
        others = sorted(set(strays["text"]) - {cell})
        also = f" (and other cells have {quoted(others)})" if others else ""
        every = f" (or --numbers {column}, for all of them)" if others and what == "numbers" else ""
        return OddsmithError(
            f"Column {self.name} holds {what}, but {where} has {quote(cell)}{also}. Correct it, "
            f"or pass --missing-values {quote(cell)}{every}. If the column holds labels, pass "
            f"--categories {column}."
        )

    def _first(self, cells: pl.DataFrame) -> tuple[str, str]:
        """Return the place and the text of the first row that has one of these cells."""
        return self.column.first(cells, self.options.missing_values)

    def _spread(
        self, values: pl.Series, kind: ColumnType, read: Step | None = None, forced: bool = False
    ) -> Verdict:
        """Give each row the value of its cell. Cells that were not tallied must be `read`."""
        note_missing(self.notes, self.column.name, set(self.cells.filter("mark")["text"]))
        step: Step = partial(look_up, self.filled["raw"], values)
        if read and not self.is_whole:
            step = partial(read_cells, read, values.dtype, self.options.missing_values, forced)
        return Verdict(values.alias(self.column.name), kind, (step,))

    def as_labels(self) -> Verdict:
        """Read the cells as labels: tidied and merged in a typed file, else as they are."""
        tidy, exact = self.context.hand_typed, self.options.exact_levels
        raw, labels = self.cells["raw"], self.cells["text" if tidy else "raw"]
        missing = [*self.options.missing_values, *([""] if tidy else [])]
        if tidy and not exact and labels.is_in(list(LABEL_MARKS)).any():
            missing += label_marks(labels)
            if "NA" in labels and "NA" not in missing:
                sentence = "'NA' is a code in {}. If it means missing, pass --missing-values NA."
                self.notes.add(sentence, self.name)
        absent = labels.is_in(pl.Series(missing, dtype=pl.String).implode())
        note_missing(self.notes, self.column.name, set(labels.filter(absent)))
        merged: dict[str, str] | None = None if exact else {}
        if tidy and not exact:
            merged = self.column.spellings(self.cells.filter(~absent), missing)
            if merged is None:
                self.notes.add("Labels that differ only in case were kept apart in {}.", self.name)
        if merged:
            pairs = (f"{quote(old)} as {quote(new)}" for old, new in sorted(merged.items()))
            self.notes.add(f"Spellings were merged in {self.name}: {{}}.", *pairs)
            labels = labels.replace(merged)
        labels = labels.set(absent, None)
        changed = raw.ne_missing(labels)
        old, new = raw.filter(changed), labels.filter(changed)
        spellings = dict(sorted(pair for pair in zip(old, new, strict=True) if pair[1] is not None))
        step: Step = partial(relabel, old, new)
        if not self.is_whole:
            step = partial(read_labels, tidy, missing, merged or {})
            spellings = dict(sorted((spellings | (merged or {})).items()))
        kind = ColumnType("text", spellings, fold_case=merged is not None)
        return Verdict(labels.alias(self.column.name), kind, (step,))
