"""The rows that a model is judged on, wherever they lie."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.assessment.forecasts import Cases, Forecasts, Questions
from oddsmith.assessment.observed import Observed
from oddsmith.assessment.stretches import Stretch, stretches_of
from oddsmith.shards import Budget, Held, Shards
from oddsmith.tables.outcomes import Outcome


class Sampling(NamedTuple):
    """The columns that say how rows were drawn, by the names of `fit`'s arguments."""

    weights: str | None = None
    sampling_weights: str | None = None
    cluster: str | None = None

    def amounts(self, outcome: Outcome) -> list[str]:
        """The columns that say how much a row counts."""
        return list(filter(None, [self.weights, self.sampling_weights, outcome.trials]))


class Scored(NamedTuple):
    """Some rows' linear predictors, as the family takes them, and their outcomes."""

    products: Floats
    observed: Observed

    @classmethod
    def joined(cls, parts: Sequence[Scored]) -> Scored:
        if len(parts) == 1:
            return parts[0]
        products = np.concatenate([part.products for part in parts])
        return cls(products, Observed.joined([part.observed for part in parts]))


@dataclass
class Judged:
    """Forecasts beside outcomes. If they are held, they are one shard, with numbered clusters.

    `totals` and `counts` are each class's weight and rows, and `sizes` each shard's rows. With
    trials, one of the table's `n_rows` may be two of those.
    """

    questions: Questions
    cases: Shards[Cases]
    totals: Floats
    counts: Array
    sizes: list[int]
    is_clustered: bool
    n_rows: int
    sampling: Sampling
    budget: Budget
    is_training: bool = False
    notes: list[str] = field(default_factory=list)
    drift: pl.DataFrame | None = None

    @classmethod
    def of(cls, questions: Questions, scored: Shards[Scored], **known: Any) -> Judged:
        if isinstance(scored, Held):
            products, observed = Scored.joined(scored.items)
            scored = Held([Scored(products, observed.numbered())])
        cases = scored.map(partial(_forecast, questions)).keep()
        totals, counts, clustered = map(np.array, zip(*cases.each(_census), strict=True))
        census = totals.sum(axis=0), counts.sum(axis=0), counts.sum(axis=1).tolist()
        return cls(questions, cases, *census, bool(clustered[0]), **known)

    @property
    def is_survey(self) -> bool:
        return self.sampling.sampling_weights is not None

    @property
    def is_simple(self) -> bool:
        return not (self.is_clustered or self.is_survey)

    @cached_property
    def stretches(self) -> Shards[Stretch]:
        return stretches_of(self.questions, self.cases, self.sizes, self.budget)

    @property
    def losses(self) -> Floats:
        """The sums of the log loss and of the Brier score."""
        return self.cases.sum(_losses)[0]

    @property
    def in_memory(self) -> Observed:
        return self.cases.whole("The bootstrap").observed

    def under(self, forecasts: Forecasts, observed: Observed) -> Judged:
        """The same rows in memory, with other forecasts or weights."""
        cases = Held([Cases(forecasts, observed)])
        return replace(self, questions=forecasts.questions, cases=cases, totals=observed.totals)


def _forecast(questions: Questions, scored: Scored) -> Cases:
    return Cases(Forecasts(questions, scored.products), scored.observed)


def _census(cases: Cases) -> tuple[Floats, Array, bool]:
    observed = cases.observed
    counts = np.bincount(observed.classes, minlength=observed.n_classes)
    return observed.totals, counts, observed.clusters is not None


@np.errstate(all="ignore")
def _losses(cases: Cases) -> tuple[Floats]:
    return (cases.forecasts.losses(cases.observed.classes, cases.observed.weight),)
