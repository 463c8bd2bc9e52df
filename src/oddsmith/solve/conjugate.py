"""Steps for many columns: Newton's method, solved roughly by conjugate gradients.

The Hessian is never formed. Each product with it is one fused pass.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.updates import add_ridge, combine
from oddsmith.solve.curvature import Diagonal
from oddsmith.solve.descent import Progress, Step
from oddsmith.solve.faces import face_of, projected_search
from oddsmith.solve.penalty import Kinks, Terms
from oddsmith.solve.problem import Point, Problem

_MOST_PRODUCTS = 1000
_MOST_FACES = 3
import os

DAMP = float(os.environ.get("DAMP", 0))
ETA = float(os.environ.get("ETA", 0.3))


class ConjugateGradient:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.iterations = problem, 0
        problem.keeps_memos = True
        self._diagonal: Diagonal | None = None
        self._loss_then = 0.0
        self._precision: type = np.float64

    def start(self, terms: Terms) -> None:
        self._terms = terms

    def improve(self, point: Point, progress: Progress, failed: bool) -> bool:
        return False

    def step(self, point: Point, gradient: Array, progress: Progress) -> Step:
        self.iterations += 1
        if not self._diagonal or progress.stuck or not 0.7 < point.loss / self._loss_then < 1.4:
            self._diagonal, self._loss_then = Diagonal(self.problem, point.parameters), point.loss
        self._precondition = self._diagonal.inverse(self._terms, DAMP)
        self._point, self._progress = point, progress
        if kinks := self._terms.kinks:
            return self._step_over_faces(kinks, gradient)
        return Step(self._solve(gradient, self._precondition)[0])

    def _product(self, direction: Array) -> Array:
        product = self.problem.hessian_product(self._point.parameters, direction)
        add_ridge(self._terms.ridge, direction, product)
        return product

    def _solve(self, gradient: Array, precondition: Callable[..., Array]) -> tuple[Floats, float]:
        """A step that gains most of what Newton's would, and its gain in the quadratic model."""
        residual = np.negative(gradient, dtype=self._precision)
        mapped = precondition(residual)
        step, direction = np.zeros_like(residual), mapped.copy()
        size, gain = float(np.vdot(residual, mapped)), 0.0
        value, target = abs(self._progress.value), self._progress.target
        for count in range(1, _MOST_PRODUCTS):
            if size <= 0:
                break
            product = self._product(direction)
            curvature = float(np.vdot(direction, product))
            if curvature <= 0:
                break
            length = size / curvature
            combine(step.ravel(), 1.0, length, direction.ravel())
            gain += 0.5 * length * size
            # Nash's test, tightened as the optimum nears (Galli and Lin 2021).
            remaining = count * 0.5 * length * size
            if remaining < max(
                min(ETA, (gain / value) ** 0.5) * gain, min(0.01 * target * value, 0.3 * gain)
            ):
                break
            combine(residual.ravel(), 1.0, -length, product.ravel())
            precondition(residual, out=mapped)
            size, previous = float(np.vdot(residual, mapped)), size
            combine(direction.ravel(), size / previous, 1.0, mapped.ravel())
        return step, gain

    def _step_over_faces(self, kinks: Kinks, gradient: Array) -> Step:
        position, slope = self._point.parameters, gradient.astype(np.float64)
        gained = offered = 0.0
        for _ in range(_MOST_FACES):
            steepest = kinks.steepest(position, slope)
            moving, lower, upper = face_of(kinks, position, steepest)
            precondition = partial(self._precondition, moving=moving)
            direction, promised = self._solve(steepest, precondition)
            offered = max(offered, gained + promised)
            position, curved, gain = projected_search(
                self._product, position, steepest, direction, lower, upper
            )
            slope += curved
            gained += gain
            if gained > 0.8 * offered or not gain:
                break
        return Step(position - self._point.parameters, offered)
