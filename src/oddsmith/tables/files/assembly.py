"""From raw shards and their survey to a table: judge each column whole, then convert each shard."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.shards import Shards
from oddsmith.tables.files.columns import Precedents, judge
from oddsmith.tables.files.inference import Context, Verdict
from oddsmith.tables.files.joining import common_dtype, is_coded, joined, merged_order, unusable
from oddsmith.tables.files.notes import quote
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.pieces import About, Raw
from oddsmith.tables.files.places import Place
from oddsmith.tables.files.steps import Step, Unreadable
from oddsmith.tables.files.stored import StoredColumn
from oddsmith.tables.files.survey import ColumnSurvey, Plan, Survey
from oddsmith.tables.files.table import ColumnType, Part, Table
from oddsmith.tables.files.totals import holds_sums


@dataclass(frozen=True)
class Recipe:
    """How any rows of a column get their final type."""

    dtype: pl.DataType
    steps: tuple[Step, ...]

    def __call__(self, pieces: list[pl.Series]) -> pl.Series:
        column = joined(pieces, self.dtype)
        for step in self.steps:
            column = step(column)
        return column


def surveyed(
    raw: Shards[Raw], plan: Plan, dtypes: Mapping[str, pl.DataType] | None = None
) -> Survey:
    """One visit, which on a cluster is also the one that waits for the rows to be read."""

    def survey(shard: Raw, index: int) -> Survey:
        found = Survey.of(shard, index, plan, dtypes)
        return found if is_held else found.thinned()

    is_held, is_narrow = raw.is_held, dtypes is not None or not raw.is_remote
    return raw.map(survey, range(len(raw))).sum(lambda found: (found,), is_narrow)[0]


def assemble(
    raw: Shards[Raw],
    survey: Survey,
    about: About,
    options: ReadOptions,
    ordered: Collection[str],
    strict: bool,
) -> Table:
    plan, notes = survey.plan, about.notes
    heights = [survey.heights[index] for index in range(len(raw))]
    dtypes, faults = _dtypes(survey, about, ordered)
    # Numbers in one file and text in another are judged as text.
    if again := {
        name: dtype
        for name, dtype in dtypes.items()
        if plan.needs_tally(name, dtype) and not survey.columns[name].is_tallied
    }:
        survey.columns |= surveyed(raw, plan, again).columns
    context = Context(options, about.style, about.hand_typed, notes)
    verdicts, problems, precedents = {}, {}, Precedents(context)
    for name, dtype in dtypes.items():
        column = _stored(raw, name, dtype, survey.columns[name], sum(heights))
        try:
            if name in faults:
                raise OddsmithError(faults[name])
            labels = plan.value_labels.get(name, {})
            verdicts[name] = precedents.judge(column, plan.ways[name], labels)
        except OddsmithError as error:
            if strict:
                raise
            problems[name] = str(error)
            verdicts[name] = (
                Verdict(column.witnesses, ColumnType("text"), (_blank,))
                if name in about.unusable
                else judge(column, "unreadable", {}, context)
            )
    judged = {name: survey.stand_ins.get(name, name) for name in plan.ways}
    recipes = {name: Recipe(dtypes[name], verdicts[name].steps) for name in dtypes}
    recipes = {name: recipes[like] for name, like in judged.items()}
    rows = range(sum(heights))
    if about.hand_typed:
        numeric = {n: recipes[n] for n in recipes if verdicts[n].values.dtype.is_numeric()}
        rows = _without_totals(raw, survey, numeric, heights, context)
    types = {name: verdicts[like].type for name, like in judged.items()}
    if plan.missing_values:
        types = {n: replace(kind, missing_values=plan.missing_values) for n, kind in types.items()}
    coded = [name for name in verdicts if isinstance(verdicts[name].values.dtype, pl.Enum)]
    originals = {name: values for name in coded if (values := about.originals.get(name))}
    parts = _parts(raw, recipes, heights, rows)
    is_ordered = frozenset(name for name in coded if name in ordered)
    return Table(parts, types, notes.sentences(), is_ordered, problems, originals)


def _dtypes(
    survey: Survey, about: About, ordered: Collection[str]
) -> tuple[dict[str, pl.DataType], dict[str, str]]:
    """Each column's dtype before it is judged, and why some columns cannot be used."""
    dtypes, faults = {}, {name: unusable(name, held) for name, held in about.unusable.items()}
    for name, column in survey.columns.items():
        met = {d: is_used for d, (_, is_used) in sorted(column.dtypes.items(), key=lambda x: x[1])}
        dtypes[name] = common_dtype(met)
        if dtypes[name] != pl.Categorical:
            continue
        orders = list(about.levels.get(name, ())) if name in survey.plan.declared else []
        is_declared = orders or all(isinstance(d, pl.Enum) for d in met if met[d])
        orders += [tuple(d.categories) for d in met if isinstance(d, pl.Enum)]
        if not (is_declared and orders):
            continue
        if (levels := merged_order(orders, must_follow=name in ordered)) is None:
            faults[name] = (
                f"Column {quote(name)} is ordered, but its files or partitions do not settle the "
                "order of its levels. Give them all the same categories."
            )
            continue
        found = {level for values in column.witnesses.values() for level in values.drop_nulls()}
        dtypes[name] = pl.Enum([*levels, *sorted(found.difference(levels))])
    return dtypes, faults


