"""L-BFGS's memory of recent steps, which corrects a model of the Hessian."""

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.updates import recur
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
        self._bends = np.zeros(length)  # each step times its change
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
        self._bends[place] = self._steps[place] @ self._changes[place]
        if not self._bends[place] > 0:
            self._order = []

    def localise(self, value: float) -> None:
        """Give the newest step the curvature at its end, by a cubic (Zhang, Deng and Chen 1999).

        `value` is the objective there. The model is still scaled by the step's mean curvature.
        """
        before, self._value, self._share = self._value, value, 1.0
        if not self._order or not before - value > 1e-6 * value or not self._previous:
            return
        place = self._order[-1]
        bend, slope = self._bends[place], self._steps[place] @ self._previous[1].ravel()
        self._share = min(1.0, max(0.3, 6 * (before - value + slope) / bend - 2))
        self._changes[place] *= self._share
        self._bends[place] *= self._share

    def direction(self, gradient: Array, inverse: Inverse, moving: Array | None = None) -> Array:
        """The inverse Hessian times the gradient, by the two loops of Nocedal (1980)."""
        count, shape = len(self._order), gradient.shape
        if not count:
            return inverse(gradient)
        steps, changes, bends = self._steps, self._changes, self._bends
        order, newest = np.array(self._order), self._order[-1]
        chosen = slice(None) if moving is None else np.flatnonzero(moving)
        if not isinstance(chosen, slice):
            steps, changes = (each[:count].take(chosen, axis=1) for each in (steps, changes))
            bends = np.vecdot(steps, changes).astype(np.float64)
            order = order[bends[order] > 0.1 * self._bends[order]]
            if not order.size:
                return self._scale * inverse(gradient)
        if order[-1] == newest:
            change = self._changes[newest].reshape(shape)
            if (expected := float(np.vdot(change, inverse(change)))) > 0:
                self._scale = max(self.least_scale, float(bends[newest]) / expected * self._share)

        def loop(probes: Array, updates: Array, rows: Array, weights: Array, whole: Array) -> None:
            part = whole[chosen]
            recur(probes, updates, rows, bends, weights, part)
            if moving is not None:
                whole[chosen] = part

        rest, weights = gradient.astype(steps.dtype, "C").ravel(), np.zeros(count, steps.dtype)
        loop(steps, changes, order[::-1].copy(), weights, rest)
        mapped = inverse(rest.reshape(shape)).astype(steps.dtype, copy=False).ravel()
        mapped *= self._scale
        loop(changes, steps, order, -weights, mapped)
        return mapped.reshape(shape)
