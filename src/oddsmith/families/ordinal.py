"""Ordered classes with proportional odds.

With u and l the log-odds of reaching a row's class and of passing it, the row's probability is
sigmoid(u) sigmoid(-l) (1 - exp(l - u)). The first two factors are binary likelihoods, and the third
depends on the intercepts alone.
"""

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.families.base import NEVER, Family, Gram, Margins
from oddsmith.kernels.links import Link, OrdinalLoss
from oddsmith.probabilities import between_cuts, log_sigmoid
from oddsmith.sources import Block

_CUTS_AT_ONCE = 16
_SLIVER = 1e-11


class Ordinal(Family):
    memo_rows = 2

    def __init__(self, n_classes: int) -> None:
        self.n_classes, self.n_intercepts = n_classes, n_classes - 1

    def probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        return np.ascontiguousarray(between_cuts(products[:, 0], -intercepts[:, 0]).T)

    def log_probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        reach, beyond, constant = self.by_class(intercepts).T
        return np.asarray(
            log_sigmoid(products + reach) + log_sigmoid(-products - beyond) + constant
        )

    def by_class(self, intercepts: Floats) -> Floats:
        """(classes, 3): the intercepts of u and of l, and the third factor's logarithm."""
        cuts = _between(np.inf, intercepts[:, 0], -np.inf)
        return np.column_stack([cuts[:-1], cuts[1:], np.log(-np.expm1(np.diff(cuts)))])

    def null_intercepts(self, totals: Floats) -> Floats:
        above = np.cumsum(totals[::-1])[::-1]
        return np.asarray(np.log(above[1:] / np.cumsum(totals)[:-1])[:, None])

    def loss_link(self, block: Block, intercepts: Floats, memo: Floats) -> Link:
        cuts = _between(np.inf, intercepts[:, 0] - intercepts[0], -np.inf)
        return OrdinalLoss(block.outcome, memo, cuts)

    def intercept_terms(self, intercepts: Floats, totals: Floats) -> tuple[float, Floats, Floats]:
        gaps, inner = intercepts[:-1, 0] - intercepts[1:, 0], totals[1:-1]
        if not (gaps > 0).all():
            return np.inf, np.zeros_like(intercepts), np.zeros((len(intercepts), len(intercepts)))
        share = -np.expm1(-gaps)
        slopes = inner * np.exp(-gaps) / share
        # Each gap joins two neighbouring intercepts.
        size, bends = len(intercepts), slopes / share
        gradient, hessian = np.zeros(size), np.zeros(size * size)
        gradient[:-1] -= slopes
        gradient[1:] += slopes
        hessian[1 :: size + 1] = hessian[size :: size + 1] = -bends
        hessian[: -1 : size + 1] += bends
        hessian[size + 1 :: size + 1] += bends
        return -float(inner @ np.log(share)), gradient[:, None], hessian.reshape(size, size)

    def curvatures(self, block: Block, memo: Floats) -> Floats:
        return memo[:1] + memo[1:]

    def intercept_curvatures(self, block: Block, memo: Floats) -> Floats:
        below, above = (np.bincount(block.outcome, side, self.n_classes) for side in memo)
        return np.asarray(below[1:] + above[:-1])

    def hessian_parts(
        self, block: Block, memo: Floats, gram: Gram, centre: Floats, factors: Floats | float
    ) -> tuple[Floats, ...]:
        memo = memo * factors
        crossed = []
        for start in range(0, self.n_intercepts, _CUTS_AT_ONCE):
            cuts = np.arange(start, min(start + _CUTS_AT_ONCE, self.n_intercepts), dtype=np.int16)
            at_cut = memo[0] * (block.outcome == cuts[:, None] + 1)
            at_cut += memo[1] * (block.outcome == cuts[:, None])
            crossed.append(block.design.transposed_product(at_cut))
        corner = self.intercept_curvatures(block, memo)
        side = np.hstack(crossed) - np.outer(centre, corner)
        return corner, side, gram(memo[0] + memo[1])[1:, 1:]

    def hessian(self, *parts: Floats) -> Floats:
        corner, side, body = parts
        return np.block([[np.diag(corner), side.T], [side, body]])

    def margins(self, outcome: Array) -> Margins:
        rises, falls = np.flatnonzero(outcome > 0), np.flatnonzero(outcome < self.n_intercepts)
        gaining = np.repeat([0, -1], [len(rises), len(falls)])
        cut = np.concatenate((outcome[rises] - 1, outcome[falls]))
        return Margins(np.concatenate((rises, falls)), gaining, -1 - gaining, cut)

    def restricted(self, n_classes: int) -> Family:
        return Ordinal(n_classes)

    def widen(self, parameters: Floats, lead: int, present: Array) -> Floats:
        fitted = parameters[: present.sum() - 1, 0]
        cuts = _between(fitted[0] - NEVER, fitted, fitted[-1] + NEVER)[present.cumsum()[:-1]]
        cuts -= _SLIVER * (~present).cumsum()[:-1]  # cuts must fall strictly
        return np.concatenate((cuts[:, None], parameters[len(fitted) :]))


def _between(first: float, values: Floats, last: float) -> Floats:
    return np.concatenate(([first], values, [last]))
