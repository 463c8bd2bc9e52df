"""An L1 fit on the few columns that matter, checked against all the others."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.updates import measure_pressure
from oddsmith.solve.descent import Goal, Outcome, Status, descend
from oddsmith.solve.methods import choose_method
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem
from oddsmith.sources import Block

_FEW_COLUMNS = 60
_MANY_COLUMNS = 5000
_TALL = 20  # rows for each parameter
_LEAST_NEW = 20
_PATIENCE = 10
# A column that repeats one in the set is at 1, give or take the fit's own error.
_TIED = 1 + 1e-7
_LONGEST_JUMP = 2  # decades
# One pass can check so many predictors for little more than the price of one.
_CHECKED_AT_ONCE = 8
_NEAR = 0.5
_WORTH_BATCHING = 400_000


def suits_working_set(problem: Problem, terms: Terms) -> bool:
    design = problem.design
    if not terms.kinks or design.n_columns <= _FEW_COLUMNS:
        return False
    # Choosing rows saves more than choosing columns, and copies nothing.
    if design.is_dense and design.n_rows > _TALL * problem.size:
        return False
    # A copy of some sparse columns costs several passes, and the common ones hold most entries.
    if (
        not design.n_dense
        and problem.size > _MANY_COLUMNS
        and 60 * problem.size < problem.pass_cost
    ):
        return False
    return bool(2 * np.count_nonzero(terms.kinks.lasso) > design.n_columns)


def lead_in(problem: Problem, terms: Terms, point: Point) -> list[Terms]:
    """Stronger L1 penalties to pass through, where a weak one would all but separate the classes.

    Newton's steps from afar would overshoot into a region with no curvature to steer by.
    """
    if not terms.kinks or problem.design.n_rows > 10 * problem.size:
        return []
    pressure = _pressure(terms, point)
    decades = int(np.log10(max(1.0, pressure[pressure < np.inf].max(initial=0.0))))
    if not _LONGEST_JUMP < decades < 30:
        return []
    kinks = terms.kinks
    return [
        Terms(terms.ridge, kinks._replace(lasso=kinks.lasso * 10.0**power))
        for power in range(decades - 1, 0, -1)
    ]


class WorkingSet:
    """Keeps its columns, and their Hessian, from one penalty to the next."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._rows: Array = np.empty(0, np.int64)  # of the parameters
        self._failures = 0  # checks in a row that found columns missing
        batched = (
            problem.design.n_dense > _MANY_COLUMNS / 10 and problem.pass_cost > _WORTH_BATCHING
        )
        batched &= problem.source.is_held
        self._batch = max(1, _CHECKED_AT_ONCE // problem.shape[1]) if batched else 1

    def descend_along(
        self, path: Iterator[Terms], point: Point, goal: Goal
    ) -> Iterator[tuple[Terms, Outcome]]:
        """Solve for a few penalties at a time, and keep those that pass a check of all columns."""
        waiting: list[Terms] = []
        recent: list[Floats] = []  # the pressures at the last two solutions
        while waiting := waiting + list(islice(path, self._batch - len(waiting))):
            pressure = _pressure(waiting[0], point)
            near = _near(waiting)
            complete = self._cover(near, pressure, recent)
            self._failures += 1
            outcomes = self._descend(near if complete else near[:1], point, goal, complete)
            for outcome, point in zip(outcomes, self._widen(outcomes), strict=True):
                pressure = _pressure(waiting[0], point)
                optimal = complete and not self._missing(pressure)
                if outcome.status is Status.CONVERGED and not optimal:
                    break
                self._failures = 0
                recent = [*recent[-1:], pressure]
                yield waiting.pop(0), outcome._replace(parameters=point.parameters, point=point)

    def _missing(self, pressure: Floats) -> int:
        """How many columns outside the set cannot stay at zero."""
        return int(
            np.count_nonzero(pressure > _TIED) - np.count_nonzero(pressure[self._rows] > _TIED)
        )

    def _cover(self, waiting: list[Terms], pressure: Floats, recent: list[Floats]) -> bool:
        """Choose the columns under most pressure. Returns whether they are likely to be enough."""
        problem, design = self._problem, self._problem.design
        expected = pressure
        if len(waiting) > 1 and len(recent) > 1:
            trend = np.nan_to_num(recent[1] - recent[0], posinf=0.0, neginf=0.0)
            ahead = recent[1] + len(waiting) * np.maximum(trend, 0)
            expected = np.maximum(
                np.where(pressure > 1.03, pressure, 0), ahead + 0.01 * len(waiting)
            )
            pressure = np.minimum(pressure, expected)
        if self._rows.size and not self._missing(expected):
            return True
        wanted, active = int((expected > 1).sum()), int((pressure == np.inf).sum())
        entering = int((pressure > 1).sum()) - active
        # Start with as many as it takes to be worth a full pass.
        first = (
            min(design.n_rows * 3 // 2, math.isqrt(4 * design.n_columns))
            if design.n_dense
            else design.n_columns // 30
        )
        size = min(
            active + max(active, first, _LEAST_NEW),
            wanted + max(_LEAST_NEW, wanted // (3 * len(waiting))),
        )
        if self._failures > _PATIENCE:  # let the set only grow, so that this must end
            expected = expected.copy()
            expected[self._rows] = np.inf
            size, entering = int((expected > 1).sum()) + _LEAST_NEW, 0
        if size > 0.6 * len(pressure):
            self._rows, narrow = np.arange(len(pressure)), problem
        else:
            self._rows = np.sort(np.argpartition(-expected, size)[:size])
            narrow = problem.columns(self._rows[problem.lead :] - problem.lead)
        self._method = choose_method(narrow, waiting[0].rows(self._rows))
        # An exact fit is wasted while many columns are still to come.
        return not self._missing(pressure) and (len(waiting) > 1 or entering <= 10 + active // 20)

    def _descend(
        self, path: list[Terms], point: Point, goal: Goal, complete: bool
    ) -> list[Outcome]:
        rows, outcomes = self._rows, []
        if not complete:
            goal = replace(goal, gap=3e-4, rough=True, polish=1.0, is_separated=None)
        elif goal.is_separated:
            goal = replace(goal, is_separated=self._on_all_columns(goal.is_separated))
        point = Point(point.parameters[rows], point.loss, point.gradient[rows])
        for terms in path:
            outcomes.append(descend(self._method, terms.rows(rows), point, goal))
            point = outcomes[-1].point
        return outcomes

    def _spread(self, narrow: Array) -> Floats:
        parameters = np.zeros(self._problem.shape)
        parameters[self._rows] = narrow
        return parameters

    def _on_all_columns(
        self, test: Callable[[Floats, Floats], bool]
    ) -> Callable[[Floats, Floats], bool]:
        return lambda parameters, step: test(self._spread(parameters), self._spread(step))

    def _widen(self, outcomes: list[Outcome]) -> list[Point]:
        """The gradient in every column at each solution, from one pass."""
        problem, narrow, lead = self._problem, self._method.problem, self._problem.lead
        if not problem.source.is_held:
            return [problem.evaluate(self._spread(outcome.parameters)) for outcome in outcomes]
        residuals = np.empty((len(outcomes), problem.design.n_rows, problem.shape[1]))
        points = [
            narrow.evaluate(outcome.parameters, residuals=out)
            for outcome, out in zip(outcomes, residuals, strict=True)
        ]
        if narrow is problem:
            return points
        stacked = residuals.transpose(0, 2, 1).reshape(-1, problem.design.n_rows)

        def visit(block: Block) -> tuple[Array]:
            return (block.design.transposed_product(stacked[:, block.place], problem.precision),)

        gradients = np.hsplit(problem.source.sum(visit)[0], len(outcomes))
        return [
            Point(
                self._spread(point.parameters),
                point.loss,
                np.concatenate((point.gradient[:lead], rest)),
            )
            for point, rest in zip(points, gradients, strict=True)
        ]


def _near(waiting: list[Terms]) -> list[Terms]:
    """The first penalties, as far as the columns that they need can be foreseen."""
    strengths = [float(terms.kinks.lasso.max()) for terms in waiting if terms.kinks]
    return waiting[: sum(strength >= _NEAR * strengths[0] for strength in strengths)]


def _pressure(terms: Terms, point: Point) -> Floats:
    """Each row's gradient over its L1 weight: above 1, zero is not its optimum."""
    assert terms.kinks
    pressure = np.empty(len(point.parameters))
    measure_pressure(point.parameters, point.gradient, *terms.kinks, pressure)
    return pressure
