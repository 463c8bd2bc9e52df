"""Models of the Hessian, from cheap to exact. Each gives a function that applies its inverse."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.linalg import helmert

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.updates import solve_diagonal
from oddsmith.solve.linear import EXACT_JITTER, Cholesky, centred_gradient, uncentred
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Problem, thinned
from oddsmith.sources import Block

Inverse = Callable[[Array], Array]

_JITTER = {np.float64: EXACT_JITTER, np.float32: 1e-6}
# Class directions whose curvatures are within this factor share one factorisation.
_SHARED_WITHIN = 1.6


class Curvature(Protocol):
    def inverse(self, terms: Terms) -> Inverse: ...


def sampling(problem: Problem, parameters: Floats, rows: float) -> tuple[float, type]:
    """The floor that keeps about so many rows, and a precision to match such a sample's."""
    if rows == np.inf:
        return 0.0, np.float64

    def visit(block: Block) -> tuple[float]:
        return (problem.family.row_curvature(block, problem.memo(block, parameters)).sum(),)

    total = problem.source.sum(visit)[0]
    floor = total / rows
    ordinary = 1e-12 < floor < 1e12 and problem.design.n_dense > 100
    return floor, np.float32 if ordinary and problem.design.suits_float32 else np.float64


class Full:
    """The whole Hessian of the centred design, from all rows or from about `rows` of them."""

    def __init__(self, problem: Problem, parameters: Floats, rows: float = np.inf) -> None:
        floor, precision = sampling(problem, parameters, rows)
        self.matrix = problem.hessian(parameters, floor, precision)
        self.centre, self.lead, self.jitter = problem.centre, problem.lead, _JITTER[precision]

    def identified(self, terms: Terms) -> Floats:
        """The matrix, made stiff where a row of parameters could shift freely over the classes.

        Gradients have no part along such a shift, so steps stay what they were.
        """
        size = len(terms.ridge)
        width = len(self.matrix) // size
        if width == 1:
            return self.matrix
        rows = np.flatnonzero(terms.kinks.lasso == 0) if terms.kinks else np.arange(size)
        stiffness = self.matrix.diagonal().reshape(size, width).mean(axis=1) / width
        matrix = self.matrix.copy()
        matrix.reshape(size, width, size, width)[rows, :, rows, :] += stiffness[rows, None, None]
        return matrix

    def inverse(self, terms: Terms) -> Inverse:
        width = len(self.matrix) // len(terms.ridge)
        factor = Cholesky(self.identified(terms), terms.ridge.repeat(width), self.jitter)

        def apply(gradient: Array) -> Floats:
            centred = centred_gradient(gradient, self.centre, self.lead)
            step = factor.solve(centred.ravel()).reshape(gradient.shape)
            return uncentred(step, self.centre, self.lead)

        return apply


class Kronecker:
    """For many classes: their mean covariance times one Gram matrix of the columns."""

    def __init__(self, problem: Problem, parameters: Floats, rows: float) -> None:
        floor, precision = sampling(problem, parameters, rows)
        self.centre, self.lead, self.jitter = problem.centre, problem.lead, _JITTER[precision]

        def visit(block: Block) -> tuple[Floats]:
            weights = problem.family.row_curvature(block, problem.memo(block, parameters))
            kept = weights * thinned(weights, floor) if floor else weights
            return (block.design.gram(kept, self.centre, precision),)

        (gram,) = problem.source.sum(visit)
        self.gram = gram[1 - self.lead :, 1 - self.lead :] / gram[0, 0]
        contrasts = helmert(problem.family.width)
        values, vectors = np.linalg.eigh(
            contrasts @ problem.intercept_hessian(parameters) @ contrasts.T
        )
        self.values, self.directions = np.maximum(values, 1e-12 * values[-1]), contrasts.T @ vectors

    def inverse(self, terms: Terms) -> Inverse:
        bands = np.floor(np.log(self.values / self.values[0]) / np.log(_SHARED_WITHIN))
        groups = [np.flatnonzero(bands == band) for band in np.unique(bands)]
        factors = [
            Cholesky(self.values[group].mean() * self.gram, terms.ridge[:, 0], self.jitter)
            for group in groups
        ]

        def apply(gradient: Array) -> Floats:
            rotated = centred_gradient(gradient, self.centre, self.lead) @ self.directions
            for group, factor in zip(groups, factors, strict=True):
                rotated[:, group] = factor.solve(rotated[:, group])
            return uncentred(rotated @ self.directions.T, self.centre, self.lead)

        return apply


class Diagonal:
    """Each column alone, about its mean, with the intercepts' block whole."""

    def __init__(self, problem: Problem, parameters: Floats, rows: float = np.inf) -> None:
        self.lead, centre = problem.lead, problem.centre
        floor, _ = sampling(problem, parameters, rows)

        def visit(block: Block) -> tuple[float, Floats]:
            weights = problem.family.row_curvature(block, problem.memo(block, parameters))
            weights = weights * thinned(weights, floor) if floor else weights
            return weights.sum(), block.design.column_moments(weights, centre)

        total, moments = problem.source.sum(visit)
        total = max(total, 1e-300)
        shift = moments[:, 0] / total if self.lead else 0.0
        self.mean = centre + shift
        self.spread = np.maximum(moments[:, 1] - shift * moments[:, 0], 1e-14 * moments[:, 1])
        corner = problem.intercept_hessian(parameters)
        width = problem.family.width
        self.shares = corner.diagonal() / total if width > 1 else np.ones(1)
        self.corner = Cholesky(corner + (corner.trace() / width**2 if width > 1 else 0.0), 0.0)

    def inverse(self, terms: Terms, damping: float = 0.0) -> Callable[..., Array]:
        """The function may be told which coefficients can move, and where to write."""
        ridge = terms.ridge[self.lead :, 0]
        spread = self.spread + damping * self.spread.mean() if damping else self.spread
        balanced = len(self.shares) > 1 and not terms.kinks

        def apply(gradient: Array, moving: Array = _ALL_MOVE, out: Array | None = None) -> Array:
            lead, step = self.lead, np.empty_like(gradient) if out is None else out
            pull, shift = gradient[:lead].sum(axis=0, dtype=np.float64), np.zeros(len(self.shares))
            solve_diagonal(
                gradient[lead:], pull, self.mean, spread, self.shares, ridge,
                moving[lead:], balanced, step[lead:], shift,
            )  # fmt: skip
            if lead:
                step[:lead] = self.corner.solve(gradient[:lead].ravel()).reshape(lead, -1) - shift
            return step

        return apply


_ALL_MOVE = np.empty((0, 0), bool)
