"""Errors that hold without the model's assumptions: HC0 to HC3, for clusters and for surveys."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.inference.engine import Piece
from oddsmith.inference.influence import binary_influences, corrected
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.scores import model_score
from oddsmith.inference.spread import row_units, spread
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
    power, factor = _POWERS.get(errors.kind, 0.0), 1.0
    if errors.kind == "HC1":
        factor *= (n - 1 if errors.cluster or errors.survey else n) / (n - size)
    if not power and (errors.cluster or errors.survey):
        n_units = training.n_clusters or training.n_rows
        factor *= n_units / (n_units - 1)
    with single_threaded_blas():
        meat, is_whitened = _meat(likelihood, training, power)
    meat *= factor
    if likelihood.is_firth:
        # Where a level has one class only, its residuals are alike and show no variance at all.
        whitened = meat if is_whitened else likelihood.root.T @ meat @ likelihood.root
        effects, axes = np.linalg.eigh(whitened)
        meat, is_whitened = axes * np.maximum(effects, 1.0) @ axes.T, True
    bread = likelihood.root if is_whitened else likelihood.inverse
    return np.asarray(bread @ meat @ bread.T)


def _meat(likelihood: Likelihood, training: Training, power: float) -> tuple[Floats, bool]:
    """The scores' covariance, and whether they are whitened."""
    # The root is itself a sum, so it must be made here and not where the rows lie.
    problem, root, frequencies = likelihood.problem, likelihood.root, training.roles.weights

    def whitened(scores: Floats, roots: Floats | None) -> Floats:
        return scores @ root if roots is None else corrected(root, scores, roots, power)[0]

    def of_binary_rows(piece: Piece, block: Block) -> tuple[Floats]:
        block, units = row_units(piece, block, frequencies)
        residuals = binary_influences(likelihood, block, power)[0]
        return (block.design.gram(units.copies * residuals**2, problem.centre),)

    if problem.family.n_classes > 2 or training.n_clusters or training.outcome.trials:
        score = model_score(likelihood, with_roots=power > 0)
        # Few clusters leave some directions no variance, which rounding must not hide.
        whitens = power > 0 or 0 < training.n_clusters <= likelihood.size
        return spread(likelihood, training, score, whitened if whitens else None), whitens
    (gram,) = likelihood.sum(of_binary_rows, likelihood.gram_work)
    return gram[1 - problem.lead :, 1 - problem.lead :], False
