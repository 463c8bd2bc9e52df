"""The few directions in which many dense columns move together, as a part of a blocked model.

A diagonal alone takes several times the steps on genes, pixels or embeddings. This is Nyström's
approximation (Frangella, Tropp and Udell 2023), with a diagonal for what it leaves over.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyev

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.links import SQUARES, Product
from oddsmith.solve.blocks import Diagonal, Weights
from oddsmith.solve.linear import centred_gradient
from oddsmith.solve.problem import Problem
from oddsmith.sources import Block

_MOST_FACTORS = 16
_PILOT_ROWS = 32
_DOMINANT = 6  # times the diagonal's curvature
_LEAST_LEFT = 1e-3


class Factors(NamedTuple):
    loadings: Floats  # (columns, factors), for rows whose curvatures sum to 1
    left: Floats  # (columns, 1): the share of each one's spread that they leave over

    @classmethod
    def of(
        cls, problem: Problem, weights_of: Weights, diagonal: Diagonal, scale: Floats
    ) -> Factors | None:
        """None where the diagonal would do about as well. `scale` inverts it, per curvature."""
        design, mean = problem.design, diagonal.mean.mean(axis=1, dtype=np.float64)
        if min(design.n_rows, design.n_columns) < 2 * _PILOT_ROWS:
            return None
        rows = design.to_array(np.arange(_PILOT_ROWS) * design.n_rows // _PILOT_ROWS, mean)
        scaled = rows * scale
        sizes, mixtures, failed = dsyev(scaled @ rows.T / _PILOT_ROWS)
        by_chance = sizes[_PILOT_ROWS // 2] * (1 + np.sqrt(_PILOT_ROWS / design.n_columns)) ** 2
        if failed or not sizes[-1] > _DOMINANT + 1.3 * by_chance:
            return None
        guesses = scaled.T @ (mixtures * sizes.clip(1e-6 * sizes[-1]) ** -0.5)[:, -_MOST_FACTORS:]
        parameters = np.vstack([-mean @ guesses, guesses])

        def visit(block: Block) -> tuple[float, Array]:
            link = Product(SQUARES, weights_of(block).sum(axis=0, keepdims=True))
            return link.values.sum(), block.design.sweep(link, parameters).gradient

        total, sums = problem.source.sum(visit)
        crossed = centred_gradient(sums, mean, 1)[1:]
        sizes, mixtures, failed = dsyev(guesses.T @ crossed)
        if failed or not (kept := sizes > 1e-10 * abs(sizes[-1])).any():
            return None
        loadings = crossed @ (mixtures[:, kept] / np.sqrt(sizes[kept] * total))
        explained = total * np.vecdot(loadings, loadings) / diagonal.spread.sum(axis=1)
        return cls(loadings, np.fmax(1 - explained, _LEAST_LEFT)[:, None])

    def correction(self, scale: Array, totals: Floats) -> Callable[[Floats], Floats]:
        """What to take off a centred gradient before `scale` is applied, by Woodbury's identity.

        `scale` has a column, and `totals` a curvature, for each class.
        """
        loadings = self.loadings
        inner = np.array([(loadings.T * each) @ loadings for each in scale.T])
        inverses = np.linalg.inv(inner + np.eye(loadings.shape[1]) / totals[:, None, None])
        return lambda centred: loadings @ np.matvec(inverses, (scale * centred).T @ loadings).T
