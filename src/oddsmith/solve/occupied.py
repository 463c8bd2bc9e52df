"""A penalised fit without its empty columns, which are most of them in hashed or scarce text."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve.penalty import Penalty
from oddsmith.solve.problem import Problem
from oddsmith.solve.solution import Solution

_LEAST_COLUMNS = 2000
_MOST_ENTRIES = 8  # for each column; with more, the coefficients cost little beside a pass
_MOST_OCCUPIED = 0.6


@dataclass(frozen=True)
class Occupied:
    problem: Problem  # on those columns
    _whole: Problem
    _columns: Array

    @classmethod
    def of(cls, whole: Problem, penalty: Penalty) -> Occupied | None:
        """None where it would not pay, or an empty column's coefficient need not be zero."""
        design, width = whole.design, whole.shape[1]
        entries = design.entries_per_row * design.n_rows
        if design.n_dense or design.n_columns * width < _LEAST_COLUMNS or not whole.source.is_held:
            return None
        if entries > _MOST_ENTRIES * design.n_columns or penalty.is_bounded:
            return None
        ones, zeros = np.ones((1, design.n_rows)), np.zeros(design.n_columns)
        squares = design.column_moments(ones, zeros)[:, 1, 0]
        columns = np.flatnonzero(squares != 0)
        if not 0 < len(columns) < _MOST_OCCUPIED * design.n_columns:
            return None
        # Aliases and bad values are to be reported by their place among all the columns.
        if penalty.terms(0, design.n_columns).free().any() or not squares.sum() < np.inf:
            return None
        return cls(whole.columns(columns), whole, columns)

    def penalty(self, penalty: Penalty) -> Penalty:
        factor, scale = (
            x if x is None else x[self._columns] for x in (penalty.factor, penalty.scale)
        )
        return replace(penalty, factor=factor, scale=scale)

    def guess(self, parameters: Floats) -> Floats:
        lead = self._whole.lead
        return np.concatenate((parameters[:lead], parameters[lead:][self._columns]))

    def restore(self, solution: Solution) -> Solution:
        coefficients = np.zeros((self._whole.design.n_columns, self._whole.shape[1]))
        coefficients[self._columns] = solution.coefficients
        return replace(solution, coefficients=coefficients)
