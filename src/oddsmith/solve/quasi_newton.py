"""Steps for a smooth objective: L-BFGS on top of a model of the Hessian.

With an exact model that is renewed at every step, this is Newton's method.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array
from oddsmith.solve.curvature import Curvature
from oddsmith.solve.descent import Progress, Step
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point
from oddsmith.solve.schedule import Scheduled

_MOST_PAIRS = 30
_PAIR_BYTES = 24


class _Pair(NamedTuple):
    step: Array
    change: Array  # in the gradient
    mapped: Array  # the model's inverse times `change`
    curvature: float


class QuasiNewton(Scheduled[Curvature]):
    def start(self, terms: Terms) -> None:
        self._terms, self._prepared = terms, False

    def step(self, point: Point, gradient: Array, progress: Progress) -> Step:
        if model := self._new_model(point):
            self._inverse = model.inverse(self._terms)
            # Going through the pairs must stay cheap beside a pass.
            most = int(self.problem.pass_cost / self.problem.size / 6)
            self._pairs: deque[_Pair] = deque(maxlen=min(_MOST_PAIRS, max(5, most)))
            self._previous: tuple[Array, Array, Array] | None = None
        mapped = self._inverse(gradient)
        if self._previous:
            position, slope, image = self._previous
            step, change = point.parameters - position, gradient - slope
            if (curvature := float(np.vdot(step, change))) > 0:
                self._pairs.append(_Pair(step, change, mapped - image, curvature))
        self._previous = point.parameters, gradient, mapped
        return Step(-self._corrected(gradient, mapped) if self._pairs else -mapped)

    def _corrected(self, gradient: Array, mapped: Array) -> Array:
        """Nocedal's two loops. The model's inverse is linear, so one solve a step is enough."""
        gradient, mapped, weights = gradient.copy(), mapped.copy(), []
        for pair in reversed(self._pairs):
            weights.append(np.vdot(pair.step, gradient) / pair.curvature)
            gradient -= weights[-1] * pair.change
            mapped -= weights[-1] * pair.mapped
        newest = self._pairs[-1]
        if (expected := np.vdot(newest.change, newest.mapped)) > 0:
            mapped *= newest.curvature / expected
        for pair, weight in zip(self._pairs, reversed(weights), strict=True):
            mapped += (weight - np.vdot(pair.change, mapped) / pair.curvature) * pair.step
        return mapped
