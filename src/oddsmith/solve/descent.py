"""The one outer loop: and its stopping test. Only the step varies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Protocol

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve.line_search import Line, Penalised, first_step, search
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem

# Half of the promised 1e-8.
DEFAULT_GAP = 5e-9
# No step can be told from rounding error below this.
_LEAST_GAP = 1e-26
_LONG_RUN = 100
_STEPS_BETWEEN_RECOVERIES = 20
_CHEAP_PASS = 1e6
_FIRST_LOOK = 25  # iterations


class Status(Enum):
    CONVERGED = "converged"
    SEPARATED = "separated"
    ITERATION_LIMIT = "reached the limit on iterations"
    STALLED = "could make no further progress"


@dataclass(frozen=True)
class Goal:
    """When to stop. Gaps are shares of the objective, which no change of units or weights moves."""

    gap: float = DEFAULT_GAP  # must hold before the last step
    polish: float = 1.0  # is expected after it, unless rounding prevents that
    max_iter: int = 100
    rough: bool = False  # a starting point: predictors need not have settled
    is_separated: Callable[[Floats, Floats], bool] | None = None  # given parameters and a step
    report: Callable[[float], None] | None = None
    is_thrifty: bool = False  # give up the polish where it would take as long again as the fit


@dataclass
class Progress:
    """The estimated gaps at the points so far."""

    target: float
    gaps: list[float] = field(default_factory=list)
    shaken: bool = False  # a search has shown that the model missed something
    stuck: int = 0  # steps in a row with little to gain but predictors still on the move

    def rate(self, window: int) -> float:
        """The factor by which the gap has shrunk in a step, over the last few."""
        window = min(window, len(self.gaps) - 1)
        if window < 1:
            return 1.0
        return float(min(1.0, self.gaps[-1] / self.gaps[-1 - window]) ** (1 / window))

    def remaining(self, reliable_steps: int) -> float:
        """A cautious estimate of the gap. A slow method's own estimates are noisy, and too low."""
        gaps = self.gaps
        if reliable_steps == 1 or (reliable_steps and self.rate(1) < 0.03):
            return gaps[-1]
        window = min(reliable_steps or 15, 15, len(gaps))
        rate = min(self.rate(window - 1), 0.99)
        level = max(gap * rate**age for age, gap in enumerate(gaps[: -min(window, 6) - 1 : -1]))
        # After a long crawl, a quiet spell proves little.
        lately = (
            sum(gaps[-len(gaps) // 10 :])
            if len(gaps) > _LONG_RUN and not 0 < reliable_steps < 15
            else 0.0
        )
        return max(lately, level * (1 if reliable_steps else 1.5) / (1 - rate))


class Step(NamedTuple):
    change: Array
    # 0 if the model may misjudge some direction badly, 1 if it is exact here, or else the number
    # of points at which it has served.
    reliable_steps: int
    least_gain: float = 0.0  # the gain on offer, if the step is known to fall short of it


class Method(Protocol):
    problem: Problem

    @property
    def iterations(self) -> int:
        """How often it has measured the curvature."""

    def start(self, terms: Terms) -> None:
        """Get ready for a new penalty."""

    def step(self, point: Point, gradient: Array, progress: Progress) -> Step:
        """Minimise a quadratic model. `gradient` includes the ridge term's."""

    def improve(self, point: Point, progress: Progress) -> bool:
        """Build a better model here, if that will pay."""

    def confirm(self, point: Point, progress: Progress) -> bool:
        """Build a new model to check a fit that seems done, if that is called for."""

    def is_flat(self, share: float) -> bool:
        """Whether some direction may have under this share of its columns' curvature."""

    def recover(self, point: Point) -> bool:
        """Make ready for another try after a step that failed, if there is anything left to try."""


class Outcome(NamedTuple):
    status: Status
    parameters: Floats
    objective: float
    point: Point  # the last one evaluated, a negligible step before `parameters`
    iterations: int


def descend(method: Method, terms: Terms, point: Point, goal: Goal) -> Outcome:
    """Minimise loss plus penalty from `point`."""
    return _Descent(method, terms, point, goal).run()


class _Descent:
    def __init__(self, method: Method, terms: Terms, point: Point, goal: Goal) -> None:
        self.method, self.terms, self.goal = method, terms, goal
        self.here, self.progress = Penalised.of(point, terms), Progress(goal.gap)
        self._first_value, self._iterations_before = self.here.value, method.iterations
        self._last_step, self._next_look = point.parameters, _FIRST_LOOK
        self._close_at = np.inf  # the steps that it took to reach the gap
        self._doubted, self._recovered_at = False, -_STEPS_BETWEEN_RECOVERIES

    @property
    def iterations(self) -> int:
        return self.method.iterations - self._iterations_before

    def run(self) -> Outcome:
        method, goal, progress = self.method, self.goal, self.progress
        method.start(self.terms)
        while goal.max_iter and self.iterations <= goal.max_iter:
            line, slope, reliable_steps = self._propose()
            gap = progress.gaps[-1]
            remaining = gap if goal.rough else progress.remaining(reliable_steps)
            watchful = self._is_watchful(reliable_steps)
            close = remaining < goal.gap or (not watchful and self._will_be_close(reliable_steps))
            if close and goal.rough:
                return self._finish(Status.CONVERGED, line.change, -slope / 2)
            if close and (self.here.point.settled or not watchful) and self._is_polished(remaining):
                if self._is_confirmed():
                    return self._conclude(line, slope)
                continue
            vanishing = close or self.here.value < 1e-7 * self._first_value
            if self._has_run_off(vanishing):
                return self._finish(Status.SEPARATED)
            # No step can gain the whole objective: a model that promises that is out of date.
            is_absurd = gap > 1 and reliable_steps > 1 and method.recover(self.here.point)
            if is_absurd or method.improve(self.here.point, progress):
                progress.gaps.pop()
                continue
            # Measuring the movement has its cost, so it waits for what may be the last step.
            next_gap = 0.0 if reliable_steps == 1 else remaining * progress.rate(2)
            near = vanishing or (gap < 1e-4 and next_gap < 10 * goal.gap)
            if len(progress.gaps) == 1 and (reliable_steps == 1 or method.problem.independent):
                line = first_step(method.problem, self.terms, line)
                slope = line.slope(self.here)
            if not self._move(line, slope, near and watchful, reliable_steps > 0):
                # Nothing is left to gain but rounding error, or nothing is left to try.
                done = gap <= _LEAST_GAP or (gap < goal.gap if reliable_steps else close)
                return self._finish(Status.CONVERGED if done else Status.STALLED)
        return self._finish(Status.ITERATION_LIMIT)

    def _propose(self) -> tuple[Line, float, int]:
        """The next step, its slope and its reliability. Records the gap that it implies."""
        here, kinks = self.here, self.terms.kinks
        step = self.method.step(here.point, here.gradient, self.progress)
        kink = kinks.change(here.point.parameters, step.change) if kinks else 0.0
        line = Line(here, step.change, kink)
        slope = line.slope(here)
        gap = max(abs(slope) / 2, step.least_gain) / max(abs(here.value), 1e-300)
        self.progress.gaps.append(max(gap, _LEAST_GAP))
        if self.goal.report:
            self.goal.report(self.progress.gaps[-1])
        return line, slope, step.reliable_steps

    def _is_watchful(self, reliable_steps: int) -> bool:
        """Whether the predictors must settle before the end.

        One extreme row can hide a large gain behind a small gap, but it keeps moving. Where
        watching would cost time, it waits until the method has found a sign of such a row.
        """
        is_cheap = reliable_steps and self.method.problem.pass_cost < _CHEAP_PASS
        return bool(is_cheap or self.goal.is_separated or self._doubted) and not self.goal.rough

    def _will_be_close(self, reliable_steps: int) -> bool:
        """On even data a sampled Hessian's rate is steady, so the last step needs no checking."""
        problem, rate = self.method.problem, self.progress.rate(1)
        if not reliable_steps or rate > 0.005 or self.terms.kinks or self.progress.shaken:
            return False
        if self.progress.gaps[-1] * rate * 5 > self.goal.gap or problem.shape[1] > 1:
            return False
        return problem.design.is_dense and not problem.rarity and not self.method.is_flat(1e-2)

    def _is_polished(self, remaining: float) -> bool:
        gaps = self.progress.gaps
        if remaining * min(1.0, 3 * self.progress.rate(1)) < self.goal.polish:
            return True
        self._close_at = min(self._close_at, len(gaps))
        if self.goal.is_thrifty and len(gaps) > 2 * self._close_at + _LONG_RUN:
            return True
        only_noise = len(gaps) > 20 and min(gaps[-20:]) > 0.8 * min(gaps[:-20])
        return gaps[-1] <= _LEAST_GAP or only_noise

    def _is_confirmed(self) -> bool:
        if not self.method.confirm(self.here.point, self.progress):
            return True
        self._doubted, self.progress.shaken = True, False
        self._use_float64()
        self.here = self.here._replace(point=self.here.point._replace(settled=None))
        return False

    def _conclude(self, line: Line, slope: float) -> Outcome:
        # A long step can leave separated rows so far out that they no longer move.
        test, position = self.goal.is_separated, self.here.point.parameters
        if test and self.method.is_flat(1e-9) and test(position, position):
            return self._finish(Status.SEPARATED)
        return self._finish(Status.CONVERGED, line.change, -slope / 2)

    def _has_run_off(self, vanishing: bool) -> bool:
        """Separated rows never settle. A "no" is seldom wrong, so it is asked ever less often."""
        progress, point = self.progress, self.here.point
        progress.stuck = progress.stuck + 1 if vanishing and point.settled is False else 0
        due = progress.stuck > 2 and (progress.stuck - 2).bit_count() == 1
        # Where rows crowd the boundary, the gap closes too slowly to wait for it.
        if self.iterations >= self._next_look:
            due, self._next_look = True, 2 * self._next_look
        test = self.goal.is_separated
        return bool(due and test and test(point.parameters, self._last_step))

    def _move(self, line: Line, slope: float, measure: bool, is_reliable: bool) -> bool:
        """Take the step, or get ready to try another. Returns False if neither is possible."""
        method, progress = self.method, self.progress
        end, length = search(method.problem, self.terms, line, slope, measure)
        shaken = length < (0.05 if is_reliable else 1e-3)
        progress.shaken |= shaken
        if end is not None:
            self.here, self._last_step = end, line.change
            # A rough model meets many walls, and needs its history more than a renewal.
            is_due = len(progress.gaps) >= self._recovered_at + _STEPS_BETWEEN_RECOVERIES
            if shaken and (is_reliable or is_due):
                self._recovered_at = len(progress.gaps)
                method.recover(end.point)
            return True
        if self._use_float64():
            return True
        return progress.gaps.pop() > _LEAST_GAP and method.recover(self.here.point)

    def _use_float64(self) -> bool:
        """Returns whether that is a change."""
        problem = self.method.problem
        if problem.precision is np.float64:
            return False
        problem.precision = np.float64
        self.here = Penalised.of(problem.evaluate(self.here.point.parameters), self.terms)
        return True

    def _finish(self, status: Status, change: Array | None = None, gain: float = 0.0) -> Outcome:
        point = self.here.point
        final = (
            point.parameters if change is None else self.terms.feasible(point.parameters + change)
        )
        used = min(self.goal.max_iter, max(1, self.iterations))
        return Outcome(status, final, self.here.value - gain, point, used)
