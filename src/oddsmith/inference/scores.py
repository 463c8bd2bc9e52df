"""Each row's score and information, in a `Likelihood`'s coordinates, for every family."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.likelihood import Likelihood
from oddsmith.probabilities import sigmoid


class Loadings(NamedTuple):
    """Some vectors for each row, without the row's values: (rows, vectors, entries).

    A vector is its entries for the intercepts, then the row's values times each of `products`.
    """

    intercepts: Floats
    products: Floats

    def expand(self, values: Floats, factors: Floats) -> Floats:
        """The whole vectors of rows that have these `values`, times their `factors`."""
        intercepts, products = (part * factors[:, None, None] for part in self)
        slopes = values[:, None, :, None] * products[:, :, None, :]
        return np.concatenate([intercepts, slopes.reshape(*products.shape[:2], -1)], axis=2)

    def summed(self, values: Floats, factors: Floats, n_runs: int) -> Floats:
        """`expand`, for one vector a row, summed over so many equal runs of rows."""
        if n_runs == len(values):
            return self.expand(values, factors)[:, 0]
        factors = factors.reshape(n_runs, -1, 1)
        intercepts, products, values = (x.reshape(*factors.shape[:2], -1) for x in (*self, values))
        slopes = (values.mT @ (products * factors)).reshape(n_runs, -1)
        return np.hstack([(factors.mT @ intercepts)[:, 0], slopes])


class Score(NamedTuple):
    """`terms` takes some rows' linear predictors and classes.

    It gives their scores, of `size` entries, and `n_roots` vectors each whose outer products sum
    to a row's information.
    """

    size: int
    n_roots: int
    terms: Callable[[Floats, Array], tuple[Loadings, Loadings | None]]


Finish = Callable[[Floats, Floats | None], Floats]


def model_score(likelihood: Likelihood, with_roots: bool) -> Score:
    """That of one observation."""
    k, is_ordinal = likelihood.problem.family.n_classes, likelihood.lead > 1
    terms = partial(_ordinal if is_ordinal else _unordered, likelihood, with_roots)
    return Score(likelihood.size, with_roots * (3 if is_ordinal else 1 if k == 2 else k), terms)


def _unordered(
    likelihood: Likelihood, with_roots: bool, predictors: Floats, outcome: Array
) -> tuple[Loadings, Loadings | None]:
    fitted = likelihood.probabilities(predictors)
    is_binary = fitted.shape[1] == 2
    classes = np.array([1]) if is_binary else likelihood.classes
    n_intercepts = likelihood.lead * len(classes)
    scores = ((outcome[:, None] == classes) - fitted[:, classes])[:, None]
    if not with_roots:
        return Loadings(scores[..., :n_intercepts], scores), None
    if is_binary:
        roots = np.sqrt(fitted[:, :1] * fitted[:, 1:])[:, None]
    else:
        unit = np.eye(fitted.shape[1])[:, classes]
        roots = np.sqrt(fitted)[:, :, None] * (unit - fitted[:, None, classes])
    return Loadings(scores[..., :n_intercepts], scores), Loadings(roots[..., :n_intercepts], roots)


def _ordinal(
    likelihood: Likelihood, with_roots: bool, predictors: Floats, outcome: Array
) -> tuple[Loadings, Loadings | None]:
    """A row's likelihood has three factors: for the cut below it, the cut above, and their gap."""
    cuts = np.concatenate([[np.inf], likelihood.parameters[: likelihood.lead, 0], [-np.inf]])
    reach, exceed = predictors[:, 0] + cuts[outcome], predictors[:, 0] + cuts[outcome + 1]
    below, above, gap = sigmoid(-reach), sigmoid(exceed), (1 / np.expm1(-np.diff(cuts)))[outcome]

    def loadings(on_below: list[Any], on_above: list[Any], on_products: list[Any]) -> Loadings:
        """Each list has an entry for each vector."""
        rows, shape = np.arange(len(outcome)), (len(outcome), len(on_below))
        on_cuts, products = np.zeros((*shape, len(cuts))), np.empty((*shape, 1))
        for v, parts in enumerate(zip(on_below, on_above, on_products, strict=True)):
            on_cuts[rows, v, outcome], on_cuts[rows, v, outcome + 1], products[:, v, 0] = parts
        return Loadings(on_cuts[..., 1:-1], products)

    scores = loadings([below + gap], [-above - gap], [below - above])
    if not with_roots:
        return scores, None
    low, high, between = np.sqrt(
        [below * sigmoid(reach), above * sigmoid(-exceed), gap * (1 + gap)]
    )
    return scores, loadings([low, 0, between], [0, high, -between], [low, high, 0])
