"""Dates and times in their common spellings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import cast

import polars as pl

from oddsmith.tables.files.cells import compatible

ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_GAP = r"(?:st|nd|rd|th)?(?:[-/.,年月년월] ?| )"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<a>[0-9]{{1,4}}|{_MONTH})(?<gap>{_GAP})(?<b>[0-9]{{1,4}}|{_MONTH})"
    rf"(?:{_GAP}(?<c>[0-9]{{1,4}}))?[.日일月월]?"
    r"(?:(?:t|,? |:)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|[a-z]{1,2}[esd]t)?"
    r"(?:(?<east>[+-])(?<zone>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
# Rarer spellings, each with its rewriting into a form that `_DATE` reads.
_RESPELLINGS = {
    rf"^([0-9]{{1,2}})({_MONTH})([0-9])": "$1-$2-$3",  # 31jan2024
    rf"^({_MONTH})-([0-9]{{2}})$": "1-$1-$2",  # jan-24, as Excel shows a month
    r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])($|[t ])": "$1-$2-$3$4",  # 20240131
    r"t([0-9]{2})([0-9]{2})([0-9]{2})": "t$1:$2:$3",
    r"^([a-z]+ [a-z]+ [0-9]+) ([0-9]+:.*) ([0-9]{4})$": "$1 $3 $2",  # wed jan 31 15:04:00 2024
    r" ?(?:오전|上午|午前) ?([0-9:]+)$": " $1 am",
    r" ?(?:오후|下午|午後) ?([0-9:]+)$": " $1 pm",
}
# Those without a fraction of a second are parsed seven times as fast.
_ISO_FORMS = (
    "%Y-%m-%d",
    *(f"%Y-%m-%d{t}%H:%M:%S{end}" for end in ("", "%.f") for t in " T"),
    *(f"%Y-%m-%dT%H:%M:%S{end}" for end in ("Z", "%.fZ")),
)
_LIKE_A_DATE = (
    rf"[0-9]{_GAP}[0-9]+{_GAP}[0-9]|[0-9][-/年년] ?[0-9]|^[0-9]{{8}}[t ][0-9]"
    rf"|[0-9].?({_MONTH})|({_MONTH}).{{1,2}}[0-9]"
)
SEASON = r"^\d+\W\d+$"
_FIRST_COMPACT, _LAST_COMPACT = 19_000_101, 20_991_231
_CENTURY_TURN = 40  # 39 is 2039, and 40 is 1940


@dataclass(frozen=True)
class Dates:
    """Cells read as times."""

    values: pl.Series  # Datetime; null where a cell is no date
    order: str | None  # the order of day, month and year, if the cells needed one
    undecided: pl.Series  # cells such as 01/02/2024, if nothing tells their order
    has_days: bool  # not only months, such as 2024-01


def parse_dates(
    text: pl.Series, order: str | None, fallback: str | None, weights: pl.Series | None = None
) -> Dates:
    """Read cleaned cells, in the `order` that the user gave, else the one that fits most cells."""
    for form in _ISO_FORMS:
        if text.head(1).str.to_datetime(form, strict=False).count():  # ISO 8601 is quick
            values = _iso(text, form)
            if not values.has_nulls():
                return Dates(values, None, values.is_null(), has_days=True)
    parts, ways = _every_way(text)
    counts = {
        way: ways[way].count() if weights is None else weights.filter(ways[way].is_not_null()).sum()
        for way in ORDER_NAMES
    }
    fitting = [way for way, count in counts.items() if count == max(counts.values())]
    gaps = parts["gap"].filter(ways["dmy"].ne_missing(ways["ymd"])).unique().to_list()
    if len(fitting) > 1 and "-" not in gaps and "ymd" not in (order, fallback):
        fitting = [way for way in fitting if way != "ymd"]  # 31/01/24 is not in 2031
    if "dmy" in fitting and gaps == ["."]:
        fitting = ["dmy"]  # no country writes the month first with points
    if order or fallback in fitting:
        fitting = [order or str(fallback)]
    values = ways[fitting[0]].alias(text.name)
    undecided = ways.select(pl.any_horizontal(pl.col(fitting).ne_missing(values))).to_series()
    needs_order = any(not ways[way].equals(values) for way in ORDER_NAMES)
    return Dates(values, fitting[0] if needs_order else None, undecided, parts["c"].count() > 0)


def read_dates(order: str | None, dtype: pl.DataType, text: pl.Series) -> pl.Series:
    """Read other cells of a column whose order is settled, or does not matter."""
    return parse_dates(text, order or "dmy", None).values.cast(dtype)


def _iso(text: pl.Series, form: str) -> pl.Series:
    values = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return values.set(~text.str.contains("^[12][0-9]{3}-"), None)


def _every_way(text: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The parts of each cell, and its value in each order."""
    lower = compatible(text).str.to_lowercase()
    if lower.str.contains("|".join(_RESPELLINGS)).any():
        for spelling, plain in _RESPELLINGS.items():
            lower = lower.str.replace(spelling, plain)
    parts = lower.str.extract_groups(_DATE).struct.unnest()
    # Very many times fall on few days.
    keys, rows = ["a", "gap", "b", "c"], parts.lazy()
    days = rows.select(keys).unique().with_columns(**{way: _date(way) for way in ORDER_NAMES})
    dated = rows.select(*keys, time=_time_of_day()).join(
        days, keys, how="left", nulls_equal=True, maintain_order="left"
    )
    return parts, dated.select(pl.col(*ORDER_NAMES) + pl.col("time")).collect()


