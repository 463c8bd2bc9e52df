"""From a formula and an opened table to all that a solver needs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.tables.binding import Binder
from oddsmith.tables.expressions import Apply, Integers, Labels, Name, as_labels
from oddsmith.tables.files import SparseReader, TableReader
from oddsmith.tables.learning import Pooling, learn_encoding
from oddsmith.tables.missing import Policy, drop_incomplete
from oddsmith.tables.outcomes import Choices, Outcome, read_classes, read_successes, with_values
from oddsmith.tables.rows import Rows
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
class Response:
    """The outcome's side of the training data.

    Attributes
    ----------
    rows
        With trials, a table row's successes and its failures are two weighted rows.
    classes
        Each row's position in `outcome.levels`.
    log_arrangements
        The binomial coefficients' part of the log-likelihood.
    """

    outcome: Outcome
    rows: Rows
    classes: Integers
    log_arrangements: float = 0.0


@dataclass(frozen=True)
class Training:
    """Encoded data. `n_rows` counts the table's rows in use, and `n_observations` their weights.

    `n_read` counts the rows before any was dropped. `clusters` numbers each of the response's rows
    by its cluster, from 0 and without gaps. `table` is the rows in use and then any that were
    dropped for missing values: together, the population that drift is measured against.
    """

    encoding: Encoding
    response: Response
    notes: list[str]
    n_rows: int
    n_observations: float
    n_read: int
    roles: Roles
    clusters: Integers | None
    table: Sequence[Rows]

    @property
    def is_survey(self) -> bool:
        return self.roles.sampling_weights is not None

    @cached_property
    def table_rows(self) -> Integers | None:
        """With trials, which of the table's rows in use each of the response's rows is part of."""
        if (source := self.response.rows.source) is None or self.roles.trials is None:
            return None
        return np.concatenate([[0], np.cumsum(np.diff(source) > 0)])


def prepare(
    formula: str, reader: TableReader | SparseReader, roles: Roles, only: Integers | None = None
) -> Training:
    """Read what the formula needs, drop what cannot be used, and learn the encoding.

    `only` confines it to some of the table's rows.
    """
    find = find_sparse if isinstance(reader, SparseReader) else reader.find
    syntax = parse(formula, find)
    roles = _resolve(roles, syntax, find)
    counts, ids = list(roles.amounts.values()), [] if roles.cluster is None else [roles.cluster]
    if isinstance(reader, SparseReader):
        chosen = select_sparse(syntax, reader)
    else:
        chosen = select(syntax, reader, counts, ids, roles.missing == "impute")

    needed = {*counts, *ids, *columns_of([syntax.outcome, *chosen.expansion.offsets])}
    imputable = frozenset(chosen.rows.columns) - needed
    rows, zero_notes = _weigh(chosen.rows if only is None else chosen.rows.select(only), roles)
    classes = _class_column(syntax) if roles.trials is None else None
    table, notes = drop_incomplete(rows, chosen.incomplete, imputable, roles.missing, classes)
    rows = table[0]
    _refuse_infinity(rows)
    if rows.weight is not None and roles.sampling_weights is not None:
        rows = replace(rows, weight=rows.weight / rows.weight.mean())

    binder = Binder(rows, chosen.types, syntax.typed)
    response = _respond(binder, syntax, chosen, roles)
    imputable = imputable if roles.missing == "impute" else frozenset()
    binder = replace(binder, rows=response.rows, imputable=imputable)
    pooling = _pooling(roles, rows, response.rows)
    encoding, learned = learn_encoding(chosen.expansion, binder, roles.reference, pooling)
    if chosen.matrix is not None:
        encoding = msgspec.structs.replace(encoding, factors=(chosen.matrix,), terms=(Term((0,)),))
    _check_references(roles, encoding, response.outcome)
    n_observations = (
        float(rows.weight.sum()) if roles.weights and rows.weight is not None else rows.n
    )
    notes = [*chosen.notes, *zero_notes, *notes, *_outcome_notes(response.outcome), *learned]
    clusters = None if roles.cluster is None else _clusters(response.rows, roles.cluster)
    return Training(
        encoding, response, notes, rows.n, n_observations, chosen.rows.n, roles, clusters, table
    )


def _pooling(roles: Roles, rows: Rows, split: Rows) -> Pooling | None:
    """Frequency weights and trials are observations, and survey weights are not."""
    if roles.min_level_count is None:
        return None
    if (survey := roles.sampling_weights) is None:
        return Pooling(roles.min_level_count, split.repeats)
    scaled = split.columns[survey] / rows.columns[survey].mean()
    return Pooling(roles.min_level_count, split.weight / scaled)


def _clusters(rows: Rows, name: str) -> Integers:
    codes = as_labels(rows.columns[name]).codes
    in_use = np.bincount(codes) > 0
    if in_use.sum() < 2:
        raise OddsmithError(
            f"Column {name!r} has one value in every row used, and `cluster` needs at least two."
        )
    return np.asarray((in_use.cumsum() - 1)[codes])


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


def _weigh(rows: Rows, roles: Roles) -> tuple[Rows, list[str]]:
    """Attach the weights, and drop the rows that stand for no observation."""
    notes = []
    for role, name in roles.amounts.items():
        if isinstance(values := rows.columns[name], Labels):
            raise OddsmithError(f"Column {name!r} holds labels, but {role} must be numbers.")
        if (negative := values < 0).any():
            raise OddsmithError(
                f"Column {name!r} has {values[negative][0]:g} at "
                f"{rows.place(negative.argmax())}, but {role} cannot be negative."
            )
        if (zero := values == 0).all():
            raise OddsmithError(f"Column {name!r} is 0 in every row, so there is nothing to fit.")
        if zero.any():
            notes.append(f"Dropped {count(zero.sum(), 'row')} where {name!r} is 0.")
            rows = rows.select(np.flatnonzero(~zero))
    if (weights := roles.weights or roles.sampling_weights) is not None:
        rows = replace(rows, weight=rows.columns[weights])
    return rows, notes


def _refuse_infinity(rows: Rows) -> None:
    for name, (low, high) in rows.ranges.items():
        if math.isinf(low) or math.isinf(high):
            row = int(np.isinf(rows.columns[name]).argmax())
            raise OddsmithError(
                f"Column {name!r} has {rows.columns[name][row]} at {rows.place(row)}. "
                "Correct it, or leave the cell empty."
            )


def _respond(binder: Binder, syntax: Syntax, chosen: Selection, roles: Roles) -> Response:
    reference = roles.reference.get(binder.label(syntax.outcome))
    if roles.trials is None:
        declared = _class_column(syntax) in chosen.ordered
        choices = Choices(roles.event, roles.order, reference, declared, roles.exact_levels)
        outcome, classes = read_classes(syntax.outcome, binder, choices)
        if originals := chosen.originals.get(_class_column(syntax) or ""):
            outcome = with_values(outcome, originals)
        return Response(outcome, binder.rows, classes)
    if any(given is not None for given in (roles.event, roles.order, reference)):
        raise OddsmithError("With trials the outcome is a count, so it has no event or order.")
    outcome, events = read_successes(syntax.outcome, binder, roles.trials)
    return split_trials(outcome, binder.rows, events, binder.rows.columns[roles.trials])


def _outcome_notes(outcome: Outcome) -> list[str]:
    if outcome.family != "multinomial" or isinstance(outcome.levels[0], str):
        return []
    names = outcome.names
    example = ",".join(names if len(names) <= 12 else [*names[:3], "..."])
    return [
        f"The numbers in {outcome.label!r} are taken as unordered classes. If they are grades, "
        f"list them in `order` (--order {example})."
    ]


def split_trials(outcome: Outcome, rows: Rows, events: Floats, trials: Floats) -> Response:
    from scipy.special import gammaln

    repeats = np.ones(rows.n) if rows.weight is None else rows.weight
    weight = (np.column_stack([trials - events, events]) * repeats[:, None]).ravel()
    kept = np.flatnonzero(weight)
    arrangements = gammaln(trials + 1) - gammaln(events + 1) - gammaln(trials - events + 1)
    split = replace(rows.select(kept // 2), weight=weight[kept])
    return Response(outcome, split, (kept % 2).astype(np.int32), float(repeats @ arrangements))


def _check_references(roles: Roles, encoding: Encoding, outcome: Outcome) -> None:
    known = {f.label for f in encoding.factors if isinstance(f, Categorical)} | {outcome.label}
    for label in roles.reference.keys() - known:
        raise OddsmithError(
            f"`reference` names {label!r}, which is not a category in the model. "
            f"Add it to the formula; a column of numeric codes goes in as C({label})."
        )
