"""Choosing columns of a sparse matrix."""

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel
from oddsmith.kernels.storage import Csr


@kernel
def count_kept_entries(storage: Csr, renumbered: Array, ends: Array) -> None:
    """Where each row ends once only the columns with `renumbered[column] >= 0` are kept."""
    total = 0
    for row in range(ends.size):
        for entry in range(storage.starts[row], storage.ends[row]):
            total += renumbered[storage.indices[entry]] >= 0
        ends[row] = total


@kernel
def copy_kept_entries(storage: Csr, renumbered: Array, indices: Array, values: Array) -> None:
    """The outputs need one spare element: writing every entry is quicker than branching."""
    total = 0
    for row in range(storage.starts.size):
        for entry in range(storage.starts[row], storage.ends[row]):
            column = renumbered[storage.indices[entry]]
            indices[total], values[total] = column, storage.values[entry]
            total += column >= 0


@kernel
def count_leading_rows(storage: Csr, counts: Array) -> None:
    """For each column, how many rows from the first on each have one entry in it."""
    for row in range(storage.starts.size):
        unbroken = 0
        for entry in range(storage.starts[row], storage.ends[row]):
            column = storage.indices[entry]
            unbroken += counts[column] == row
            counts[column] = row + 1 if counts[column] == row else -1
        if not unbroken:
            return
