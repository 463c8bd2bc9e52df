"""All that a fitted model is. It holds no training rows."""

import math
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.terms import Encoding

Method = Literal["ml", "firth", "ridge", "lasso", "elastic-net"]
Covariance = Literal["model", "HC0", "HC1", "HC2", "HC3"]


class Penalisation(msgspec.Struct, frozen=True, eq=False):
    """`folds` is set if cross-validation chose `C`. Each column was divided by its scale.

    `tried` has three rows: each `C` that was tried, its held-out log loss, and that mean's error.
    """

    C: float
    l1_ratio: float
    folds: int | None
    scales: np.ndarray
    tried: np.ndarray | None = None


class Errors(msgspec.Struct, frozen=True, omit_defaults=True):
    """How standard errors are made. `cluster` and `survey` name columns of the training table."""

    kind: Covariance = "model"
    cluster: str | None = None
    n_clusters: int = 0
    survey: str | None = None

    @property
    def is_robust(self) -> bool:
        return self.kind != "model"

    @property
    def words(self) -> str | None:
        if not self.is_robust:
            return None
        is_usual = self.kind == "HC0" and (self.cluster or self.survey)
        parts = ["sandwich" if is_usual else f"sandwich ({self.kind})"]
        if self.cluster:
            parts.append(f"clustered by {self.cluster} ({self.n_clusters:,} clusters)")
        if self.survey:
            parts.append(f"with the survey weights {self.survey}")
        return ", ".join(parts)


class Profile(msgspec.Struct, frozen=True, eq=False):
    """Profile intervals and the signed roots of likelihood ratios, by parameter. NaN where none."""

    level: float
    low: np.ndarray
    high: np.ndarray
    statistic: np.ndarray


class Estimates(msgspec.Struct, frozen=True, eq=False, dict=True):
    """The parameters, in the user's units.

    Attributes
    ----------
    intercepts, coefficients
        One row for each linear predictor. A row of `intercepts` has one entry, or none if the
        formula removes it, or an ordinal model's cut points.
    aliased
        The columns that repeat earlier ones. Their coefficients and variances are 0.
    covariance
        The lower triangle, row by row, for `parameters` read row by row.
    """

    intercepts: np.ndarray
    coefficients: np.ndarray
    aliased: tuple[int, ...] = ()
    covariance: np.ndarray | None = None

    @cached_property
    def parameters(self) -> Floats:
        return np.hstack([self.intercepts, self.coefficients])

    @property
    def n_free(self) -> int:
        return self.parameters.size - len(self.aliased) * len(self.coefficients)

    @property
    def variances(self) -> Floats:
        """Shaped as `parameters`; NaN without a covariance."""
        if self.covariance is None:
            return np.full_like(self.parameters, np.nan)
        diagonal = np.cumsum(np.arange(1, self.parameters.size + 1)) - 1
        return self.covariance[diagonal].reshape(self.parameters.shape)

    @cached_property
    def covariance_matrix(self) -> Floats:
        assert self.covariance is not None
        matrix = np.empty((self.parameters.size, self.parameters.size))
        lower = np.tri(len(matrix), dtype=bool)
        matrix[lower] = matrix.T[lower] = self.covariance
        return matrix


class Statistics(msgspec.Struct, frozen=True):
    """`class_counts` and `n_observations` count weights.

    `n_parameters` is None where AIC has no meaning: under a penalty, or survey weights.
    """

    n_rows: int
    n_observations: float
    class_counts: tuple[float, ...]
    log_likelihood: float
    n_parameters: int | None
    deviance: float
    null_deviance: float
    mcfadden_r2: float

    @property
    def aic(self) -> float | None:
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        return self._criterion(math.log(self.n_observations))

    def _criterion(self, price: float) -> float | None:
        if self.n_parameters is None:
            return None
        return price * self.n_parameters - 2 * self.log_likelihood


class Histogram(msgspec.Struct, frozen=True, eq=False, omit_defaults=True):
    """A raw column's training observations by bin. The last two bins are unseen and missing.

    A quantity's other bins lie around its `edges`, and a category's are its levels.
    """

    counts: np.ndarray
    edges: np.ndarray | None = None


class Population(msgspec.Struct, frozen=True, eq=False):
    """The training data in outline: the mean of each design column and offset, and histograms."""

    means: np.ndarray
    offset_means: np.ndarray
    histograms: dict[str, Histogram]


class ModelState(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """`reason` says why `method="auto"` left maximum likelihood. `warnings` head the summary.

    `weights` names the column of frequencies. `tallies` counts observations by level and class,
    under each categorical term's label; a survey's unweighted totals are under "". `costs` are
    those of a false positive and a false negative. A file of format 1 has no `population`.
    """

    formula: str
    method: Method
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    outcome: Outcome
    threshold: float = 0.5
    costs: tuple[float, float] | None = None
    statistics: Statistics
    encoding: Encoding
    penalty: Penalisation | None = None
    estimates: Estimates
    weights: str | None = None
    errors: Errors = Errors()
    profile: Profile | None = None
    tallies: dict[str, np.ndarray] = {}
    population: Population | None = None

    def need_population(self, wanted: str) -> Population:
        if self.population is None:
            raise OddsmithError(
                f"The model was saved in format 1, which holds no summary of the training data, so "
                f"it cannot give {wanted}. Fit it again, and save it."
            )
        return self.population

    @property
    def amounts(self) -> list[str]:
        """The training table's columns that said how much a row counts."""
        return list(filter(None, [self.weights, self.errors.survey, self.outcome.trials]))

    def need_errors(self, wanted: str) -> None:
        """Refuse what a penalised model cannot give honestly."""
        if self.penalty is not None:
            raise OddsmithError(
                f"A {self.method} fit has no valid {wanted}, because its penalty biases the "
                'estimates. Fit with method="ml" or "firth" for those, or judge its predictions '
                "with validate() or evaluate()."
            )

    @property
    def modelled(self) -> list[int]:
        """For a multinomial model, the outcome level of each linear predictor.

        A penalty treats all levels alike. Without one, the reference level's predictor is zero.
        """
        levels = range(len(self.outcome.levels))
        return [k for k in levels if self.penalty is not None or k != self.outcome.reference]

    def by_level(self, by_predictor: Floats) -> Floats:
        """With a row of zeros for a multinomial model's reference level, if that has none."""
        if self.outcome.family != "multinomial" or self.penalty is not None:
            return by_predictor
        k, zeros = self.outcome.reference, np.zeros_like(by_predictor[:1])
        return np.concatenate([by_predictor[:k], zeros, by_predictor[k:]])
