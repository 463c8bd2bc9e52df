"""Errors that hold without the model's assumptions: HC0 to HC3, for clusters and for surveys."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.inference.engine import Piece
from oddsmith.inference.influence import binary_influences, corrected
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.scores import Loadings, row_terms
from oddsmith.inference.spread import Score, row_units, spread
from oddsmith.model.state import Errors
from oddsmith.sources import Block
from oddsmith.tables.training import Training
from oddsmith.threads import single_threaded_blas

_POWERS = {"HC2": 0.5, "HC3": 1.0}


def sandwich(likelihood: Likelihood, training: Training, errors: Errors) -> Floats:
    """The covariance in the likelihood's coordinates."""
    n, size = training.n_observations, likelihood.size
    if n <= size:
        raise OddsmithError(
            f"Sandwich errors are made from residuals, and {n:,.12g} rows leave none for {size:,} "
            "parameters. Use fewer terms, or give one row for each observation."
        )
    power = _POWERS.get(errors.kind, 0.0)
    with single_threaded_blas():
        meat = _meat(likelihood, training, power)
    if errors.kind == "HC1":
        meat *= (n - 1 if errors.cluster or errors.survey else n) / (n - size)
    if not power and (errors.cluster or errors.survey):
        n_units = training.n_clusters or training.n_rows
        meat *= n_units / (n_units - 1)
    if likelihood.is_firth:
        # Where a level has one class only, its residuals are alike and show no variance at all.
        effects, axes = np.linalg.eigh(meat)
        meat = axes * np.maximum(effects, 1.0) @ axes.T
    return np.asarray(likelihood.root @ meat @ likelihood.root.T)


def _meat(likelihood: Likelihood, training: Training, power: float) -> Floats:
    """The whitened scores' covariance."""
    problem, root, frequencies = likelihood.problem, likelihood.root, training.roles.weights

    def loadings(block: Block) -> tuple[Loadings, Loadings | None]:
        scores, roots = row_terms(likelihood, block, with_roots=power > 0)
        return scores, roots if power else None

    def whitened(scores: Floats, roots: Floats | None) -> Floats:
        return corrected(likelihood, scores, roots, power)[0]

    def of_binary_rows(piece: Piece, block: Block) -> tuple[Floats]:
        _, weight, copies = row_units(piece, block, frequencies)
        residuals = binary_influences(likelihood, block, weight, power)[0]
        return (block.design.gram(copies * residuals**2, problem.centre),)

    if problem.family.n_classes > 2 or training.n_clusters or training.outcome.trials:
        return spread(likelihood, training, Score(likelihood.size, power > 0, loadings, whitened))
    (gram,) = likelihood.sum(of_binary_rows, problem.design.gram_cost() / problem.shape[0] ** 2)
    return np.asarray(root.T @ gram[1 - problem.lead :, 1 - problem.lead :] @ root)
