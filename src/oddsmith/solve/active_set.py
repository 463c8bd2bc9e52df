"""Steps under an L1 penalty or bounds, where the Hessian is small enough to hold.

Coordinate descent finds roughly which coefficients are zero. Where columns are too alike for it to
finish quickly, an active-set method does, with a factor that is kept from one step to the next.
"""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.quadratic import Face, descend_coordinates, mark_free, minimise_on_face
from oddsmith.solve.curvature import Full
from oddsmith.solve.linear import Cholesky, centred_gradient, uncentred
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem

_MOST_FACES = 200


class _Taken(NamedTuple):
    start: Floats
    slope: Floats  # at the start
    change: Floats
    curvature: float  # the unscaled model's, along the change


class ActiveSet:
    """Steps on one Hessian and ridge. Along a lasso path only the limits change, so it is kept."""

    def __init__(self, problem: Problem, model: Full, terms: Terms, damping: float = 0.0) -> None:
        self._problem, self._model, size = problem, model, problem.size
        self._ridge = terms.ridge.repeat(problem.shape[1])
        self._matrix = model.identified(terms).copy()
        diagonal = self._matrix.ravel()[:: size + 1]
        diagonal += self._ridge + (model.jitter + damping) * diagonal
        diagonal[diagonal <= 0] = 1e-200  # the L1 term can still gain there
        members, inside = np.empty(size, np.int64), np.zeros(size, bool)
        self._face = Face(np.empty((size, size)), members, inside, np.zeros(1, np.int64))
        self._scale = 1.0
        self._last: _Taken | None = None

    def serves(self, model: Full, terms: Terms) -> bool:
        width = self._problem.shape[1]
        return model is self._model and np.array_equal(self._ridge[::width], terms.ridge[:, 0])

    def step(self, point: Point, terms: Terms) -> Floats:
        problem, start = self._problem, point.parameters.ravel()
        slope = centred_gradient(point.gradient, problem.centre, problem.lead).ravel()
        slope += self._ridge * start
        if self._last:
            self._rescale(self._last, start, slope)
        limits = np.array(terms.kinks)[:, :, 0].repeat(problem.shape[1], axis=1)
        limits[0] /= self._scale
        pull = slope / self._scale
        change = self._minimise(limits, start.copy(), pull) - start
        self._last = _Taken(start, slope, change, float(change @ (pull - slope / self._scale)))
        return uncentred(change.reshape(problem.shape).copy(), problem.centre, problem.lead)

    def _rescale(self, last: _Taken, position: Floats, slope: Floats) -> None:
        """As a fit sharpens, all curvatures fall together: a stale Hessian mostly needs scaling."""
        intercepts = self._problem.lead * self._problem.shape[1]
        moved, meant = (position - last.start)[intercepts:], last.change[intercepts:]
        if last.curvature > 0 and moved @ moved > 0.99 * (meant @ meant):  # not cut short
            observed = float(last.change @ (slope - last.slope))
            self._scale = min(2.0, max(0.3, observed / last.curvature))

    def _minimise(self, limits: Floats, position: Floats, slope: Floats) -> Floats:
        matrix, face = self._matrix, self._face
        free, room = np.empty(len(position), bool), np.empty((3, len(position)))
        if not face.size[0]:
            rounds = 3 + len(position) // 40  # about the cost of a factorisation
            if not descend_coordinates(matrix, limits, face.inside, rounds, position, slope):
                return position
        for _ in range(_MOST_FACES):
            if mark_free(matrix, limits, position, face, free) > 20 + face.size[0] // 10:
                self._factorise(free)
            minimise_on_face(matrix, limits, free, face, position, slope, room)
            if not descend_coordinates(matrix, limits, face.inside, 1, position, slope):
                break
        return position

    def _factorise(self, free: Array) -> None:
        face, members = self._face, np.flatnonzero(free)
        face.inside[:], face.size[0] = free, len(members)
        if members.size:
            face.members[: len(members)] = members
            block = self._matrix.take(members, axis=0).take(members, axis=1)
            face.factor[: len(members), : len(members)] = Cholesky(block).upper
