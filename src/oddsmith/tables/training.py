"""From a formula and an opened table to all that a solver needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import msgspec
import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget, Shards, divided
from oddsmith.shards.budget import UNLIMITED
from oddsmith.tables.all_rows import AllRows, positions_by_shard
from oddsmith.tables.binding import Binder
from oddsmith.tables.expressions import Integers, as_labels
from oddsmith.tables.files import SparseReader, TableReader
from oddsmith.tables.learning import learn_encoding
from oddsmith.tables.missing import drop_incomplete
from oddsmith.tables.outcomes import (
    Outcome,
)
from oddsmith.tables.responses import Response, outcome_notes, responder
from oddsmith.tables.roles import Roles, check_references, class_column, resolve
from oddsmith.tables.rows import Rows
from oddsmith.tables.selection import columns_of, find_sparse, select, select_sparse
from oddsmith.tables.syntax import Syntax, parse
from oddsmith.tables.terms import Encoding, Term
from oddsmith.tables.weights import pooling_of, times_trials, weighted, without_zeros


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
    roles = resolve(roles, syntax, find)
    counts, ids = list(roles.amounts.values()), [] if roles.cluster is None else [roles.cluster]
    if isinstance(reader, SparseReader):
        chosen = select_sparse(syntax, reader, budget)
    else:
        chosen = select(syntax, reader, counts, ids, roles.missing == "impute", budget)
    needed = {*counts, *ids, *columns_of([syntax.outcome, *chosen.expansion.offsets])}
    imputable, n_read = frozenset(chosen.rows.names) - needed, chosen.rows.n
    table, notes = _usable(chosen.rows, only, syntax, roles, imputable)
    chosen = replace(chosen, rows=(rows := weighted(table[0], roles)))

    binder = Binder(rows, chosen.types, syntax.typed)
    outcome, respond = responder(binder, syntax, chosen, roles)
    observed = rows
    if roles.trials is not None:
        observed = rows.weighted(partial(times_trials, roles.trials))
    imputable = imputable if roles.missing == "impute" else frozenset()
    binder = replace(binder, rows=observed, imputable=imputable)
    pooling = pooling_of(roles, observed)
    encoding, learned = learn_encoding(chosen.expansion, binder, roles.reference, pooling)
    if chosen.matrix is not None:
        encoding = msgspec.structs.replace(encoding, factors=(chosen.matrix,), terms=(Term((0,)),))
    check_references(roles, encoding, outcome)
    return Training(
        encoding,
        outcome,
        responses=_with_room(rows, encoding, budget).map(respond),
        notes=[*chosen.notes, *notes, *outcome_notes(outcome), *learned],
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
        rows, note = without_zeros(rows, role, name)
        notes += note
    classes = class_column(syntax) if roles.trials is None else None
    table, dropped = drop_incomplete(rows, imputable, roles.missing, classes)
    _refuse_infinity(table[0])
    return table, notes + dropped


def _count_clusters(rows: AllRows, name: str) -> int:
    if (n := rows.n_distinct(name)) < 2:
        raise OddsmithError(
            f"Column {name!r} has one value in every row used, and `cluster` needs at least two."
        )
    return n


def _with_room(rows: AllRows, encoding: Encoding, budget: Budget) -> Shards[Rows]:
    """In smaller shards, where splines and interactions make many columns of few."""
    shards, more = rows.shards, 8 * max(0, len(encoding.part_positions) - len(encoding.inputs))
    if shards.is_remote or budget.holds(2 * more * rows.n):
        return shards
    count = math.ceil(more * max(rows.sizes) / budget.shard_bytes)

    def piece(whole: Rows, j: int) -> Rows:
        return whole.select(np.arange(whole.n * j // count, whole.n * (j + 1) // count))

    return divided(shards, piece, count, budget) if count > 1 else shards


def _refuse_infinity(rows: AllRows) -> None:
    for name in rows.names:
        if any(map(math.isinf, rows.census.ranges.get(name, ()))):
            place, value = rows.first(name, np.isinf)
            raise OddsmithError(
                f"Column {name!r} has {value} at {place}. Correct it, or leave the cell empty."
            )
