"""Copies of chosen rows and columns."""

import numpy as np

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel
from oddsmith.kernels.products import pointer_to, prefetch
from oddsmith.kernels.storage import Csr

_AHEAD = 96


@kernel
def copy_kept_entries(
    storage: Csr, renumbered: Array, ends: Array, indices: Array, values: Array
) -> None:
    """Keep the columns with `renumbered[column] >= 0`. The outputs need one spare element."""
    total = 0
    for row in range(ends.size):
        for entry in range(storage.starts[row], storage.ends[row]):
            # Writing every entry is quicker than branching.
            column = renumbered[storage.indices[entry]]
            indices[np.uint64(total)], values[np.uint64(total)] = column, storage.values[entry]
            total += column >= 0
        ends[row] = total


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


@kernel
def gather(start: int, stride: int, lines: Array, chosen: Array, out: Array) -> None:
    """out[i, t] = element chosen[t] of the line at `start + stride * lines[i]`, fetching ahead."""
    for i in range(lines.size):
        line = start + stride * lines[i]
        following = start + stride * lines[min(i + 1, lines.size - 1)]
        values = pointer_to(line, out)
        for t in range(chosen.size):
            ahead = t + _AHEAD
            if ahead < chosen.size:
                prefetch(line + chosen[ahead] * out.itemsize)
            else:
                prefetch(following + chosen[min(ahead - chosen.size, t)] * out.itemsize)
            out[i, t] = values[chosen[t]]
