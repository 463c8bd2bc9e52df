"""Linear algebra that the models of the Hessian share."""

import math

import numpy as np
from scipy.linalg import blas, lapack

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.kernels.updates import add_diagonal, centre_gradient, shift_intercepts

EXACT_JITTER = 1e-13
ROUGH_JITTER = 2e-6  # above the rounding error of float32


class Cholesky:
    """Solves with `weight * matrix + diag(ridge)`, in the matrix's precision.

    The diagonal is raised by the share `jitter`, or as much more as it takes, so that a direction
    that the data leave flat gets a finite step.
    """

    def __init__(
        self,
        matrix: Array,
        ridge: Floats | None = None,
        jitter: float = EXACT_JITTER,
        weight: float = 1.0,
    ) -> None:
        self._single = matrix.dtype == np.float32
        matrix, raised = np.ascontiguousarray(matrix), np.empty(matrix.shape, matrix.dtype)
        self._diagonal = np.empty(len(matrix))
        ridge = np.zeros(len(matrix)) if ridge is None else np.ascontiguousarray(ridge)
        factorise = lapack.spotrf if self._single else lapack.dpotrf
        while jitter < 1:
            add_diagonal(matrix, weight, ridge, jitter, raised, self._diagonal)
            self._factor, failed = factorise(raised.T, lower=1, clean=0, overwrite_a=1)
            if not failed and self._factor[-1, -1] < np.inf:
                return
            jitter = max(100 * jitter, 1e-15)
        raise OddsmithError(
            "Some values or weights are so large that their squares overflow. Rescale them."
        )

    @property
    def upper(self) -> Array:
        """The factor, with rubbish below its diagonal."""
        return np.asarray(self._factor.T)

    def least_pivot(self) -> float:
        """The smallest share of any column's curvature that the columns before it leave over."""
        return float((self._factor.diagonal() ** 2 / self._diagonal).min())

    def log_determinant(self) -> float:
        return 2 * sum(map(math.log, self._factor.diagonal().tolist()))

    def solve(self, values: Array) -> Array:
        if values.ndim == 1 and len(values) > 50:  # far quicker than LAPACK's way, for one vector
            substitute = blas.strsv if self._single else blas.dtrsv
            half = substitute(self._factor, values, lower=1)
            return np.asarray(substitute(self._factor, half, lower=1, trans=1, overwrite_x=1))
        solved: Array = (lapack.spotrs if self._single else lapack.dpotrs)(
            self._factor, values, lower=1
        )[0]
        return solved


def centred_gradient(gradient: Array, centre: Floats, lead: int) -> Floats:
    """A gradient, for the parameters of the design less `centre`."""
    centred = gradient.astype(np.float64, "C")
    centre_gradient(centred, centre, lead)
    return centred


def uncentred(step: Floats, centre: Floats, lead: int) -> Floats:
    """Turn parameters of the design less `centre` into those of the design, in place."""
    shift_intercepts(step, centre, lead, -1.0)
    return step


def centred_parameters(parameters: Floats, centre: Floats, lead: int) -> Floats:
    """The reverse of `uncentred`, in a copy."""
    centred = parameters.copy()
    shift_intercepts(centred, centre, lead, 1.0)
    return centred
