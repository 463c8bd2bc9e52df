"""The one outer loop: and its stopping test. Only the step varies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Protocol

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve.line_search import Line, Penalised, search
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem

# Half of the promised 1e-8.
DEFAULT_GAP = 5e-9
# No step can be told from rounding error below this.
_LEAST_GAP = 1e-26
_LONG_RUN = 100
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


@dataclass
class Progress:
    """The estimated gaps at the points so far."""

    target: float
    gaps: list[float] = field(default_factory=list)
    doubted: bool = False  # the fit has seemed done once, on a model that was not trusted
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

    def is_flat(self) -> bool:
        """Whether some unpenalised direction may have lost its curvature."""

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
    problem, progress, before = method.problem, Progress(goal.gap), method.iterations
    method.start(terms)
    here = Penalised.of(point, terms)
    first_value, last_step, next_look = here.value, point.parameters, _FIRST_LOOK

    def finish(status: Status, change: Array | None = None, gain: float = 0.0) -> Outcome:
        final = here.point.parameters
        final = final if change is None else terms.feasible(final + change)
        used = min(goal.max_iter, max(1, method.iterations - before))
        return Outcome(status, final, here.value - gain, here.point, used)

    while goal.max_iter and method.iterations - before <= goal.max_iter:
        change, reliable_steps, least_gain = method.step(here.point, here.gradient, progress)
        kink = terms.kinks.change(here.point.parameters, change) if terms.kinks else 0.0
        line = Line(here, change, kink)
        slope = line.slope(here)
        gap = max(abs(slope) / 2, least_gain) / max(abs(here.value), 1e-300)
        progress.gaps.append(max(gap, _LEAST_GAP))
        if goal.report:
            goal.report(progress.gaps[-1])
        remaining = gap if goal.rough else progress.remaining(reliable_steps)
        close = remaining < goal.gap
        # One extreme row can hide a large gain behind a small gap, but it keeps moving.
        # Where watching would cost time, `confirm` looks for such a row first.
        is_cheap = reliable_steps and problem.pass_cost < _CHEAP_PASS
        watchful = bool(is_cheap or goal.is_separated or progress.doubted) and not goal.rough
        settled = here.point.settled or not watchful
        if close and (goal.rough or (settled and _polished(progress, remaining, goal))):
            if goal.rough or not method.confirm(here.point, progress):
                # A long step can leave separated rows so far out that they no longer move.
                position = here.point.parameters
                if goal.is_separated and method.is_flat() and goal.is_separated(position, position):
                    return finish(Status.SEPARATED)
                return finish(Status.CONVERGED, change, -slope / 2)
            here, progress.shaken = _in_float64(problem, terms, here), False
            progress.doubted = True
            here = here._replace(point=here.point._replace(settled=None))
            continue
        # Separated data never settle either.
        vanishing = close or here.value < 1e-7 * first_value
        progress.stuck = progress.stuck + 1 if vanishing and here.point.settled is False else 0
        # A "no" is seldom wrong, so ask ever less often.
        due = progress.stuck > 2 and (progress.stuck - 2).bit_count() == 1
        # Where rows crowd the boundary, the gap closes too slowly to wait for it.
        due |= method.iterations - before >= next_look
        next_look *= 1 + (method.iterations - before >= next_look)
        if due and goal.is_separated and goal.is_separated(here.point.parameters, last_step):
            return finish(Status.SEPARATED)
        if method.improve(here.point, progress):
            progress.gaps.pop()
            continue
        # Measuring the movement has its cost, so it waits for what may be the last step.
        near = vanishing or (
            gap < 1e-4 and (reliable_steps == 1 or remaining * progress.rate(2) < 10 * goal.gap)
        )
        moved, shaken = search(problem, terms, line, slope, near and watchful)
        progress.shaken |= shaken
        if moved is not None:
            here, last_step = moved, change
            if shaken:
                method.recover(here.point)
        elif problem.precision is np.float32:
            here = _in_float64(problem, terms, here)
        elif gap > _LEAST_GAP and method.recover(here.point):
            progress.gaps.pop()
        else:  # nothing is left to gain but rounding error, or nothing left to try
            done = gap < goal.gap if reliable_steps else close
            return finish(Status.CONVERGED if done or gap <= _LEAST_GAP else Status.STALLED)
    return finish(Status.ITERATION_LIMIT)


def _in_float64(problem: Problem, terms: Terms, here: Penalised) -> Penalised:
    if problem.precision is np.float64:
        return here
    problem.precision = np.float64
    return Penalised.of(problem.evaluate(here.point.parameters), terms)


def _polished(progress: Progress, remaining: float, goal: Goal) -> bool:
    gaps = progress.gaps
    if remaining * min(1.0, 3 * progress.rate(1)) < goal.polish:
        return True
    return gaps[-1] <= _LEAST_GAP or (len(gaps) > 20 and min(gaps[-20:]) > 0.8 * min(gaps[:-20]))
