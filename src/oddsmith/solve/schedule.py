"""Which model of the Hessian to build, and when.

A better model costs some passes and saves others. The schedule starts with a cheap one, renews it
when the fit has moved on, and climbs to a dearer one when the observed rate shows that this pays.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from oddsmith.arrays import Floats
from oddsmith.solve.curvature import Curvature
from oddsmith.solve.descent import Progress
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point

_MOST_STEPS_ON_ONE_MODEL = 100
_RELIABLE_RATE = 0.1
_TOO_DEAR = 3  # times the fit so far
_GRAVE = 100  # a doubt is grave if it would stand under so many times the ridge


class Rung(NamedTuple):
    build: Callable[[Floats], Curvature]
    cost: float  # in passes
    rate: float  # by how much a step can be expected to shrink the gap; 0 if the model is exact
    step: float = 1.0  # the cost of a step with it
    patience: float = 0.0  # the share of a dearer rung's cost to spend on this one first


class Schedule:
    def __init__(self, rungs: list[Rung]) -> None:
        self._rungs, self._level = rungs, 0
        self.model: Curvature | None = None
        self.builds = self._age = self._spent = self._climbed_at = 0
        self._built_at: Floats | None = None
        self._seen: Floats | None = None
        self._loss_then = self._drift = self._own_rate = 0.0
        self._confirmed = False

    def adopt(self, model: Curvature, point: Point, rate: float) -> None:
        """Start with a model from nearby. It stands in for the rungs with a worse `rate`."""
        while self._level + 1 < len(self._rungs) and self._rungs[self._level].rate > 2 * rate:
            self._level += 1
        self._take(model, point, built_here=False)
        self._own_rate = rate

    def _take(self, model: Curvature, point: Point, built_here: bool) -> None:
        self.model, self._loss_then = model, point.loss
        self._built_at = point.parameters if built_here else None
        self._seen, self._age, self._drift = point.parameters, 0, 0.0
        self.builds += 1
        self._confirmed, self._own_rate = False, self._rungs[self._level].rate

    def advance(self, point: Point) -> None:
        """Count a step, and renew the model if it has gone stale."""
        if point.parameters is self._seen:
            return
        self._seen = point.parameters
        self._age += 1
        self._spent += 1
        # A stale model's rate is about the share by which the loss has changed since it was made.
        self._drift = abs(self._loss_then - point.loss) / max(abs(point.loss), 1e-300)
        rung = self._rungs[self._level]
        if rung.rate < _RELIABLE_RATE:
            worth_renewing = 0.002 * rung.cost**3 if rung.cost > 1 else 1e-7
            stale = self._drift > max(4 * self._own_rate / self._age, worth_renewing)
        else:
            stale = self._drift > 0.4 and self._age >= 2 * rung.cost
        stale |= not rung.cost
        if self.model is None or stale or self._age > max(_MOST_STEPS_ON_ONE_MODEL, 3 * rung.cost):
            self._build(point, self._level)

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
            level = self._affordable()
            return self._age >= self._rungs[level].cost / 15 and self._build(point, level)
        level = self._best_level(progress)
        # Having spent the next rung's price on this one, climbing at worst doubles the cost.
        overdue = self._level + 1 < len(self._rungs) and (
            self._spent - self._climbed_at > 20 + self._rungs[self._level + 1].cost
        )
        if level <= self._level and overdue and progress.rate(10) > 0.8:
            level = self._level + 1
        return level >= 0 and self._build(point, level)

    def confirm(self, point: Point, terms: Terms, shaken: bool) -> bool:
        """At what seems the end, build the best model afresh if this one cannot be trusted.

        A model that overstates some curvature understates the gap.
        """
        assert self.model
        top = len(self._rungs) - 1
        level = self._level if self._rungs[top].rate else top
        reliable = self._rungs[self._level].rate < _RELIABLE_RATE
        is_fresh = reliable and self._age < 2 and self._built_at is not None
        if (is_fresh and point.settled) or (self._confirmed and self._drift < 1e-6):
            return False
        cheap = level > self._level and not reliable and self._rungs[top].cost < self._spent / 3
        if not cheap and not shaken and not self.model.is_suspect(terms):
            return False
        # A rare word under a weak ridge is a small doubt, and a cheaper model can settle it.
        is_dear = self._rungs[top].cost > _TOO_DEAR * self._spent and not shaken
        if is_dear and not self.model.is_suspect(terms._replace(ridge=_GRAVE * terms.ridge)):
            level = self._affordable()
        self._confirmed = self._build(point, level)
        return True

    def recover(self, point: Point) -> bool:
        """After a bad step: build the best model in reach, or climb beyond a new one."""
        above = min(self._level + 1, len(self._rungs) - 1)
        is_stuck = point.parameters is self._built_at
        in_reach = self._rungs[above].cost < 20 * max(30, self._spent)
        climbs = not self._age and (is_stuck or in_reach)
        level = max(self._affordable(), above if climbs else 0)
        return (level > self._level or not is_stuck) and self._build(point, level)

    def _affordable(self) -> int:
        levels = [i for i, rung in enumerate(self._rungs) if rung.cost < max(30, 2 * self._spent)]
        return max([self._level, *levels])

    def _best_level(self, progress: Progress) -> int:
        """The rung that promises the quickest finish, or -1 for the model in hand."""
        if len(progress.gaps) < 2:
            return -1
        gap = progress.gaps[-1]
        needed = math.log(min(1.0, progress.target / gap))

        def steps(rate: float) -> float:
            return needed / math.log(min(0.97, max(rate, 1e-6)))

        observed = progress.rate(min(self._age, 10))
        best, least = -1, 0.8 * steps(observed) * self._rungs[self._level].step - 0.7
        for level in range(self._level, len(self._rungs)):
            rung = self._rungs[level]
            # Far from the optimum a model soon goes stale, so there it has to be earned.
            patience = rung.cost / 10 if gap < 3e-3 else rung.cost / 3 if gap < 3e-2 else rung.cost
            if level > self._level:
                patience = max(patience, rung.cost * self._rungs[self._level].patience)
                if self._spent - self._climbed_at < patience:
                    continue
            elif (
                self._age < patience
                or rung.rate > _RELIABLE_RATE
                or (rung.rate and self._drift < 0.3 * observed)
            ):
                continue
            cost = rung.cost + steps(max(rung.rate, min(3 * gap, 0.1))) * rung.step
            if cost < least:
                best, least = level, cost
        return best

    def _build(self, point: Point, level: int) -> bool:
        self._climbed_at = self._spent if level > self._level else self._climbed_at
        self.model, self._level = None, level  # free the old one first: it can be large
        self._take(self._rungs[level].build(point.parameters), point, built_here=True)
        return True
