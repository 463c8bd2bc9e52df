"""An L1 fit on the few columns that matter, checked against all the others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddsmith.arrays import Array
from oddsmith.solve.descent import Goal, Method, Outcome, Status, descend
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem

_FEW_COLUMNS = 60
_LEAST_NEW = 20


class WorkingSet:
    """Keeps its columns from one penalty to the next, as along a path."""

    def __init__(self, problem: Problem, choose: Callable[[Problem, Terms], Method]) -> None:
        self._problem, self._choose = problem, choose
        self._method: Method | None = None
        self._rows: Array = np.empty(0, np.int64)

    @staticmethod
    def suits(problem: Problem, terms: Terms) -> bool:
        if not terms.kinks or problem.design.n_columns <= _FEW_COLUMNS:
            return False
        return bool(2 * np.count_nonzero(terms.kinks.lasso) > problem.design.n_columns)

    def descend(self, terms: Terms, point: Point, goal: Goal) -> Outcome:
        problem, iterations = self._problem, 0
        pressure = self._pressure(terms, point)
        while True:
            complete = self._cover(terms, point, pressure)
            rows, method = self._rows, self._method
            assert method
            inner = replace(goal, is_separated=goal.is_separated and self._widened(goal))
            if not complete:
                inner = replace(goal, gap=1e-3, rough=True, polish=1.0, is_separated=None)
            start = Point(point.parameters[rows], point.loss, point.gradient[rows])
            outcome = descend(method, terms.rows(rows), start, inner)
            iterations = max(iterations, outcome.iterations)
            parameters = self._spread(outcome.parameters)
            point = problem.evaluate(parameters)
            pressure = self._pressure(terms, point)
            outside = np.delete(pressure, rows).max(initial=0.0) > 1
            if outcome.status is not Status.CONVERGED or (complete and not outside):
                return Outcome(outcome.status, parameters, outcome.objective, point, iterations)

    def _spread(self, narrow: Array) -> Array:
        parameters = np.zeros(self._problem.shape)
        parameters[self._rows] = narrow
        return parameters

    def _widened(self, goal: Goal) -> Callable[[Point, Array], bool]:
        def is_separated(point: Point, step: Array) -> bool:
            assert goal.is_separated
            return goal.is_separated(
                point._replace(parameters=self._spread(point.parameters)), self._spread(step)
            )

        return is_separated

    def _pressure(self, terms: Terms, point: Point) -> Array:
        """Each row's gradient over its L1 weight: above 1, zero is not its optimum."""
        kinks = terms.kinks
        assert kinks
        push = np.maximum(point.gradient * (kinks.lower < 0), -point.gradient * (kinks.upper > 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            pressure = push.max(axis=1) / kinks.lasso[:, 0]
        pressure[point.parameters.any(axis=1) | (kinks.lasso[:, 0] == 0)] = np.inf
        return np.asarray(pressure)

    def _cover(self, terms: Terms, point: Point, pressure: Array) -> bool:
        """Choose the columns under most pressure. Returns whether all that must move are in."""
        wanted = np.count_nonzero(pressure > 1)
        if self._method and np.count_nonzero(pressure[self._rows] > 1) == wanted:
            return True
        problem, active = self._problem, np.count_nonzero(pressure == np.inf)
        first = _LEAST_NEW if problem.design.n_dense else 50 * _LEAST_NEW
        size = min(max(2 * active, active + first), int(1.25 * wanted) + _LEAST_NEW)
        if size > 0.6 * len(pressure):
            self._rows, narrow = np.arange(len(pressure)), problem
        else:
            self._rows = np.sort(np.argpartition(-pressure, size)[:size])
            self._method = None  # free its copy of the columns first
            narrow = problem.columns(self._rows[problem.lead :] - problem.lead)
        self._method = self._choose(narrow, terms.rows(self._rows))
        return bool(len(self._rows) >= wanted)
