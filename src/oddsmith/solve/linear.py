"""Linear algebra that the models of the Hessian share."""

import numpy as np
from scipy.linalg import blas, lapack

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.kernels.updates import add_diagonal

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
        ridge: Floats | float,
        jitter: float = EXACT_JITTER,
        weight: float = 1.0,
    ) -> None:
        self._single = matrix.dtype == np.float32
        matrix, raised = np.ascontiguousarray(matrix), np.empty(matrix.shape, matrix.dtype)
        self._diagonal = np.empty(len(matrix))
        ridge = (
            np.ascontiguousarray(ridge)
            if isinstance(ridge, np.ndarray)
            else np.full(len(matrix), ridge)
        )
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
        return 2 * float(np.log(self._factor.diagonal()).sum())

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
    centred = gradient.astype(np.float64)
    if lead:
        centred[lead:] -= centre[:, None] * (gradient[0] if lead == 1 else gradient[:lead].sum())
    return centred


def uncentred(step: Floats, centre: Floats, lead: int) -> Floats:
    """Turn parameters of the design less `centre` into those of the design, in place."""
    step[:lead] -= centre @ step[lead:]
    return step
