"""How kernels read each kind of design.

Every storage has `n_dense` leading columns that are read whole, and then sparse ones that are read
as entries. `forward` and `backward` work on a few rows from `first` on, with one row of
`predictors` or `residuals` for each linear predictor, and as much `spare` room.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import compiled_methods
from oddsmith.kernels.products import (
    COUNTING,
    Lines,
    add_combinations,
    add_dots,
    add_multiples,
    address_of,
    pointer_to,
)


@compiled_methods
class Rows(NamedTuple):
    """A dense matrix whose rows are contiguous. Coefficients are (predictors, columns)."""

    values: Array  # flat, from the first row's start to the last row's end
    stride: int  # bytes from row to row
    subset: Array  # the chosen rows; empty for all

    def lines(self, first: int, ahead: int) -> Lines:
        start, places = address_of(self.values), self.subset[first:]
        if not self.subset.size:
            start, places = start + first * self.stride, COUNTING
        return Lines(start, self.stride, places, self.values, ahead * self.stride)

    def forward(self, first: int, coefficients: Array, predictors: Array, spare: Array) -> None:
        ahead = predictors.shape[1] // 2
        add_dots(predictors, coefficients, self.lines(first, ahead), coefficients)

    def backward(self, first: int, residuals: Array, gradient: Array, spare: Array) -> None:
        add_combinations(gradient, residuals, self.lines(first, residuals.shape[1]), residuals)

    def read_dense(self, row: int, centre: Array, out: Array) -> None:
        place = self.subset[row] if self.subset.size else row
        values = pointer_to(address_of(self.values) + place * self.stride, self.values)
        for j in range(out.size):
            out[j] = values[j] - centre[j]

    def entries(self, row: int, slots: Array, values: Array) -> tuple[Array, Array]:
        return slots[:0], values[:0]


@compiled_methods
class Columns(NamedTuple):
    """Separate contiguous columns: numbers, and then category codes.

    Coefficients are (predictors, slots). Each category's slots start with a spare one for code -1.
    """

    numbers: Array  # the address of each numeric column
    like: Array  # an empty array of their type
    codes: Array  # a row for each category: address of codes, of multipliers or 0, slot of code 0

    def lines(self, first: int, ahead: int) -> Lines:
        size = self.like.itemsize
        return Lines(first * size, 1, self.numbers, self.like, ahead * size)

    def forward(self, first: int, coefficients: Array, predictors: Array, spare: Array) -> None:
        numeric = coefficients[:, : self.numbers.size]
        add_combinations(predictors, numeric, self.lines(first, 32), coefficients)
        for category in range(len(self.codes)):
            codes = pointer_to(self.codes[category, 0] + 4 * first, _CODE)
            factors = pointer_to(self.codes[category, 1] + 8 * first, _FACTOR)
            for k in range(len(predictors)):
                levels = pointer_to(address_of(coefficients[k, self.codes[category, 2] :]), numeric)
                if self.codes[category, 1]:
                    for i in range(predictors.shape[1]):
                        predictors[k, i] += levels[codes[i]] * factors[i]
                else:
                    for i in range(predictors.shape[1]):
                        predictors[k, i] += levels[codes[i]]

    def backward(self, first: int, residuals: Array, gradient: Array, spare: Array) -> None:
        numeric = gradient[:, : self.numbers.size]
        add_dots(numeric, residuals, self.lines(first, residuals.shape[1]), residuals)
        for category in range(len(self.codes)):
            codes = pointer_to(self.codes[category, 0] + 4 * first, _CODE)
            factors = pointer_to(self.codes[category, 1] + 8 * first, _FACTOR)
            scaled = self.codes[category, 1] != 0
            for k in range(len(residuals)):
                levels = pointer_to(address_of(gradient[k, self.codes[category, 2] :]), numeric)
                for i in range(residuals.shape[1]):
                    levels[codes[i]] += residuals[k, i] * (factors[i] if scaled else 1.0)

    def read_dense(self, row: int, centre: Array, out: Array) -> None:
        for j in range(out.size):
            out[j] = pointer_to(self.numbers[j], self.like)[row] - centre[j]

    def entries(self, row: int, slots: Array, values: Array) -> tuple[Array, Array]:
        count = 0
        for category in range(len(self.codes)):
            code = pointer_to(self.codes[category, 0], _CODE)[row]
            factors = self.codes[category, 1]
            slots[count] = self.codes[category, 2] + code
            values[count] = pointer_to(factors, _FACTOR)[row] if factors else 1.0
            count += code >= 0
        return slots[:count], values[:count]


_CODE = np.empty(1, np.int32)
_FACTOR = np.empty(1, np.float64)


@compiled_methods
class Csr(NamedTuple):
    """Compressed sparse rows, with unsigned indices. Coefficients are (columns, predictors)."""

    values: Array
    indices: Array
    starts: Array  # where each row's entries start and end: any subset of rows costs no copy
    ends: Array

    def span(self, row: int) -> tuple[Array, Array]:
        start, end = self.starts[row], self.ends[row]
        return self.indices[start:end], self.values[start:end]

    def forward(self, first: int, coefficients: Array, predictors: Array, spare: Array) -> None:
        if len(predictors) == 1:
            weights = pointer_to(address_of(coefficients), coefficients)
            for i in range(predictors.shape[1]):
                total = 0.0
                for entry in range(self.starts[first + i], self.ends[first + i]):
                    total += self.values[entry] * weights[self.indices[entry]]
                predictors[0, i] += total
            return
        totals = spare[None, : len(predictors)]
        for i in range(predictors.shape[1]):
            indices, values = self.span(first + i)
            for k in range(len(predictors)):
                totals[0, k] = predictors[k, i]
            lines = Lines(
                address_of(coefficients), coefficients.strides[0], indices, coefficients, 0
            )
            add_combinations(totals, values[None, :], lines, coefficients)
            for k in range(len(predictors)):
                predictors[k, i] = totals[0, k]

    def backward(self, first: int, residuals: Array, gradient: Array, spare: Array) -> None:
        if len(residuals) == 1:
            sums = pointer_to(address_of(gradient), gradient)
            for i in range(residuals.shape[1]):
                residual = residuals[0, i]
                for entry in range(self.starts[first + i], self.ends[first + i]):
                    sums[self.indices[entry]] += self.values[entry] * residual
            return
        row = spare[: len(residuals)]
        for i in range(residuals.shape[1]):
            indices, values = self.span(first + i)
            for k in range(len(residuals)):
                row[k] = residuals[k, i]
            lines = Lines(address_of(gradient), gradient.strides[0], indices, gradient, 0)
            add_multiples(row, values, lines, gradient)

    def read_dense(self, row: int, centre: Array, out: Array) -> None:
        pass

    def entries(self, row: int, slots: Array, values: Array) -> tuple[Array, Array]:
        return self.span(row)


Storage: TypeAlias = Rows | Columns | Csr
