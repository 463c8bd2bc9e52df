"""Weighted second moments of a design, and plain reads of its rows."""

import math

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import helper, kernel
from oddsmith.kernels.products import COUNTING, Lines, add_combinations, address_of
from oddsmith.kernels.storage import Storage

_ROWS_AHEAD = 6
_FETCHED_BYTES = 4096


@kernel
def add_gram(
    storage: Storage,
    weights: Array,
    centre: Array,
    width: int,
    room: Array,
    entry_room: tuple[Array, Array],
    out: Array,
) -> None:
    """Add the weighted cross-products of (1, row - centre) to `out`, skipping weightless rows.

    Sparse columns are centred only where they have entries. `width` counts the 1 and the dense
    columns. `room` is (batch, width or more), in the precision that the dense products are to have.
    """
    held = ahead = fetched = 0
    for row in range(weights.size):
        weight = weights[row]
        if weight == 0:
            continue
        while fetched < _ROWS_AHEAD and ahead < weights.size and width > 12:
            if weights[ahead] != 0:
                storage.fetch(ahead, _FETCHED_BYTES)
                fetched += 1
            ahead += 1
        fetched -= 1
        room[held, 0] = root = math.sqrt(weight)
        storage.read_dense(row, centre, root, room[held, 1:width])
        slots, values = storage.entries(row, entry_room[0], entry_room[1])
        for a in range(slots.size):
            target = out[slots[a] + 1]
            value = values[a] - centre[slots[a]]
            for j in range(width):
                target[j] += value * root * room[held, j]
            value *= weight
            for b in range(a):
                target[slots[b] + 1] += value * (values[b] - centre[slots[b]])
            target[slots[a] + 1] += 0.5 * value * (values[a] - centre[slots[a]])
        held += 1
        if held == len(room):
            _add_lower_triangle(room, width, out)
            held = 0
    _add_lower_triangle(room[:held], width, out)
    _mirror(out, width)


@helper
def _add_lower_triangle(rows: Array, width: int, out: Array) -> None:
    lines = Lines(address_of(rows), rows.strides[0], COUNTING, rows, None)
    panel = 8 if width <= 100 else 64
    for start in range(0, width, panel):
        stop = min(start + panel, width)
        add_combinations(out[start:stop, :stop], rows.T[start:stop], lines, rows)


@helper
def _mirror(out: Array, width: int) -> None:
    """Entries come in any order, so a sparse pair's sum lies on both sides of the diagonal."""
    size = len(out)
    for corner in range(0, size, 16):  # in strips, or each element would miss the cache
        for j in range(min(corner + 16, size)):
            for i in range(max(corner, j), min(corner + 16, size)):
                out[i, j] = out[j, i] = out[i, j] + (out[j, i] if j >= width else 0.0)


@kernel
def add_column_moments(
    storage: Storage,
    weights: Array,
    centre: Array,
    row_room: Array,
    entry_room: tuple[Array, Array],
    dense: Array,
    out: Array,
) -> None:
    """Add sums and sums of squares under each column of `weights`.

    `out` is (slots, 2, sets of weights), and `dense` the reverse, for the dense columns.
    """
    sets = weights.shape[1]
    for row in range(len(weights)):
        storage.fetch(min(row + _ROWS_AHEAD, len(weights) - 1), _FETCHED_BYTES)
        storage.read_dense(row, centre, 1.0, row_room)
        for k in range(sets if row_room.size else 0):
            weight, sums, squares = weights[row, k], dense[k, 0], dense[k, 1]
            for j in range(row_room.size):
                value = row_room[j]
                sums[j] += weight * value
                squares[j] += weight * value * value
        slots, values = storage.entries(row, entry_room[0], entry_room[1])
        for a in range(slots.size):
            slot = slots[a]
            value = values[a] - centre[slot]
            if sets == 1:
                out[slot, 0, 0] += weights[row, 0] * value
                out[slot, 1, 0] += weights[row, 0] * value * value
                continue
            for k in range(sets):
                out[slot, 0, k] += weights[row, k] * value
            for k in range(sets):
                out[slot, 1, k] += weights[row, k] * value * value


@kernel
def read_rows(
    storage: Storage,
    rows: Array,
    centre: Array,
    width: int,
    entry_room: tuple[Array, Array],
    out: Array,
) -> None:
    """Write the chosen rows, less `centre`, to `out`."""
    for i in range(rows.size):
        storage.read_dense(rows[i], centre, 1.0, out[i, :width])
        for j in range(width, out.shape[1]):
            out[i, j] = -centre[j]
        slots, values = storage.entries(rows[i], entry_room[0], entry_room[1])
        for a in range(slots.size):
            out[i, slots[a]] += values[a]


@kernel
def count_signs(
    storage: Storage,
    outcome: Array,
    weight: Array,
    zeros: Array,
    row_room: Array,
    entry_room: tuple[Array, Array],
    counts: Array,
) -> None:
    """Count the negative and the positive values of weighty rows: (slots, classes, 2)."""
    for row in range(outcome.size):
        if weight.size and weight[row] == 0:
            continue
        storage.read_dense(row, zeros, 1.0, row_room)
        for j in range(row_room.size):
            counts[j, outcome[row], int(row_room[j] > 0)] += row_room[j] != 0
        slots, values = storage.entries(row, entry_room[0], entry_room[1])
        for a in range(slots.size):
            counts[slots[a], outcome[row], int(values[a] > 0)] += values[a] != 0


@kernel
def quadratic_forms(
    storage: Storage,
    matrix: Array,
    centre: Array,
    room: Array,
    entry_room: tuple[Array, Array],
    out: Array,
) -> None:
    """x @ matrix @ x for each x = (1, row - centre). `room` is (2, batch, 1 + dense columns)."""
    plain, mapped = room[0], room[1]
    batch, width = plain.shape
    for first in range(0, out.size, batch):
        count = min(batch, out.size - first)
        for i in range(count):
            plain[i, 0] = 1.0
            storage.read_dense(first + i, centre, 1.0, plain[i, 1:])
            for j in range(width):
                mapped[i, j] = 0.0
        for start in range(0, width, COUNTING.size):
            lines = Lines(address_of(matrix[start]), matrix.strides[0], COUNTING, matrix, None)
            add_combinations(
                mapped[:count], plain[:count, start : start + COUNTING.size], lines, plain
            )
        for i in range(count):
            total = 0.0
            for j in range(width):
                total += mapped[i, j] * plain[i, j]
            slots, values = storage.entries(first + i, entry_room[0], entry_room[1])
            for a in range(slots.size):
                line, inner = matrix[slots[a] + 1], 0.0
                for j in range(width):
                    inner += 2 * line[j] * plain[i, j]
                for b in range(slots.size):
                    inner += line[slots[b] + 1] * (values[b] - centre[slots[b]])
                total += inner * (values[a] - centre[slots[a]])
            out[first + i] = total
