"""One block of rows in memory, and the products that fitting needs of it.

`as_design` wraps an array or a SciPy sparse matrix; `table_design` joins separate numeric columns
and category `Codes`. Neither copies floating-point data. `Design.product` gives linear predictors.
"""

from typing import Any

import numpy as np

from oddsmith.design.base import Design
from oddsmith.design.dense import DenseDesign
from oddsmith.design.sparse import SparseDesign
from oddsmith.design.table import Codes, TableDesign, table_design

__all__ = ["Codes", "Design", "as_design", "table_design"]


def as_design(matrix: Any) -> Design:
    """Wrap a two-dimensional NumPy array, or a SciPy sparse matrix of any format."""
    if not isinstance(matrix, np.ndarray):
        return SparseDesign.of(matrix)
    if matrix.dtype not in (np.float64, np.float32):
        # Small integers fit float32 exactly, in half the memory.
        matrix = matrix.astype(np.float32 if matrix.itemsize <= 2 else np.float64)
    row_stride, column_stride = matrix.strides
    if row_stride == matrix.itemsize and matrix.shape[1] > 1 and matrix.size > 10_000:
        return TableDesign.of_matrix(matrix)
    if column_stride != matrix.itemsize or row_stride < 0 or row_stride % matrix.itemsize:
        matrix = np.ascontiguousarray(matrix)
    return DenseDesign(matrix)
