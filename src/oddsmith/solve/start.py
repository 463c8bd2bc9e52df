"""Where a fit starts: the model without columns or, on tall data, a fit to a sample of the rows."""

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.kernels.sampling import draw
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem
from oddsmith.sources import Block

# A fit to m rows misses the optimum by a share of about parameters / m.
_ROWS_PER_PARAMETER = 800
_LEAST_ROWS_PER_PARAMETER = 20
_WORTH_SAMPLING = 400_000  # the cost of a pass
_PILOT_ROWS = 1000


def null_parameters(problem: Problem, terms: Terms) -> Floats:
    parameters = np.zeros(problem.shape)
    if problem.lead:
        parameters[: problem.lead] = problem.family.null_intercepts(problem.totals)
        (offset,) = problem.source.sum(_total_offset)
        if np.ndim(offset):
            mean = offset / problem.totals.sum()
            parameters[: problem.lead] -= mean - mean.mean() if len(mean) > 1 else mean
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
        point = problem.evaluate(terms.feasible(guess))
        if point.loss < _entropy(problem.totals) and _is_finite(point):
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
    if found := problem.design.first_not_finite():
        raise NotFiniteError(*found)


def sample_of(problem: Problem) -> Problem | None:
    """A weighted sample whose fit is close to the whole one, if that would save time.

    It takes more of the rare classes, and all rows that are unusual in an almost constant column.
    """
    design, totals = problem.design, problem.totals
    size = min(_ROWS_PER_PARAMETER * problem.size + 10_000, design.n_rows // 8)
    if (
        problem.pass_cost < _WORTH_SAMPLING
        or size < _LEAST_ROWS_PER_PARAMETER * problem.size
        or design.n_dense < design.n_columns
    ):
        return None
    rates = _class_quotas(totals / totals.sum() * design.n_rows, size) / totals
    pilot = design.pilot(_PILOT_ROWS)
    rare = (
        np.count_nonzero(
            pilot != np.median(pilot[:: max(1, len(pilot) // 15)][:15], axis=0), axis=0
        )
        < 3
    )
    unusual = _unusual_rows(problem, rare, size) if rare.any() else None

    def sample(block: Block) -> Block:
        chosen = np.empty(block.design.n_rows, bool)
        draw(block.outcome, block.weight, rates, chosen)
        if unusual is not None:
            chosen[unusual] = True
        rows = np.flatnonzero(chosen)
        taken = block.rows(rows)
        weight = np.maximum(taken.weighted(np.ones(len(rows))), 1 / rates[taken.outcome])
        if unusual is not None:
            weight[np.searchsorted(rows, unusual)] = (
                block.weight[unusual] if block.weight.size else 1.0
            )
        return Block(taken.design, taken.outcome, weight, taken.offset)

    sampled = problem.on(problem.source.map(sample))
    sampled.centre = problem.centre
    return sampled if sampled.totals.all() else None


def _class_quotas(counts: Floats, size: int) -> Floats:
    """Rows to take of each class: equal numbers, but what a small class lacks goes to the rest."""
    quotas, left = np.empty(len(counts)), float(size)
    for done, label in enumerate(np.argsort(counts)):
        quotas[label] = min(counts[label], left / (len(counts) - done))
        left -= quotas[label]
    return quotas


def _unusual_rows(problem: Problem, rare: Array, most: int) -> Array | None:
    """The rows that differ from the usual value in any of the rare columns."""
    design = problem.design
    mixture = (rare * np.random.default_rng(0).uniform(1, 2, len(rare)))[:, None]
    usual = float(design.centre() @ mixture[:, 0])

    def visit(block: Block) -> tuple[list[Array]]:
        return ([abs(block.design.product(mixture)[:, 0] - usual) > 1e-12 * abs(usual)],)

    rows = np.flatnonzero(np.concatenate(problem.source.sum(visit)[0]))
    return rows if len(rows) < most else None
