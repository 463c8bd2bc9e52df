"""What happened in the rows that a model is judged on, and how those rows were sampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.tables.responses import Response


@dataclass
class Observed:
    """Each row's class and weight. Rows that are not independent share a key in `clusters`.

    Weights count repeated rows, unless `is_survey`.
    """

    classes: Array
    weight: Floats
    n_classes: int
    clusters: Array | None = None
    is_survey: bool = False

    @classmethod
    def of(cls, response: Response, is_survey: bool, shard: int) -> Observed:
        rows, outcome, clusters = response.rows, response.outcome, response.cluster_keys
        if clusters is None and is_survey and response.table_rows is not None:
            # A row's successes and its failures were sampled together.
            clusters = response.table_rows.astype(np.int64) + (shard << 40)
        weight = np.ones(rows.n) if rows.weight is None else rows.weight
        return cls(response.classes, weight, len(outcome.levels), clusters, is_survey)

    @classmethod
    def joined(cls, parts: Sequence[Observed]) -> Observed:
        keys = [part.clusters for part in parts if part.clusters is not None]
        return replace(
            parts[0],
            classes=np.concatenate([part.classes for part in parts]),
            weight=np.concatenate([part.weight for part in parts]),
            clusters=np.concatenate(keys) if keys else None,
        )

    def take(self, rows: Array | slice) -> Observed:
        keys = None if self.clusters is None else self.clusters[rows]
        return replace(self, classes=self.classes[rows], weight=self.weight[rows], clusters=keys)

    def numbered(self) -> Observed:
        """With keys that count the clusters from 0."""
        if (keys := self.clusters) is None or not len(keys):
            return self
        if keys.min() == 0 and keys.max() < len(keys) and np.bincount(keys).all():
            return self
        return replace(self, clusters=np.unique(keys, return_inverse=True)[1])

    @property
    def totals(self) -> Floats:
        """The weight of each class."""
        return np.bincount(self.classes, self.weight, self.n_classes).astype(np.float64)

    @property
    def is_simple(self) -> bool:
        """Whether the observations are independent, and stand only for themselves."""
        return self.clusters is None and not self.is_survey

    def resample(self, rng: np.random.Generator) -> Floats:
        """The rows' weights in a bootstrap sample of numbered clusters, observations or rows."""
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
