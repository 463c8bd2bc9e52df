"""What is counted of the columns in one shard, in forms that add up over all of them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.expressions import Labels, Values, as_labels
from oddsmith.tables.rows import Rows, by_column, in_batches, label_order

_MOST_LEVELS_UNASKED = 20_000


class LevelCounts:
    """The rows, or their weight, at each level. It takes in no more shards once it has `most`."""

    def __init__(self, values: Values, weight: Floats | None = None, most: float = np.inf) -> None:
        if isinstance(values, Labels) or weight is not None:
            codes, levels = as_labels(values)
            sizes = np.bincount(codes + 1, weight, len(levels) + 1)
            self.missing, sizes = sizes[0], sizes[1:]
        else:
            numbers, sizes = np.unique(values, return_counts=True)
            levels = numbers[~np.isnan(numbers)].tolist()
            self.missing, sizes = sizes[len(levels) :].sum(), sizes[: len(levels)]
        self.total = sizes.sum().item()
        self._sizes = Counter(dict(zip(levels, sizes.tolist(), strict=True)))
        self._most, self._is_in_order, self.is_complete = most, True, True

    def __iadd__(self, other: Self) -> Self:
        self.missing, self.total = self.missing + other.missing, self.total + other.total
        self.is_complete &= other.is_complete and len(self._sizes) <= self._most
        if self.is_complete:
            # A declared order is the same in every shard.
            self._is_in_order &= other._is_in_order and self._sizes.keys() == other._sizes.keys()
            self._sizes.update(other._sizes)
        return self

    @property
    def possible(self) -> list[Any]:
        """The levels, with any that were declared but that no row has."""
        return list(self._sizes)

    @property
    def sizes(self) -> dict[Any, float]:
        """Of the levels that some row has, in order."""
        levels = [level for level, size in self._sizes.items() if size > 0]
        if not self._is_in_order and levels:
            levels.sort(key=label_order if isinstance(levels[0], str) else None)
        return {level: self._sizes[level] for level in levels}


@dataclass
class Census:
    """`ranges` has each numeric column's least and greatest value, or NaN if it has none."""

    n: int
    missing: Counter[str]
    ranges: dict[str, tuple[float, float]]
    labels: dict[str, LevelCounts]

    @classmethod
    def of(cls, rows: Rows) -> Census:
        def measure(batch: slice) -> dict[str, tuple[float, float]]:
            x = rows.stacked(names := numeric[batch])
            ends = (end.reduce(x, 1, initial=np.nan).tolist() for end in (np.fmin, np.fmax))
            return dict(zip(names, zip(*ends, strict=True), strict=True))

        numeric = [name for name, x in rows.columns.items() if isinstance(x, np.ndarray)]
        ranges = {}
        for measured in by_column(measure, in_batches(len(numeric), rows.n), rows.n).values():
            ranges.update(measured)
        labels = {
            name: LevelCounts(values, most=_MOST_LEVELS_UNASKED)
            for name, values in rows.columns.items()
            if isinstance(values, Labels)
        }
        missing = Counter({name: int(counts.missing) for name, counts in labels.items()})
        for name in rows.incomplete.intersection(ranges):
            missing[name] = int(np.count_nonzero(np.isnan(rows.columns[name])))
        return cls(rows.n, missing, ranges, labels)

    def __iadd__(self, other: Self) -> Self:
        self.n += other.n
        self.missing.update(other.missing)
        for name, (low, high) in other.ranges.items():
            mine = self.ranges[name]
            self.ranges[name] = float(np.fmin(mine[0], low)), float(np.fmax(mine[1], high))
        for name, counts in other.labels.items():
            self.labels[name] += counts
        return self
