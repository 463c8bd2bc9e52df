"""How kernels read each kind of design.

Every storage has `n_dense` leading columns that are read whole, and then sparse ones that are read
as entries. `forward` and `backward` work on a few rows from `first` on, with one row of
`predictors` or `residuals` for each linear predictor, and as much `spare` room. `fetch` hints that
a row will soon be read.
"""

from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import compiled_methods, helper
from oddsmith.kernels.products import (
    COUNTING,
    Lines,
    add_combinations,
    add_dots,
    add_multiples,
    address_of,
    copy_centred,
    pointer_to,
    prefetch,
)


@compiled_methods
class Rows(NamedTuple):
    """A dense matrix whose rows are contiguous. Coefficients are (predictors, columns)."""

    values: Array  # the first row
    stride: int  # bytes from row to row
    subset: Array  # the chosen rows; empty for all

    def lines(self, first: int, ahead: int) -> Lines:
        start = address_of(self.values)
        if self.subset.size:
            return Lines(start, self.stride, self.subset[first:], self.values, 256)
        start += first * self.stride
        return Lines(start, self.stride, COUNTING[:], self.values, ahead * self.stride)

    def forward(self, first: int, coefficients: Array, predictors: Array, spare: Array) -> None:
        count = predictors.shape[1]
        for row in range(first + count, min(first + 2 * count, self.subset.size)):
            self.fetch(row, 1024)  # the hardware cannot foresee scattered rows
        ahead = count // 2
        add_dots(predictors, coefficients, self.lines(first, ahead), coefficients)

    def backward(self, first: int, residuals: Array, gradient: Array, spare: Array) -> None:
        add_combinations(gradient, residuals, self.lines(first, residuals.shape[1]), residuals)

    def fetch(self, row: int, most_bytes: int) -> None:
        start = (
            address_of(self.values) + (self.subset[row] if self.subset.size else row) * self.stride
        )
        for byte in range(0, min(most_bytes, self.values.size * self.values.itemsize + 63), 64):
            prefetch(start + byte)

    def read_dense(self, row: int, centre: Array, factor: float, out: Array) -> None:
        place = self.subset[row] if self.subset.size else row
        start = address_of(self.values) + place * self.stride
        copy_centred(out, start, self.values, centre, factor)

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
        add_combinations(predictors, numeric, self.lines(first, 64), coefficients)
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

    def fetch(self, row: int, most_bytes: int) -> None:
        # A cache line holds several rows, so each row sees to a few of the columns.
        for j in range(row % 8, self.numbers.size, 8):
            prefetch(self.numbers[j] + (row + 24) * self.like.itemsize)

    def read_dense(self, row: int, centre: Array, factor: float, out: Array) -> None:
        for j in range(out.size):
            out[j] = (pointer_to(self.numbers[j], self.like)[row] - centre[j]) * factor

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
                indices, values = self.span(first + i)
                predictors[0, i] += _gathered_dot(indices, values, weights)
            return
        totals = spare[None, : len(predictors)]
        for i in range(predictors.shape[1]):
            indices, values = self.span(first + i)
            for k in range(len(predictors)):
                totals[0, k] = predictors[k, i]
            lines = Lines(
                address_of(coefficients), coefficients.strides[0], indices, coefficients, None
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
            lines = Lines(address_of(gradient), gradient.strides[0], indices, gradient, None)
            add_multiples(row, values, lines, gradient)

    def fetch(self, row: int, most_bytes: int) -> None:
        pass

    def read_dense(self, row: int, centre: Array, factor: float, out: Array) -> None:
        pass

    def entries(self, row: int, slots: Array, values: Array) -> tuple[Array, Array]:
        return self.span(row)


@helper
def _gathered_dot(indices: Array, values: Array, weights: Any) -> float:
    """Unrolled by hand, to fetch ahead: the hardware loses track among the scattered reads."""
    whole = indices.size & ~3
    even = odd = 0.0
    index, value = pointer_to(address_of(indices), indices), pointer_to(address_of(values), values)
    for e in range(0, whole, 4):
        prefetch(address_of(indices) + (e + 512) * indices.itemsize)
        prefetch(address_of(values) + (e + 512) * values.itemsize)
        even += value[e] * weights[index[e]] + value[e + 2] * weights[index[e + 2]]
        odd += value[e + 1] * weights[index[e + 1]] + value[e + 3] * weights[index[e + 3]]
    for e in range(indices.size & 3):
        even += value[whole + e] * weights[index[whole + e]]
    return even + odd


type Storage = Rows | Columns | Csr
