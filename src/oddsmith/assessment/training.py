"""A fit's own rows, scored where they lie."""

from dataclasses import replace
from functools import partial

from oddsmith.arrays import Floats
from oddsmith.assessment.forecasts import Questions
from oddsmith.assessment.judged import Judged, Sampling, Scored
from oddsmith.assessment.observed import Observed
from oddsmith.assessment.stretches import check_size, memory_needed, scores_at_once
from oddsmith.inference.engine import Piece
from oddsmith.inference.sample import Sample
from oddsmith.shards import Budget, Held, divided
from oddsmith.shards.spill import Spilled
from oddsmith.sources.memory import threaded_product


def training_rows(sample: Sample, budget: Budget) -> Judged:
    """Without a limit of its own, it keeps to that of a streamed fit."""
    training, solution, roles = sample.training, sample.solution, sample.training.roles
    pieces, problem = sample.setup.pieces, sample.setup.problem
    questions, n = Questions(problem.family, solution.intercepts), problem.design.n_rows
    if isinstance(pieces, Spilled) and budget.given is None:
        budget = pieces.budget
    score = partial(_scored, solution.coefficients, training.is_survey)
    scored = pieces.map(score, range(len(pieces)))
    if not (scored.is_held and budget.holds(memory_needed(questions, n))):
        check_size(questions, n, budget, len(pieces) * pieces.is_remote)
        count = -(-n * problem.family.width // (len(pieces) * scores_at_once(budget)))
        if not scored.is_remote:
            scored = divided(scored.keep(), partial(_part, count), count, budget)
    elif training.clusters is not None:  # in their own order, on which a seeded bootstrap relies
        products, observed = scored.whole("Evaluation")
        scored = Held([Scored(products, replace(observed, clusters=training.clusters))])
    return Judged.of(
        questions,
        scored,
        n_rows=training.n_rows,
        sampling=Sampling(roles.weights, roles.sampling_weights, roles.cluster),
        budget=budget,
        is_training=True,
    )


def _scored(coefficients: Floats, is_survey: bool, piece: Piece, number: int) -> Scored:
    block = piece.block
    products = threaded_product(block.design, coefficients)
    observed = Observed.of(piece.response, is_survey, number)
    return Scored(products + block.offset if block.offset.size else products, observed)


def _part(count: int, whole: Scored, j: int) -> Scored:
    products, observed = whole
    rows = slice(j * len(products) // count, (j + 1) * len(products) // count)
    return Scored(products[rows], observed.take(rows))
