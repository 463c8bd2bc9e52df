"""The score test of proportional odds (Peterson and Harrell 1990).

It asks whether a separate slope at each cut would fit better. No larger model is fitted, so it
exists even where that model's estimates do not.
"""

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.sample import Sample
from oddsmith.inference.scores import Loadings, Score
from oddsmith.inference.spread import spread
from oddsmith.inference.term_tests import squared_distance, table_of_tests
from oddsmith.probabilities import sigmoid
from oddsmith.solve.linear import Cholesky
from oddsmith.solve.solver import working_on
from oddsmith.sources import Block

MOST_PARAMETERS = 4_000


def proportional_odds_test(sample: Sample) -> pl.DataFrame:
    """For all terms together, and then for each with the others kept proportional."""
    state = sample.state
    if state.outcome.family != "ordinal":
        raise OddsmithError(
            f"Only an ordinal fit assumes proportional odds, and this is {state.outcome.family}. "
            "Give `order` for an outcome with three or more levels."
        )
    state.need_errors("tests")
    likelihood, encoding = sample.likelihood, state.encoding
    n_cuts, n_columns = likelihood.lead, len(likelihood.columns)
    if n_cuts * (n_columns + 1) > MOST_PARAMETERS:
        raise OddsmithError(
            f"A slope for each of {n_columns:,} columns at each of {n_cuts:,} cuts is over the "
            f"test's limit of {MOST_PARAMETERS:,}. Merge some levels of the outcome."
        )
    with working_on(likelihood.problem):
        score, by_model, variance = _efficient_scores(sample)
    positions = np.repeat(sample.setup.positions[likelihood.columns], n_cuts - 1)
    results = []
    for span in [slice(0, encoding.n_columns), *encoding.spans]:
        own = np.flatnonzero((span.start <= positions) & (positions < span.stop))
        block = np.ix_(own, own)
        statistic = (
            squared_distance(score[own], variance[block], by_model[block]) if own.size else 0
        )
        results.append((statistic, len(own)))
    name = "robust score" if state.errors.is_robust else "score"
    terms = ["all terms", *map(encoding.label, encoding.terms)]
    return table_of_tests(terms, np.array(results, dtype=float), name)


def _efficient_scores(sample: Sample) -> tuple[Floats, Floats, Floats]:
    """The scores of the slopes' departures, net of the fitted parameters.

    Also their variance by the model, and the variance to use.
    """
    likelihood = sample.likelihood
    n_cuts, n_columns = likelihood.lead, len(likelihood.columns)
    score, information = likelihood.sum(
        lambda _, block: _sums(likelihood, block), likelihood.gram_work / n_cuts
    )
    # The wide model's parameters run through the cuts fastest.
    fitted = np.zeros((len(score), n_cuts + n_columns))
    fitted[:n_cuts, :n_cuts] = np.eye(n_cuts)
    fitted[n_cuts:, n_cuts:] = np.repeat(np.eye(n_columns), n_cuts, axis=0)
    departing = np.arange(len(score)).reshape(-1, n_cuts)[1:, 1:].ravel()
    crossed = fitted.T @ information
    explained = Cholesky(crossed @ fitted, jitter=0.0).solve(crossed[:, departing])
    net = np.eye(len(score))[:, departing] - fitted @ explained
    variance = by_model = net.T @ information @ net

    def terms(predictors: Floats, outcome: Array) -> tuple[Loadings, None]:
        residuals = _slopes(likelihood, predictors, outcome)[0].T[:, None]
        return Loadings(residuals, residuals), None

    if sample.state.errors.is_robust:
        meat = spread(likelihood, sample.training, Score(len(score), 0, terms))
        variance = net.T @ meat @ net
    return score @ net, by_model, variance


def _slopes(likelihood: Likelihood, predictors: Floats, outcome: Array) -> tuple[Floats, ...]:
    """By cut and row: the score, the expected information, and that shared with the next cut."""
    odds = likelihood.parameters[: likelihood.lead] + predictors.T
    density = sigmoid(odds) * sigmoid(-odds)
    fitted = np.maximum(likelihood.probabilities(predictors).T, 1e-300)
    above, below = density / fitted[1:], density / fitted[:-1]
    cuts = np.arange(likelihood.lead)[:, None]
    score = above * (outcome == cuts + 1) - below * (outcome == cuts)
    return score, density * (above + below), -above[:-1] * density[1:]


def _sums(likelihood: Likelihood, block: Block) -> tuple[Floats, Floats]:
    centre, n_cuts = likelihood.problem.centre, likelihood.lead
    slopes = _slopes(likelihood, likelihood.predictors(block), block.outcome)
    scores, own, shared = map(block.weighted, slopes)
    totals = scores.sum(axis=1)
    score = np.vstack([totals, block.design.transposed_product(scores) - np.outer(centre, totals)])
    information = np.zeros((*score.shape, *score.shape))
    for k in range(n_cuts):
        information[:, k, :, k] = block.design.gram(own[k], centre)
        if k:
            gram = -block.design.gram(-shared[k - 1], centre)
            information[:, k, :, k - 1] = information[:, k - 1, :, k] = gram
    return score.ravel(), information.reshape(score.size, -1)
