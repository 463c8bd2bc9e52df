"""From a problem and a penalty, or a sequence of them, to solutions."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain, groupby, islice

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solve.aliases import NONE, find_aliases, find_constants
from oddsmith.solve.descent import DEFAULT_GAP, Goal, Method, Outcome, descend
from oddsmith.solve.methods import choose_method
from oddsmith.solve.occupied import Occupied
from oddsmith.solve.penalty import Penalty, Terms
from oddsmith.solve.problem import CALL_COST, Point, Problem
from oddsmith.solve.row_space import RowSpace
from oddsmith.solve.separation import SeparationTest
from oddsmith.solve.solution import Solution, fix_flat_directions
from oddsmith.solve.start import first_point, start_from_sample
from oddsmith.solve.working_set import WorkingSet, lead_in, suits_working_set
from oddsmith.threads import single_threaded_blas

_FLOAT32_GAP = 3e-7
_SMALL_PASS = 5 * CALL_COST
_SMALL_DATA_POLISH = 1e-13
_FEW_PARAMETERS = 400


@dataclass(frozen=True)
class Options:
    """`tolerance` is the gap to the optimum, as a share of the objective, to aim for.

    It can only tighten the default, which is 1e-8, or 1e-6 with `float32`. Coefficients are then
    right to about its square root, in units of their columns' spread.
    """

    tolerance: float = 1.0
    max_iter: int = 100
    float32: bool = False
    is_thrifty: bool = False  # settle for less than `tolerance` rather than double the time
    report: Callable[[float], None] | None = None  # is told the estimated gap at each step


DEFAULTS = Options()
NO_PENALTY = Penalty()


def solve(
    problem: Problem,
    penalty: Penalty = NO_PENALTY,
    options: Options = DEFAULTS,
    guess: Floats | None = None,
) -> Solution:
    """Minimise the loss plus the penalty, from `guess` (shaped like the parameters) if given."""
    with working_on(problem):
        return next(_solutions(problem, (penalty,), options, guess))


def solve_path(
    problem: Problem, penalties: Iterable[Penalty], options: Options = DEFAULTS
) -> Iterator[Solution]:
    """Fit each penalty from where the last one ended, so strong ones should come first.

    The penalties may differ in `C` and `l1_ratio` only.
    """
    solutions = _solutions(problem, penalties, options, None)
    while True:
        with working_on(problem):
            solution = next(solutions, None)
        if solution is None:
            return
        yield solution


@contextmanager
def working_on(problem: Problem) -> Iterator[None]:
    """Trial steps may overflow, and BLAS's own threads would compete with ours."""
    small = problem.pass_cost < _SMALL_PASS and problem.size < 64
    with nullcontext() if small else single_threaded_blas(), np.errstate(all="ignore"):
        yield


def _solutions(
    problem: Problem, penalties: Iterable[Penalty], options: Options, guess: Floats | None
) -> Iterator[Solution]:
    if not problem.totals.all():
        for solution in _solutions(problem.restricted(), penalties, options, None):
            yield solution.widened(problem)
        return
    # Within a run, the same coefficients are free and the same kind of step serves.
    for _, run in groupby(penalties, lambda penalty: (penalty.l1_ratio, np.inf == penalty.C)):
        yield from _in_best_space(problem, run, options, guess)


def _in_best_space(
    problem: Problem, run: Iterator[Penalty], options: Options, guess: Floats | None
) -> Iterator[Solution]:
    first = list(islice(run, 2))
    run = chain(first, run)
    space = options.max_iter and (
        RowSpace.of(problem, first[0], is_path=len(first) > 1) or Occupied.of(problem, first[0])
    )
    if not space:
        return _solve_run(problem, run, options, guess)
    guess = None if guess is None else space.guess(guess)
    return map(space.restore, _solve_run(space.problem, map(space.penalty, run), options, guess))


def _solve_run(
    problem: Problem, penalties: Iterator[Penalty], options: Options, guess: Floats | None
) -> Iterator[Solution]:
    lead, columns = problem.lead, problem.design.n_columns
    first = next(penalties).terms(lead, columns)
    free, unbounded = first.free()[lead:], first.unbounded()[lead:]
    separation = SeparationTest(problem, first) if free.any() else None
    # A bound can make a repeated column useful.
    aliased = find_aliases(problem, np.flatnonzero(free & unbounded)) if separation else NONE
    pinned = lead + find_constants(problem, first)
    if pinned.size or aliased.size:
        pinned = np.union1d(pinned[unbounded[pinned - lead]], lead + aliased)
        first = first.pinning(pinned)
    rest = (penalty.terms(lead, columns).pinning(pinned) for penalty in penalties)
    if guess is not None:
        guess = first.feasible(guess.copy())
        guess[pinned] = 0.0
        if problem.shape[1] > 1:
            fix_flat_directions(guess, first)
    goal = _goal(problem, options, separation)
    for terms, outcome in _outcomes(problem, first, rest, goal, guess):
        yield Solution.of(problem, terms, outcome, aliased, separation.found if separation else ())


def _outcomes(
    problem: Problem, first: Terms, rest: Iterator[Terms], goal: Goal, guess: Floats | None
) -> Iterator[tuple[Terms, Outcome]]:
    method = None if suits_working_set(problem, first) else choose_method(problem, first)
    is_cold = guess is None and goal.max_iter > 0
    if method and is_cold:
        point = start_from_sample(method, first)
    else:
        point = first_point(problem, first, guess)
    approach = lead_in(problem, first, point) if is_cold else []
    path = chain(approach, [first], rest)
    if method:
        outcomes = _descend_along(method, path, point, goal)
    else:
        outcomes = WorkingSet(problem).descend_along(path, point, goal)
    return islice(outcomes, len(approach), None)


def _descend_along(
    method: Method, path: Iterator[Terms], point: Point, goal: Goal
) -> Iterator[tuple[Terms, Outcome]]:
    for terms in path:
        outcome = descend(method, terms, point, goal)
        point = outcome.point
        yield terms, outcome


def _goal(problem: Problem, options: Options, separation: SeparationTest | None) -> Goal:
    # On small data the last digits cost next to nothing, and with Newton's steps one pass.
    is_small = problem.pass_cost < _SMALL_PASS and problem.size <= _FEW_PARAMETERS
    is_cheap = is_small or problem.rows_measured == np.inf
    polish = min(options.tolerance, _SMALL_DATA_POLISH if is_cheap else 1.0)
    if polish > DEFAULT_GAP and _suits_float32(problem):
        problem.precision = np.float32
    gap = _FLOAT32_GAP if options.float32 and polish > DEFAULT_GAP else DEFAULT_GAP
    return Goal(
        gap, polish, options.max_iter, False, separation, options.report, options.is_thrifty
    )


def _suits_float32(problem: Problem) -> bool:
    """Where arithmetic or the parameters' size bounds a pass. Rounding stays far below the gap."""
    if problem.pass_cost < 1e6:
        return False
    if not problem.design.n_dense:
        return problem.size > 50_000 and not problem.centre.any()
    if problem.shape[1] < 3:
        return False
    spread = problem.design.typical_spread()
    ordinary = (abs(problem.centre) < 100 * spread) & (spread > 1e-10) & (spread < 1e10)
    return bool((ordinary | (abs(problem.centre) + spread == 0)).all())
