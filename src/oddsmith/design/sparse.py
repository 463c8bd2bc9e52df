"""A sparse matrix, held by rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats, frozen
from oddsmith.design.base import Design
from oddsmith.kernels.storage import Csr
from oddsmith.kernels.subsets import copy_kept_entries, count_leading_rows


class SparseDesign(Design):
    storage: Csr
    n_dense = 0

    def __init__(self, storage: Csr, n_columns: int) -> None:
        self.storage, self.n_columns = storage, n_columns
        self.n_rows, self.dtype = len(storage.starts), storage.values.dtype
        self.entries_per_row = int((storage.ends - storage.starts).sum()) / max(1, self.n_rows)

    @classmethod
    def of(cls, matrix: Any) -> SparseDesign:
        matrix = matrix.tocsr()
        values = matrix.data
        if values.dtype not in (np.float64, np.float32):
            counts = values.dtype.kind in "biu" and (
                values.itemsize <= 2
                or max(values.max(initial=0), -int(values.min(initial=0))) < 2**24
            )
            values = values.astype(np.float32 if counts else np.float64)
        return cls.from_parts(values, matrix.indices, matrix.indptr, matrix.shape[1])

    @classmethod
    def from_parts(
        cls, values: Array, indices: Array, bounds: Array, n_columns: int
    ) -> SparseDesign:
        # Numba checks a signed index for wrap-around at each use.
        indices = np.ascontiguousarray(indices).view(f"u{indices.itemsize}")
        bounds = frozen(bounds.astype(np.uint64))
        storage = Csr(
            frozen(np.ascontiguousarray(values)), frozen(indices), bounds[:-1], bounds[1:]
        )
        return cls(storage, n_columns)

    @classmethod
    def joined(cls, parts: Sequence[SparseDesign]) -> SparseDesign:
        values, indices, lengths = [], [], [np.zeros(1, np.int64)]
        for part in parts:
            starts, ends = part.storage.starts.astype(np.int64), part.storage.ends.astype(np.int64)
            lengths.append(length := ends - starts)
            entries = np.repeat(ends - length.cumsum(), length) + np.arange(length.sum())
            values.append(part.storage.values[entries])
            indices.append(part.storage.indices[entries])
        bounds = np.concatenate(lengths).cumsum()
        return cls.from_parts(
            np.concatenate(values), np.concatenate(indices), bounds, parts[0].n_columns
        )

    def rows(self, chosen: slice | Array) -> Design:
        starts, ends = frozen(self.storage.starts[chosen]), frozen(self.storage.ends[chosen])
        return SparseDesign(self.storage._replace(starts=starts, ends=ends), self.n_columns)

    def columns(self, chosen: Array) -> Design:
        renumbered = np.full(self.n_columns, -1, np.int32)
        renumbered[chosen] = np.arange(len(chosen))
        bounds = np.zeros(self.n_rows + 1, np.int64)
        # Pages that are never written take no memory.
        most = round(self.entries_per_row * self.n_rows) + 1
        indices, values = np.empty(most, np.int32), np.empty(most, self.dtype)
        copy_kept_entries(self.storage, renumbered, bounds[1:], indices, values)
        return self.from_parts(values, indices, bounds, len(chosen))

    def _batch(self, width: int) -> int:
        return 32

    def _arrange(self, coefficients: Array) -> Array:
        return np.ascontiguousarray(coefficients)

    def _blank_gradient(self, lead: int, width: int, precision: type) -> tuple[Array, Array]:
        whole: Array = np.zeros((lead + self.n_columns, width), precision)
        return whole, whole[lead:]

    def _store(self, gradient: Array, destination: Array) -> None:
        """Kernels have written straight into the destination."""

    def centre(self) -> Floats:
        centre = np.zeros(self.n_columns)
        full = self._full_columns()
        if full.size:
            centre[full] = Design.centre(self.columns(full))
        return centre

    def _full_columns(self) -> Array:
        """The columns that have exactly one entry in every row."""
        counts = np.zeros(self.n_columns, np.int64)
        count_leading_rows(self.storage, counts)
        return np.flatnonzero(counts == self.n_rows)
