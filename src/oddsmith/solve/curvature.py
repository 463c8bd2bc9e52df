"""The whole Hessian, exact or from a sample, as a model for steps."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve.linear import EXACT_JITTER, ROUGH_JITTER, Cholesky, centred_gradient, uncentred
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import CALL_COST, Problem

Inverse = Callable[[Array], Array]


class Curvature(Protocol):
    least_scale: float  # the shortest share of its steps that can be right

    def inverse(self, terms: Terms) -> Inverse:
        """A function from a gradient to Newton's step, negated, under this model."""

    def is_suspect(self, terms: Terms) -> bool:
        """Whether a few rows carry some direction's curvature, which they lose as they move."""

    def is_flat(self, terms: Terms, share: float) -> bool:
        """Whether some direction may have under this share of its columns' curvature."""


def any_dominated(
    problem: Problem, terms: Terms, total: float, shifts: Array, spreads: Array
) -> bool:
    """From each column's weighted mean, less its centre, and its sum of squares about that mean."""
    design = problem.design
    matters = spreads > 30 * terms.ridge[problem.lead :]
    if terms.kinks and len(spreads) > 20:  # an L1 term holds ordinary rare levels and words
        matters &= spreads > 10 * np.median(spreads)
    if not matters.any():
        return False
    typical = (
        design.typical_spread()[:, None] if design.n_columns < 5000 + 20 * design.n_dense else 0.0
    )
    extreme = spreads > 300 * total * typical**2
    # Where a few rows show no spread, ask how much curvature the column's own rows have.
    own = (total * shifts) ** 2 / spreads
    scarce = own < 3 * problem.totals.sum() / design.n_rows
    return bool((matters & np.where(typical > 0, extreme, scarce)).any())


def gram_precision(problem: Problem, rows: float) -> type:
    """float32 is twice as quick on wide rows, and its error is far below a sample's."""
    rough = rows < np.inf and problem.design.n_dense > 40 and not problem.ill_conditioned
    return np.float32 if rough else np.float64


def too_rough(problem: Problem, factor: Cholesky) -> bool:
    """Whether float32 has hidden a direction of the Hessian. If so, later models avoid it."""
    problem.ill_conditioned |= factor.least_pivot() < 10 * ROUGH_JITTER
    return problem.ill_conditioned


class Full:
    """The Hessian of the centred design, from all rows or from about `rows` of them."""

    least_scale = 0.3

    def __init__(self, problem: Problem, parameters: Floats, rows: float = np.inf) -> None:
        self._problem, self._parameters, self._rows = problem, parameters, rows
        self._measure()

    def _measure(self) -> None:
        precision = gram_precision(self._problem, self._rows)
        self.matrix = self._problem.hessian(self._parameters, self._rows, precision)
        self.jitter = ROUGH_JITTER if precision is np.float32 else EXACT_JITTER

    def is_suspect(self, terms: Terms) -> bool:
        problem, (size, width) = self._problem, self._problem.shape
        if problem.pass_cost < 2 * CALL_COST and problem.size < 100:  # a new model is quicker
            return True
        # Without a penalty, a few rows may be on their way to infinity.
        if terms.free()[problem.lead :].any() and (
            not problem.design.is_dense or problem.rarity or self.is_flat(terms, 1e-3)
        ):
            return True
        blocks = np.einsum("ikjk->ijk", self.matrix.reshape(size, width, size, width))
        total = blocks[: problem.lead, : problem.lead].sum() / width or problem.totals.sum() / 20
        shifts = blocks[: problem.lead, problem.lead :].sum(axis=0) / total
        spreads = np.einsum("iik->ik", blocks)[problem.lead :]
        return any_dominated(problem, terms, total, shifts, spreads)

    def is_flat(self, terms: Terms, share: float) -> bool:
        width, matrix = self._problem.shape[1], self.identified(terms)
        ridge = terms.ridge.repeat(width)
        if terms.kinks:  # an L1 term holds its coefficient, though it has no curvature
            ridge = ridge + (terms.kinks.lasso > 0).repeat(width) * (matrix.diagonal() + 1)
        is_empty = not (matrix.diagonal() + ridge).all()
        return is_empty or Cholesky(matrix, ridge).least_pivot() < share

    def identified(self, terms: Terms) -> Floats:
        """The matrix, made stiff where a row of parameters could shift freely over the classes.

        Gradients have no part along such a shift, so steps stay what they were.
        """
        size, width = self._problem.shape
        if width == 1:
            return self.matrix
        rows = np.flatnonzero(terms.kinks.lasso == 0) if terms.kinks else np.arange(size)
        stiffness = self.matrix.diagonal().reshape(size, width).mean(axis=1) / width
        matrix = self.matrix.copy()
        matrix.reshape(size, width, size, width)[rows, :, rows, :] += stiffness[rows, None, None]
        return matrix

    def inverse(self, terms: Terms) -> Inverse:
        problem = self._problem
        centre, lead = problem.centre, problem.lead
        factor = Cholesky(self.identified(terms), terms.ridge.repeat(problem.shape[1]), self.jitter)
        if self.jitter == ROUGH_JITTER and too_rough(problem, factor):
            self._measure()
            return self.inverse(terms)

        def apply(gradient: Array) -> Floats:
            centred = centred_gradient(gradient, centre, lead)
            return uncentred(factor.solve(centred.ravel()).reshape(gradient.shape), centre, lead)

        return apply