def date_traits(text: pl.Series) -> list[pl.Series]:
    """All that decides whether, and how, a cleaned cell is read as a date."""
    is_like = text.str.to_lowercase().str.contains(_LIKE_A_DATE)
    traits, rows = [is_like, text.str.contains(SEASON)], is_like.arg_true()
    digest = pl.zeros(len(text), pl.UInt64, eager=True)
    for form in _ISO_FORMS:
        if len(rows) and text[rows].str.contains("^[12][0-9]{3}-").any():
            values = _iso(text[rows], form)
            found = values.is_not_null()
            digest.scatter(rows.filter(found), 1 + _has_time(values.filter(found)).cast(pl.UInt64))
            rows = rows.filter(~found)
    if len(rows):
        parts, ways = _every_way(text[rows])
        seen = [
            *(parts["gap"], parts["c"].is_null(), *map(_has_time, ways)),
            *(one == other for one, other in combinations(ways, 2)),
        ]
        digest.scatter(rows, pl.DataFrame({str(i): s for i, s in enumerate(seen)}).hash_rows())
    return [*traits, digest]


def _has_time(values: pl.Series) -> pl.Series:
    return values.dt.date() != values


@cache
def _date(order: str) -> pl.Expr:
    """The date of each cell. `order` applies only to cells whose form does not fix it."""
    a, b, c = map(pl.col, "abc")
    named_a, named_b = (part.str.contains("^[a-z]") for part in (a, b))
    year_first = (a.str.len_chars() == 4) & ~named_a
    if order == "ymd":
        year_first |= ~named_a & ~named_b & (c.str.len_chars() <= 2)
    month_first = named_a | (~named_b & (order == "mdy"))
    no_day = c.is_null()
    year = pl.when(year_first).then(a).when(no_day).then(b).otherwise(c)
    month = pl.when(year_first).then(b).when(no_day | month_first).then(a).otherwise(b)
    day = pl.when(no_day).then(pl.lit("1")).when(year_first).then(c).when(month_first).then(b)
    short = year.str.contains(r"^\d\d$") & ~no_day
    century = pl.when(year < str(_CENTURY_TURN)).then(pl.lit("20")).otherwise(pl.lit("19"))
    year = (
        pl.when(short)
        .then(century + year)
        .when(year.str.contains(r"^(1[6-9]|2\d|99)\d\d$"))
        .then(year)
    )
    month = month.str.head(3).replace(_MONTHS, [str(number) for number in range(1, 13)])
    # 1.2.10 is a version, and 2024.1 a number.
    is_other = (pl.col("gap") == ".") & (
        no_day | (short & (a.str.len_chars() + b.str.len_chars() < 4))
    )
    joined = pl.when(~is_other).then(pl.concat_str(year, month, day.otherwise(a), separator="-"))
    return joined.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))


@cache
def _time_of_day() -> pl.Expr:
    """The time since midnight, in UTC if a zone is given."""
    hour, minute, second, zone, zone_minute = (
        pl.col(part).cast(pl.Float64).fill_null(0)
        for part in ("hour", "minute", "second", "zone", "zone_minute")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = (60 * zone + zone_minute) * (1 - 2 * pl.col("east").eq_missing("-"))
    seconds = pl.when(hour <= 24).then(60 * (60 * hour + minute - offset) + second)
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def may_hold_dates(text: pl.Series) -> bool:
    """A quick look at some cells, which spares a column of names the whole search."""
    some = text.gather_every(max(len(text) // 100, 1)).str.to_lowercase()
    return some.str.contains(_LIKE_A_DATE).any()


def compact_dates(numbers: pl.Series) -> pl.Series:
    """Read whole numbers such as 20240131 as dates."""
    return numbers.cast(pl.String).str.to_date("%Y%m%d", strict=False)


def is_compact_date(numbers: pl.Series) -> pl.Series:
    in_range = numbers.is_between(_FIRST_COMPACT, _LAST_COMPACT).fill_null(False)
    return in_range & compact_dates(numbers).is_not_null() if in_range.any() else in_range


def may_be_compact_dates(numbers: pl.Series) -> bool:
    """Whether all are whole numbers that spell dates, and they span months."""
    if not (numbers.dtype.is_integer() and (ends := _ends_in_range(numbers))):
        return False
    # Serial numbers can pass for the days of one month.
    return ends[0] // 100 < ends[1] // 100 and is_compact_date(numbers.drop_nulls()).all()


def compact_date_witnesses(numbers: pl.Series) -> pl.Series:
    """A few whole numbers that stand for these in `may_be_compact_dates`, also among others."""
    first = numbers[0] if len(numbers) else None
    if first is not None and not _FIRST_COMPACT <= first <= _LAST_COMPACT:
        return numbers.new_from_index(0, 1)
    found = [numbers.min(), numbers.max()]
    if _ends_in_range(numbers):
        distinct = numbers.drop_nulls().unique()
        found.append(distinct.filter(~is_compact_date(distinct)).min())
    return pl.Series(numbers.name, found, numbers.dtype)


def _ends_in_range(numbers: pl.Series) -> tuple[int, int] | None:
    low, high = cast(tuple[int, int], (numbers.min() or 0, numbers.max() or 0))
    return (low, high) if low >= _FIRST_COMPACT and high <= _LAST_COMPACT else None


def shown_order(rows: Iterable[Iterable[str]]) -> str | None:
    """Return the order of day and month that the dates of a sample agree on, if they show one."""
    cells = "\n".join("\n".join(row) for row in rows)
    dates = re.findall(r"\n(\d\d?)[-/](\d\d?)[-/]\d{4}\b", "\n" + cells)
    shown = {(int(first) > 12, int(second) > 12) for first, second in dates}
    orders = {"dmy": (True, False) in shown, "mdy": (False, True) in shown}
    return max(orders, key=orders.__getitem__) if sum(orders.values()) == 1 else None
