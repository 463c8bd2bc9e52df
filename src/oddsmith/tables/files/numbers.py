"""Numbers as people write them: 1.234,5 and 1,234.5, (12), 12-, $12, 12 %, 12 kg."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from oddsmith.tables.files.cells import marks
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
CODE = r"^0[0-9]{2,}$|^[0-9]{19,}$"  # a postcode, or an identifier too long for a number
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


def readings(text: pl.Series) -> pl.DataFrame:
    """Read cleaned cells both ways: the columns are `point`, `comma` and `unit`."""
    plain = text.str.normalize("NFKC").str.replace_many(["\u2212", "\u2013", "\u2019"], [*"--'"])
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
) -> Numbers:
    """Read cleaned cells, by the `decimal` mark that the user gave or else by the evidence.

    The evidence is the column's, then the file's, then the `fallback` that a model remembers.
    Only one `unit` is accepted: the commonest, unless it is given.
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
    # 12.5 and 12,5 can each mean one thing only, even in the same column.
    values = (comma.fill_null(point) if mark == "," else point.fill_null(comma)).alias(text.name)
    is_known = unit is not None
    if unit is None:
        unit = _commonest_unit(both["unit"].filter(values.is_not_null()))
    # A bare 5 among percentages may be 5% or 500%. A bare 5 among dollars is five dollars.
    bare = (both["unit"] == "") & ((values == 0) | (unit != "%" or is_known))
    money = both["unit"].str.contains(f"^({_CURRENCY})$") & (unit == "")
    values = values.set(~((both["unit"] == unit) | bare | money).fill_null(False), None)
    if values.count():
        infinite = text.cast(pl.Float64, strict=False)
        values = values.fill_null(infinite.set(~infinite.is_infinite().fill_null(False), None))
    return Numbers(values, mark, unit, differ & (mark is None))


def _commonest_unit(units: pl.Series) -> str:
    """A unit counts if most cells have it; a currency, if any has."""
    named = units.filter(units != "")
    if named.is_empty():
        return ""
    unit: str = named.mode().sort()[0]
    is_money = pl.Series([unit]).str.contains(f"^({_CURRENCY})$")[0]
    return unit if is_money or 2 * len(named) >= len(units) else ""


def shown_decimal(columns: Iterable[Sequence[str]]) -> str | None:
    """Return the decimal mark that the numbers of a sample agree on, if they show one."""
    shown = set()
    for cells in columns:
        lines = "\n".join(cells)
        if found := _SHOWS_MARK.search(lines):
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


def cast_plain(
    text: pl.Series, decimal: str | None, missing_values: Collection[str]
) -> tuple[pl.Series, list[str]] | None:
    """Cast a column that holds only plain numbers and marks for missing, and list the marks.

    Return None if any cell needs more thought.
    """
    text = text.str.strip_chars()
    values = text.cast(pl.Int64, strict=False)
    if values.null_count() > text.null_count():
        if decimal == "," and text.str.contains(r"\.\d").any():
            return None
        dotted = text.str.replace(",", ".", literal=True) if decimal == "," else text
        floats = dotted.cast(pl.Float64, strict=False).fill_nan(None)
        values = floats if floats.count() > values.count() else values
    rest = text.filter(values.is_null()).drop_nulls().unique().sort()
    if not marks(rest, missing_values).all() or text.str.contains(CODE).any():
        return None
    if decimal is None and values.dtype.is_float():
        dotted = text.filter(text.str.contains(".", literal=True))
        if dotted.str.contains(f"^{_TWO_WAYS.pattern}$").all():
            return None
    return values, [mark for mark in rest if mark]
