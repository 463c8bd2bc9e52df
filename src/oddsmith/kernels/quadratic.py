"""Minimising a quadratic with L1 terms and bounds.

`limits` has a row each for the L1 weights and the lower and upper bounds. `slope` is the
quadratic's gradient at `position`, and kernels update both.
"""

from typing import NamedTuple

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import helper, kernel

_LEAST_PIVOT = 1e-12


class Face(NamedTuple):
    """The coefficients that are off every kink, and the Cholesky factor of their Hessian."""

    factor: Array  # upper triangular, in its leading corner
    members: Array  # in the factor's order
    inside: Array  # a mask of the same
    size: Array  # one number


@kernel
def descend_coordinates(
    hessian: Array, limits: Array, skipped: Array, most_rounds: int, position: Array, slope: Array
) -> float:
    """Coordinate descent (Friedman et al. 2010). Returns the last round's share of the gain."""
    total = gain = 0.0
    for _ in range(most_rounds):
        gain = 0.0
        for j in range(position.size):
            curvature = hessian[j, j]
            if curvature <= 0 or skipped[j]:
                continue
            pull = curvature * position[j] - slope[j]
            shrunk = max(abs(pull) - limits[0, j], 0.0) / curvature
            moved = min(max(shrunk if pull > 0 else -shrunk, limits[1, j]), limits[2, j])
            change = moved - position[j]
            if change != 0:
                position[j] = moved
                gain += curvature * change * change
                _add(slope, change, hessian[j])
        total += gain
        if gain <= 1e-12 * total:
            return 0.0
    return gain / total


@kernel
def mark_free(hessian: Array, limits: Array, position: Array, face: Face, free: Array) -> int:
    """Mark the coefficients that are off every kink. Returns how many the face is wrong about."""
    wrong = 0
    for j in range(position.size):
        within = limits[1, j] < position[j] < limits[2, j]
        free[j] = within and (position[j] != 0 or limits[0, j] == 0) and hessian[j, j] > 0
        wrong += free[j] != face.inside[j]
    return wrong


@kernel
def minimise_on_face(
    hessian: Array,
    limits: Array,
    free: Array,
    face: Face,
    position: Array,
    slope: Array,
    room: Array,
) -> None:
    """Newton's steps in the free coefficients, dropping each that reaches a kink on the way."""
    pull, step, start = room[0], room[1], room[2]
    for i in range(face.size[0] - 1, -1, -1):
        if not free[face.members[i]]:
            _remove(face, i)
    for j in range(position.size):
        start[j] = position[j]
        pull[j] = -slope[j] - (limits[0, j] if position[j] > 0 else -limits[0, j])
        if free[j] and not face.inside[j]:
            _append(face, hessian[j], j, step)
    blocked = 0
    while blocked >= 0:
        size = face.size[0]
        for i in range(size):
            step[i] = pull[face.members[i]]
        _solve(face.factor, step[:size])
        length, blocked, kink = 1.0, -1, 0.0
        for i in range(size):
            j = face.members[i]
            limit = limits[2 if step[i] > 0 else 1, j]
            if limits[0, j] > 0 and position[j] * step[i] < 0 and position[j] * limit < 0:
                limit = 0.0
            if abs(limit - position[j]) < length * abs(step[i]):
                length, blocked, kink = abs((limit - position[j]) / step[i]), i, limit
        for i in range(size):
            position[face.members[i]] += length * step[i]
            pull[face.members[i]] *= 1 - length
        if blocked >= 0:
            position[face.members[blocked]] = kink
            _remove(face, blocked)
    for j in range(position.size):
        if position[j] != start[j]:
            _add(slope, position[j] - start[j], hessian[j])


@helper
def _add(target: Array, factor: float, values: Array) -> None:
    for i in range(target.size):
        target[i] += factor * values[i]


@helper
def _solve_transposed(factor: Array, values: Array) -> None:
    for i in range(values.size):
        values[i] /= factor[i, i]
        _add(values[i + 1 :], -values[i], factor[i, i + 1 :])


@helper
def _solve(factor: Array, values: Array) -> None:
    _solve_transposed(factor, values)
    for i in range(values.size - 1, -1, -1):
        row, known, total = factor[i, i + 1 :], values[i + 1 :], values[i]
        for t in range(known.size):
            total -= row[t] * known[t]
        values[i] = total / factor[i, i]


@helper
def _append(face: Face, row: Array, member: int, room: Array) -> None:
    size = face.size[0]
    for i in range(size):
        room[i] = row[face.members[i]]
    _solve_transposed(face.factor, room[:size])
    left = row[member]
    for i in range(size):
        face.factor[i, size] = room[i]
        left -= room[i] * room[i]
    face.factor[size, size] = max(left, _LEAST_PIVOT * row[member]) ** 0.5
    face.members[size], face.inside[member], face.size[0] = member, True, size + 1


@helper
def _remove(face: Face, place: int) -> None:
    """Delete a column of the factor, and rotate its rows back to a triangle."""
    factor, size = face.factor, face.size[0] - 1
    face.inside[face.members[place]], face.size[0] = False, size
    for i in range(size + 1):
        row = factor[i, max(place, i - 1) : size + 1]
        for t in range(row.size - 1):
            row[t] = row[t + 1]
    for i in range(place, size):
        face.members[i] = face.members[i + 1]
        upper, lower = factor[i, i:size], factor[i + 1, i:size]
        length = (upper[0] ** 2 + lower[0] ** 2) ** 0.5
        cosine, sine = upper[0] / length, lower[0] / length
        for t in range(upper.size):
            upper[t], lower[t] = (
                cosine * upper[t] + sine * lower[t],
                cosine * lower[t] - sine * upper[t],
            )
