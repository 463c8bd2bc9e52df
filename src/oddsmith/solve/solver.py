"""From a problem and a penalty to a solution."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.solve.aliases import NONE, find_aliases
from oddsmith.solve.curvature import Full
from oddsmith.solve.descent import DEFAULT_GAP, Goal, Method, Outcome, Status, descend
from oddsmith.solve.penalty import Penalty, Terms
from oddsmith.solve.problem import CALL_COST, Point, Problem
from oddsmith.solve.methods import choose_method
from oddsmith.solve.coordinate import CoordinateDescent
from oddsmith.solve.quasi_newton import QuasiNewton
from oddsmith.solve.separation import Separation, find_separation
from oddsmith.solve.start import first_point, refuse_not_finite, sample_of
from oddsmith.solve.working_set import WorkingSet
from oddsmith.sources.threads import single_threaded_blas

_FLOAT32_GAP = 3e-7
_SMALL = 6 * CALL_COST


@dataclass(frozen=True)
class Solution:
    """`loss` is the weighted negative log-likelihood. Aliased columns have zero coefficients."""

    intercepts: Floats  # (intercepts, predictors); zeros if the model has none
    coefficients: Floats  # (columns, predictors)
    loss: float
    status: Status
    iterations: int
    aliased: Array = field(default_factory=lambda: NONE)
    separation: tuple[Separation, ...] = ()

    def parameters(self, lead: int) -> Floats:
        return np.concatenate((self.intercepts[:lead], self.coefficients))

    def widened(self, problem: Problem) -> "Solution":
        """For a problem with weightless classes, from the solution of its restriction."""
        present = problem.totals > 0
        parameters = problem.family.widen(
            self.parameters(len(self.intercepts)), len(self.intercepts), present
        )
        lead, labels = problem.family.n_intercepts, np.flatnonzero(present)
        separation = tuple(
            replace(found, classes=tuple(labels[list(found.classes)].tolist()))
            for found in self.separation
        )
        return replace(
            self,
            intercepts=parameters[:lead],
            coefficients=parameters[lead:],
            separation=separation,
        )


@dataclass(frozen=True)
class Options:
    """`tolerance` is the gap to the optimum, as a share of the objective, to aim for.

    It can only tighten the default, which is 1e-8, or 1e-6 with `float32`. Coefficients are then
    right to about its square root, in units of their columns' spread.
    """

    tolerance: float = 1.0
    max_iter: int = 100
    float32: bool = False
    report: Callable[[float], None] | None = None  # is told the estimated gap at each step


class Solver:
    """Fits one problem under one penalty after another, each from where the last one ended."""

    def __init__(
        self, problem: Problem, options: Options = Options(), guess: Floats | None = None
    ) -> None:  # noqa: B008
        self._asked, self._present = problem, problem.totals > 0
        if not self._present.all():
            problem, guess = problem.restricted(), None
        self.problem, self._options, self._guess = problem, options, guess
        self._point: Point | None = None
        self._methods: dict[bool, Method] = {}
        self._working_set = WorkingSet(problem, choose_method)
        self._aliases: dict[bytes, Array] = {}

    def solve(self, penalty: Penalty) -> Solution:
        problem = self.problem
        small = problem.pass_cost < _SMALL and problem.size < 64
        with nullcontext() if small else single_threaded_blas(), np.errstate(all="ignore"):
            terms = penalty.terms(problem.lead, problem.design.n_columns)
            free = terms.free()[problem.lead :]
            aliased = self._aliased(terms, free) if free.any() else NONE
            if aliased.size:
                terms = terms.pinning(problem.lead + aliased)
            found: list[Separation] = []
            goal = self._goal(self._separation_test(terms, found) if free.any() else None)
            outcome = self._descend(terms, self._start(terms, aliased), goal)
            if outcome.status is Status.STALLED and problem.precision is np.float32:
                problem.precision = np.float64
                outcome = self._descend(terms, problem.evaluate(outcome.parameters), goal)
        self._point = outcome.point
        solution = solution_of(problem, terms, outcome, aliased, found)
        return solution if problem is self._asked else solution.widened(self._asked)

    def _aliased(self, terms: Terms, free: Array) -> Array:
        if terms.kinks:  # a bound can make a repeated column useful
            lead = self.problem.lead
            free = (
                free & np.isinf(terms.kinks.lower[lead:, 0]) & np.isinf(terms.kinks.upper[lead:, 0])
            )
        key = free.tobytes()
        if key not in self._aliases:
            self._aliases[key] = find_aliases(self.problem, np.flatnonzero(free))
        return self._aliases[key]

    def _separation_test(
        self, terms: Terms, found: list[Separation]
    ) -> Callable[[Point, Floats], bool]:
        asked = 0

        def is_separated(point: Point, step: Floats) -> bool:
            nonlocal asked
            asked += 1
            if asked.bit_count() == 1:  # a "no" is rarely wrong, so ask ever less often
                found.extend(find_separation(self.problem, terms, point.parameters, step))
            return bool(found)

        return is_separated

    def _goal(self, is_separated: Callable[[Point, Floats], bool] | None) -> Goal:
        options, problem = self._options, self.problem
        # On small data the last digits cost next to nothing.
        polish = min(options.tolerance, 1e-14 if problem.pass_cost < _SMALL else 1.0)
        loose = options.float32 and polish > DEFAULT_GAP
        if polish > DEFAULT_GAP and _suits_float32(problem):
            problem.precision = np.float32
        gap = _FLOAT32_GAP if loose else DEFAULT_GAP
        return Goal(gap, polish, options.max_iter, False, is_separated, options.report)

    def _start(self, terms: Terms, aliased: Array) -> Point:
        problem, guess = self.problem, self._guess
        if self._point is not None:
            if not aliased.size:
                return self._point
            guess = self._point.parameters
        if guess is not None:
            guess = guess.copy()
            guess[problem.lead + aliased] = 0.0
            if problem.shape[1] > 1:
                level = terms.kinks.lasso[:, 0] == 0 if terms.kinks else slice(None)
                guess[level] -= guess[level].mean(axis=1, keepdims=True)
            return first_point(problem, terms, guess)
        if WorkingSet.suits(problem, terms) or not self._options.max_iter:
            return first_point(problem, terms, None)
        return _start_from_sample(self._method(terms), terms)

    def _method(self, terms: Terms) -> Method:
        kind = terms.kinks is None
        if kind not in self._methods:
            self._methods[kind] = choose_method(self.problem, terms)
        return self._methods[kind]

    def _descend(self, terms: Terms, point: Point, goal: Goal) -> Outcome:
        if WorkingSet.suits(self.problem, terms):
            return self._working_set.descend(terms, point, goal)
        return descend(self._method(terms), terms, point, goal)


def _suits_float32(problem: Problem) -> bool:
    """With many classes, arithmetic bounds a pass, and float32's rounding is far below the gap."""
    if problem.shape[1] < 3 or problem.pass_cost < 1e6:
        return False
    if not problem.design.n_dense:
        return not problem.centre.any()
    spread = problem.design.typical_spread()
    ordinary = (abs(problem.centre) < 100 * spread) & (spread > 1e-10) & (spread < 1e10)
    return bool((ordinary | (abs(problem.centre) + spread == 0)).all())


