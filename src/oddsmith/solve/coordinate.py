"""Steps under an L1 penalty or bounds, where the Hessian is small enough to hold.

Coordinate descent finds roughly which coefficients are zero. Where columns are too alike for it to
finish quickly, an active-set method does, with a factor that is kept from one step to the next.
"""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.quadratic import Face, descend_coordinates, mark_free, minimise_on_face
from oddsmith.solve.curvature import Full
from oddsmith.solve.descent import Progress, Step
from oddsmith.solve.linear import Cholesky, centred_gradient, uncentred
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point
from oddsmith.solve.schedule import Scheduled

_MOST_FACES = 200


class _Taken(NamedTuple):
    start: Floats
    slope: Floats  # the loss's, at the start
    change: Floats
    curvature: float  # the unscaled model's, along the change


class CoordinateDescent(Scheduled[Full]):
    _source: tuple[Full | None, Floats] = (
        None,
        np.empty(0),
    )  # the model and the ridge in `_matrix`
    _last: _Taken | None = None

    def start(self, terms: Terms) -> None:
        super().start(terms)
        assert terms.kinks
        self._limits = np.array(terms.kinks)[:, :, 0].repeat(self.problem.shape[1], axis=1)

    def step(self, point: Point, gradient: Array, progress: Progress) -> Step:
        problem = self.problem
        if model := self._new_model(point):
            self._prepare(model)
        start = point.parameters.ravel()
        slope = centred_gradient(point.gradient, problem.centre, problem.lead).ravel()
        if self._last and self._last.start is not point.parameters:
            self._rescale(point.parameters, slope)
        pull = (slope + self._source[1].repeat(problem.shape[1]) * start) / self._scale
        limits, before = self._limits / [[self._scale], [1], [1]], pull.copy()
        change = self._minimise(limits, start.copy(), pull) - start
        self._last = _Taken(point.parameters, slope, change, float(change @ (pull - before)))
        step = uncentred(change.reshape(problem.shape).copy(), problem.centre, problem.lead)
        return Step(step, self.schedule.reliable_steps(point))

    def _rescale(self, parameters: Floats, slope: Floats) -> None:
        """As a fit sharpens, all curvatures fall together: a stale Hessian mostly needs scaling."""
        assert self._last
        start, old_slope, change, expected = self._last
        lead, width = self.problem.lead * self.problem.shape[1], self.problem.shape[1]
        moved = (parameters - start).ravel()[lead:]
        if expected > 0 and moved @ moved > 0.99 * (change[lead:] @ change[lead:]):  # not cut short
            ridge = self._source[1].repeat(width) @ change**2
            self._scale = min(2.0, max(0.3, (change @ (slope - old_slope) + ridge) / expected))

    def _prepare(self, model: Full) -> None:
        ridge, size = self._terms.ridge, self.problem.size
        if self._source[0] is model and np.array_equal(self._source[1], ridge):
            return  # along a lasso path, only the limits change
        self._source, self._scale, self._last = (model, ridge), 1.0, None
        self._matrix = model.identified(self._terms).copy()
        diagonal = self._matrix.ravel()[:: size + 1]
        diagonal += ridge.repeat(self.problem.shape[1]) + model.jitter * diagonal
        self._face = Face(
            np.empty((size, size)),
            np.empty(size, np.int64),
            np.zeros(size, bool),
            np.zeros(1, np.int64),
        )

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
            face.factor[: len(members), : len(members)] = Cholesky(block, 0.0).upper
