"""Where a fit starts: the model without columns or, on tall data, a fit to a sample of the rows."""

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.solve.curvature import Full
from oddsmith.solve.descent import Goal, descend
from oddsmith.solve.methods import MOST_PARAMETERS, choose_method
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem
from oddsmith.solve.quasi_newton import Scheduled
from oddsmith.sources import Block

_FEW_ROWS = 200
_SMALL_SHARE = 30


def null_parameters(problem: Problem, terms: Terms) -> Floats:
    parameters = np.zeros(problem.shape)
    if problem.lead:
        parameters[: problem.lead] = problem.family.null_intercepts(problem.totals)
        pilot = problem.source.pilot
        (offset,) = problem.source.sum(_total_offset) if pilot is None else _total_offset(pilot)
        if np.ndim(offset):
            mean = offset / problem.totals.sum()
            parameters[: problem.lead] -= mean - mean.mean() if mean.size > 1 else mean
    if terms.kinks:
        parameters = terms.feasible(parameters)
        if parameters[problem.lead :].any():
            parameters[: problem.lead] -= problem.centre @ parameters[problem.lead :]
    return parameters


def _total_offset(block: Block) -> tuple[Floats | float]:
    return (block.weighted(block.offset.T).sum(axis=1) if block.offset.size else 0.0,)


def first_point(problem: Problem, terms: Terms, guess: Floats | None) -> Point:
    """The guess, unless it is worse than knowing nothing of the columns."""
    if guess is not None:
        point = problem.evaluate(guess)
        slack = 1.0 if problem.source.is_held else 1.05  # a pass costs more than so little
        if point.loss < slack * _entropy(problem.totals) and _is_finite(point):
            return point
    null = problem.evaluate(null_parameters(problem, terms))
    if not _is_finite(null):
        refuse_not_finite(problem)
        raise OddsmithError(
            "Some values or weights are so large that their sum overflows. Rescale them."
        )
    return point if guess is not None and point.loss < null.loss and _is_finite(point) else null


def _entropy(totals: Floats) -> float:
    return float(-totals @ np.log(totals / totals.sum()))


def _is_finite(point: Point) -> bool:
    return bool(np.isfinite(point.loss + point.gradient.sum()))


class NotFiniteError(OddsmithError):
    def __init__(self, row: int, column: int | str, value: float) -> None:
        super().__init__(row, column, value)

    def __str__(self) -> str:
        row, column, value = self.args
        what = "NaN" if np.isnan(value) else "infinity"
        return (
            f"Input X contains {what} at row {row}, column {column!r} (counting from 0). "
            "Drop such rows, or fill them in, as sklearn.impute.SimpleImputer does."
        )


def refuse_not_finite(problem: Problem) -> None:
    if found := problem.source.first_not_finite():
        raise NotFiniteError(*found)


def start_from_sample(method: Scheduled, terms: Terms) -> Point:
    """Fit a sample, itself from a smaller one, and hand its Hessian to `method` if that is good."""
    problem = method.problem
    sample = problem.sample
    if sample is None:
        return first_point(problem, terms, None)
    sample.precision = problem.precision
    held = _holding_rare_columns(sample, terms, problem.totals.sum() / problem.design.n_rows)
    inner, rows = choose_method(sample, held), sample.design.n_rows
    try:
        start = start_from_sample(inner, held)
    except OddsmithError:
        refuse_not_finite(problem)  # names the row by its number in the whole
        raise
    accuracy = problem.size / rows
    goal = Goal(gap=min(max(accuracy, 1e-3), 5e-3), max_iter=12, rough=True)
    outcome = descend(inner, held, start, goal)
    point = first_point(problem, terms, outcome.parameters)
    usable = accuracy < 0.01 and point.parameters is outcome.parameters
    if usable and problem.size <= MOST_PARAMETERS and not problem.rows_measured:
        # One more pass over a small sample puts its Hessian after the last step, not before it.
        is_small = _SMALL_SHARE * rows < problem.design.n_rows
        at = outcome.parameters if is_small else outcome.point.parameters
        method.schedule.adopt(Full(sample, at, rows), point, accuracy)
    return point


def _holding_rare_columns(sample: Problem, terms: Terms, row_weight: float) -> Terms:
    """A rough fit would let a column of a few rows run far out, so give it a light ridge."""
    is_even = sample.design.is_dense and not sample.rarity
    if is_even or terms.ridge[sample.lead :].min() > 0.3 * row_weight:
        return terms

    def visit(block: Block) -> tuple[Floats, Array]:
        design = block.design
        squares = design.column_moments(np.ones((1, design.n_rows)), np.zeros(design.n_columns))
        signs = design.sign_counts(block.outcome, block.weight, sample.family.n_classes)
        return squares[:, 1, 0], signs.sum(axis=(1, 2))

    squares, counts = sample.source.sum(visit)
    light = np.where(counts < _FEW_ROWS, 0.3 * row_weight * squares / np.maximum(counts, 1), 0.0)
    ridge = terms.ridge.copy()
    ridge[sample.lead :, 0] = np.maximum(ridge[sample.lead :, 0], light)
    return Terms(ridge, terms.kinks)
