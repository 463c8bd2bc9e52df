"""The outcome's side of one shard of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.expressions import Integers
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.rows import Rows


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


def split_trials(outcome: Outcome, rows: Rows, events: Floats, trials: Floats) -> Response:
    from scipy.special import gammaln

    repeats = np.ones(rows.n) if rows.weight is None else rows.weight
    weight = (np.column_stack([trials - events, events]) * repeats[:, None]).ravel()
    kept = np.flatnonzero(weight)
    arrangements = gammaln(trials + 1) - gammaln(events + 1) - gammaln(trials - events + 1)
    split = replace(rows.select(kept // 2), weight=weight[kept])
    return Response(outcome, split, (kept % 2).astype(np.int32), float(repeats @ arrangements))
