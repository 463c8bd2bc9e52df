"""A model of the Hessian for many columns or many classes.

Each class stands alone. Within one, the *head* columns, which have the most curvature, keep their
Gram matrix, and the others only their diagonal. All are taken about their curvature-weighted means,
which leaves the intercepts apart from them.
"""

from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.updates import level_rows, scale_centred
from oddsmith.solve.curvature import Inverse, any_dominated, gram_precision, too_rough
from oddsmith.solve.linear import EXACT_JITTER, ROUGH_JITTER, Cholesky
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Problem
from oddsmith.solve.sampling import thinning
from oddsmith.sources import Block

# Classes whose curvatures are within this factor share a factorisation of a pooled Gram matrix.
_SHARED_WITHIN = 1.6
# A column with this much more curvature than ridge could hide a flat direction from the diagonal.
_RISKY = 3e3
_MOST_RISKY = 300


class Blocked:
    """`head` columns at least, from about `rows` rows, for each class or `pooled` over them."""

    def __init__(
        self, problem: Problem, parameters: Floats, head: int, rows: float, pooled: bool
    ) -> None:
        self._problem, self._parameters, self._wanted, self._rows = problem, parameters, head, rows
        self._pooled = pooled and problem.shape[1] > 1
        self._grams: list[Array] = []
        self.head = np.arange(problem.design.n_columns)

        def visit(block: Block) -> tuple[Floats]:
            return (problem.family.intercept_curvatures(block, problem.memo(block, parameters)),)

        corner = np.maximum(problem.source.sum(visit)[0], 1e-300)
        self._shares = corner / corner.sum() if self._pooled else np.ones(problem.shape[1])
        terms = problem.intercept_terms(parameters)
        self._corner = np.diag(corner) + terms[2] if terms else corner
        self._has_tail = head < len(self.head)
        self.least_scale = 1e-4 if self._has_tail else 0.05
        if self._has_tail:
            self._measure_diagonal()

    def _weights(self, block: Block, rows: float) -> Floats:
        problem = self._problem
        weights = problem.family.curvatures(block, problem.memo(block, self._parameters))
        if len(weights) > 1:
            # A class that is certain on every row would otherwise get unbounded steps.
            total = weights.sum(axis=0, keepdims=True)
            weights = total if self._pooled else weights + 1e-4 / len(weights) * total
        if (share := rows / problem.design.n_rows) >= 1:
            return weights
        return np.array([row * thinning(block, row, share, problem.rarity) for row in weights])

    def _measure_diagonal(self) -> None:
        problem, centre = self._problem, self._problem.centre

        def visit(block: Block) -> tuple[Floats, Array]:
            weights = self._weights(block, np.inf)
            # A word seen only in rows that are certain would otherwise get unbounded steps.
            weights = weights + 1e-3 * weights.mean(axis=1, keepdims=True)
            return weights.sum(axis=1), block.design.column_moments(weights, centre)

        totals, moments = problem.source.sum(visit)
        sums, squares = moments[:, 0], moments[:, 1]
        shift = sums / np.maximum(totals, 1e-300) * (problem.lead > 0)
        self._spread = np.maximum(squares - shift * sums, 1e-14 * squares)
        self._mean = shift + centre[:, None]

    def _measure_head(self) -> None:
        problem, head = self._problem, self.head
        centre, precision = problem.centre[head], gram_precision(problem, self._rows)

        def visit(block: Block) -> tuple[Array, ...]:
            weights = self._weights(block, self._rows)
            design = block.design
            if self._has_tail:
                kept = np.flatnonzero(weights.any(axis=0))
                design = design.rows(kept) if 2 * len(kept) < design.n_rows else design
                design, weights = (
                    design.columns(head),
                    weights[:, kept] if design is not block.design else weights,
                )
            return tuple(design.gram(row, centre, precision) for row in weights)

        _ = problem.rarity  # before the threads need it
        work = (
            problem.design.gram_cost()
            * min(1.0, self._rows / problem.design.n_rows)
            / problem.shape[0] ** 2
        )
        grams = problem.source.sum(visit, work)
        self._grams, shifts = [], []
        for gram in grams:
            shifts.append(gram[0, 1:] / max(gram[0, 0], 1e-30) * (problem.lead > 0))
            self._grams.append(gram[1:, 1:] - np.outer(shifts[-1], gram[0, 1:]))
        self._head_mean = np.transpose(shifts) + centre[:, None]

    def _choose_head(self, terms: Terms) -> None:
        spread = self._spread.sum(axis=1)
        # An L1 term has no curvature, but it rules out the flat directions of ordinary columns.
        ridge = terms.ridge[self._problem.lead :, 0] + (
            np.median(spread) / 10 if terms.kinks else 0.0
        )
        risky = int((spread > _RISKY * self._problem.shape[1] * ridge).sum())
        size = max(
            self._wanted,
            min(risky, _MOST_RISKY) if risky > 1 and not self._problem.independent else 0,
        )
        self.head = np.sort(np.argpartition(-spread, size - 1)[:size]) if size else self.head[:0]

    def _damping(self) -> Floats:
        """With far more columns than rows, other columns can undo most of any one's effect."""
        if not self._has_tail:
            return np.zeros(1)
        design = self._problem.design
        ratio = design.n_columns / design.n_rows
        tail = self._spread.sum(axis=0) - self._spread[self.head].sum(axis=0)
        return np.asarray(np.maximum(tail, 0) / design.n_rows * min(ratio / 2, 10.0))

    def inverse(self, terms: Terms) -> Inverse:
        return self.inverses(terms)(None)

    def inverses(self, terms: Terms) -> Callable[[Array | None], Inverse]:
        """The inverse for any mask of the coefficients that may move."""
        problem, lead = self._problem, self._problem.lead
        ridge = terms.ridge[lead:]
        if not self._grams:
            if self._has_tail:
                self._choose_head(terms)
            if self.head.size:
                self._measure_head()
        damping = self._shares * self._damping() * (terms.kinks is None)
        shape = problem.design.n_columns, problem.shape[1]
        if self._has_tail:
            curvature = self._spread * self._shares + damping + ridge
            scale = 1 / np.maximum(curvature, 1e-30)
            scale[self.head] = 0.0
            scale = scale.astype(problem.precision, copy=False)
            mean: Array = np.ascontiguousarray(
                np.broadcast_to(self._mean, shape), problem.precision
            )
        corner = Cholesky(self._corner, 0.0) if lead > 1 else None
        factors = _HeadFactors(self._grams, self._shares, ridge[self.head] + damping)

        def for_mask(moving: Array | None) -> Inverse:
            solve_head = factors.solver(None if moving is None else moving[lead:][self.head])
            if factors.too_rough(problem):
                self._grams = []
                return self.inverses(terms)(moving)
            if self._has_tail:
                masked = scale if moving is None else scale * moving[lead:]

            def apply(gradient: Array) -> Array:
                step, shift = np.empty_like(gradient), np.zeros(shape[1])
                pull = gradient[:lead].sum(axis=0, dtype=np.float64)
                if self._has_tail:
                    scale_centred(gradient[lead:], pull, mean, masked, step[lead:], shift)
                if self.head.size:
                    solved = solve_head(gradient[lead:][self.head] - self._head_mean * pull)
                    step[lead:][self.head] = solved
                    shift += (self._head_mean * solved).sum(axis=0)
                if lead:
                    step[:lead] = (
                        corner.solve(gradient[:lead]) if corner else pull / self._corner
                    ) - shift
                if shape[1] > 1 and not terms.kinks:
                    level_rows(step)
                return step

            return apply

        return for_mask

    def is_flat(self, terms: Terms) -> bool:
        return not self._problem.independent  # it cannot tell

    def is_suspect(self, terms: Terms) -> bool:
        if terms.free()[self._problem.lead :].any() and not self._problem.independent:
            return True
        problem, pooled = (
            self._problem,
            self._corner.trace() if self._corner.ndim > 1 else self._corner.sum(),
        )
        if self._has_tail:
            spread, mean = self._spread, self._mean
        else:
            spread, mean = np.transpose([gram.diagonal() for gram in self._grams]), self._head_mean
        shifts = mean - problem.centre[:, None]
        return any_dominated(problem, terms, pooled / spread.shape[1], shifts, spread, self._rows)

    def intercept_shift(self, change: Array) -> Floats:
        """What a change in the coefficients adds to the mean predictor."""
        return np.asarray(
            (change * (self._mean if self._has_tail else self._head_mean)).sum(axis=0)
        )


