"""A row that holds the totals of the others, whatever its label."""

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.shards import Shards
from oddsmith.tables.files.table import Part

_MOST_MISSES = 3


def holds_sums(
    numeric: Collection[str],
    cell: Callable[[str], float | None],
    totals: Mapping[str, float],
    parts: Callable[[Collection[str]], Shards[Part]],
) -> bool:
    """Say whether a row, whose `cell` in each column is given, adds up the others.

    The `totals` that are known nearly always show that it does not, with no visit to the `parts`.
    """
    hopeful, misses = {}, 0
    for name in numeric:
        if not (value := cell(name)):
            continue
        if name not in totals or _adds_up(value, totals[name]):
            hopeful[name] = value
        elif (misses := misses + 1) > _MOST_MISSES:
            return False
    if len(hopeful) <= misses:
        return False

    def count(part: Part) -> tuple[Floats, int]:
        columns = zip(part.frame.cast(pl.Float64), hopeful.values(), strict=True)
        counts = [(c.sum(), (c != 0).sum(), (c == float(value)).sum()) for c, value in columns]
        return np.array(counts, dtype=float), part.frame.height

    matches, (counts, height) = 0, parts(hopeful).sum(count, is_narrow=True)
    for value, (total, nonzero, equal) in zip(hopeful.values(), counts.tolist(), strict=True):
        if not _adds_up(value, total):
            misses += 1
        # Cells of both signs, such as -1 and 1, often add up to one of themselves.
        elif nonzero > 3 and equal == 1:
            matches += 1
    # In a few rows, one column can add up by chance.
    return _MOST_MISSES >= misses < matches and (matches > 1 or height > 20)


def _adds_up(value: float, total: float) -> bool:
    return math.isclose(value, total - value, rel_tol=1e-4)
