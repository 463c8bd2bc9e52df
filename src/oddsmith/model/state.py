"""All that a fitted model is. It holds no training rows."""

import math
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.terms import Encoding

Method = Literal["ml", "firth", "ridge", "lasso", "elastic-net"]


class Penalisation(msgspec.Struct, frozen=True, eq=False):
    """`folds` is set if cross-validation chose `C`. Each column was divided by its scale."""

    C: float
    l1_ratio: float
    folds: int | None
    scales: np.ndarray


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
    def variances(self) -> Floats:
        """Shaped as `parameters`; NaN without a covariance."""
        if self.covariance is None:
            return np.full_like(self.parameters, np.nan)
        diagonal = np.cumsum(np.arange(1, self.parameters.size + 1)) - 1
        return self.covariance[diagonal].reshape(self.parameters.shape)


class Statistics(msgspec.Struct, frozen=True):
    """`class_counts` and `n_observations` count weights. Penalised fits have no `n_parameters`."""

    n_rows: int
    n_observations: float
    class_counts: tuple[float, ...]
    log_likelihood: float
    n_parameters: int | None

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


class ModelState(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """`reason` says why `method="auto"` left maximum likelihood. `warnings` head the summary."""

    formula: str
    method: Method
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    outcome: Outcome
    threshold: float = 0.5
    statistics: Statistics
    encoding: Encoding
    penalty: Penalisation | None = None
    estimates: Estimates

    @property
    def modelled(self) -> list[int]:
        """For a multinomial model, the outcome level of each linear predictor.

        A penalty treats all levels alike. Without one, the reference level's predictor is zero.
        """
        levels = range(len(self.outcome.levels))
        return [k for k in levels if self.penalty is not None or k != self.outcome.reference]
