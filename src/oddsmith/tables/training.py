"""From a formula and an opened table to all that a solver needs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget, Shards, divided
from oddsmith.shards.budget import UNLIMITED
from oddsmith.tables.all_rows import AllRows, positions_by_shard
from oddsmith.tables.binding import Binder
from oddsmith.tables.expressions import Apply, Integers, Name, as_labels, evaluate
from oddsmith.tables.files import SparseReader, TableReader
from oddsmith.tables.learning import Pooling, learn_encoding
from oddsmith.tables.missing import Policy, drop_incomplete
from oddsmith.tables.outcomes import (
    Choices,
    Outcome,
    classes_of,
    read_classes,
    read_successes,
    with_values,
)
from oddsmith.tables.responses import Response, split_trials
from oddsmith.tables.rows import Rows, keys_of
from oddsmith.tables.selection import Selection, columns_of, find_sparse, select, select_sparse
from oddsmith.tables.syntax import Syntax, parse
from oddsmith.tables.terms import Categorical, Encoding, Term
from oddsmith.tables.wording import count


@dataclass(frozen=True)
class Roles:
    """The arguments of `fit` that say what the columns mean."""

    event: Any = None
    order: Sequence[Any] | None = None
    reference: Mapping[str, Any] = field(default_factory=dict)
    weights: str | None = None
    sampling_weights: str | None = None
    trials: str | None = None
    cluster: str | None = None
    missing: Policy = "drop"
    exact_levels: bool = False
    min_level_count: int | None = None

    @property
    def amounts(self) -> dict[str, str]:
        """The columns that say how much a row counts, by their argument."""
        given = {role: getattr(self, role) for role in ("weights", "sampling_weights", "trials")}
        return {role: name for role, name in given.items() if name is not None}


@dataclass(frozen=True)
class Training:
    """The rows in use, and all that was learned from them.

    Attributes
    ----------
    n_rows, n_observations, n_repeats
        The table's rows in use; their frequency weights; and those of their trials.
    n_read
        The rows before any was dropped.
    table
        The rows in use and then any that were dropped for missing values: together, the population
        that drift is measured against.
    """

    encoding: Encoding
    outcome: Outcome
    responses: Shards[Response]
    notes: list[str]
    n_rows: int
    n_observations: float
    n_repeats: float
    n_read: int
    n_clusters: int
    has_fractional_weights: bool
    roles: Roles
    table: Sequence[AllRows]

    @property
    def is_survey(self) -> bool:
        return self.roles.sampling_weights is not None

    @property
    def response(self) -> Response:
        """All the rows, if they are in memory."""
        return self.responses.whole("This analysis")

    def some_rows(self, most: int) -> Rows:
        """The model's columns in a seeded sample of the rows."""
        names = [column.name for column in self.encoding.inputs]
        shards = self.responses.map(lambda response: response.rows.only(names))
        sizes = shards.each(lambda rows: rows.n, is_narrow=True)
        chosen = np.random.default_rng(0).choice(sum(sizes), min(most, sum(sizes)), replace=False)
        drawn = shards.map(Rows.select, positions_by_shard(np.sort(chosen), sizes))
        return Rows.joined(drawn.each(lambda rows: replace(rows, locate=str)))

    @cached_property
    def clusters(self) -> Integers | None:
        """Numbers each of the `response`'s rows by its cluster, from 0 and without gaps."""
        if self.roles.cluster is None:
            return None
        codes = as_labels(self.response.rows.columns[self.roles.cluster]).codes
        return np.asarray(((np.bincount(codes) > 0).cumsum() - 1)[codes])


