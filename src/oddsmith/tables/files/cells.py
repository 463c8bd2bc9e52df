"""What a cell of text looks like: blank, a mark for missing, or a value."""

import re
from collections.abc import Collection, Iterator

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

_CELLS_AT_ONCE = 1 << 16
_VALUE = re.compile(
    r"[(+\-\u2212]?[$€£¥₩₹]? ?[+-]?[.,]?\d[\d.,'\s:/T-]*([eE][+-]?\d+)?\s?[%€]?\)?|[+-]?(?i:inf)"
)


def looks_like_value(cell: str) -> bool:
    """Say roughly whether a trimmed cell is a number or a date, rather than a word."""
    return _VALUE.fullmatch(cell) is not None


def is_mark(cell: str, missing_values: Collection[str]) -> bool:
    """Say whether a trimmed cell, if it stood among numbers, would be missing."""
    return not cell or cell.lower() in VALUE_MARKS or cell in missing_values


def marks(text: pl.Series, missing_values: Collection[str]) -> pl.Series:
    """`is_mark` for a whole column."""
    usual = text.str.to_lowercase().is_in(["", *VALUE_MARKS])
    return usual | text.is_in(list(missing_values)) if missing_values else usual


def clean(text: pl.Series) -> pl.Series:
    """Remove what the eye cannot see: padding, odd spaces, and two ways to store one accent."""
    if not text.str.contains(r"[^ -~]|^[ =]| $|  ").any():
        return text
    spaced = text.str.normalize("NFC").str.replace_all(r"[\s\x00\u200b]+", " ").str.strip_chars()
    return spaced.str.replace(r'^="(.*)"$', "$1")  # how exports keep Excel from dropping zeros


def in_slices(text: pl.Series) -> Iterator[pl.Series]:
    """Taking a cell apart needs dozens of times its size."""
    return (text.slice(start, _CELLS_AT_ONCE) for start in range(0, len(text), _CELLS_AT_ONCE))
