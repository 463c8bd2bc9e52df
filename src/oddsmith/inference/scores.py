"""Each row's score and information, in a `Likelihood`'s coordinates, for every family."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Array, Floats
from oddsmith.inference.likelihood import Likelihood
from oddsmith.sources import Block


class Loadings(NamedTuple):
    """Some vectors for each row, without the row's values: (rows, vectors, entries).

    A vector is its entries for the intercepts, then the row's values times each of `products`.
    """

    intercepts: Floats
    products: Floats

    def expand(self, rows: Array, values: Floats, factors: Floats) -> Floats:
        """The whole vectors of the rows that have these `values`, times their `factors`."""
        intercepts, products = (part[rows] * factors[:, None, None] for part in self)
        slopes = values[:, None, :, None] * products[:, :, None, :]
        return np.concatenate([intercepts, slopes.reshape(*products.shape[:2], -1)], axis=2)


def linear_predictors(likelihood: Likelihood, block: Block) -> Floats:
    return block.predictors(likelihood.parameters[likelihood.lead :])


def probabilities(likelihood: Likelihood, block: Block) -> Floats:
    lead, parameters = likelihood.lead, likelihood.parameters
    intercepts = parameters[:lead] if lead else np.zeros((1, parameters.shape[1]))
    return likelihood.problem.family.probabilities(linear_predictors(likelihood, block), intercepts)


def row_terms(likelihood: Likelihood, block: Block, with_roots: bool) -> tuple[Loadings, Loadings]:
    """One observation's score, and vectors whose outer products sum to its information."""
    if likelihood.lead > 1:
        return _ordinal(likelihood, block)
    fitted = probabilities(likelihood, block)
    is_binary = fitted.shape[1] == 2
    classes = np.array([1]) if is_binary else likelihood.classes
    unit = np.eye(fitted.shape[1])[:, classes]
    scores = (unit[block.outcome] - fitted[:, classes])[:, None]
    if not with_roots:
        roots = scores[:, :0]
    elif is_binary:
        roots = np.sqrt(fitted[:, :1] * fitted[:, 1:])[:, None]
    else:
        roots = np.sqrt(fitted)[:, :, None] * (unit - fitted[:, None, classes])
    n_intercepts = likelihood.lead * len(classes)
    return Loadings(scores[..., :n_intercepts], scores), Loadings(roots[..., :n_intercepts], roots)


def _ordinal(likelihood: Likelihood, block: Block) -> tuple[Loadings, Loadings]:
    """A row's likelihood has three factors: for the cut below it, the cut above, and their gap."""
    lead, outcome = likelihood.lead, block.outcome
    cuts = np.concatenate([[np.inf], likelihood.parameters[:lead, 0], [-np.inf]])
    predictors = linear_predictors(likelihood, block)[:, 0]
    reach, exceed = predictors + cuts[outcome], predictors + cuts[outcome + 1]
    gap = (1 / np.expm1(-np.diff(cuts)))[outcome]
    slopes = np.column_stack([expit(-reach), -expit(exceed), gap])
    curvatures = abs(slopes) * np.column_stack([expit(reach), expit(-exceed), 1 + gap])

    below, above = np.eye(lead + 1, lead, -1), np.eye(lead + 1, lead)
    on_cuts = np.stack([below, above, below - above], axis=1)[outcome]
    directions = Loadings(on_cuts, np.array([[1.0], [1.0], [0.0]]))
    scores = Loadings(*((slopes[:, :, None] * part).sum(axis=1)[:, None] for part in directions))
    return scores, Loadings(*(np.sqrt(curvatures)[:, :, None] * part for part in directions))