def _stored(
    raw: Shards[Raw], name: str, dtype: pl.DataType, survey: ColumnSurvey, height: int
) -> StoredColumn:
    def pick(shard: Raw) -> tuple[pl.Series, Place]:
        return joined(shard.column(name), dtype), shard.place

    is_text = dtype == pl.String or is_coded(dtype)
    found = [] if is_text else list(survey.witnesses.values())
    witnesses = joined(found, dtype) if found else _empty(dtype).alias(name)
    return StoredColumn(name, dtype, height, survey.tally, witnesses, partial(raw.map, pick))


@lru_cache(maxsize=8)
def _empty(dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype)


def _blank(column: pl.Series) -> pl.Series:
    return pl.repeat(None, len(column), dtype=pl.String, eager=True)


def _parts(
    raw: Shards[Raw], recipes: Mapping[str, Recipe], heights: list[int], rows: range
) -> Shards[Part]:
    """These `rows` of the whole table."""
    starts = accumulate(heights[:-1], initial=0)
    bounds = [(rows.start - start, rows.stop - start) for start in starts]
    return raw.map(partial(_part, recipes, not raw.is_held), bounds)


def _part(
    recipes: Mapping[str, Recipe], in_one_chunk: bool, raw: Raw, bounds: tuple[int, int]
) -> Part:
    if bounds[0] > 0 or bounds[1] < raw.height:
        raw = raw.cut(*bounds)
    columns = []
    for name, recipe in recipes.items():
        try:
            columns.append(recipe(raw.column(name)).alias(name))
        except Unreadable as error:
            raise error.at(raw.place) from None
    frame = pl.DataFrame(columns)
    return Part(frame.rechunk() if in_one_chunk else frame, raw.place)


def _without_totals(
    raw: Shards[Raw],
    survey: Survey,
    numeric: Mapping[str, Recipe],
    heights: list[int],
    context: Context,
) -> range:
    """The rows that are left once a last and a first row of sums are skipped."""
    rows = range(sum(heights))
    totals = {n: survey.columns[n].total for n in numeric if numeric[n].dtype.is_numeric()}

    def parts(names: Collection[str]) -> Shards[Part]:
        return _parts(raw, {name: numeric[name] for name in names}, heights, rows)

    def cell(name: str, end: int) -> float | None:
        value, dtype = survey.columns[name].ends[end][1], numeric[name].dtype
        with suppress(Unreadable):  # its shard will tell, by its line
            typed: float | None = numeric[name]([pl.Series(name, [value], dtype, strict=False)])[0]
            return typed
        return None

    for end in (-1, 0):
        if len(rows) > 1 and holds_sums(numeric, partial(cell, end=end), totals, parts):
            context.notes.add("Skipped totals or footnotes: {}.", _place(raw, heights, rows[end]))
            totals = {name: total - (cell(name, end) or 0) for name, total in totals.items()}
            rows = rows[:-1] if end else rows[1:]
    return rows


def _place(raw: Shards[Raw], heights: list[int], row: int) -> str:
    def words(shard: Raw, start: int) -> list[str]:
        return [shard.place(row - start)] if 0 <= row - start < shard.height else []

    found = raw.map(words, [*accumulate(heights[:-1], initial=0)])
    return found.sum(lambda places: (places,), is_narrow=True)[0][0]
