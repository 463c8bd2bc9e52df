"""Firth's (1993) bias reduction: the likelihood times Jeffreys' prior, which is finite always."""

from dataclasses import replace
from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.solve.aliases import NONE, find_aliases
from oddsmith.solve.covariance import estimable, invert
from oddsmith.solve.curvature import Full
from oddsmith.solve.descent import Goal, descend
from oddsmith.solve.methods import MOST_PARAMETERS, choose_method
from oddsmith.solve.penalty import Penalty
from oddsmith.solve.problem import Point, Problem
from oddsmith.solve.quasi_newton import QuasiNewton
from oddsmith.solve.schedule import Rung
from oddsmith.solve.solution import Solution
from oddsmith.solve.solver import DEFAULTS, Options, working_on
from oddsmith.solve.start import first_point, null_parameters
from oddsmith.sources import Block

# With this many rows of every class for each parameter, the plain fit is a good start.
_AMPLE_ROWS = 5


class Jeffreys(Problem):
    """The loss less half the log-determinant of the information. Binary and multinomial only.

    The determinant is taken relative to the first one seen, so that units do not show in the loss.
    The information stands in for the Hessian.
    """

    has_exact_hessian = False

    def __init__(self, plain: Problem) -> None:
        super().__init__(plain.source, plain.family, plain.lead > 0)
        self._mask = estimable(self, NONE)
        self._baseline: float | None = None
        self._information: tuple[Floats, Floats] | None = None

    def evaluate(
        self, parameters: Floats, step: Floats | None = None, residuals: Floats | None = None
    ) -> Point:
        point = super().evaluate(parameters, step, residuals)
        if not np.isfinite(point.loss):
            return point
        information = self.hessian(parameters)
        if not information.diagonal().all():
            return point._replace(loss=np.inf)
        inverse, log_determinant = invert(information, self._mask)
        self._baseline = log_determinant if self._baseline is None else self._baseline
        (slope,) = self.source.sum(lambda block: (self._slope(block, parameters, inverse),))
        loss = point.loss - 0.5 * (log_determinant - self._baseline)
        return Point(parameters, loss, point.gradient - 0.5 * slope, point.settled)

    def hessian(
        self, parameters: Floats, rows: float = np.inf, precision: type = np.float64
    ) -> Floats:
        if self._information is None or self._information[0] is not parameters:
            self._information = parameters, super().hessian(parameters)
        return self._information[1]

    def _slope(self, block: Block, parameters: Floats, inverse: Floats) -> Floats:
        """The log-determinant's gradient."""
        if missing := (1 - self.lead) * self.shape[1]:  # forms count a column of ones
            inverse = np.pad(inverse, (missing, 0))
        forms = partial(block.design.quadratic_forms, centre=self.centre)
        link = self.family.determinant_link(block, self.memo(block, parameters), forms, inverse)
        return block.design.sweep(link, parameters, block.weight, block.offset).gradient


def solve_firth(problem: Problem, options: Options = DEFAULTS) -> Solution:
    """The solution's `loss` is the plain negative log-likelihood at Firth's estimate."""
    if not problem.totals.all():
        return solve_firth(problem.restricted(), options).widened(problem)
    if problem.size > MOST_PARAMETERS:
        raise OddsmithError(
            f"Firth's method takes at most {MOST_PARAMETERS:,} coefficients, and this model has "
            f"{problem.size:,}. Use fewer columns, or a ridge penalty."
        )
    columns = np.arange(problem.design.n_columns)
    with working_on(problem):
        first_point(problem, Penalty().terms(problem.lead, len(columns)), None)
        aliased = find_aliases(problem, columns)
        kept = np.delete(columns, aliased)
        solution = _solve_full_rank(problem.columns(kept) if aliased.size else problem, options)
    coefficients = np.zeros((len(columns), problem.shape[1]))
    coefficients[kept] = solution.coefficients
    return replace(solution, coefficients=coefficients, aliased=aliased)


def _solve_full_rank(plain: Problem, options: Options) -> Solution:
    terms, problem = Penalty().terms(plain.lead, plain.design.n_columns), Jeffreys(plain)
    start = null_parameters(plain, terms)
    if plain.totals.min() / plain.totals.sum() * plain.design.n_rows > _AMPLE_ROWS * plain.size:
        goal = Goal(gap=1e-4, max_iter=4, rough=True)
        start = descend(choose_method(plain, terms), terms, plain.evaluate(start), goal).parameters
    method = QuasiNewton(problem, [Rung(partial(Full, problem), 1.5, 0.01)])
    goal = Goal(
        polish=min(options.tolerance, 1e-15), max_iter=options.max_iter, report=options.report
    )
    outcome = descend(method, terms, problem.evaluate(start), goal)
    loss = plain.evaluate(outcome.parameters).loss
    return Solution.of(problem, terms, outcome._replace(objective=loss))
