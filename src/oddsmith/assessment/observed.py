"""What happened in the rows that a model is judged on, and how those rows were sampled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.tables.responses import Response


@dataclass(frozen=True)
class Observed:
    """Each row's class and weight. `clusters` numbers the rows that are not independent.

    Weights count repeated rows, unless `is_survey`.
    """

    classes: Array
    weight: Floats
    n_classes: int
    clusters: Array | None = None
    is_survey: bool = False

    @classmethod
    def of(cls, response: Response, clusters: Array | None, is_survey: bool) -> "Observed":
        rows, outcome = response.rows, response.outcome
        if clusters is None and is_survey and outcome.trials and rows.source is not None:
            # A row's successes and its failures were sampled together.
            clusters = np.unique(rows.source, return_inverse=True)[1]
        weight = np.ones(rows.n) if rows.weight is None else rows.weight
        return cls(response.classes, weight, len(outcome.levels), clusters, is_survey)

    @cached_property
    def totals(self) -> Floats:
        """The weight of each class."""
        return np.bincount(self.classes, self.weight, self.n_classes).astype(np.float64)

    @property
    def is_simple(self) -> bool:
        """Whether the observations are independent, and stand only for themselves."""
        return self.clusters is None and not self.is_survey

    def variance(self, influence: Floats) -> float:
        """Of an estimate that one more observation like row i would move by `influence[i]`."""
        if self.is_simple:
            return float(self.weight @ influence**2)
        sums = self.weight * influence
        if self.clusters is not None:
            sums = np.bincount(self.clusters, sums).astype(np.float64)
        return float(sums @ sums) * len(sums) / (len(sums) - 1) if len(sums) > 1 else np.nan

    def resample(self, rng: np.random.Generator) -> Floats:
        """The rows' weights in one bootstrap sample of clusters, observations or rows."""
        if self.repeats:
            drawn = rng.multinomial(self.repeats, self.weight / self.repeats)
            return drawn.astype(np.float64)
        n = len(self.weight) if self.clusters is None else self.clusters.max() + 1
        counts = np.bincount(rng.integers(n, size=n), minlength=n)
        return self.weight * (counts if self.clusters is None else counts[self.clusters])

    @cached_property
    def repeats(self) -> int:
        """How many observations the rows stand for, if they are counts of independent ones."""
        are_counts = self.is_simple and (self.weight > 1).any() and not (self.weight % 1).any()
        return int(self.weight.sum()) if are_counts else 0
