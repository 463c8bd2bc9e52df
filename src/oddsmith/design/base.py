"""What every design does, in terms of its storage."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, frozen
from oddsmith.kernels import moments
from oddsmith.kernels.links import EMIT, GIVEN, Link, Product
from oddsmith.kernels.storage import Storage
from oddsmith.kernels.sweep import sweep

NO_WEIGHT = frozen(np.empty(0))
NO_OFFSET = frozen(np.empty((0, 0)))
NOWHERE = np.empty((0, 0))


class Swept(NamedTuple):
    loss: float
    movement: float
    gradient: Array  # shaped like the parameters


class Design(ABC):
    """A matrix of `n_rows` by `n_columns`, which is never changed.

    Parameters are arrays with a column for each linear predictor, and a row for each intercept and
    then for each column. Kernels number the columns their own way, by *slot*: dense ones first.
    """

    n_rows: int
    n_columns: int
    n_dense: int
    entries_per_row: float = 0.0  # in the columns that are not dense
    dtype: np.dtype[Any]
    storage: Storage
    _entry_room = 0

    @abstractmethod
    def rows(self, chosen: slice | Array) -> Design:
        """A range of rows, or the rows with the given numbers."""

    @abstractmethod
    def columns(self, chosen: Array) -> Design:
        """The columns with the given numbers, which ascend."""

    @abstractmethod
    def _batch(self, width: int) -> int:
        """How many rows to keep in cache at a time, with so many linear predictors."""

    @property
    def is_dense(self) -> bool:
        """Whether there are no sparse or coded columns."""
        return self.n_dense == self.n_columns

    @property
    def n_slots(self) -> int:
        return self.n_columns

    def _to_slots(self, by_column: Array, lead: int = 0) -> Array:
        """Renumber the first axis, after `lead` rows that stay in place."""
        return by_column

    def _to_columns(self, by_slot: Array, lead: int = 0) -> Array:
        return by_slot

    def _arrange(self, coefficients: Array) -> Array:
        by_slot = self._to_slots(coefficients).T
        if len(by_slot) == 1:
            return np.ascontiguousarray(by_slot)
        arranged = _aligned(by_slot.shape, by_slot.dtype.type)
        arranged[:] = by_slot
        return arranged

    def arranged(self, coefficients: Array) -> tuple[Array, int]:
        """(columns, predictors) as `storage.forward` takes them, and the most rows at a time."""
        by_slot = self._arrange(np.require(coefficients, np.float64, "W"))
        return by_slot, self._batch(coefficients.shape[1])

    def _blank_gradient(self, lead: int, width: int, precision: type) -> tuple[Array, Array]:
        """Room for a gradient shaped like the parameters, and zeros for kernels to add to."""
        zeros = _aligned((width, self.n_slots), np.float64)
        zeros.fill(0.0)
        return np.empty((lead + self.n_columns, width)), zeros

    def _store(self, gradient: Array, destination: Array) -> None:
        destination[:] = self._to_columns(gradient.T)

    def pass_cost(self, width: int) -> float:
        """Rough nanoseconds of one core for a sweep. Only ratios of such costs matter."""
        dense = self.n_dense * max(self.dtype.itemsize / 26, width * self.dtype.itemsize / 130)
        return self.n_rows * (dense + self.entries_per_row * (1 + width / 8) + 2 + width)

    def gram_cost(self) -> float:
        dense, entries = self.n_dense + 1, self.entries_per_row
        return self.n_rows * (dense * (dense / 100 + 0.6 + entries / 4) + entries**2 / 2 + 7)

    def sweep(
        self,
        link: Link,
        parameters: Array,
        weight: Array = NO_WEIGHT,
        offset: Array = NO_OFFSET,
        step: Array | None = None,
        residuals: Array = NOWHERE,
    ) -> Swept:
        """The link's loss and its gradient, and how far `step` moves the predictors.

        Products have the precision of `parameters`. `residuals` is room for each row's.
        """
        lead = len(parameters) - self.n_columns
        coefficients = self._arrange(parameters[lead:])
        intercepts = np.zeros((1 if step is None else 2, parameters.shape[1]))
        change = coefficients if step is None else self._arrange(step[lead:])
        if lead:
            intercepts[0] = parameters[0]
            if step is not None:
                intercepts[1] = step[0]
        sums = np.zeros((max(lead, 1), parameters.shape[1]))
        whole, gradient = self._blank_gradient(lead, parameters.shape[1], parameters.dtype.type)
        loss, movement = self._run(
            link, weight, offset, intercepts, coefficients, change, sums, gradient, residuals
        )
        whole[:lead] = sums[:lead]
        self._store(gradient, whole[lead:])
        return Swept(loss, movement, whole)

    def product(self, coefficients: Array) -> Floats:
        """The design times a (columns, predictors) array."""
        arranged, _ = self.arranged(coefficients)
        out = np.empty((self.n_rows, coefficients.shape[1]))
        zeros = np.zeros((1, out.shape[1]))
        link = Product(EMIT, out)
        self._run(link, NO_WEIGHT, NO_OFFSET, zeros, arranged, arranged, zeros, zeros[:0], NOWHERE)
        return out

    def transposed_product(self, values: Floats, precision: type = np.float64) -> Array:
        """The transpose times the transpose of a (predictors, rows) array."""
        zeros, sums = np.zeros((2, 1, len(values)))
        whole, gradient = self._blank_gradient(0, len(values), precision)
        link = Product(GIVEN, np.require(values, np.float64, ["C", "W"]))
        nothing: Array = np.empty((0, 0), precision)
        self._run(link, NO_WEIGHT, NO_OFFSET, zeros, nothing, nothing, sums, gradient, NOWHERE)
        self._store(gradient, whole)
        return whole

    def _run(self, link: Link, weight: Array, offset: Array, *arrays: Array) -> tuple[float, float]:
        intercepts, coefficients, step, sums, gradient, kept = arrays
        width = intercepts.shape[1]
        batch = self._batch(width)
        residuals = np.empty((width, batch), coefficients.dtype)
        room, row = np.empty((2 * width + 5, batch)), np.empty(width)
        return sweep(
            self.storage, link, self.n_rows, weight, offset,
            intercepts, coefficients, step, sums, gradient, kept, residuals, room, row,
        )  # fmt: skip

    def gram(self, weights: Floats, centre: Floats, precision: type = np.float64) -> Floats:
        """Weighted cross-products of a column of ones and the columns less `centre`.

        The weights must not be negative.
        """
        centre = self._to_slots(centre)
        width = self.n_dense + 1
        # Rows of an odd number of cache lines do not crowd into a few of the cache's sets.
        line = 64 // np.dtype(precision).itemsize
        room = _aligned((128, (-(-width // line) | 1) * line), precision)
        out: Array = np.zeros((len(centre) + 1, len(centre) + 1), precision)
        moments.add_gram(self.storage, frozen(weights), centre, width, room, self._entries(), out)
        if precision is np.float32 and not 1e-20 < out.trace() < 1e35:
            return self.gram(weights, self._to_columns(centre))
        return self._to_columns(self._to_columns(out, 1).T, 1)

    def quadratic_forms(self, matrix: Floats, centre: Floats) -> Floats:
        """`x @ matrix @ x` for each row `x` of the matrix that `gram` describes."""
        by_slot = np.ascontiguousarray(self._to_slots(self._to_slots(matrix, 1).T, 1))
        room, out = np.empty((2, 64, self.n_dense + 1)), np.empty(self.n_rows)
        moments.quadratic_forms(
            self.storage, by_slot, self._to_slots(centre), room, self._entries(), out
        )
        return out

    def sign_counts(self, outcome: Array, weight: Array, n_classes: int) -> Array:
        """How many negative and how many positive values each class has: (columns, classes, 2)."""
        zeros = self._to_slots(np.zeros(self.n_columns))
        counts, room = np.zeros((len(zeros), n_classes, 2), np.int64), np.empty(self.n_dense)
        moments.count_signs(self.storage, outcome, weight, zeros, room, self._entries(), counts)
        return self._to_columns(counts)

    def column_moments(self, weights: Floats, centre: Floats) -> Floats:
        """Sums and sums of squares about `centre`, for each row of weights: (columns, 2, sets)."""
        centre = self._to_slots(centre)
        dense, sums = (
            np.zeros((len(weights), 2, self.n_dense)),
            np.zeros((len(centre), 2, len(weights))),
        )
        room = np.empty(self.n_dense), self._entries()
        moments.add_column_moments(self.storage, weights.T.copy(), centre, *room, dense, sums)
        sums[: self.n_dense] = dense.T
        return self._to_columns(sums)

    def to_array(self, rows: Array | None = None, centre: Floats | None = None) -> Floats:
        """Some rows, or all, as a dense array less `centre`."""
        rows = np.arange(self.n_rows) if rows is None else rows
        centre = self._to_slots(np.zeros(self.n_columns) if centre is None else centre)
        out = np.empty((len(rows), len(centre)))
        moments.read_rows(self.storage, rows, centre, self.n_dense, self._entries(), out)
        return self._to_columns(out.T).T

    def centre(self) -> Floats:
        """A typical value, which no outlier can drag, of each column that is stored in full.

        Zero for the others: a column with zeros in it is never far from the origin.
        """
        rows = self.to_array(_SPREAD * self.n_rows // _SPREAD_OUT_OF)
        return _middle(*_middle(*rows.reshape(3, 3, -1)))  # Tukey's ninther

    def pilot(self, size: int) -> Floats:
        """Up to `size` rows from all over the design, less its centre."""
        rows = np.linspace(0, self.n_rows - 1, min(size, self.n_rows)).astype(np.int64)
        return self.to_array(rows, self.centre())

    def typical_spread(self) -> Floats:
        """The median distance from the centre, among the values that are off it; else zero."""
        distances = np.sort(abs(self.pilot(_PILOT_ROWS)), axis=0)
        middle = len(distances) - 1 - np.count_nonzero(distances, axis=0) // 2
        return np.asarray(distances[np.maximum(middle, 0), np.arange(self.n_columns)])

    def first_not_finite(self) -> tuple[int, int, float] | None:
        """The row, column and value of the first NaN or infinity."""
        rows = np.flatnonzero(~np.isfinite(self.product(np.zeros((self.n_columns, 1)))))[:1]
        if not rows.size:
            return None
        values = self.to_array(rows)[0]
        column = int(np.argmin(np.isfinite(values)))
        return int(rows[0]), column, float(values[column])

    def _entries(self) -> tuple[Array, Array]:
        return np.empty(self._entry_room, np.int64), np.empty(self._entry_room)


def _middle(a: Floats, b: Floats, c: Floats) -> Floats:
    return np.asarray(np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c)))


def checked(numbers: Array, count: int) -> Array:
    """Row or column numbers for a kernel, which would read any memory that they point to."""
    if (
        numbers.dtype.kind not in "iu"
        or numbers.min(initial=0) < 0
        or numbers.max(initial=-1) >= count
    ):
        raise IndexError(f"Expected numbers from 0 to {count - 1}.")
    return frozen(np.array(numbers, np.int64))


def _aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """An empty array that starts on a cache line, since a load across two takes twice as long."""
    if math.prod(shape) < 2500:
        return np.empty(shape, dtype)
    room = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % 64)


_PILOT_ROWS = 64
_SPREAD_OUT_OF = 997
_SPREAD = np.array([37, 151, 263, 389, 499, 601, 727, 853, 967])
