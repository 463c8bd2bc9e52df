"""Which model of the Hessian to build, and when.

A better model costs some passes and saves others. The schedule starts with a cheap one, renews it
when the fit has moved on, and climbs to a dearer one when the observed rate shows that this pays.
"""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from oddsmith.arrays import Floats
from oddsmith.solve.descent import Progress
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem

Model = TypeVar("Model")

_MOST_STEPS_ON_ONE_MODEL = 100
_RELIABLE_RATE = 0.1


class Rung(NamedTuple, Generic[Model]):
    build: Callable[[Floats], Model]
    cost: float  # in passes
    rate: float  # by how much a step can be expected to shrink the gap; 0 if the model is exact


class Schedule(Generic[Model]):
    def __init__(self, rungs: list[Rung[Model]]) -> None:
        self._rungs, self._level = rungs, 0
        self.model: Model | None = None
        self.builds = self._age = self._spent = 0
        self._built_at: Floats | None = None
        self._seen: Floats | None = None
        self._loss_then = self._drift = 0.0

    def adopt(self, model: Model, point: Point, rate: float = 1.0) -> None:
        """Use a model of the curvature here. It stands in for any rungs with a worse `rate`."""
        while self._level + 1 < len(self._rungs) and self._rungs[self._level].rate > 2 * rate:
            self._level += 1
        self.model, self._loss_then = model, point.loss
        self._built_at = point.parameters if rate == 1.0 else None
        self._seen, self._age, self._drift = point.parameters, 0, 0.0
        self.builds += 1

    def advance(self, point: Point) -> bool:
        """Count a step. Returns whether the model had gone stale, and has been renewed."""
        if point.parameters is self._seen:
            return False
        self._seen = point.parameters
        self._age += 1
        self._spent += 1
        # A stale model's rate is about the share by which the loss has changed since it was made.
        self._drift = abs(self._loss_then - point.loss) / max(abs(point.loss), 1e-300)
        rung = self._rungs[self._level]
        if rung.rate < _RELIABLE_RATE:
            stale = self._drift > max(4 * rung.rate / self._age, 0.002 * rung.cost**3)
        else:
            stale = self._drift > 0.4 and self._age >= 2 * rung.cost
        if self.model is None or stale or self._age > max(_MOST_STEPS_ON_ONE_MODEL, 3 * rung.cost):
            return self._build(point, self._level)
        return False

    def reliable_steps(self, point: Point) -> int:
        """0 if the model may misjudge some direction badly; else 1 plus the steps taken with it."""
        rate = self._rungs[self._level].rate
        exact_here = rate == 0 and point.parameters is self._built_at
        return 1 if exact_here else max(2, self._age + 1) if rate < _RELIABLE_RATE else 0

    def improve(self, point: Point, progress: Progress) -> bool:
        """Climb, or renew the model, if the steps that this would save are worth more."""
        if not self._age:
            return False
        if progress.stuck > 1:
            affordable = [
                i for i, rung in enumerate(self._rungs) if rung.cost < max(30, 2 * self._spent)
            ]
            level = max([self._level, *affordable])
            return self._age >= self._rungs[level].cost / 15 and self._build(point, level)
        level = self._best_level(progress)
        return level >= 0 and self._build(point, level)

    def recover(self, point: Point) -> bool:
        """After a step that failed: renew the model or, if it is new, climb."""
        level = self._level + (point.parameters is self._built_at)
        return level < len(self._rungs) and self._build(point, level)

    def _best_level(self, progress: Progress) -> int:
        """The rung that promises the quickest finish, or -1 for the model in hand."""
        if len(progress.gaps) < 2:
            return -1
        gap = progress.gaps[-1]
        needed = math.log(min(1.0, progress.target / gap))

        def steps(rate: float) -> float:
            return needed / math.log(min(0.97, max(rate, 1e-6)))

        observed = progress.rate(min(self._age, 10))
        best, least = -1, 0.8 * steps(observed) - 0.7
        for level in range(self._level, len(self._rungs)):
            rung = self._rungs[level]
            # Far from the optimum a model soon goes stale, so there it has to be earned.
            patience = rung.cost / 10 if gap < 3e-3 else rung.cost / 3 if gap < 3e-2 else rung.cost
            same = level == self._level
            if self._age < patience or (same and rung.rate and self._drift < 0.3 * observed):
                continue
            cost = rung.cost + steps(max(rung.rate, min(3 * gap, 0.1)))
            if cost < least:
                best, least = level, cost
        return best

    def _build(self, point: Point, level: int) -> bool:
        self.model, self._level = None, level  # free the old one first: it can be large
        self.adopt(self._rungs[level].build(point.parameters), point)
        return True


class Scheduled(Generic[Model]):
    """The part of a method that follows a schedule."""

    def __init__(self, problem: Problem, rungs: list[Rung[Model]]) -> None:
        self.problem, self.schedule = problem, Schedule(rungs)

    @property
    def iterations(self) -> int:
        return self.schedule.builds

    def start(self, terms: Terms) -> None:
        self._terms, self._prepared = terms, -1

    def improve(self, point: Point, progress: Progress) -> bool:
        return self.schedule.improve(point, progress)

    def recover(self, point: Point) -> bool:
        return self.schedule.recover(point)

    def _new_model(self, point: Point) -> Model | None:
        """The model to use from here on, if it or the penalty has changed."""
        self.schedule.advance(point)
        prepared, self._prepared = self._prepared, self.schedule.builds
        return self.schedule.model if prepared != self._prepared else None
