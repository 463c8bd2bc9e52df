"""How well a model fits its training rows, and how those rows fall among the levels."""

from operator import attrgetter

import numpy as np

from oddsmith import solve
from oddsmith.arrays import Array, Floats
from oddsmith.inference.engine import Setup
from oddsmith.inference.sample import Sample
from oddsmith.model.state import Statistics
from oddsmith.sources import Block
from oddsmith.tables.responses import Response
from oddsmith.tables.training import Training


def statistics(
    training: Training, setup: Setup, loss: float, n_parameters: int | None
) -> Statistics:
    null, (saturated, log_arrangements) = _null_loss(setup), _trials_terms(training)
    return Statistics(
        n_rows=training.n_rows,
        n_observations=float(training.n_observations),
        class_counts=tuple(setup.problem.totals.tolist()),
        log_likelihood=log_arrangements - loss,
        n_parameters=None if training.is_survey else n_parameters,
        deviance=max(0.0, 2 * (loss - saturated)),
        null_deviance=max(0.0, 2 * (null - saturated)),
        mcfadden_r2=1 - loss / null,
    )


def _null_loss(setup: Setup) -> float:
    """With no terms, but with the model's intercept and offset."""
    problem = setup.problem
    if not setup.encoding.offsets:
        totals = problem.totals
        shares = totals / totals.sum() if problem.lead else np.full(len(totals), 1 / len(totals))
        return -float(totals @ np.log(shares))
    empty = problem.on(problem.source.map(lambda block: block.without_columns(block.offset)))
    if not problem.lead:
        return float(empty.evaluate(np.zeros(empty.shape)).loss)
    return float(solve.solve(empty, options=solve.Options(1e-14)).loss)


def _trials_terms(training: Training) -> tuple[float, float]:
    """The loss with a probability for each row, and the binomial coefficients' log-likelihood.

    Only a row of trials can fail to fit exactly.
    """

    def visit(response: Response) -> tuple[float, float]:
        codes, weight = np.asarray(response.table_rows), np.asarray(response.rows.weight)
        saturated = -float(weight @ np.log(weight / np.bincount(codes, weight)[codes]))
        return saturated, response.log_arrangements

    return training.responses.sum(visit, is_narrow=True) if training.outcome.trials else (0.0, 0.0)


def tallies(training: Training, setup: Setup) -> dict[str, Floats]:
    """For each term made of categories alone: observations by combination of levels, and class.

    A survey's are counted without its weights, as a paper reports them.
    """
    encoding, k = setup.encoding, len(training.outcome.levels)
    weight = _unweighted if training.is_survey else attrgetter("rows.weight")
    terms = [t for t in encoding.terms if len(encoding.categoricals(t)) == len(t.factors)]
    found = dict(zip(map(encoding.label, terms), setup.cell_counts(terms, weight), strict=True))
    if not training.is_survey:
        return found
    (totals,) = training.responses.sum(lambda x: (np.bincount(x.classes, weight(x), k),), True)
    return {"": totals[None].astype(np.float64)} | found


def _unweighted(response: Response) -> Floats | None:
    if (trials := response.outcome.trials) is None:
        return None
    codes, weight = np.asarray(response.table_rows), np.asarray(response.rows.weight)
    shares = weight / np.bincount(codes, weight)[codes]
    return np.asarray(np.round(response.rows.columns[trials] * shares))


def tjur_r2(sample: Sample) -> float | None:
    """The events' mean predicted probability, less the non-events'."""
    if sample.state.outcome.family != "binary":
        return None
    problem, solution = sample.setup.problem, sample.solution

    def visit(block: Block) -> tuple[Array]:
        fitted = problem.family.probabilities(
            block.predictors(solution.coefficients), solution.intercepts
        )
        return (np.bincount(block.outcome, block.weighted(fitted[:, 1]), 2) + 0.0,)

    without, with_event = problem.source.sum(visit)[0] / problem.totals
    return float(with_event - without)
