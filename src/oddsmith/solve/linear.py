"""Linear algebra that the curvature models share."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError

EXACT_JITTER = 1e-13


class Cholesky:
    """Solves with `matrix + diag(ridge)`.

    The diagonal is raised by the share `jitter`, or as much more as it takes, so that a direction
    that the data leave flat gets a finite step.
    """

    def __init__(self, matrix: Floats, ridge: Floats | float, jitter: float = EXACT_JITTER) -> None:
        diagonal = matrix.diagonal() + ridge
        diagonal[diagonal == 0] = 1.0
        while jitter < 1:
            raised = matrix.copy()
            raised.ravel()[:: len(matrix) + 1] = diagonal * (1 + jitter)
            self._factor, failed = dpotrf(raised.T, lower=1, clean=0, overwrite_a=1)
            if not failed and self._factor[-1, -1] < np.inf:
                return
            jitter = max(100 * jitter, 1e-15)
        raise OddsmithError(
            "Some values or weights are so large that their squares overflow. Rescale them."
        )

    def log_determinant(self) -> float:
        return 2 * float(np.log(self._factor.diagonal()).sum())

    def solve(self, values: Array) -> Floats:
        return np.asarray(dpotrs(self._factor, values, lower=1)[0])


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
