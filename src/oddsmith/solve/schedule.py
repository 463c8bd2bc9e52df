"""Which model of the Hessian to build, and when.

A better model costs some passes and saves others. The schedule starts with a cheap one, renews it
when the fit has moved on, and climbs to a dearer one when the observed rate shows that this pays.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solve.curvature import Curvature, Diagonal, Full, Kronecker
from oddsmith.solve.descent import Progress
from oddsmith.solve.problem import CALL_COST, Point, Problem

Model = TypeVar("Model", bound=Curvature, covariant=True)

# A dense Hessian of this side takes 200 MB.
MOST_PARAMETERS = 5000
_CHEAP = 2.5  # passes
_STEPS_BETWEEN_RENEWALS = 60


class Rung(NamedTuple, Generic[Model]):
    build: Callable[[Floats], Model]
    cost: float  # in passes
    rate: float  # the best shrinking of the gap in a step that it can be expected to give


def _factor_cost(size: int) -> float:
    # Two cores share a pass, but not this.
    return size**3 / 90 + 4 * size**2 + CALL_COST


def full_rungs(problem: Problem) -> list[Rung[Full]]:
    """Hessians from growing samples of the rows, and last the exact one."""
    design, size = problem.design, problem.size
    if size > MOST_PARAMETERS:
        return []
    grams = problem.family.n_grams
    scan = design.gram_cost() * grams / problem.pass_cost
    fixed = (_factor_cost(size) + grams * (CALL_COST / 3 + 3 * design.n_rows)) / problem.pass_cost
    rungs = [Rung(partial(Full, problem), scan + fixed, 0.0)]
    if design.n_dense == design.n_columns:  # a sample would miss rare levels and words
        speed = 0.5 if design.n_dense > 100 else 1.0
        for rows in (1000 * size, 100 * size, 12 * size):
            cost = scan * speed * min(1.0, rows / design.n_rows) + fixed
            if cost < 0.6 * rungs[0].cost and rungs[0].cost > _CHEAP:
                rungs.insert(0, Rung(partial(Full, problem, rows=rows), cost, size / rows))
    return rungs


def smooth_rungs(problem: Problem) -> list[Rung[Curvature]]:
    design, width = problem.design, problem.family.width
    rungs: list[Rung[Curvature]] = [*full_rungs(problem)]
    side = problem.shape[0]
    if width > 1 and side <= MOST_PARAMETERS:
        rows = 20 * side + 2000 if design.n_dense == design.n_columns else np.inf
        scan = design.gram_cost() * min(1.0, rows / design.n_rows) * (0.5 if side > 100 else 1.0)
        cost = (scan + 2 * _factor_cost(side) + 20 * width**3) / problem.pass_cost + 1
        if not rungs or rungs[0].cost > max(_CHEAP, 3 * cost):
            rungs.insert(0, Rung(partial(Kronecker, problem, rows=rows), cost, 0.3))
    if not rungs or rungs[0].cost > (20 if width > 1 else 2 * _CHEAP):
        rungs.insert(0, Rung(partial(Diagonal, problem), 2.0, 0.1))
    return rungs


class Schedule(Generic[Model]):
    def __init__(self, rungs: list[Rung[Model]]) -> None:
        self._rungs, self._level = rungs, 0
        self.model: Model | None = None
        self.builds = 0
        self._built_at: Floats | None = None
        self._loss_then = 0.0
        self._age = self._spent = 0

    def adopt(self, model: Model, point: Point) -> None:  # type: ignore[misc]
        self.model, self._built_at, self._loss_then, self._age = (
            model,
            point.parameters,
            point.loss,
            0,
        )
        self.builds += 1

    def advance(self, point: Point) -> bool:
        """Count a step. Returns whether the model had gone stale, and has been renewed."""
        if point.parameters is self._built_at:
            return False
        self._age += 1
        self._spent += 1
        cost = self._rungs[self._level].cost
        drift = abs(self._loss_then - point.loss) / max(abs(point.loss), 1e-300)
        stale = drift > 0.02 * cost**2 / self._age or (drift > 0.3 and self._age >= cost / 2)
        if self.model is None or stale or self._age > max(_STEPS_BETWEEN_RENEWALS, cost):
            self._build(point)
            return True
        return False

    def improve(self, point: Point, progress: Progress, failed: bool) -> bool:
        """Climb a rung, or renew the top one, if the steps that it would save are worth more."""
        top = len(self._rungs) - 1
        if point.parameters is self._built_at and (self._level == top or not failed):
            return False
        level = min(self._level + 1, top)
        if not failed:
            affordable = max(20, 2 * self._spent)
            if progress.stuck > 1:
                level = max(
                    i
                    for i in range(top + 1)
                    if i <= self._level or self._rungs[i].cost < affordable
                )
                if self._age < self._rungs[level].cost / 20:
                    return False
            else:
                level = self._best_level(progress)
                if level < 0:
                    return False
        self._level = level
        self._build(point)
        return True

    def _best_level(self, progress: Progress) -> int:
        """The rung that promises the quickest finish, or -1 for the model in hand."""
        window = min(self._age, len(progress.gaps) - 1, 8)
        if window < 1:
            return -1
        needed = math.log(min(1.0, progress.target / progress.gaps[-1] / progress.doubt()))

        def steps(rate: float) -> float:
            return needed / math.log(min(rate, 0.97))

        best, least = -1, steps(max(progress.rate(window), 1e-9)) - 1
        # Far from the optimum the curvature changes too fast for any model to keep its promise.
        limit = min(0.3, 3 * math.sqrt(progress.gaps[-1]) * 0.3)
        for level in range(self._level, len(self._rungs)):
            rung = self._rungs[level]
            if self._age < (
                rung.cost / 6 if level > self._level else rung.cost * (1 + 30 * rung.rate) / 3
            ):
                continue
            cost = rung.cost + steps(max(rung.rate, limit, 1e-4))
            if cost < least:
                best, least = level, cost
        return best

    def _build(self, point: Point) -> None:
        self.model = None  # free it first: it can be large
        self.adopt(self._rungs[self._level].build(point.parameters), point)


class Scheduled(Generic[Model]):
    """The part of a method that follows a schedule."""

    def __init__(self, problem: Problem, rungs: list[Rung[Model]]) -> None:
        self.problem, self.schedule = problem, Schedule(rungs)
        self._prepared = False

    @property
    def iterations(self) -> int:
        return self.schedule.builds

    def improve(self, point: Point, progress: Progress, failed: bool) -> bool:
        improved = self.schedule.improve(point, progress, failed)
        self._prepared &= not improved
        return improved

    def _new_model(self, point: Point) -> Model | None:
        """The model to use from here on, if it or the penalty has changed."""
        renewed = self.schedule.advance(point) or not self._prepared
        self._prepared = True
        return self.schedule.model if renewed else None