def prepare(
    formula: str,
    reader: TableReader | SparseReader,
    roles: Roles,
    budget: Budget = UNLIMITED,
    only: Integers | None = None,
) -> Training:
    """Read what the formula needs, drop what cannot be used, and learn the encoding.

    `only` confines it to some rows of a table that is in memory.
    """
    find = find_sparse if isinstance(reader, SparseReader) else reader.find
    syntax = parse(formula, find)
    roles = _resolve(roles, syntax, find)
    counts, ids = list(roles.amounts.values()), [] if roles.cluster is None else [roles.cluster]
    if isinstance(reader, SparseReader):
        chosen = select_sparse(syntax, reader, budget)
    else:
        chosen = select(syntax, reader, counts, ids, roles.missing == "impute", budget)
    needed = {*counts, *ids, *columns_of([syntax.outcome, *chosen.expansion.offsets])}
    imputable, n_read = frozenset(chosen.rows.names) - needed, chosen.rows.n
    table, notes = _usable(chosen.rows, only, syntax, roles, imputable)
    chosen = replace(chosen, rows=(rows := _weighted(table[0], roles)))

    binder = Binder(rows, chosen.types, syntax.typed)
    outcome, respond = _responder(binder, syntax, chosen, roles)
    observed = rows
    if roles.trials is not None:
        observed = rows.weighted(partial(_times_trials, roles.trials))
    imputable = imputable if roles.missing == "impute" else frozenset()
    binder = replace(binder, rows=observed, imputable=imputable)
    pooling = _pooling(roles, observed)
    encoding, learned = learn_encoding(chosen.expansion, binder, roles.reference, pooling)
    if chosen.matrix is not None:
        encoding = msgspec.structs.replace(encoding, factors=(chosen.matrix,), terms=(Term((0,)),))
    _check_references(roles, encoding, outcome)
    return Training(
        encoding,
        outcome,
        responses=_with_room(rows, encoding, budget).map(respond),
        notes=[*chosen.notes, *notes, *_outcome_notes(outcome), *learned],
        n_rows=rows.n,
        n_observations=rows.amount.weight if roles.weights else rows.n,
        n_repeats=observed.n_repeats,
        n_read=n_read,
        n_clusters=0 if roles.cluster is None else _count_clusters(rows, roles.cluster),
        has_fractional_weights=rows.amount.has_fractions,
        roles=roles,
        table=table,
    )


def _usable(
    rows: AllRows, only: Integers | None, syntax: Syntax, roles: Roles, imputable: frozenset[str]
) -> tuple[list[AllRows], list[str]]:
    """As `drop_incomplete`, without the rows that stand for no observation."""
    if only is not None:
        rows = rows.select(lambda part: np.isin(np.arange(part.n), only))
    notes = []
    for role, name in roles.amounts.items():
        rows, note = _without_zeros(rows, role, name)
        notes += note
    classes = _class_column(syntax) if roles.trials is None else None
    table, dropped = drop_incomplete(rows, imputable, roles.missing, classes)
    _refuse_infinity(table[0])
    return table, notes + dropped


def _weighted(rows: AllRows, roles: Roles) -> AllRows:
    if (name := roles.weights or roles.sampling_weights) is None:
        return rows
    if roles.weights:
        return rows.weighted(lambda part: part.columns[name])
    mean = rows.mean(Name(name))
    return rows.weighted(lambda part: part.columns[name] / mean)


def _times_trials(trials: str, rows: Rows) -> Floats:
    return np.asarray(rows.columns[trials] * (1.0 if rows.weight is None else rows.weight))


def _pooling(roles: Roles, observed: AllRows) -> Pooling | None:
    """Frequency weights and trials are observations, and survey weights are not."""
    if roles.min_level_count is None:
        return None
    if roles.sampling_weights is not None:
        return Pooling(roles.min_level_count, lambda rows: rows.columns.get(roles.trials or ""))
    scale = observed.amount.scale
    return Pooling(roles.min_level_count, lambda rows: rows.repeats(scale))


def _count_clusters(rows: AllRows, name: str) -> int:
    if (n := rows.n_distinct(name)) < 2:
        raise OddsmithError(
            f"Column {name!r} has one value in every row used, and `cluster` needs at least two."
        )
    return n


