"""Variances from influences: how far one more observation like each row would move an estimate."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.assessment.judged import Judged
from oddsmith.assessment.stretches import Stretch
from oddsmith.assessment.sums import Named, sum_by_name

# The estimate that every row moves, and the only one that draws on several rankings.
OVERALL = "auc"
_BY_UNIT, _UNITS = "by unit", "units"
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Influence(NamedTuple):
    """On the estimate `name`, of a stretch's own `rows`. The others have none."""

    name: Hashable
    values: Floats
    rows: Array | slice = slice(None)


class Spread(NamedTuple):
    """`n_units` counts the clusters, or else the rows."""

    variances: dict[Hashable, float]
    n_units: int


class _Terms(NamedTuple):
    """A variance is the sum of the squares of these, once those that share a key are added."""

    keys: Array | None
    values: Floats


Influences = Callable[[Stretch], Iterable[Influence]]


def spread(judged: Judged, influences: Influences) -> Spread:
    """Under clusters or survey weights, the variances are sandwiches with the factor G/(G-1)."""
    stretches = judged.stretches
    if stretches.is_held or not (judged.is_clustered or judged.questions.is_multinomial):
        squares = sum_by_name(stretches, partial(_squares_in_place, influences))
        if (sums := squares.pop(_BY_UNIT, None)) is not None:
            squares[OVERALL], squares[_UNITS] = sums @ sums, len(sums)
    else:
        pieces = stretches.regroup(partial(_deal, influences, len(stretches)), len(stretches))
        squares = sum_by_name(pieces, _squares_of_pieces)
    n = squares.pop(_UNITS, sum(judged.sizes))
    factor = 1.0 if judged.is_simple else n / (n - 1) if n > 1 else np.nan
    return Spread({name: float(factor * total) for name, total in squares.items()}, n)


def _terms(influence: Influence, stretch: Stretch) -> _Terms:
    observed, rows = stretch.own, influence.rows
    weight, keys = observed.weight[rows], observed.clusters
    if keys is None and influence.name == OVERALL:
        keys = stretch.rows
    values = influence.values * (np.sqrt(weight) if observed.is_simple else weight)
    return _Terms(None if keys is None else keys[rows], values)


def _squares_in_place(influences: Influences, stretch: Stretch) -> Named:
    """For terms without keys, or the whole of a ranking, whose keys count from 0."""
    for influence in influences(stretch):
        keys, values = _terms(influence, stretch)
        sums = values if keys is None else np.bincount(keys, values)
        is_partial = keys is not None and influence.name == OVERALL
        yield (_BY_UNIT, sums) if is_partial else (influence.name, sums @ sums)


def _by_key(keys: Array, values: Floats) -> tuple[Array, Floats]:
    distinct, codes = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(codes, values).astype(np.float64)


@np.errstate(all="ignore")
def _deal(influences: Influences, count: int, stretch: Stretch) -> list[dict[Hashable, _Terms]]:
    """Each key's sums go to one piece, which every stretch agrees on."""
    pieces: list[dict[Hashable, _Terms]] = [{} for _ in range(count)]
    for influence in influences(stretch):
        keys, values = _terms(influence, stretch)
        if keys is None:
            pieces[0][influence.name] = _Terms(None, np.sqrt([values @ values]))
            continue
        keys, values = _by_key(keys, values)
        # Multiplied first, since keys may be evenly spaced.
        home = (keys.astype(np.uint64) * _GOLDEN >> np.uint64(32)).astype(np.intp) % count
        ends = np.bincount(home, minlength=count).cumsum()[:-1]
        order = home.astype(np.uint16).argsort(kind="stable")
        for piece, rows in zip(pieces, np.split(order, ends), strict=True):
            if len(rows):
                piece[influence.name] = _Terms(keys[rows], values[rows])
    return pieces


def _squares_of_pieces(pieces: list[dict[Hashable, _Terms]]) -> Named:
    for name in {name for piece in pieces for name in piece}:
        keys, parts = zip(*(piece[name] for piece in pieces if name in piece), strict=True)
        sums = np.concatenate(parts)
        if keys[0] is not None:
            sums = _by_key(np.concatenate(keys), sums)[1]
        yield name, sums @ sums
        if name == OVERALL:
            yield _UNITS, len(sums)
