"""Unordered classes, each with its own linear predictor."""

from functools import cached_property

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.families.base import NEVER, Family, Forms, Gram, Margins
from oddsmith.kernels.links import GIVEN, Link, MultinomialLoss, Product
from oddsmith.probabilities import log_softmax, softmax
from oddsmith.sources import Block

_VALUES_AT_ONCE = 1 << 17


class Multinomial(Family):
    """A row's Hessian is the sum over pairs of classes of p_k p_l (e_k - e_l)(e_k - e_l)'.

    Diagonals are made from that sum, since p(1 - p) is lost to rounding where p is near 1.
    """

    def __init__(self, n_classes: int) -> None:
        self.n_classes = self.width = self.memo_rows = n_classes
        self.n_grams = n_classes * (n_classes - 1) // 2

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(self.width, 1)

    def probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        return softmax((products + intercepts[0]).T).T

    def log_probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        return log_softmax((products + intercepts[0]).T).T

    def null_intercepts(self, totals: Floats) -> Floats:
        logs = np.log(totals[None, :])
        return np.asarray(logs - logs.mean())

    def loss_link(self, block: Block, intercepts: Floats, memo: Floats) -> Link:
        return MultinomialLoss(block.outcome, memo)

    def curvatures(self, block: Block, memo: Floats) -> Floats:
        return block.weighted(memo * np.maximum(1 - memo, 0))

    def hessian_parts(
        self, block: Block, memo: Floats, gram: Gram, centre: Floats, factors: Floats | float
    ) -> tuple[Floats, ...]:
        weighted = block.weighted(memo * factors)
        first, second = self._pairs
        if block.design.is_dense and self.width > max(8, 2 * block.design.n_columns):
            return (_all_pairs(block, memo, centre, factors)[first, :, second],)
        return (
            np.array([gram(weighted[k] * memo[m]) for k, m in zip(first, second, strict=True)]),
        )

    def hessian(self, *parts: Floats) -> Floats:
        size, classes = parts[0].shape[1], np.arange(self.width)
        first, second = self._pairs
        hessian = np.zeros((size, self.width, size, self.width))
        hessian[:, first, :, second] = hessian[:, second, :, first] = -parts[0]
        hessian[:, classes, :, classes] = -np.einsum("ikjl->kij", hessian)
        return hessian.reshape(size * self.width, -1)

    def determinant_link(self, block: Block, memo: Floats, forms: Forms, inverse: Floats) -> Link:
        """Each pair of classes adds the slope of p_k p_l, times its contrast's quadratic form."""
        size = len(inverse) // self.width
        by_class = inverse.reshape(size, self.width, size, self.width).transpose(1, 3, 0, 2)
        shares = np.zeros_like(memo)
        for k, m in zip(*self._pairs, strict=True):
            leverage = forms(by_class[k, k] + by_class[m, m] - by_class[k, m] - by_class[m, k])
            leverage *= memo[k] * memo[m]
            shares[k] += leverage
            shares[m] += leverage
        return Product(GIVEN, block.weighted(shares - memo * shares.sum(axis=0)))

    def margins(self, outcome: Array) -> Margins:
        rows, rival = np.nonzero(outcome[:, None] != np.arange(self.width))
        return Margins(rows, outcome[rows], rival, np.zeros(len(rows), np.int16))

    def restricted(self, n_classes: int) -> Family:
        return Multinomial(n_classes)

    def widen(self, parameters: Floats, lead: int, present: Array) -> Floats:
        wide = np.zeros((len(parameters), self.width))
        wide[:lead] = NEVER
        wide[:, present] = parameters
        return wide


def _all_pairs(block: Block, memo: Floats, centre: Floats, factors: Floats | float) -> Floats:
    """Every pair of classes' Gram matrix from one product, which suits many small ones."""
    n, size = block.design.n_rows, block.design.n_columns + 1
    roots = np.sqrt(block.weighted(np.ones(n)) * factors)
    used, crossed = np.flatnonzero(roots), np.zeros((len(memo) * size,) * 2)
    step = max(_VALUES_AT_ONCE // len(crossed), 512)
    for rows in np.split(used, range(step, len(used), step)):
        values = np.vstack([roots[rows], block.design.to_array(rows, centre).T * roots[rows]])
        spread = (memo[:, None, rows] * values).reshape(len(crossed), -1)
        crossed += spread @ spread.T
    return crossed.reshape(len(memo), size, len(memo), size)
