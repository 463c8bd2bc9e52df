"""Unordered classes, each with its own linear predictor."""

import numpy as np
from scipy.special import log_softmax

from oddsmith.arrays import Array, Floats
from oddsmith.families.base import NEVER, Family, Gram, Margins
from oddsmith.kernels.links import Link, MultinomialLoss
from oddsmith.probabilities import softmax
from oddsmith.sources import Block


class Multinomial(Family):
    """A row's Hessian is the sum over pairs of classes of p_k p_l (e_k - e_l)(e_k - e_l)'.

    Diagonals are made from that sum, since p(1 - p) is lost to rounding where p is near 1.
    """

    def __init__(self, n_classes: int) -> None:
        self.n_classes = self.width = self.memo_rows = n_classes
        self.n_grams = n_classes * (n_classes - 1) // 2

    def probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        return softmax((products + intercepts[0]).T).T

    def log_probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        return np.asarray(log_softmax(products + intercepts[0], axis=1))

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
        pairs = zip(*np.triu_indices(self.width, 1), strict=True)
        return (np.array([gram(weighted[first] * memo[second]) for first, second in pairs]),)

    def hessian(self, *parts: Floats) -> Floats:
        size, classes = parts[0].shape[1], np.arange(self.width)
        first, second = np.triu_indices(self.width, 1)
        hessian = np.zeros((size, self.width, size, self.width))
        hessian[:, first, :, second] = hessian[:, second, :, first] = -parts[0]
        hessian[:, classes, :, classes] = -np.einsum("ikjl->kij", hessian)
        return hessian.reshape(size * self.width, -1)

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