class _HeadFactors:
    """Factorisations for each class's head, kept while the same coefficients move."""

    def __init__(self, grams: list[Array], shares: Floats, ridge: Floats) -> None:
        self._grams, self._ridge = grams, np.broadcast_to(ridge, (len(ridge), len(shares)))
        bands = np.round(np.log(shares / shares.max()) / np.log(_SHARED_WITHIN))
        self._weights = shares.max() * _SHARED_WITHIN**bands
        self._kept: dict[tuple[int, float, bytes], Cholesky] = {}
        self._fresh: list[Cholesky] = []

    def solver(self, moving: Array | None) -> Callable[[Floats], Floats]:
        parts, kept, self._fresh = [], {}, []
        for k, weight in enumerate(self._weights if self._grams else ()):
            chosen = slice(None) if moving is None else np.flatnonzero(moving[:, k])
            if moving is not None and not moving[:, k].any():
                continue
            group = k % len(self._grams)
            key = group, weight, b"" if moving is None else moving[:, k].tobytes()
            if key not in self._kept:
                gram = self._grams[group][chosen][:, chosen]
                jitter = ROUGH_JITTER if gram.dtype == np.float32 else EXACT_JITTER
                self._kept[key] = Cholesky(gram, self._ridge[chosen, k].copy(), jitter, weight)
                self._fresh.append(self._kept[key])
            kept[key] = self._kept[key]
            parts.append((k, chosen, kept[key]))
        self._kept = kept

        def solve(gradient: Floats) -> Floats:
            solved = np.zeros_like(gradient)
            for k, chosen, factor in parts:
                solved[chosen, k] = factor.solve(gradient[chosen, k])
            return solved

        return solve

    def too_rough(self, problem: Problem) -> bool:
        single = bool(self._grams) and self._grams[0].dtype == np.float32
        return single and any(too_rough(problem, factor) for factor in self._fresh)
