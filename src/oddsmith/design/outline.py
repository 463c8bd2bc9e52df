"""What a solver knows of a design that is not at hand."""

from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design.base import Design


class Outline(Design):
    """The size and costs of `n_rows` rows, and a few of them to stand for the rest.

    Asked for a row, it gives the nearest that it has. It has no storage, and so no products.
    """

    def __init__(self, few: Design, n_rows: int, entries_per_row: float, centre: Floats) -> None:
        self._few, self._centre = few, centre
        self.n_rows, self.entries_per_row = n_rows, entries_per_row
        self.n_columns, self.n_dense, self.dtype = few.n_columns, few.n_dense, few.dtype

    def __getstate__(self) -> dict[str, Any]:
        """Workers have rows of their own."""
        return vars(self) | {"_few": None}

    def _nearest(self, rows: Array) -> Array:
        return np.asarray(rows * self._few.n_rows // self.n_rows)

    def rows(self, chosen: slice | Array) -> Design:
        assert not isinstance(chosen, slice)
        return self._few.rows(self._nearest(chosen))

    def columns(self, chosen: Array) -> Design:
        raise NotImplementedError

    def _batch(self, width: int) -> int:
        raise NotImplementedError

    def to_array(self, rows: Array | None = None, centre: Floats | None = None) -> Floats:
        assert rows is not None
        return self._few.to_array(self._nearest(rows), centre)

    def centre(self) -> Floats:
        return self._centre.copy()
