"""Fits along a sequence of penalties, and their cross-validation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.solve.descent import Status
from oddsmith.solve.folds import Choice, Fold
from oddsmith.solve.penalty import Penalty
from oddsmith.solve.problem import Problem
from oddsmith.solve.solution import Solution
from oddsmith.solve.solver import DEFAULTS, Options, solve, solve_path
from oddsmith.sources import Block

# Ridge has no C at which every coefficient is zero; this takes its place, as in glmnet.
_LEAST_L1_RATIO = 1e-3


def default_Cs(problem: Problem, penalty: Penalty, count: int) -> Floats:
    """From the last C that leaves the model empty to 10,000 times that (100 on wide data)."""
    columns = problem.design.n_columns
    lasso = replace(penalty, C=1.0, l1_ratio=1.0).terms(problem.lead, columns).kinks
    assert lasso
    weights = lasso.lasso[problem.lead :]
    empty = solve(problem, replace(penalty, C=1e-200, l1_ratio=1.0))
    gradient = problem.evaluate(empty.parameters(problem.lead)).gradient[problem.lead :]
    pressure = np.divide(abs(gradient), weights, out=np.zeros_like(gradient), where=weights > 0)
    first = max(penalty.l1_ratio, _LEAST_L1_RATIO) / (pressure.max(initial=0.0) or 1.0)
    span = 1e4 if problem.design.n_rows > columns else 1e2
    if penalty.l1_ratio < _LEAST_L1_RATIO:
        span *= 100
    return np.geomspace(first * (1 - 1e-12), first * span, count)


@dataclass(frozen=True)
class HeldOut:
    """One fit of a cross-validation, with its mean loss on the test rows."""

    fold: int
    penalty: int
    solution: Solution
    loss: float


def cross_validate(
    problem: Problem,
    penalties: Sequence[Penalty],
    folds: Iterable[Fold],
    options: Options = DEFAULTS,
    judged: Problem | None = None,
) -> Iterator[HeldOut]:
    """Fit the path on each fold. Test rows are taken from `judged`, if their weights differ.

    Test rows of a class that the training rows lack are left out of the loss, which is NaN if that
    leaves none.
    """
    for number, (train_rows, test_rows) in enumerate(folds):
        train = _on_rows(problem, train_rows)
        seen = train.totals > 0
        test = _on_rows(judged or problem, test_rows, None if seen.all() else seen)
        solutions = (
            solve_path(train, penalties, options)
            if seen.sum() > 1
            else repeat(_certain(train), len(penalties))
        )
        test.rows_measured = 0.0
        for place, solution in enumerate(solutions):
            weight = test.totals.sum()
            loss = test.evaluate(solution.parameters(test.lead)).loss / weight if weight else np.nan
            yield HeldOut(number, place, solution, loss)


def _certain(problem: Problem) -> Solution:
    """The fit to rows of one class."""
    totals = np.where(problem.totals > 0, 1.0, 1e-12)
    coefficients = np.zeros((problem.design.n_columns, problem.shape[1]))
    return Solution(problem.family.null_intercepts(totals), coefficients, 0.0, Status.CONVERGED, 0)


def _on_rows(problem: Problem, choice: Choice, classes: Array | None = None) -> Problem:
    def choose(block: Block) -> Block:
        rows = choice(block) if callable(choice) else choice
        return block.rows(rows if classes is None else rows[classes[block.outcome[rows]]])

    return problem.on(problem.source.map(choose))


def best_penalty(scores: Floats, one_standard_error: bool = False) -> int:
    """The column with the highest mean, of scores by fold and penalty, strongest penalty first.

    By the one-standard-error rule it is the first that comes that close to the highest.
    """
    scores = scores[~np.isnan(scores).all(axis=1)]
    if not scores.size:
        raise OddsmithError(
            "No fold could be scored: none has test rows of a class that its training rows "
            "have. Give more rows, other folds, or a fixed C."
        )
    means = np.nan_to_num(scores.mean(axis=0), nan=-np.inf)
    best = int(np.argmax(means))
    if not one_standard_error or len(scores) < 2:
        return best
    return int(np.argmax(means >= means[best] - scores[:, best].std(ddof=1) / len(scores) ** 0.5))
