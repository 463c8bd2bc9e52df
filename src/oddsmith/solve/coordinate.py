"""Steps under an L1 penalty or bounds, where the Hessian is small enough to hold.

Coordinate descent finds which coefficients are zero. Where columns are too alike for it to finish
quickly, Cholesky's method solves for the others.
"""

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.updates import descend_coordinates
from oddsmith.solve.curvature import Full
from oddsmith.solve.descent import Progress, Step
from oddsmith.solve.faces import face_of, projected_search
from oddsmith.solve.linear import Cholesky, centred_gradient, uncentred
from oddsmith.solve.penalty import Kinks, Terms
from oddsmith.solve.problem import Point
from oddsmith.solve.schedule import Scheduled

_MOST_FACES = 50
_ENOUGH = 1e-6


class CoordinateDescent(Scheduled[Full]):
    def start(self, terms: Terms) -> None:
        super().start(terms)
        assert terms.kinks
        self._limits = np.array([part.repeat(self.problem.shape[1]) for part in terms.kinks])

    def step(self, point: Point, gradient: Array, progress: Progress) -> Step:
        problem = self.problem
        if model := self._new_model(point):
            self._matrix = model.identified(self._terms).copy()
            diagonal = self._matrix.ravel()[:: problem.size + 1]
            diagonal += self._terms.ridge.repeat(problem.shape[1]) + model.jitter * diagonal
        start = point.parameters.ravel()
        slope = centred_gradient(gradient, problem.centre, problem.lead).ravel()
        change = (self._minimise(start.copy(), slope) - start).reshape(problem.shape)
        return Step(uncentred(change, problem.centre, problem.lead), self.schedule.reliable_steps(point))

    def _minimise(self, position: Floats, slope: Floats) -> Floats:
        matrix, kinks = self._matrix, Kinks(*self._limits)
        rounds = 40 + len(position) // 10  # about the cost of solving on a face
        for _ in range(_MOST_FACES):
            if descend_coordinates(matrix, self._limits, rounds, _ENOUGH, position, slope):
                break
            steepest = kinks.steepest(position, slope)
            moving, lower, upper = face_of(kinks, position, steepest)
            direction = np.zeros(len(position))
            direction[moving] = -Cholesky(matrix[moving][:, moving], 0.0).solve(steepest[moving])
            whole = position + direction
            position, curved, gain = projected_search(
                matrix.dot, position, steepest, direction, lower, upper
            )
            slope += curved
            reached = np.array_equal(position, whole)
            if not gain or (reached and not kinks.steepest(position, slope)[~moving].any()):
                break
        return position
