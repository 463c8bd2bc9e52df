"""How well a model fits its training rows, and how those rows fall among the levels."""

import math

import numpy as np

from oddsmith import solve
from oddsmith.arrays import Floats
from oddsmith.design import table_design
from oddsmith.inference.engine import Setup
from oddsmith.inference.sample import Sample
from oddsmith.model.state import Statistics
from oddsmith.sources import Block, MemorySource
from oddsmith.tables.training import Training


def statistics(
    training: Training, setup: Setup, loss: float, n_parameters: int | None
) -> Statistics:
    null, saturated = _null_loss(setup), _saturated_loss(training)
    return Statistics(
        n_rows=training.n_rows,
        n_observations=float(training.n_observations),
        class_counts=tuple(setup.problem.totals.tolist()),
        log_likelihood=training.response.log_arrangements - loss,
        n_parameters=None if training.is_survey else n_parameters,
        deviance=max(0.0, 2 * (loss - saturated)),
        null_deviance=max(0.0, 2 * (null - saturated)),
        mcfadden_r2=1 - loss / null,
    )


def _null_loss(setup: Setup) -> float:
    """With no terms, but with the model's intercept and offset."""
    problem, block = setup.problem, setup.block
    if not block.offset.size:
        totals = problem.totals
        shares = totals / totals.sum() if problem.lead else np.full(len(totals), 1 / len(totals))
        return -float(totals @ np.log(shares))
    bare = Block(table_design([], len(block.offset)), block.outcome, block.weight, block.offset)
    empty = problem.on(MemorySource(bare))
    if not problem.lead:
        return float(empty.evaluate(np.zeros(empty.shape)).loss)
    return float(solve.solve(empty, options=solve.Options(1e-14)).loss)


def _saturated_loss(training: Training) -> float:
    """With a probability for each row. Only a row of trials can then fail to fit exactly."""
    codes, weight = training.table_rows, training.response.rows.weight
    if codes is None or weight is None:
        return 0.0
    return -float(weight @ np.log(weight / np.bincount(codes, weight)[codes]))


def tallies(training: Training, setup: Setup) -> dict[str, Floats]:
    """For each term made of categories alone: observations by combination of levels, and class.

    A survey's are counted without its weights, as a paper reports them.
    """
    encoding, response = setup.encoding, training.response
    weight, k = response.rows.weight, len(response.outcome.levels)
    if weight is not None and (survey := training.roles.sampling_weights) is not None:
        counted = np.ones(len(weight))
        if response.outcome.trials:
            scaled = weight / response.rows.columns[survey]
            counted = response.rows.columns[response.outcome.trials] * scaled
            codes = np.asarray(training.table_rows)
            counted = np.round(counted / np.bincount(codes, scaled)[codes])
        weight = counted
    found = (
        {"": np.bincount(response.classes, weight, k)[None].astype(float)}
        if training.is_survey
        else {}
    )
    for term in encoding.terms:
        sizes = [len(factor.levels) for _, factor in encoding.categoricals(term)]
        if len(sizes) == len(term.factors):
            cells = encoding.cells(term, setup.values) * np.int64(k) + response.classes
            counts = np.bincount(cells, weight, math.prod(sizes) * k)
            found[encoding.label(term)] = counts.reshape(-1, k).astype(float)
    return found


def tjur_r2(sample: Sample) -> float | None:
    """The events' mean predicted probability, less the non-events'."""
    if sample.state.outcome.family != "binary":
        return None
    block = sample.setup.block
    sums = np.bincount(block.outcome, block.weighted(sample.probabilities()[:, 1]))
    without, with_event = sums / sample.setup.problem.totals
    return float(with_event - without)
