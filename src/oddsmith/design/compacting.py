"""Dense input that is nearly all zeros, as one-hot columns are, made sparse for a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from oddsmith.arrays import Array
from oddsmith.design.base import Design
from oddsmith.design.dense import DenseDesign
from oddsmith.design.sparse import SparseDesign
from oddsmith.design.table import TableDesign
from oddsmith.threads import ordered_sum

_MOST_FILLED = 0.07  # the copy then takes a tenth of the memory of float64 input
_LEAST_COLUMNS, _LEAST_CELLS = 150, 200_000
_ROWS_TO_JUDGE_BY = 50
_CELLS_AT_ONCE = 1 << 19


def compacted(design: Design) -> Design:
    """A sparse copy where a fit would repay it, else the design itself."""
    n_rows, n_columns = design.n_rows, design.n_dense
    if not design.is_dense or n_columns < _LEAST_COLUMNS or n_rows * n_columns < _LEAST_CELLS:
        return design
    if _share_filled(design, 2) > 3 * _MOST_FILLED:  # two rows usually settle it
        return design
    if _share_filled(design, min(_ROWS_TO_JUDGE_BY, n_rows // 8 + 1)) > _MOST_FILLED:
        return design
    if isinstance(design, TableDesign):
        return SparseDesign.of(_compressed(design.numbers).T)
    assert isinstance(design, DenseDesign)
    return SparseDesign.of(_compressed(design.matrix))


def _share_filled(design: Design, n_rows: int) -> float:
    values = design.to_array(np.arange(n_rows) * design.n_rows // n_rows)
    return np.count_nonzero(values != 0) / values.size


def _compressed(lines: Array | Sequence[Array]) -> Any:
    """Each line becomes a row of a CSR matrix. NaN is kept, for the fit to find."""
    length = len(lines[0])
    step = max(_CELLS_AT_ONCE // length, 1)

    def entries(first: int) -> tuple[list[Array], ...]:
        some = np.asarray(lines[first : first + step])
        places = np.flatnonzero(some != 0)
        bounds = places.searchsorted(np.arange(len(some) + 1) * length)
        counts = np.diff(bounds)
        values = some.ravel().take(places)
        places -= np.repeat(np.arange(len(some)) * length, counts)
        return [values], [places.astype(np.int32)], [counts]

    values, places, counts = map(np.concatenate, ordered_sum(entries, range(0, len(lines), step)))
    bounds = np.append(0, counts.cumsum())
    return sparse.csr_matrix((values, places, bounds), shape=(len(lines), length))
