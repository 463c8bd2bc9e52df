"""Numbers as people write them: 1.234,5 and 1,234.5, (12), 12-, $12, 12 %, 12 kg."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from oddsmith.tables.files.cells import compatible, is_mark, marks, numeric_marks
from oddsmith.tables.files.dates import is_compact_date
from oddsmith.tables.files.source import Style

UNIT_NAMES = "[kmμ]?g|lbs?|[kcmμ]?m[23]?|m[lL]|mmHg|bpm|min|ms|yrs?|°[CF]?"
_CURRENCY = r"(?:[A-Z]{1,2})?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|KRW|INR|Rs\.?"
_NUMBER = (
    rf"^(?<open>\()?(?<sign>[+-])? ?(?<before>{_CURRENCY})? ?(?<inner>[(-])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][+-]?[0-9]+)?)(?<minus>-)?"
    # Any word can be a unit after a space. 3G, 2b and 1st are labels.
    rf"(?<after> ?(?:%|{_CURRENCY}|{UNIT_NAMES}|[원元円세岁歳])| \p{{L}}[\p{{L}}/]*[23]?)?"
    r"(?<close>\))?$"
)
CLOCK = "hh:mm"  # the unit of a time of day, which is read as hours
_CLOCK = r"^(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9]))?$"
CODE = r"^(?:0[0-9]{2,}|[0-9]{19,})$"  # a postcode, or an identifier too long for a number
NUMERAL = r"^\W*(\w{1,3}\W*)?\d"  # how any number starts
FRACTION, THOUSANDS = r"\d[.,]\d+$", r"\d,\d{3}"
BIN = r"(?i)^([<>≤≥]=? ?\d+|\d+ ?(\+|(or )?more|plus|(-|to) ?\d+)|more)$"
_FEW_CELLS = 1000
_SIGNS = {"\u2212": "-", "\u2013": "-", "\u2019": "'"}
_UNIT_GROUPS = 1021  # any word can be a unit, so there is no end of them
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_ANY_NUMBER = re.compile(r"^[-+$€£ ]*[\d.,\xa0 ]*\d[ %€]*$", re.MULTILINE)
_SHOWS_MARK = re.compile(
    rf"^[-+$€£ ]*+(?!{_TWO_WAYS.pattern}[ %€]*$)"
    r"\d*(?:(?P<gap>[.,\xa0 ])\d{3})*(?!(?P=gap))(?P<mark>[.,])\d+[ %€]*$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Numbers:
    """Cells read as numbers."""

    values: pl.Series  # null where a cell is no number, or has another unit
    decimal: str | None  # the mark, if the cells needed one
    unit: str
    undecided: pl.Series  # cells such as 1,234, if nothing tells which mark they use
    read: Callable[[pl.Series], pl.Series]  # other cells of the same column


def has_numbers(text: pl.Series) -> bool:
    """Whether any cleaned cell has the form of a number. It is far quicker than reading them."""
    if not text.str.contains(NUMERAL).any():
        return False
    plain = compatible(text, _SIGNS)
    return plain.str.contains(_NUMBER).any() or plain.str.contains(_CLOCK).any()


def readings(text: pl.Series) -> pl.DataFrame:
    """Read cleaned cells both ways: the columns are `point`, `comma` and `unit`."""
    plain = compatible(text, _SIGNS)
    parts = plain.str.extract_groups(_NUMBER).struct.unnest()
    bracketed = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    minus = pl.any_horizontal(pl.col("sign", "inner", "minus").eq_missing("-"))
    sign = pl.when(bracketed == pl.col("close").is_not_null()).then(1 - 2 * (bracketed | minus))
    unit = pl.concat_str("before", "after", ignore_nulls=True).str.strip_chars()
    unit = unit.str.replace(r"(\p{L}{2})s$", "$1")  # 1 year, 2 years
    hour, minute, second = plain.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64)
    hours = hour + minute / 60 + second.fill_null(0) / 3600
    return parts.select(
        point=(sign * _magnitude(".", ",")).fill_null(hours),
        comma=(sign * _magnitude(",", ".")).fill_null(hours),
        unit=pl.when(hours.is_null()).then(unit).otherwise(pl.lit(CLOCK)),
    )


def _magnitude(decimal: str, group: str) -> pl.Expr:
    digits, gap = pl.col("digits"), f"[{group}' ]"
    # Groups of two are India's lakhs and crores.
    whole = rf"\d*|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?(,\d\d)+{gap}\d{{3}}"
    valid = digits.str.contains(rf"^({whole})([{decimal}]\d*)?([eE].*)?$")
    plain = digits.str.replace_all(gap, "").str.replace(decimal, ".", literal=True)
    return pl.when(valid).then(plain.cast(pl.Float64, strict=False))


def parse_numbers(
    text: pl.Series,
    style: Style,
    decimal: str | None,
    fallback: str | None = None,
    unit: str | None = None,
    weights: pl.Series | None = None,
) -> Numbers:
    """Read cleaned cells, by the `decimal` mark that the user gave or else by the evidence.

    The evidence is the column's, then the file's, then the `fallback` that a model remembers.
    Only one `unit` is accepted: the commonest (by the cells' `weights`), unless it is given.
    """
    both = readings(text)
    point, comma = both["point"], both["comma"]
    differ = (point != comma).fill_null(False)
    only = {".": point.is_not_null() & comma.is_null(), ",": comma.is_not_null() & point.is_null()}
    shown = [mark for mark, cells in only.items() if cells.any()]
    mark = decimal or (shown[0] if len(shown) == 1 else None)
    if not mark and not shown and differ.any():
        mark = style.decimal or fallback
        if not (mark or style.may_group_by_points or text.filter(differ).str.contains(",").any()):
            mark = "."
    is_known = unit is not None
    if unit is None:
        values = _by_mark(both, mark)
        # A zero needs no unit, however many rows have it.
        votes = 1 if weights is None else pl.when(values == 0).then(1).otherwise(weights)
        unit = _commonest_unit(both.select("unit", votes=votes).filter(values.is_not_null()))
    values = _in_unit(both, mark, unit, is_known).alias(text.name)
    values = _with_infinities(values, text) if values.count() else values
    return Numbers(
        values, mark, unit, differ & (mark is None), partial(_read, mark, unit, is_known)
    )


def _by_mark(both: pl.DataFrame, mark: str | None) -> pl.Series:
    """12.5 and 12,5 can each mean one thing only, even in the same column."""
    point, comma = both["point"], both["comma"]
    return comma.fill_null(point) if mark == "," else point.fill_null(comma)


def _in_unit(both: pl.DataFrame, mark: str | None, unit: str, is_known: bool) -> pl.Series:
    values = _by_mark(both, mark)
    # A bare 5 among percentages may be 5% or 500%. A bare 5 among dollars is five dollars.
    bare = (both["unit"] == "") & ((values == 0) | (unit != "%" or is_known))
    money = both["unit"].str.contains(f"^({_CURRENCY})$") & (unit == "")
    return values.set(~((both["unit"] == unit) | bare | money).fill_null(False), None)


def _with_infinities(values: pl.Series, text: pl.Series) -> pl.Series:
    infinite = text.cast(pl.Float64, strict=False)
    return values.fill_null(infinite.set(~infinite.is_infinite().fill_null(False), None))


def _read(mark: str | None, unit: str, is_known: bool, text: pl.Series) -> pl.Series:
    return _with_infinities(_in_unit(readings(text), mark, unit, is_known), text)


def _commonest_unit(cells: pl.DataFrame) -> str:
    """A unit counts if most cells have it; a currency, if any has."""
    named = cells.filter(pl.col("unit") != "")
    if named.is_empty():
        return ""
    votes = named.group_by("unit").sum().sort("votes", "unit", descending=[True, False])
    unit: str = votes["unit"][0]
    is_money = pl.Series([unit]).str.contains(f"^({_CURRENCY})$")[0]
    return unit if is_money or 2 * named["votes"].sum() >= cells["votes"].sum() else ""


def number_traits(text: pl.Series, missing_values: Collection[str]) -> list[pl.Series]:
    """All that decides whether, and how, a cleaned cell is read as a number."""
    patterns = (CODE, NUMERAL, FRACTION, THOUSANDS, BIN, r"\.", r"\.\d", f"^{_TWO_WAYS.pattern}$")
    both = readings(text)
    point, comma = both["point"], both["comma"]
    whole, plain = text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False)
    traits = [
        *map(text.str.contains, patterns),
        *(point == 0, comma == 0, point == comma, both["unit"].hash() % _UNIT_GROUPS),
        *(plain.is_infinite(), plain.is_nan(), plain_numbers(pl.Float64(), ",", text).is_null()),
        *(whole.is_null(), is_compact_date(whole)),
    ]
    for _, number in numeric_marks(missing_values):
        traits += [point == number, comma == number]
    return traits


def shown_decimal(columns: Iterable[Sequence[str]]) -> str | None:
    """Return the decimal mark that the numbers of a sample agree on, if they show one."""
    shown = set()
    for cells in columns:
        lines = "\n".join(cells)
        is_telling = any(mark in lines and mark not in shown for mark in ".,")
        if is_telling and (found := _SHOWS_MARK.search(lines)):
            numeric = len(_ANY_NUMBER.findall(lines))
            shown |= {found["mark"]} if 2 * numeric > len(cells) - cells.count("") else set()
    return shown.pop() if len(shown) == 1 else None


def may_group_by_points(cells: Sequence[str]) -> bool:
    """Whether cells are like 850 and 12.340: decimals would be padded in both or in neither."""
    dotted = [cell for cell in cells if "." in cell.strip(".")]
    return (
        any(cell.endswith("0") for cell in dotted)
        and all(map(_TWO_WAYS.fullmatch, dotted))
        and any(re.fullmatch(r"[1-9]\d{1,2}", cell) for cell in cells)
    )


def plain_numbers(dtype: pl.DataType, decimal: str | None, text: pl.Series) -> pl.Series:
    dotted = text.str.replace(",", ".", literal=True) if decimal == "," else text
    return dotted.cast(dtype, strict=False)


def cast_plain(
    text: pl.Series, decimal: str | None, missing_values: Collection[str]
) -> tuple[pl.Series, list[str]] | None:
    """Cast a column that holds only plain numbers and marks for missing, and list the marks.

    Return None if any cell needs more thought.
    """
    start = (text[0] or "").strip() if len(text) else ""
    if not (re.search(r"(?i)\d|inf", start) or is_mark(start, missing_values)):
        return None
    if len(text) > _FEW_CELLS:
        first = text.head(_FEW_CELLS).str.strip_chars()
        words = first.filter(plain_numbers(pl.Float64(), decimal, first).is_null())
        if not marks(words, missing_values).all():
            return None
    text = text.str.strip_chars()
    values = text.cast(pl.Int64, strict=False)
    if values.null_count() > text.null_count():
        if decimal == "," and text.str.contains(r"\.\d").any():
            return None
        floats = plain_numbers(pl.Float64(), decimal, text).fill_nan(None)
        values = floats if floats.count() > values.count() else values
    rest = text.filter(values.is_null()).drop_nulls().unique().sort()
    if not marks(rest, missing_values).all() or text.str.contains(CODE).any():
        return None
    if decimal is None and values.dtype.is_float():
        dotted = text.filter(text.str.contains(".", literal=True))
        if dotted.str.contains(f"^{_TWO_WAYS.pattern}$").all():
            return None
    return values, [mark for mark in rest if mark]
