"""Prediction in one pass: a few cached rows at a time go from the design to the finished answer.

Each family gives its classes scores whose softmax is their probabilities, so the rest is shared.
"""

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import helper, inlined, kernel
from oddsmith.kernels.elementary import exp_above, log1p
from oddsmith.kernels.storage import Storage
from oddsmith.kernels.sweep import fill_predictors

PREDICTORS, LIKELIEST, PROBABILITIES, LOGARITHMS = range(4)

_LEAST_LOG = -708.0  # of a float64 with all its digits
_HUGE = 1e307


@kernel
def predict(
    storage: Storage,
    start: int,
    stop: int,
    coefficients: Array,
    intercepts: Array,
    offset: Array,
    cuts: Array,
    answer: int,
    out: Array,
    likeliest: Array,
    room: Array,
    row: Array,
) -> bool:
    """Write the `answer` for some rows to `out` or `likeliest`. False if a predictor is not finite.

    Only an ordinal model has `cuts`: by class, the intercepts of reaching it and of passing it, and
    the part of its log-probability that is the same in every row. `room` is (classes + 3, batch).
    """
    width, batch = len(intercepts), room.shape[1]
    z, top, best, others = room[3:], room[0], room[1], room[2]
    doubt = 0.0
    for first in range(start, stop, batch):
        count = min(batch, stop - first)
        fill_predictors(z[:width], count, intercepts, offset[first:])
        storage.forward(first, coefficients, z[:width, :count], row)
        for k in range(width):
            for i in range(count):
                doubt += z[k, i] * 0.0
        if answer == PREDICTORS:
            _write(z, width, count, out[first:])
            continue
        _class_scores(z, width, count, cuts, top)
        _find_best(z, count, top, best)
        if answer == LIKELIEST:
            chosen = likeliest[first:]
            for i in range(count):
                chosen[i] = best[i]
            continue
        if answer == PROBABILITIES:
            _softmax(z, count, top, others)
        else:
            _log_softmax(z, count, top, best, others)
        _write(z, len(z), count, out[first:])
    return doubt == 0.0


@inlined
def _log_sigmoid(z: float) -> float:
    return min(z, 0.0) - log1p(exp_above(-abs(z), _LEAST_LOG))


@helper
def _class_scores(z: Array, width: int, count: int, cuts: Array, spare: Array) -> None:
    if width > 1:
        return
    for i in range(count):
        spare[i] = max(-_HUGE, min(z[0, i], _HUGE))
    if not cuts.size:
        for i in range(count):
            z[0, i], z[1, i] = 0.0, spare[i]
    for k in range(len(cuts)):
        reach, beyond, constant = cuts[k, 0], cuts[k, 1], cuts[k, 2]
        for i in range(count):
            z[k, i] = _log_sigmoid(spare[i] + reach) + _log_sigmoid(-spare[i] - beyond) + constant


@helper
def _find_best(z: Array, count: int, top: Array, best: Array) -> None:
    for i in range(count):
        top[i], best[i] = z[0, i], 0.0
    for k in range(1, len(z)):
        for i in range(count):
            score, highest, leader = z[k, i], top[i], best[i]
            top[i], best[i] = max(score, highest), float(k) if score > highest else leader


@helper
def _softmax(z: Array, count: int, top: Array, total: Array) -> None:
    for i in range(count):
        total[i] = 0.0
    for k in range(len(z)):
        for i in range(count):
            z[k, i] = exp_above(z[k, i] - top[i], _LEAST_LOG)
            total[i] += z[k, i]
    for i in range(count):
        total[i] = 1.0 / total[i]
    for k in range(len(z)):
        for i in range(count):
            z[k, i] *= total[i]


@helper
def _log_softmax(z: Array, count: int, top: Array, best: Array, others: Array) -> None:
    """The other classes are summed apart from the best, whose logarithm so keeps its digits."""
    for i in range(count):
        others[i] = 0.0
    for k in range(len(z)):
        for i in range(count):
            z[k, i] -= top[i]
            odds = exp_above(z[k, i], _LEAST_LOG)
            others[i] += 0.0 if best[i] == k else odds
    for i in range(count):
        others[i] = log1p(others[i])
    for k in range(len(z)):
        for i in range(count):
            z[k, i] -= others[i]


@helper
def _write(z: Array, width: int, count: int, out: Array) -> None:
    """Transpose, with the longer loop inside."""
    if width > 8:
        for i in range(count):
            for k in range(width):
                out[i, k] = z[k, i]
        return
    for k in range(width):
        for i in range(count):
            out[i, k] = z[k, i]
