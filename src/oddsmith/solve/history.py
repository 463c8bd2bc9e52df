"""L-BFGS's memory of recent steps, which corrects a model of the Hessian."""

import numpy as np
from scipy.linalg.blas import dgemv, sgemv
from scipy.linalg.lapack import dtrtrs

from oddsmith.arrays import Array, Floats
from oddsmith.solve.curvature import Inverse
from oddsmith.solve.problem import Problem

_MANY_PARAMETERS = 50_000


class History:
    """The last few steps, and the changes in the gradient over them."""

    def __init__(self, problem: Problem) -> None:
        # Going through them must stay cheap beside a pass.
        length = min(
            20, max(7 if problem.size < 10**6 else 4, int(problem.pass_cost / problem.size / 6))
        )
        dtype = (
            np.float32
            if problem.size > _MANY_PARAMETERS and not problem.centre.any()
            else np.float64
        )
        self._steps, self._changes = np.empty((2, length, problem.size), dtype)
        self._crossed = np.zeros((length, length))  # of each step with each later change
        self._previous: tuple[Floats, Array] | None = None
        self._order: list[int] = []
        # One step across an extreme row must not shrink all later ones, and with them the gap.
        self.least_scale = 0.0
        self._scale = self._share = 1.0
        self._value = 0.0

    @property
    def is_empty(self) -> bool:
        return not self._order

    def forget(self) -> None:
        self._previous, self._order, self._scale = None, [], 1.0

    def record(self, position: Floats, gradient: Array) -> None:
        previous, self._previous = self._previous, (position, gradient)
        if previous is None or previous[0] is position:
            return
        place = self._order.pop(0) if len(self._order) == len(self._steps) else len(self._order)
        np.subtract(position.ravel(), previous[0].ravel(), out=self._steps[place])
        np.subtract(gradient.ravel(), previous[1].ravel(), out=self._changes[place])
        self._order.append(place)
        self._crossed[: len(self._order), place] = (
            self._steps[: len(self._order)] @ self._changes[place]
        )
        if not self._crossed[place, place] > 0:
            self._order = []

    def localise(self, value: float) -> None:
        """Give the newest step the curvature at its end, by a cubic (Zhang, Deng and Chen 1999).

        `value` is the objective there. The model is still scaled by the step's mean curvature.
        """
        before, self._value, self._share = self._value, value, 1.0
        if not self._order or not before - value > 1e-6 * value or not self._previous:
            return
        place = self._order[-1]
        bend, slope = self._crossed[place, place], self._steps[place] @ self._previous[1].ravel()
        self._share = min(1.0, max(0.3, 6 * (before - value + slope) / bend - 2))
        self._changes[place] *= self._share
        self._crossed[: len(self._order), place] *= self._share

    def direction(self, gradient: Array, inverse: Inverse, moving: Array | None = None) -> Array:
        """The inverse Hessian times the gradient, in the compact form of Byrd et al. (1994)."""
        order, count, shape = self._order, len(self._order), gradient.shape
        if not order:
            return inverse(gradient)
        steps, changes, crossed = self._steps[:count], self._changes[:count], self._crossed
        newest = changes[order[-1]].reshape(shape)
        chosen = slice(None) if moving is None else np.flatnonzero(moving)
        if moving is not None:
            steps, changes = steps[:, chosen], changes[:, chosen]
            crossed = (steps @ changes.T).astype(np.float64)
            whole = self._crossed.diagonal()
            order = [place for place in order if crossed[place, place] > 0.1 * whole[place]]
            if not order:
                return self._scale * inverse(gradient)
        crossed = crossed[order][:, order]
        if order[-1] == self._order[-1]:
            expected = np.vdot(newest, inverse(newest))
            if expected > 0:
                self._scale = max(self.least_scale, float(crossed[-1, -1] / expected) * self._share)
        rest, weights = gradient.astype(steps.dtype).ravel(), np.zeros(count, steps.dtype)
        first = weights[order] = dtrtrs(crossed, (steps @ rest[chosen])[order])[0]
        _add_rows(rest, chosen, 1.0, -weights, changes)
        mapped = inverse(rest.reshape(shape)).astype(steps.dtype, copy=False).ravel()
        pending = crossed.diagonal() * first - self._scale * (changes @ mapped[chosen])[order]
        weights[order] = dtrtrs(crossed, pending, trans=1)[0]
        _add_rows(mapped, chosen, self._scale, weights, steps)
        return mapped.reshape(shape)


def _add_rows(
    target: Array, chosen: slice | Array, scale: float, weights: Array, rows: Array
) -> None:
    """target[chosen] = scale * target[chosen] + weights @ rows, in place if possible."""
    multiply = sgemv if rows.dtype == np.float32 else dgemv
    result = multiply(1.0, rows.T, weights, scale, target[chosen], overwrite_y=1)
    if not isinstance(chosen, slice):
        target[chosen] = result
