"""The same model, fitted again to a resample of its rows."""

import numpy as np

from oddsmith import solve
from oddsmith.arrays import Floats
from oddsmith.assessment.validation import Refitted
from oddsmith.fitting.methods import MAX_ITER, at_observed_rate
from oddsmith.fitting.settings import FOLDS
from oddsmith.fitting.tuning import choose_C, deal
from oddsmith.inference.sample import Sample
from oddsmith.shards import Held
from oddsmith.solve import Options, Penalty, Problem, Solution, Status
from oddsmith.solve.folds import grouped_folds
from oddsmith.sources import MemorySource

_OPTIONS = Options(max_iter=MAX_ITER)


def refit(sample: Sample, weight: Floats) -> Refitted | None:
    """Fit the encoded rows under new weights, where 0 leaves a row out. None if that fails.

    The encoding stays, since the outcome had no part in it. A cross-validated `C` is chosen anew,
    and a resample without a maximum gets the remedy that `method="auto"` gives.
    """
    state, setup = sample.state, sample.setup
    drawn = np.flatnonzero(weight)
    block = setup.block.rows(drawn).with_weight(weight[drawn])
    problem = setup.problem.on(MemorySource(block))
    if np.count_nonzero(problem.totals) < 2:
        return None

    def penalised(penalty: Penalty, folds: int | None) -> Solution:
        if folds is not None:
            k = problem.family.n_classes
            if (groups := _groups(sample)) is None:
                dealt = deal(Held([block]), k, folds)
            else:
                n_groups = len(np.unique(groups[drawn]))
                dealt = grouped_folds(Held([(block, groups[drawn])]), k, n_groups, folds)
            penalty = penalty.at(choose_C(problem, dealt, penalty)[0])
        return solve.solve(problem, penalty, _OPTIONS)

    is_maximum = False
    if (given := state.penalty) is not None:
        penalty = Penalty(given.C, given.l1_ratio, scale=given.scales[setup.positions])
        solution = penalised(penalty, given.folds)
    elif state.method == "firth":
        solution = _firth(problem, sample.solution is not sample.optimum)
    elif (solution := solve.solve(problem, options=_OPTIONS, guess=sample.parameters)).separation:
        if state.outcome.family == "ordinal":
            solution = penalised(Penalty(scale=setup.scales()), FOLDS)
        else:
            solution = _firth(problem, recentred=True)
    else:
        is_maximum = True
    return Refitted(solution, is_maximum) if solution.status is Status.CONVERGED else None


def _groups(sample: Sample) -> np.ndarray | None:
    """What must share a fold: a cluster, or the copies of one observation."""
    training, block = sample.training, sample.setup.block
    if training.clusters is not None:
        return training.clusters
    stand_for_many = block.weight.size and not training.is_survey
    return None if stand_for_many else np.arange(block.design.n_rows)


def _firth(problem: Problem, recentred: bool) -> Solution:
    solution = solve.solve_firth(problem, _OPTIONS)
    return at_observed_rate(solution, problem, _OPTIONS) if recentred else solution
