"""How much each training row counts: frequencies, survey weights and trials."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.tables.all_rows import AllRows
from oddsmith.tables.expressions import Name
from oddsmith.tables.learning import Pooling
from oddsmith.tables.roles import Roles
from oddsmith.tables.rows import Rows
from oddsmith.tables.wording import count


def without_zeros(rows: AllRows, role: str, name: str) -> tuple[AllRows, list[str]]:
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


def weighted(rows: AllRows, roles: Roles) -> AllRows:
    if (name := roles.weights or roles.sampling_weights) is None:
        return rows
    if roles.weights:
        return rows.weighted(lambda part: part.columns[name])
    mean = rows.mean(Name(name))
    return rows.weighted(lambda part: part.columns[name] / mean)


def times_trials(trials: str, rows: Rows) -> Floats:
    return np.asarray(rows.columns[trials] * (1.0 if rows.weight is None else rows.weight))


def pooling_of(roles: Roles, observed: AllRows) -> Pooling | None:
    """Frequency weights and trials are observations, and survey weights are not."""
    if roles.min_level_count is None:
        return None
    if roles.sampling_weights is not None:
        return Pooling(roles.min_level_count, lambda rows: rows.columns.get(roles.trials or ""))
    scale = observed.amount.scale
    return Pooling(roles.min_level_count, lambda rows: rows.repeats(scale))
