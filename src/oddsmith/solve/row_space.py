"""A ridge fit with far more columns than rows, as one with as many columns as rows.

The coefficients lie in the span of the rows, so the rows' coordinates in that span can stand in
for the design (Hastie and Tibshirani 2004).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from oddsmith.arrays import Array, Floats
from oddsmith.design import as_design
from oddsmith.solve.penalty import Penalty
from oddsmith.solve.problem import Problem
from oddsmith.solve.solution import Solution
from oddsmith.sources import Block
from oddsmith.threads import ordered_sum

_MOST_ROWS, _COLUMNS_A_ROW = 800, 3
_ROWS_FOR_A_PASS = 20  # their inner products cost as much
_VALUES_AT_ONCE = 60_000
_LEAST_PIVOT = 1e-7  # of the longest row; below it, rounding would hide the smaller columns
# With rows this long the ridge hardly helps, and only a whole Hessian finishes in good time.
_STIFF = 1e7
_MOST_VALUES_TO_COPY = 20_000_000

# The rows' coordinates, and a function from coefficients for those to the centred design's.
_Basis = tuple[Floats, Callable[[Floats], Floats]]


@dataclass(frozen=True)
class RowSpace:
    problem: Problem  # on the coordinates
    _whole: Problem
    _to_columns: Callable[[Floats], Floats]

    @classmethod
    def of(cls, whole: Problem, penalty: Penalty, is_path: bool) -> RowSpace | None:
        """None where it would not pay, or not be exact."""
        design, n = whole.design, whole.design.n_rows
        if not (1 < n < min(2 * _MOST_ROWS, 0.8 * design.n_dense) and design.is_dense):
            return None
        terms = penalty.at(1.0).terms(0, design.n_columns)
        if terms.kinks or np.inf == penalty.C or not (terms.ridge.all() and whole.source.is_held):
            return None
        variances = 1 / terms.ridge[:, 0]
        squared_length = penalty.C * _mean_squares(whole) @ variances
        passes = (3 + 2.5 * np.log1p(squared_length)) * whole.shape[1] ** 0.5
        most = min(design.n_columns // _COLUMNS_A_ROW, _MOST_ROWS)
        basis = None
        if n <= most and (is_path or n <= _ROWS_FOR_A_PASS * passes):
            basis = _by_inner_products(whole, variances)
        is_stiff = _STIFF < squared_length < np.inf
        if basis is None and is_stiff and n * design.n_columns <= _MOST_VALUES_TO_COPY:
            basis = _by_reflections(whole, variances)
        if basis is None:
            return None
        narrow = as_design(np.ascontiguousarray(basis[0]))
        source = whole.source.map(
            lambda rows: Block(narrow, rows.outcome, rows.weight, rows.offset)
        )
        return cls(whole.on(source), whole, basis[1])

    def penalty(self, penalty: Penalty) -> Penalty:
        return Penalty(penalty.C)

    def guess(self, parameters: Floats) -> None:
        """Mapping it would cost more than it saves."""

    def restore(self, solution: Solution) -> Solution:
        """The solution in terms of the whole design."""
        coefficients = self._to_columns(solution.coefficients)
        intercepts = solution.intercepts - self._whole.centre @ coefficients
        return replace(solution, intercepts=intercepts, coefficients=coefficients)


def _mean_squares(whole: Problem) -> Floats:
    """Of each column. With many classes one wild value makes a fit stiff, so all rows count."""
    design = whole.design if whole.shape[1] > 1 else whole.design.rows(slice(0, 8))
    weights = np.full((1, design.n_rows), 1 / design.n_rows)
    return design.column_moments(weights, whole.centre)[:, 1, 0]


def _by_inner_products(whole: Problem, variances: Floats) -> _Basis | None:
    """Cholesky's factor: quick, but not for repeated rows, or columns in very different units."""
    products = _inner_products(whole, variances)
    factor, failed = lapack.dpotrf(products, lower=1)
    if failed or not factor.diagonal().min() ** 2 > _LEAST_PIVOT * products.diagonal().max():
        return None

    def to_columns(coefficients: Floats) -> Floats:
        by_row = solve_triangular(factor, coefficients, trans=1, lower=True)
        sums = whole.design.transposed_product(by_row.T)
        return np.asarray(variances[:, None] * (sums - np.outer(whole.centre, by_row.sum(axis=0))))

    return factor, to_columns


def _by_reflections(whole: Problem, variances: Floats) -> _Basis:
    """Pivoted QR. With the largest columns first, it keeps the smallest (Cox and Higham 1998)."""
    spreads = np.sqrt(variances)[:, None]
    values = whole.design.to_array(centre=whole.centre).T * spreads
    order = np.argsort(-np.vecdot(values, values))
    basis, triangle, rows = qr(values[order], True, mode="economic", pivoting=True)
    places = np.argsort(order)
    return triangle.T[np.argsort(rows)], lambda narrow: spreads * (basis @ narrow)[places]


def _inner_products(whole: Problem, variances: Floats) -> Floats:
    design, centre, spreads = whole.design, whole.centre, np.sqrt(variances)
    is_even = bool((spreads == 1).all())

    def of_columns(chosen: Array) -> tuple[Floats]:
        with np.errstate(all="ignore"):
            values = design.columns(chosen).to_array(centre=centre[chosen])
            values = values if is_even else values * spreads[chosen]
            return (values @ values.T,)

    width = max(_VALUES_AT_ONCE // design.n_rows, 512)
    parts = np.array_split(np.arange(design.n_columns), design.n_columns // width + 1)
    return np.asarray(ordered_sum(of_columns, parts)[0])
