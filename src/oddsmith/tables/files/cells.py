"""What a cell of text looks like: blank, a mark for missing, or a value."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import filterfalse

import polars as pl

# Among labels, only what no one would choose as a label. "None" is an answer.
LABEL_MARKS = frozenset(
    {"?", ".", "-", "--", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# Among numbers and dates, in any letter case.
VALUE_MARKS = frozenset(
    {mark.lower() for mark in LABEL_MARKS}
    | {"none", "nat", "n.a.", "missing", "..", "...", "\N{EN DASH}", "\N{EM DASH}"}
)

_LONGEST_MARK = max(len(mark.encode()) for mark in VALUE_MARKS)
_CELLS_AT_ONCE = 1 << 16
_VALUE = re.compile(
    r"[(+\-\u2212]?[$€£¥₩₹]? ?[+-]?[.,]?\d[\d.,'\s:/T-]*([eE][+-]?\d+)?\s?[%€]?\)?|[+-]?(?i:inf)"
)


def looks_like_value(cell: str) -> bool:
    """Say roughly whether a trimmed cell is a number or a date, rather than a word."""
    return _VALUE.fullmatch(cell) is not None


def unlike_values(cells: Iterable[str]) -> list[str]:
    """Those that fail `looks_like_value`."""
    return list(filterfalse(_VALUE.fullmatch, cells))


def is_mark(cell: str, missing_values: Collection[str]) -> bool:
    """Say whether a trimmed cell, if it stood among numbers, would be missing."""
    return not cell or cell.lower() in VALUE_MARKS or cell in missing_values


def without_marks(cells: Iterable[str], missing_values: Collection[str]) -> list[str]:
    """The different cells that fail `is_mark`."""
    filled = set(cells).difference(missing_values, [""])
    return [cell for cell in filled if cell.lower() not in VALUE_MARKS]


def marks(text: pl.Series, missing_values: Collection[str]) -> pl.Series:
    """`is_mark` for a whole column."""
    is_short = text.str.len_bytes() <= _LONGEST_MARK
    usual = text.str.to_lowercase().is_in(["", *VALUE_MARKS]) if is_short.any() else is_short
    return usual | text.is_in(list(missing_values)) if missing_values else usual


def clean(text: pl.Series) -> pl.Series:
    """Remove what the eye cannot see: padding, odd spaces, and two ways to store one accent."""
    if not text.str.contains(r"[^ -~]|^[ =]| $|  ").any():
        return text
    spaced = text.str.normalize("NFC").str.replace_all(r"[\s\x00\u200b]+", " ").str.strip_chars()
    return spaced.str.replace(r'^="(.*)"$', "$1")  # how exports keep Excel from dropping zeros


def different_cells(
    column: pl.Series, missing_values: Collection[str]
) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Each cell that is not missing, once: as it is and cleaned. Then the marks for missing."""
    raw = column.drop_nulls().unique(maintain_order=True)
    text = clean(raw)
    absent = marks(text, missing_values)
    return raw.filter(~absent), text.filter(~absent), text.filter(absent)


def numeric_marks(missing_values: Iterable[str]) -> Iterator[tuple[str, float]]:
    """Those of the user's marks that are numbers, such as -999, with their values."""
    for mark in missing_values:
        with suppress(ValueError):
            yield mark, float(mark.replace(",", "."))


def compatible(text: pl.Series, plainer: Mapping[str, str] | None = None) -> pl.Series:
    """Full-width letters and their like as plain ones, and these other characters `plainer`."""
    if (text.str.len_bytes() == text.str.len_chars()).all():  # ASCII
        return text
    text = text.str.normalize("NFKC")
    return text.str.replace_many(plainer) if plainer else text


def in_slices(text: pl.Series) -> Iterator[pl.Series]:
    """Taking a cell apart needs dozens of times its size."""
    return (text.slice(start, _CELLS_AT_ONCE) for start in range(0, len(text), _CELLS_AT_ONCE))
