"""A dense matrix whose rows are contiguous."""

import numpy as np

from oddsmith.arrays import Array, frozen
from oddsmith.design.base import Design, checked
from oddsmith.kernels.products import MOST_ROWS
from oddsmith.kernels.storage import Rows
from oddsmith.kernels.subsets import gather

_ALL = frozen(np.empty(0, np.int64))
_CACHED_BYTES = 32_000


class DenseDesign(Design):
    def __init__(self, matrix: Array, subset: Array = _ALL) -> None:
        self._matrix, self._subset = matrix, subset
        self.n_rows = len(subset) or len(matrix)
        self.n_columns = self.n_dense = matrix.shape[1]
        self.dtype = matrix.dtype
        # Kernels need only the address and the type, and one layout means one compilation.
        corner = matrix[0] if matrix.size else np.empty(0, matrix.dtype)
        self.storage = Rows(frozen(corner), matrix.strides[0], frozen(subset))

    def __reduce__(self) -> tuple[type[DenseDesign], tuple[Array, Array]]:
        """The storage holds an address, which means nothing in a copy."""
        return DenseDesign, (np.ascontiguousarray(self._matrix), self._subset)

    @property
    def matrix(self) -> Array:
        return self._matrix[self._subset] if self._subset.size else self._matrix

    def rows(self, chosen: slice | Array) -> Design:
        if isinstance(chosen, slice) and not self._subset.size:
            return DenseDesign(self._matrix[chosen])
        subset = (
            self._subset[chosen]
            if isinstance(chosen, slice) or self._subset.size
            else checked(chosen, self.n_rows)
        )
        return DenseDesign(self._matrix if subset.size else self._matrix[:0], subset)

    def columns(self, chosen: Array) -> Design:
        rows = self._subset if self._subset.size else np.arange(self.n_rows)
        out = np.empty((self.n_rows, len(chosen)), self.dtype)
        gather(
            self._matrix.ctypes.data,
            self._matrix.strides[0],
            frozen(rows),
            checked(chosen, self.n_columns),
            out,
        )
        return DenseDesign(out)

    def _batch(self, width: int) -> int:
        if width > 1:
            return 128 if self.dtype == np.float32 or self.n_columns < 200 else 64
        row_bytes = self.n_columns * self.dtype.itemsize or 1
        fitting = _CACHED_BYTES // row_bytes
        # Very wide rows must at least stay in the second-level cache.
        return min(MOST_ROWS, fitting // 32 * 32) or min(32, max(4, 130_000 // row_bytes // 4 * 4))
