"""A ridge fit with far more columns than rows, as one with as many columns as rows.

The coefficients lie in the span of the rows, so the Cholesky factor of the rows' inner products
can stand in for the design (Hastie and Tibshirani 2004).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from oddsmith.arrays import Array, Floats
from oddsmith.design import as_design
from oddsmith.solve.penalty import Penalty
from oddsmith.solve.problem import Problem
from oddsmith.solve.solution import Solution
from oddsmith.sources import Block
from oddsmith.threads import ordered_sum

_MOST_ROWS, _COLUMNS_A_ROW = 800, 3
_VALUES_AT_ONCE = 60_000
_LEAST_PIVOT = 1e-7  # of the longest row; below it, rounding would hide the smaller columns


@dataclass(frozen=True)
class RowSpace:
    problem: Problem  # on the factor
    _whole: Problem
    _factor: Floats
    _variances: Floats  # the inverse of each column's share of the penalty

    @classmethod
    def of(cls, whole: Problem, penalty: Penalty) -> RowSpace | None:
        """None where it would not pay, or not be exact."""
        design = whole.design
        is_wide = design.n_rows <= min(_MOST_ROWS, design.n_columns // _COLUMNS_A_ROW)
        if not (is_wide and design.is_dense and whole.source.is_held and design.n_rows > 1):
            return None
        terms = penalty.at(1.0).terms(0, design.n_columns)
        if terms.kinks or np.inf == penalty.C or not terms.ridge.all():
            return None
        variances = 1 / terms.ridge[:, 0]
        products = _inner_products(whole, variances)
        factor, failed = lapack.dpotrf(products, lower=1)
        if failed or not factor.diagonal().min() ** 2 > _LEAST_PIVOT * products.diagonal().max():
            return None
        narrow = as_design(np.ascontiguousarray(factor))
        source = whole.source.map(
            lambda rows: Block(narrow, rows.outcome, rows.weight, rows.offset)
        )
        return cls(whole.on(source), whole, factor, variances)

    def restore(self, solution: Solution) -> Solution:
        """The solution in terms of the whole design."""
        whole = self._whole
        by_row = solve_triangular(self._factor, solution.coefficients, trans=1, lower=True)
        sums = whole.design.transposed_product(by_row.T) - np.outer(
            whole.centre, by_row.sum(axis=0)
        )
        coefficients = self._variances[:, None] * sums
        intercepts = solution.intercepts - whole.centre @ coefficients
        return replace(solution, intercepts=intercepts, coefficients=coefficients)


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
