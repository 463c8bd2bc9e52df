"""Exact weighted quantiles of numbers that are spread over shards.

Each round, every shard sends a few of its values from the brackets that are known to hold the
answers, and their weights narrow the brackets. Two or three rounds are usual.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.shards import Shards
from oddsmith.threads import ordered_sum

Weighted = tuple[Floats, Floats | None]
Bracket = tuple[int, float, float]  # a variable, and the least and greatest value in question

_POINTS_IN_ALL, _FEWEST_POINTS, _MOST_POINTS = 1 << 18, 64, 4096
_NUDGE = 1e-4  # of a row: sums of fractional weights carry rounding error


class _Sketch(NamedTuple):
    """Some of a shard's values in a bracket, each with the weight since the one before."""

    below: float
    values: Floats
    weights: Floats
    doubt: float  # the most weight that lies strictly between two of them


def quantiles[Shard](
    shards: Shards[Shard],
    variables: Sequence[Callable[[Shard], Weighted]],
    probabilities: Floats,
    is_narrow: bool = True,
    is_long: bool = True,
) -> Floats:
    """R's default quantiles, a row for each variable. Weights repeat rows, and NaN is left out.

    Only a table that `is_long` is worth threads.
    """
    if shards.is_held and len(variables) > (step := _POINTS_IN_ALL // _MOST_POINTS):
        # A visit costs nothing, and fewer variables get more points each, so fewer rounds.
        batches = (variables[start : start + step] for start in range(0, len(variables), step))
        return np.vstack([quantiles(shards, x, probabilities, is_narrow, is_long) for x in batches])
    whole = [(v, -np.inf, np.inf) for v in range(len(variables))]
    sketches = _sketches(shards, variables, whole, is_narrow, is_long)
    totals = np.array([sum(each.weights.sum() for each in sketches[key]) for key in whole])
    positions = np.maximum(totals[:, None] - 1, 0) * probabilities
    ranks = np.floor(positions + _NUDGE)[:, :, None] + [_NUDGE, 1 + _NUDGE]
    ranks[:, probabilities == 1] = np.inf
    found, pending = np.empty(ranks.shape), {at: whole[at[0]] for at in np.ndindex(ranks.shape)}
    while pending:
        merged = {key: _merged(parts) for key, parts in sketches.items()}
        for at, key in list(pending.items()):
            low, high = _narrowed(merged[key], ranks[at])
            found[at], pending[at] = low, (at[0], low, high)
            if low == high:
                del pending[at]
        if pending:
            sketches = _sketches(shards, variables, list(set(pending.values())), is_narrow, is_long)
    below, above = found[..., 0], found[..., 1]
    return np.asarray(
        below + np.maximum(positions - np.floor(positions + _NUDGE), 0) * (above - below)
    )


def _sketches[Shard](
    shards: Shards[Shard],
    variables: Sequence[Callable[[Shard], Weighted]],
    brackets: list[Bracket],
    is_narrow: bool,
    is_long: bool,
) -> dict[Bracket, list[_Sketch]]:
    size = min(max(_POINTS_IN_ALL // (len(shards) * len(brackets)), _FEWEST_POINTS), _MOST_POINTS)

    by_variable = defaultdict(list)
    for key in sorted(brackets):
        by_variable[key[0]].append(key)

    def of_variable(shard: Shard, v: int) -> tuple[list[tuple[Bracket, _Sketch]]]:
        own = by_variable[v]
        span = min(key[1] for key in own), max(key[2] for key in own)
        values, cumulative = _distribution(*variables[v](shard), *span)
        return ([(key, _sketch(values, cumulative, key[1], key[2], size)) for key in own],)

    def visit(shard: Shard) -> dict[Bracket, _Sketch]:
        return dict(ordered_sum(partial(of_variable, shard), [*by_variable], threads)[0])

    threads = None if len(shards) == 1 and is_long else 1
    by_shard = shards.each(visit, is_narrow)
    return {key: [found[key] for found in by_shard] for key in brackets}


def _distribution(
    x: Floats, weight: Floats | None, low: float, high: float
) -> tuple[Floats, Floats]:
    """The distinct values in a span, and the weight below the first and then up to each."""
    inside = (low <= x) & (x <= high)
    if weight is None:
        ordered, below = np.sort(x if inside.all() else x[inside]), float(np.count_nonzero(x < low))
    else:
        order = x[inside].argsort()
        ordered, below = x[inside][order], float(weight[x < low].sum())
    is_last = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_last[:-1])
    if weight is None and is_last.all():
        return ordered, np.arange(below, below + len(ordered) + 1)
    ends = np.flatnonzero(is_last)
    reached = ends + 1.0 if weight is None else weight[inside][order].cumsum()[ends]
    return ordered[ends], below + np.append(0.0, reached)


def _sketch(values: Floats, cumulative: Floats, low: float, high: float, size: int) -> _Sketch:
    first, last = values.searchsorted(low), values.searchsorted(high, "right")
    chosen = np.arange(first, last) if last - first <= size else None
    if chosen is None:
        # The ends may be heavy ties, which would leave no points for what lies between them.
        inner = np.linspace(cumulative[first + 1], cumulative[last - 1], size)
        chosen = np.unique([first, *(cumulative.searchsorted(inner) - 1).clip(first), last - 1])
    reached = np.append(cumulative[first], cumulative[chosen + 1])
    doubt = (cumulative[chosen] - reached[:-1]).max(initial=0.0)
    return _Sketch(cumulative[first], values[chosen], np.diff(reached), doubt)


def _merged(parts: list[_Sketch]) -> _Sketch:
    """With cumulative weights: the least that can lie up to each value."""
    if len(parts) == 1:
        return parts[0]._replace(weights=parts[0].below + parts[0].weights.cumsum())
    values, place = np.unique(np.concatenate([part.values for part in parts]), return_inverse=True)
    weights = np.bincount(place, np.concatenate([part.weights for part in parts]))
    below = sum(part.below for part in parts)
    return _Sketch(below, values, below + weights.cumsum(), sum(part.doubt for part in parts))


def _narrowed(merged: _Sketch, rank: float) -> tuple[float, float]:
    """Bounds on the first value with more than `rank` weight up to it."""
    places = merged.weights.searchsorted([rank - merged.doubt, rank], "right")
    low, high = merged.values[np.minimum(places, len(merged.values) - 1)].tolist()
    return low, high
