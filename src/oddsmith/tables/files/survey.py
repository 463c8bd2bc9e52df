"""All that typing needs to know of some rows: small, and added up from shard to shard."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from oddsmith.tables.files.dates import compact_date_witnesses
from oddsmith.tables.files.inference import plain_values
from oddsmith.tables.files.joining import common_dtype, dtypes_of, is_coded, joined
from oddsmith.tables.files.pieces import About, Raw
from oddsmith.tables.files.tally import Tally
from oddsmith.tables.rows import by_column


@dataclass(frozen=True)
class Plan:
    """The columns to read, and what is known of them before any row is."""

    ways: dict[str, str | None]  # "numbers" or "categories", where the user chose
    missing_values: tuple[str, ...]
    value_labels: Mapping[str, Mapping[float, str]]
    declared: Collection[str]  # their levels have an order that their dtype does not hold
    may_be_hand_typed: bool

    def needs_tally(self, name: str, dtype: pl.DataType) -> bool:
        if is_coded(dtype):
            return bool(self.missing_values) or self.ways[name] == "numbers"
        return dtype == pl.String


@dataclass
class ColumnSurvey:
    """Values that are not text are judged from `witnesses`: the few that could sway a verdict."""

    dtypes: dict[pl.DataType, tuple[tuple[int, int], bool]]  # where first met, and whether used
    tally: Tally | None = None
    is_tallied: bool = True  # no value is missing from the tally
    witnesses: dict[pl.DataType, pl.Series] = field(default_factory=dict)
    total: float = 0.0
    ends: tuple[tuple[int, Any], ...] = ()  # the first and last cell, each with its shard


@dataclass
class Survey:
    """`heights` and `abouts` are by shard. A column with a `stand_in` is judged as that one is."""

    plan: Plan
    columns: dict[str, ColumnSurvey]
    heights: dict[int, int]
    abouts: dict[int, About]
    stand_ins: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, raw: Raw, index: int, plan: Plan, dtypes: Mapping[str, pl.DataType] | None = None
    ) -> Self:
        """Survey every column as it is, or else only those of `dtypes`, as these."""

        def survey(name: str) -> ColumnSurvey:
            return _survey(raw.column(name), index, plan, (dtypes or {}).get(name))

        columns = by_column(survey, plan.ways if dtypes is None else dtypes, raw.height)
        return cls(plan, columns, {index: raw.height}, {index: raw.about} if raw.about else {})

    @classmethod
    def of_whole(cls, raw: Raw, plan: Plan) -> Self:
        """Stored numbers of which nothing is declared are judged by their dtype alone."""
        stand_ins, firsts = {}, dict[pl.DataType, str]()
        if len(raw.frames) == 1 and not (plan.may_be_hand_typed or plan.missing_values):
            for name, dtype in zip(raw.frames[0].columns, raw.frames[0].dtypes, strict=True):
                is_plain = dtype.is_numeric() and not (plan.ways[name] or name in plan.value_labels)
                if is_plain and (first := firsts.setdefault(dtype, name)) != name:
                    stand_ins[name] = first
        ways = {name: way for name, way in plan.ways.items() if name not in stand_ins}
        return replace(cls.of(raw, 0, replace(plan, ways=ways)), plan=plan, stand_ins=stand_ins)

    def thinned(self) -> Self:
        """The levels of a column that the user calls categories are all needed."""
        for name, column in self.columns.items():
            if column.tally and self.plan.ways[name] != "categories":
                column.tally = column.tally.thinned(self.plan.missing_values)
        return self

    def __iadd__(self, other: Self) -> Self:
        """A task's inputs must stay as they are, so nothing of `other` is changed, now or later."""
        for name, column in other.columns.items():
            self.columns[name] = _added(self.columns[name], column, self.plan)
        self.heights |= other.heights
        self.abouts |= other.abouts
        return self.thinned()


def _survey(
    pieces: list[pl.Series], index: int, plan: Plan, dtype: pl.DataType | None
) -> ColumnSurvey:
    dtypes = dtypes_of(pieces)
    survey = ColumnSurvey({d: ((index, i), dtypes[d]) for i, d in enumerate(dtypes)})
    dtype = common_dtype(dtypes) if dtype is None else dtype
    column = joined(pieces, dtype)
    if plan.needs_tally(column.name, dtype):
        survey.tally = Tally.of(column)
    else:
        survey.is_tallied = not any(dtypes.values())
    if (witnesses := _witnesses(column, plan)) is not None and len(witnesses):
        survey.witnesses[dtype] = witnesses
    if plan.may_be_hand_typed and len(column):
        survey.ends = (index, column[0]), (index, column[-1])
        if dtype.is_numeric():
            plain = plain_values(column, plan.missing_values)
            survey.total = float(joined([plain], pl.Float64()).sum())
    return survey


def _witnesses(column: pl.Series, plan: Plan) -> pl.Series | None:
    dtype, name = column.dtype, column.name
    if is_coded(dtype):
        return column.unique() if name in plan.declared else None
    if plan.ways[name] == "categories" and dtype not in (pl.String, pl.Null):
        return column.unique()
    labels = plan.value_labels.get(name)
    may_be_dates = plan.may_be_hand_typed and dtype.is_integer()
    if not dtype.is_numeric() or not (labels or may_be_dates or plan.missing_values):
        return None
    found = []
    if labels or plan.missing_values:
        absent = plain_values(column, plan.missing_values).is_null()
        named = column.cast(pl.Float64).is_in([float(code) for code in labels or ()])
        is_special = absent | named.fill_null(False)
        found, column = [column.filter(is_special).unique()], column.filter(~is_special)
    found.append(
        compact_date_witnesses(column) if may_be_dates else column.gather([0][: len(column)])
    )
    return pl.concat(found) if len(found) > 1 else found[0]


def _added(one: ColumnSurvey, other: ColumnSurvey, plan: Plan) -> ColumnSurvey:
    dtypes, witnesses = dict(one.dtypes), dict(one.witnesses)
    for dtype, (where, is_used) in other.dtypes.items():
        where_too, is_used_too = dtypes.get(dtype, (where, False))
        dtypes[dtype] = min(where, where_too), is_used or is_used_too
    for dtype, values in other.witnesses.items():
        witnesses[dtype] = pl.concat([witnesses.get(dtype, values), values]).unique()
    tally = one.tally or other.tally
    if one.tally and other.tally:
        tally = one.tally.plus(other.tally, plan.missing_values)
    ends = one.ends or other.ends
    if one.ends and other.ends:
        early, late = sorted([one.ends, other.ends], key=lambda pair: pair[0][0])
        ends = early[0], max(early[1], late[1], key=lambda end: end[0])
    is_tallied = one.is_tallied and other.is_tallied
    return ColumnSurvey(dtypes, tally, is_tallied, witnesses, one.total + other.total, ends)
