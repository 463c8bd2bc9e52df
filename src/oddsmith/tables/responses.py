"""The outcome's side of one shard of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.tables.binding import Binder
from oddsmith.tables.expressions import Integers, evaluate
from oddsmith.tables.outcomes import (
    Choices,
    Outcome,
    classes_of,
    read_classes,
    read_successes,
    with_values,
)
from oddsmith.tables.roles import Roles, class_column
from oddsmith.tables.rows import Rows, keys_of
from oddsmith.tables.selection import Selection
from oddsmith.tables.syntax import Syntax


@dataclass(frozen=True)
class Response:
    """Rows with their classes.

    Attributes
    ----------
    rows
        With trials, a table row's successes and its failures are two weighted rows.
    classes
        Each row's position in `outcome.levels`.
    log_arrangements
        The binomial coefficients' part of the log-likelihood.
    cluster_keys
        Equal for the rows of one cluster, in whatever shards they are.
    """

    outcome: Outcome
    rows: Rows
    classes: Integers
    log_arrangements: float = 0.0
    cluster_keys: Integers | None = None

    @cached_property
    def table_rows(self) -> Integers | None:
        """With trials, which of the table's rows each row is part of, counted from 0."""
        if (source := self.rows.source) is None or self.outcome.trials is None:
            return None
        return np.asarray(np.cumsum(np.diff(source, prepend=source[:1]) > 0))


def responder(
    binder: Binder, syntax: Syntax, chosen: Selection, roles: Roles
) -> tuple[Outcome, Callable[[Rows], Response]]:
    """The outcome, and a function that gives a shard's side of it."""
    reference = roles.reference.get(binder.label(syntax.outcome))
    if roles.trials is None:
        declared = class_column(syntax) in chosen.ordered
        choices = Choices(roles.event, roles.order, reference, declared, roles.exact_levels)
        outcome = as_read = read_classes(syntax.outcome, binder, choices)
        if originals := chosen.originals.get(class_column(syntax) or ""):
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


def outcome_notes(outcome: Outcome) -> list[str]:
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
