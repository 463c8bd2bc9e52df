"""A model of the Hessian for many columns or many classes.

Each class stands alone. Within one, the *head* columns, which have the most curvature, keep their
Gram matrix, and the others only their diagonal and any common factors. Centring leaves the
intercepts apart from both.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.updates import level_rows, scale_centred
from oddsmith.solve.blocks import Diagonal, Head, HeadSolver
from oddsmith.solve.curvature import Inverse, any_dominated
from oddsmith.solve.factors import Factors
from oddsmith.solve.linear import Cholesky
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Problem
from oddsmith.sources import Block

# A column with this much more curvature than ridge could hide a flat direction from the diagonal.
_RISKY = 3e3
_MOST_RISKY = 300


class Blocked:
    """`head` columns at least, from about `rows` rows, for each class or `pooled` over them."""

    def __init__(
        self, problem: Problem, parameters: Floats, head: int, rows: float, pooled: bool
    ) -> None:
        def visit(block: Block) -> tuple[Floats]:
            return (problem.family.intercept_curvatures(block, problem.memo(block, parameters)),)

        self._problem, self._least_head, self._rows = problem, head, rows
        self._weights = partial(_row_weights, problem, parameters, pooled)
        self._totals = np.maximum(problem.source.sum(visit)[0], 1e-300)
        self._shares = np.ones(problem.shape[1])
        if pooled and problem.shape[1] > 1:
            self._shares = self._totals / self._totals.sum()
        terms = problem.intercept_terms(parameters)
        self._cuts = Cholesky(terms[2], self._totals) if terms else None
        has_tail = not head or head < problem.design.n_columns
        self._diagonal = Diagonal(problem, self._weights) if has_tail else None
        self._head: Head | None = None
        self._correction: Callable[[Floats], Floats] | None = None
        self.least_scale = 1e-4 if has_tail else 0.05

    def inverse(self, terms: Terms) -> Inverse:
        self.prepare(terms)
        return self.restricted(None)

    def prepare(self, terms: Terms) -> None:
        """Take in a penalty, for `restricted`."""
        problem, diagonal, self._terms = self._problem, self._diagonal, terms
        if not self._head and (columns := self._choose_head(terms)).size:
            self._head = Head(problem, self._weights, columns, self._rows)
        ridge = self._prepare_tail(diagonal) if diagonal else terms.ridge[problem.lead :]
        if self._head:
            self._solver = HeadSolver(self._head, self._shares, ridge[self._head.columns])

    def _prepare_tail(self, diagonal: Diagonal) -> Floats:
        """Returns the ridge, with its damping."""
        problem, terms = self._problem, self._terms
        # A step that is cut off at an L1 term's kinks does worse with factors than without.
        self._factors = factors = None if terms.kinks else problem.factors
        spread = diagonal.spread * factors.left if factors else diagonal.spread
        ridge = terms.ridge[problem.lead :]
        ridge = ridge if terms.kinks else ridge + self._damping(terms, spread)
        curvature = spread * self._shares + ridge
        if self._head:
            curvature[self._head.columns] = np.inf
        self._scale: Array = (1 / np.maximum(curvature, 1e-30)).astype(problem.precision)
        self._mean = np.ascontiguousarray(np.broadcast_to(diagonal.mean, curvature.shape))
        if problem.design.is_dense and not (factors or terms.kinks):
            scale = self._scale[:, 0] * self._class_totals[0]
            problem.factors = Factors.of(problem, self._weights, diagonal, scale)
            return self._prepare_tail(diagonal) if problem.factors else ridge
        return ridge

    @property
    def _class_totals(self) -> Floats:
        return np.asarray(self._totals.reshape(len(self._shares), -1).sum(axis=1))

    def restricted(self, moving: Array | None) -> Inverse:
        """The inverse for a mask of the coefficients that may move. It replaces the last one."""
        lead = self._problem.lead
        if self._head:
            self._solver.restrict(None if moving is None else moving[lead:][self._head.columns])
            if self._solver.needs_float64(self._problem):
                self._head = None
                self.prepare(self._terms)
                return self.restricted(moving)
        if not self._diagonal:
            return partial(self._apply, None)
        scale = self._scale if moving is None else self._scale * moving[lead:]
        if self._factors:
            self._correction = self._factors.correction(scale, self._class_totals)
        return partial(self._apply, scale)

    def _apply(self, scale: Array | None, gradient: Array) -> Array:
        lead, head = self._problem.lead, self._head
        step, shift = np.empty_like(gradient), np.zeros(gradient.shape[1])
        pull = gradient[:lead].sum(axis=0, dtype=np.float64)
        if scale is not None:
            rest = gradient[lead:]
            if self._correction:
                rest = rest - self._correction(rest - self._mean * pull)
            scale_centred(rest, pull, self._mean, scale, step[lead:], shift)
        if head:
            solved = self._solver.solve(gradient[lead:][head.columns] - head.mean * pull)
            step[lead:][head.columns] = solved
            shift += (head.mean * solved).sum(axis=0)
        step[:lead] = (
            self._cuts.solve(gradient[:lead]) if self._cuts else pull / self._totals
        ) - shift
        if gradient.shape[1] > 1 and not self._terms.kinks:
            level_rows(step)
        return step

    def _choose_head(self, terms: Terms) -> Array:
        problem = self._problem
        if not (self._diagonal and problem.design.n_columns):
            return np.arange(problem.design.n_columns)
        spread, ridge = self._diagonal.spread.sum(axis=1), terms.ridge[problem.lead :, 0]
        if terms.kinks:  # it has no curvature, but rules out flat directions of ordinary columns
            ridge = ridge + np.median(spread) / 10
        risky = int((spread > _RISKY * problem.shape[1] * ridge).sum())
        size = self._least_head
        if risky > 1 and not problem.independent:
            size = max(size, min(risky, _MOST_RISKY))
        return np.sort(np.argpartition(-spread, size - 1)[:size]) if size else np.empty(0, np.int64)

    def _damping(self, terms: Terms, spread: Array) -> Floats:
        """With far more columns than rows, other columns can undo most of any one's effect.

        They are compared in the units in which the ridge is the same for all.
        """
        design, lead = self._problem.design, self._problem.lead
        units: Floats | float = 1.0
        ridge, is_live = terms.ridge[lead:], ~terms.pinned()[lead:, None]
        if ridge.size and 0 < ridge.min() < ridge.max(where=is_live, initial=0.0):
            units, spread = ridge * is_live, spread / ridge
        tail = np.delete(spread, self._head.columns, axis=0) if self._head else spread
        per_row = self._shares * tail.sum(axis=0, dtype=np.float64) / design.n_rows
        return np.asarray(units * per_row * min(design.n_columns / design.n_rows / 2, 10.0))

    @property
    def _all_columns(self) -> Diagonal | Head:
        part = self._diagonal or self._head
        assert part
        return part

    def is_flat(self, terms: Terms, share: float) -> bool:
        return not self._problem.independent  # it cannot tell

    def is_suspect(self, terms: Terms) -> bool:
        problem, part = self._problem, self._all_columns
        if terms.free()[problem.lead :].any() and not problem.independent:
            return True
        total, shifts = self._totals.sum() / part.mean.shape[1], part.mean - problem.centre[:, None]
        return any_dominated(problem, terms, total, shifts, part.spread)

    def intercept_shift(self, change: Array) -> Floats:
        """What a change in the coefficients adds to the mean predictor."""
        return np.asarray((change * self._all_columns.mean).sum(axis=0))


def _row_weights(problem: Problem, parameters: Floats, pooled: bool, block: Block) -> Floats:
    weights = problem.family.curvatures(block, problem.memo(block, parameters))
    if len(weights) == 1:
        return weights
    total: Floats = weights.sum(axis=0, keepdims=True)
    if pooled:
        return total
    # Rows that are certain now may not be after a long step, so none is left without curvature.
    return weights + np.asarray(1e-4 * total + 0.05 * total.mean(), np.float64) / len(weights)
