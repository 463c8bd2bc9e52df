"""Two classes."""

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.families.base import Family, Forms, Gram, Margins
from oddsmith.kernels.links import LEVERAGE, BinaryLoss, Link, Product
from oddsmith.probabilities import log_sigmoid, sigmoid
from oddsmith.sources import Block

_SIDES = np.array([-1.0, 1.0])


class Binary(Family):
    n_classes = 2

    def probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        z = np.empty((len(products), 2))
        np.add(products[:, 0], intercepts[0, 0], out=z[:, 1])
        np.negative(z[:, 1], out=z[:, 0])
        return sigmoid(z)

    def log_probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        return log_sigmoid((products + intercepts[0]) * _SIDES)

    def null_intercepts(self, totals: Floats) -> Floats:
        return np.asarray(np.log(totals[1:, None] / totals[0]))

    def loss_link(self, block: Block, intercepts: Floats, memo: Floats) -> Link:
        return BinaryLoss(block.outcome, memo)

    def curvatures(self, block: Block, memo: Floats) -> Floats:
        return memo

    def hessian_parts(
        self, block: Block, memo: Floats, gram: Gram, centre: Floats, factors: Floats | float
    ) -> tuple[Floats, ...]:
        return (gram(memo[0] * factors),)

    def hessian(self, *parts: Floats) -> Floats:
        return parts[0]

    def determinant_link(self, block: Block, memo: Floats, forms: Forms, inverse: Floats) -> Link:
        return Product(LEVERAGE, forms(inverse)[None])

    def margins(self, outcome: Array) -> Margins:
        return Margins(np.arange(len(outcome)), outcome - 1, -outcome, np.zeros_like(outcome))