def _with_room(rows: AllRows, encoding: Encoding, budget: Budget) -> Shards[Rows]:
    """In smaller shards, where splines and interactions make many columns of few."""
    shards, more = rows.shards, 8 * max(0, len(encoding.part_positions) - len(encoding.inputs))
    count = (
        -(-more * max(rows.sizes) // budget.shard_bytes)
        if not budget.holds(2 * more * rows.n)
        else 1
    )
    if count < 2 or shards.is_remote:
        return shards

    def piece(whole: Rows, j: int) -> Rows:
        return whole.select(np.arange(whole.n * j // count, whole.n * (j + 1) // count))

    return divided(shards, piece, count, budget)


def _resolve(roles: Roles, syntax: Syntax, find: Callable[[str], str]) -> Roles:
    """Spell the columns that arguments name as the table does."""
    calls = {text: node for node, text in syntax.typed.items()}

    def label(key: str) -> str:
        match calls.get(key):
            case None:
                return find(key)
            case Apply("C", (Name(name),)):
                return name
        return key

    return replace(
        roles,
        weights=None if roles.weights is None else find(roles.weights),
        sampling_weights=None if roles.sampling_weights is None else find(roles.sampling_weights),
        cluster=None if roles.cluster is None else find(roles.cluster),
        trials=None if roles.trials is None else find(roles.trials),
        reference={label(key): level for key, level in roles.reference.items()},
    )


def _class_column(syntax: Syntax) -> str | None:
    match syntax.outcome:
        case Name(name) | Apply("C", (Name(name),)):
            return name
    return None


def _without_zeros(rows: AllRows, role: str, name: str) -> tuple[AllRows, list[str]]:
    if name in rows.census.labels:
        raise OddsmithError(f"Column {name!r} holds labels, but {role} must be numbers.")
    low, high = rows.census.ranges[name]
    if low < 0:
        place, value = rows.first(name, lambda values: values < 0)
        raise OddsmithError(
            f"Column {name!r} has {value:g} at {place}, but {role} cannot be negative."
        )
    if high == 0:
        raise OddsmithError(f"Column {name!r} is 0 in every row, so there is nothing to fit.")
    if low != 0:
        return rows, []
    kept = rows.select(lambda part: part.columns[name] != 0)
    return kept, [f"Dropped {count(rows.n - kept.n, 'row')} where {name!r} is 0."]


def _refuse_infinity(rows: AllRows) -> None:
    for name in rows.names:
        if any(map(math.isinf, rows.census.ranges.get(name, ()))):
            place, value = rows.first(name, np.isinf)
            raise OddsmithError(
                f"Column {name!r} has {value} at {place}. Correct it, or leave the cell empty."
            )


def _responder(
    binder: Binder, syntax: Syntax, chosen: Selection, roles: Roles
) -> tuple[Outcome, Callable[[Rows], Response]]:
    """The outcome, and a function that gives a shard's side of it."""
    reference = roles.reference.get(binder.label(syntax.outcome))
    if roles.trials is None:
        declared = _class_column(syntax) in chosen.ordered
        choices = Choices(roles.event, roles.order, reference, declared, roles.exact_levels)
        outcome = as_read = read_classes(syntax.outcome, binder, choices)
        if originals := chosen.originals.get(_class_column(syntax) or ""):
            outcome = with_values(outcome, originals)
    elif any(given is not None for given in (roles.event, roles.order, reference)):
        raise OddsmithError("With trials the outcome is a count, so it has no event or order.")
    else:
        outcome = as_read = read_successes(syntax.outcome, binder, roles.trials)

    def respond(rows: Rows) -> Response:
        if roles.trials is None:
            response = Response(outcome, rows, classes_of(as_read, rows))
        else:
            events = evaluate(outcome.expression, rows.columns)
            response = split_trials(outcome, rows, events, rows.columns[roles.trials])
        if roles.cluster is None:
            return response
        return replace(response, cluster_keys=keys_of(response.rows.columns[roles.cluster]))

    return outcome, respond


def _outcome_notes(outcome: Outcome) -> list[str]:
    if outcome.family != "multinomial" or isinstance(outcome.levels[0], str):
        return []
    names = outcome.names
    example = ",".join(names if len(names) <= 12 else [*names[:3], "..."])
    return [
        f"The numbers in {outcome.label!r} are taken as unordered classes. If they are grades, "
        f"list them in `order` (--order {example})."
    ]


def _check_references(roles: Roles, encoding: Encoding, outcome: Outcome) -> None:
    known = {f.label for f in encoding.factors if isinstance(f, Categorical)} | {outcome.label}
    for label in roles.reference.keys() - known:
        raise OddsmithError(
            f"`reference` names {label!r}, which is not a category in the model. "
            f"Add it to the formula; a column of numeric codes goes in as C({label})."
        )
