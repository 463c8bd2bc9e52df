"""Errors that hold without the model's assumptions: HC0 to HC3, for clusters and for surveys."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.inference.influence import Units, binary_influences, influences
from oddsmith.inference.likelihood import Likelihood
from oddsmith.model.state import Errors
from oddsmith.sources import Block
from oddsmith.tables.training import Training
from oddsmith.threads import single_threaded_blas

_POWERS = {"HC2": 0.5, "HC3": 1.0}


def independent_units(training: Training) -> Units:
    """Clusters, or else the table's rows, each as often as its frequency weight says."""
    rows, codes = training.response.rows, training.table_rows
    weight = np.ones(rows.n) if rows.weight is None else rows.weight
    if training.clusters is not None:
        return Units(training.clusters, weight, np.ones(training.clusters.max() + 1))
    copies = np.ones(training.n_rows)
    if training.roles.weights is not None:
        repeats = rows.columns[training.roles.weights]
        copies[slice(None) if codes is None else codes] = repeats
        weight = weight / repeats
    return Units(codes, weight, copies)


def sandwich(likelihood: Likelihood, training: Training, errors: Errors) -> Floats:
    """The covariance in the likelihood's coordinates."""
    units, n, size = independent_units(training), training.n_observations, likelihood.size
    if n <= size:
        raise OddsmithError(
            f"Sandwich errors are made from residuals, and {n:,.12g} rows leave none for {size:,} "
            "parameters. Use fewer terms, or give one row for each observation."
        )
    power = _POWERS.get(errors.kind, 0.0)
    with single_threaded_blas():
        meat = _meat(likelihood, units, power)
    if errors.kind == "HC1":
        meat *= (n - 1 if errors.cluster or errors.survey else n) / (n - size)
    if not power and (errors.cluster or errors.survey):
        meat *= len(units.copies) / (len(units.copies) - 1)
    if likelihood.is_firth:
        # Where a level has one class only, its residuals are alike and show no variance at all.
        effects, axes = np.linalg.eigh(meat)
        meat = axes * np.maximum(effects, 1.0) @ axes.T
    return np.asarray(likelihood.root @ meat @ likelihood.root.T)


def _meat(likelihood: Likelihood, units: Units, power: float) -> Floats:
    """The whitened scores' covariance."""
    problem, root = likelihood.problem, likelihood.root

    def of_units(block: Block, units: Units) -> Floats:
        meat = np.zeros_like(root)
        for members, scores, _ in influences(likelihood, block, units, power):
            scores *= np.sqrt(units.copies[members, None])
            meat += scores.T @ scores
        return meat

    def of_binary_rows(block: Block) -> tuple[Floats]:
        _, weight, copies = units.at(block.place)
        residuals = binary_influences(likelihood, block, weight, power)[0]
        return (block.design.gram(copies * residuals**2, problem.centre),)

    if units.codes is not None:
        return of_units(likelihood.block, units)
    work = problem.design.gram_cost() / problem.shape[0] ** 2
    if problem.family.n_classes > 2:
        return problem.source.sum(lambda block: (of_units(block, units.at(block.place)),), work)[0]
    (gram,) = problem.source.sum(of_binary_rows, work)
    return np.asarray(root.T @ gram[1 - problem.lead :, 1 - problem.lead :] @ root)
