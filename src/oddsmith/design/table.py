"""Separate columns: numbers, and categories as integer codes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, frozen
from oddsmith.design.base import Design, checked
from oddsmith.kernels.storage import Columns
from oddsmith.kernels.subsets import gather


class Codes(NamedTuple):
    """`n_levels` indicator columns. A row has `multiplier`, or 1, in the one that its code names.

    The code -1 names none, as for a reference level.
    """

    codes: Array
    n_levels: int
    multiplier: Array | None = None

    def rows(self, chosen: slice | Array) -> Codes:
        multiplier = None if self.multiplier is None else self.multiplier[chosen]
        return Codes(self.codes[chosen], self.n_levels, multiplier)


def table_design(parts: Sequence[Array | Codes], n_rows: int) -> Design:
    """Join numeric columns and categories, whose coefficients come in the order given."""
    numbers: list[Array] = []
    categories: list[Codes] = []
    for part in parts:
        if isinstance(part, Codes):
            categories.append(_checked(part, n_rows))
        else:
            numbers.append(_column(part, np.float64, n_rows))
    widths = np.array([part.n_levels if isinstance(part, Codes) else 1 for part in parts], np.intp)
    is_number = np.array([not isinstance(part, Codes) for part in parts], bool).repeat(widths)
    return TableDesign(numbers, categories, is_number, n_rows)


def _column(values: Array, dtype: type, n_rows: int) -> Array:
    if values.shape != (n_rows,):
        raise ValueError(f"A column has shape {values.shape} where there are {n_rows} rows.")
    return np.ascontiguousarray(values, dtype)


def _checked(part: Codes, n_rows: int) -> Codes:
    codes = _column(part.codes, np.int32, n_rows)
    if codes.min(initial=0) < -1 or codes.max(initial=-1) >= part.n_levels:
        raise ValueError(f"Codes must lie between -1 and {part.n_levels - 1}.")
    if part.multiplier is None:
        return Codes(codes, part.n_levels)
    return Codes(codes, part.n_levels, _column(part.multiplier, np.float64, n_rows))


def _address(array: Array | None) -> int:
    return 0 if array is None else int(array.__array_interface__["data"][0])


class TableDesign(Design):
    """`numbers` is a list of columns, or the transpose of a column-major matrix.

    Their `addresses` are slow to ask for, so a design that is cut from another is given them.
    """

    storage: Columns

    def __init__(
        self,
        numbers: list[Array] | Array,
        categories: list[Codes],
        is_number: Array,
        n_rows: int,
        addresses: Array | None = None,
    ) -> None:
        self.numbers, self._categories, self._is_number = numbers, categories, is_number
        self.n_rows, self.n_columns, self.n_dense = n_rows, len(is_number), len(numbers)
        self.entries_per_row = self._entry_room = len(categories)
        self.dtype = numbers[0].dtype if len(numbers) else np.dtype(np.float64)
        if not isinstance(numbers, list):
            addresses = _address(numbers) + numbers.strides[0] * np.arange(len(numbers))
        elif addresses is None:
            addresses = np.array([_address(column) for column in numbers], np.int64)
        levels = [category.n_levels for category in categories]
        firsts = self.n_dense + np.cumsum([1, *(count + 1 for count in levels)])
        described = [
            (_address(category.codes), _address(category.multiplier), first)
            for category, first in zip(categories, firsts, strict=False)
        ]
        codes = np.array(described, np.int64).reshape(-1, 3)
        self.storage = Columns(frozen(addresses), np.empty(0, self.dtype), codes)
        self._n_slots = int(firsts[-1]) - 1
        self._slots = np.empty(self.n_columns, np.int64)
        self._slots[is_number] = np.arange(self.n_dense)
        spare_before = np.repeat(np.arange(1, len(levels) + 1), levels)
        self._slots[~is_number] = np.arange(self.n_dense, self.n_columns) + spare_before

    @classmethod
    def of_matrix(cls, matrix: Array) -> TableDesign:
        return cls(matrix.T, [], np.ones(matrix.shape[1], bool), len(matrix))

    @classmethod
    def joined(cls, parts: Sequence[TableDesign]) -> TableDesign:
        first, n_rows = parts[0], sum(part.n_rows for part in parts)
        numbers = np.empty((first.n_dense, n_rows), first.dtype)
        for j, column in enumerate(numbers):
            np.concatenate([part.numbers[j] for part in parts], out=column)
        categories = []
        for alike in zip(*(part._categories for part in parts), strict=True):
            multipliers = [each.multiplier for each in alike if each.multiplier is not None]
            codes = np.concatenate([each.codes for each in alike])
            multiplier = np.concatenate(multipliers) if multipliers else None
            categories.append(Codes(codes, alike[0].n_levels, multiplier))
        return cls(numbers, categories, first._is_number, n_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in a copy, so it works out its own."""
        numbers = list(self.numbers)
        return TableDesign, (numbers, self._categories, self._is_number, self.n_rows)

    def rows(self, chosen: slice | Array) -> Design:
        n_rows = len(range(self.n_rows)[chosen] if isinstance(chosen, slice) else chosen)
        numbers: list[Array] | Array
        addresses = None
        if not isinstance(chosen, slice):
            numbers = np.empty((self.n_dense, n_rows), self.dtype)
            gather(0, 1, self.storage.numbers, checked(chosen, self.n_rows), numbers)
        elif isinstance(self.numbers, list):
            numbers = [column[chosen] for column in self.numbers]
            addresses = self.storage.numbers + chosen.indices(self.n_rows)[0] * self.dtype.itemsize
        else:
            numbers = self.numbers[:, chosen]
        categories = [category.rows(chosen) for category in self._categories]
        return TableDesign(numbers, categories, self._is_number, n_rows, addresses)

    def columns(self, chosen: Array) -> Design:
        slots = self._slots[chosen]
        dense = slots[slots < self.n_dense]
        if isinstance(self.numbers, list) or 4 * len(dense) > self.n_dense:
            numbers: list[Array] | Array = [self.numbers[slot] for slot in dense.tolist()]
        else:
            numbers = self.numbers[dense]
        kept = np.zeros(self._n_slots, bool)
        kept[slots] = True
        categories = []
        for category, first in zip(self._categories, self.storage.codes[:, 2], strict=True):
            levels = kept[first : first + category.n_levels]
            if levels.all():
                categories.append(category)
            elif levels.any():
                renumbered = np.append(np.where(levels, levels.cumsum() - 1, -1), -1)
                codes = renumbered.astype(np.int32)[category.codes]
                categories.append(Codes(codes, int(levels.sum()), category.multiplier))
        addresses = self.storage.numbers[dense]
        return TableDesign(numbers, categories, self._is_number[chosen], self.n_rows, addresses)

    @property
    def n_slots(self) -> int:
        return self._n_slots

    def centre(self) -> Floats:
        return np.where(self._is_number, super().centre(), 0.0)

    def _batch(self, width: int) -> int:
        return 512 if width * self.n_dense < 200 else 256

    def _to_slots(self, by_column: Array, lead: int = 0) -> Array:
        if not self._categories:
            return by_column
        by_slot = np.zeros((lead + self._n_slots, *by_column.shape[1:]), by_column.dtype)
        by_slot[:lead], by_slot[lead:][self._slots] = by_column[:lead], by_column[lead:]
        return by_slot

    def _to_columns(self, by_slot: Array, lead: int = 0) -> Array:
        if not self._categories:
            return by_slot
        return by_slot[
            np.concatenate((np.arange(lead), self._slots + lead)) if lead else self._slots
        ]