def _start_from_sample(method: Method, terms: Terms) -> Point:
    """Fit a sample, itself from a smaller one, and hand its Hessian to `method` if that is good."""
    problem = method.problem
    sample = sample_of(problem)
    if sample is None:
        return first_point(problem, terms, None)
    inner, rows = choose_method(sample, terms), sample.design.n_rows
    try:
        start = _start_from_sample(inner, terms)
    except OddsmithError:
        refuse_not_finite(problem)  # names the row by its number in the whole
        raise
    accuracy = problem.size / rows
    outcome = descend(inner, terms, start, Goal(gap=max(accuracy, 1e-3), max_iter=12, rough=True))
    point = first_point(problem, terms, outcome.parameters)
    if accuracy < 0.01 and point.loss < 1.5 * outcome.point.loss and isinstance(method, QuasiNewton | CoordinateDescent):
        method.schedule.adopt(Full(sample, outcome.point.parameters, rows), point, accuracy)
    return point


def solution_of(
    problem: Problem, terms: Terms, outcome: Outcome, aliased: Array, found: list[Separation]
) -> Solution:
    parameters, lead = outcome.parameters.copy(), problem.lead
    parameters[lead + aliased] = 0.0
    loss = outcome.objective - terms.add_to(np.empty(problem.shape), parameters)
    if problem.shape[1] > 1:
        _fix_flat_directions(parameters, terms)
    intercepts = parameters[:lead] if lead else np.zeros((1, problem.shape[1]))
    return Solution(
        intercepts,
        parameters[lead:],
        loss,
        outcome.status,
        outcome.iterations,
        aliased,
        tuple(found),
    )


def _fix_flat_directions(parameters: Floats, terms: Terms) -> None:
    """A number added to every class's coefficient changes no probability."""
    if not terms.kinks:
        parameters -= parameters.mean(axis=1, keepdims=True)
        return
    lasso, ridge = terms.kinks.lasso[:, 0], terms.ridge[:, 0]
    smooth = np.flatnonzero(lasso == 0)
    parameters[smooth] -= parameters[smooth].mean(axis=1, keepdims=True)
    pure = np.flatnonzero((lasso > 0) & (ridge == 0) & parameters.any(axis=1))
    parameters[pure] -= np.median(parameters[pure], axis=1, keepdims=True)


def solve(
    problem: Problem,
    penalty: Penalty = Penalty(),  # noqa: B008
    options: Options = Options(),  # noqa: B008
    guess: Floats | None = None,
) -> Solution:
    """Minimise the loss plus the penalty, from `guess` (shaped like the parameters) if given."""
    return Solver(problem, options, guess).solve(penalty)
