"""The two parts of a blocked model: Gram matrices of some columns, and the others' diagonal.

Both are taken about the columns' curvature-weighted means, with one *set* of row weights for each
class, or one for all of them.
"""

from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve.curvature import gram_precision, too_rough
from oddsmith.solve.linear import EXACT_JITTER, ROUGH_JITTER, Cholesky
from oddsmith.solve.problem import Problem
from oddsmith.solve.sampling import thinning
from oddsmith.sources import Block

Weights = Callable[[Block], Floats]  # (sets, rows)

# Classes whose curvatures are within this factor share a factorisation of a pooled Gram matrix.
_SHARED_WITHIN = 1.6


class Diagonal:
    """`mean` and `spread`, the sum of squares about it, are (columns, sets)."""

    def __init__(self, problem: Problem, weights_of: Weights) -> None:
        centre = problem.centre
        # Even, independent columns show their moments in a few rows.
        stride = max(1, problem.design.n_rows // (30 * len(centre))) if problem.independent else 1

        def visit(block: Block) -> tuple[Floats, Array]:
            weights = weights_of(block)
            # A word seen only in rows that are certain would otherwise get unbounded steps.
            weights = weights + 1e-3 * weights.mean(axis=1, keepdims=True)
            design = block.design
            if stride > 1:
                rows = np.arange(0, design.n_rows, stride)
                design, weights = design.rows(rows), stride * weights[:, rows]
            return weights.sum(axis=1), design.column_moments(weights, centre)

        totals, moments = problem.source.sum(visit)
        sums, squares = moments[:, 0], moments[:, 1]
        shift = sums * ((problem.lead > 0) / np.maximum(totals, 1e-300))
        spread = np.maximum(squares - shift * sums, 1e-14 * squares)
        self.spread: Array = spread.astype(problem.precision, copy=False)
        self.mean: Array = (shift + centre[:, None]).astype(problem.precision, copy=False)


class Head:
    """A Gram matrix of `columns` for each set of weights, from about `rows` rows."""

    def __init__(self, problem: Problem, weights_of: Weights, columns: Array, rows: float) -> None:
        design, rarity = problem.design, problem.rarity
        centre, precision = problem.centre[columns], gram_precision(problem, rows)
        share = min(1.0, rows / design.n_rows)

        def visit(block: Block) -> tuple[Array, ...]:
            part, weights = block.design, weights_of(block)
            if share < 1:
                weights = np.array(
                    [each * thinning(block, each, share, rarity) for each in weights]
                )
            if len(columns) < part.n_columns:
                kept = np.flatnonzero(weights.any(axis=0))
                part, weights = part.rows(kept).columns(columns), weights.take(kept, axis=1)
            return tuple(part.gram(each, centre, precision) for each in weights)

        grams = problem.source.sum(visit, design.gram_cost() * share / problem.shape[0] ** 2)
        shifts = [gram[0, 1:] / max(gram[0, 0], 1e-30) * (problem.lead > 0) for gram in grams]
        self.columns, self.mean = columns, np.transpose(shifts) + centre[:, None]
        self.grams = [
            gram[1:, 1:] - np.outer(shift, gram[0, 1:])
            for gram, shift in zip(grams, shifts, strict=True)
        ]

    @property
    def spread(self) -> Array:
        return np.transpose([gram.diagonal() for gram in self.grams])


class HeadSolver:
    """A factorisation for each class, which is kept while the same coefficients move."""

    def __init__(self, head: Head, shares: Floats, ridge: Floats) -> None:
        self._grams, self._ridge = head.grams, np.broadcast_to(ridge, (len(ridge), len(shares)))
        self._is_rough = head.grams[0].dtype == np.float32
        bands = np.round(np.log(shares / shares.max()) / np.log(_SHARED_WITHIN))
        self._weights = shares.max() * _SHARED_WITHIN**bands
        self._factors: dict[tuple[int, float, bytes], Cholesky] = {}
        self._parts: list[tuple[int, slice | Array, Cholesky]] = []

    def restrict(self, moving: Array | None) -> None:
        """Factorise for a mask, (head columns, classes), of the coefficients that may move."""
        known, self._factors, self._parts = self._factors, {}, []
        jitter = ROUGH_JITTER if self._is_rough else EXACT_JITTER
        for k, weight in enumerate(self._weights):
            mask = None if moving is None else moving[:, k]
            if mask is not None and not mask.any():
                continue
            chosen = slice(None) if mask is None else np.flatnonzero(mask)
            group = k % len(self._grams)
            key = group, weight, b"" if mask is None else mask.tobytes()
            if key not in known:
                gram, ridge = self._grams[group][chosen][:, chosen], self._ridge[chosen, k].copy()
                known[key] = Cholesky(gram, ridge, jitter, weight)
            self._factors[key] = known[key]
            self._parts.append((k, chosen, known[key]))

    def needs_float64(self, problem: Problem) -> bool:
        return self._is_rough and any(too_rough(problem, each) for each in self._factors.values())

    def solve(self, gradient: Floats) -> Floats:
        solved = np.zeros_like(gradient)
        for k, chosen, factor in self._parts:
            solved[chosen, k] = factor.solve(gradient[chosen, k])
        return solved
