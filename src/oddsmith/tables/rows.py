"""Polars columns as arrays, and the training rows with the statistics that encodings need."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.tables.expressions import MISSING, Integers, Labels, Values

_MICROSECONDS_A_DAY = 86_400e6
_ROWS_WORTH_THREADS = 50_000


def values_of(series: pl.Series) -> Values:
    """Labels for text, in declared or else sorted order; float64 for all else (dates as days)."""
    if series.dtype.is_temporal():
        microseconds = series.cast(pl.Datetime("us")).to_physical().cast(pl.Float64)
        return np.asarray(microseconds.to_numpy() / _MICROSECONDS_A_DAY)
    if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
        return series.cast(pl.Float64).rechunk().to_numpy()
    if isinstance(series.dtype, pl.Enum):
        return Labels(_codes(series), series.dtype.categories.to_list())
    if series.dtype == pl.String:
        series = series.cast(pl.Categorical(pl.Categories.random()))
    distinct = series.unique().drop_nulls()
    levels, codes = distinct.to_list(), _codes(distinct)
    order = sorted(range(len(levels)), key=lambda i: (levels[i].casefold(), levels[i]))
    ranks = np.full(codes.max(initial=0) + 2, MISSING, dtype=np.int32)
    ranks[codes[order]] = np.arange(len(levels))
    return Labels(ranks.take(_codes(series)), [levels[i] for i in order])


def _codes(series: pl.Series) -> Integers:
    return series.to_physical().cast(pl.Int32).fill_null(MISSING).to_numpy()


def take(values: Any, rows: Integers | slice) -> Any:
    if isinstance(values, Labels):
        return values._replace(codes=values.codes[rows])
    return values[rows]


def _each(function: Callable[[str], Any], names: Collection[str], n_rows: int) -> dict[str, Any]:
    if n_rows < _ROWS_WORTH_THREADS:
        return {name: function(name) for name in names}
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return dict(zip(names, pool.map(function, names), strict=True))


@dataclass(frozen=True)
class Rows:
    """Training rows. Every statistic counts a row `weight` times.

    `source` holds each row's index in the table that was read, or is None if none was dropped.
    """

    columns: dict[str, Any]
    n: int
    locate: Callable[[int], str]
    weight: Floats | None = None
    source: Integers | None = None
    _ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def drain(cls, held: dict[str, pl.Series], n: int, locate: Callable[[int], str]) -> "Rows":
        """Move the columns out of `held` one by one, so that no table is held twice."""
        return cls(_each(lambda name: values_of(held.pop(name)), [*held], n), n, locate)

    def place(self, row: int) -> str:
        return self.locate(int(row if self.source is None else self.source[row]))

    def select(self, kept: Integers) -> "Rows":
        return replace(
            self,
            columns=_each(lambda name: take(self.columns[name], kept), self.columns, self.n),
            n=len(kept),
            weight=None if self.weight is None else self.weight[kept],
            source=kept if self.source is None else self.source[kept],
            _ranges={},
        )

    def only(self, names: Collection[str]) -> "Rows":
        ranges = {name: self._ranges[name] for name in names if name in self._ranges}
        return replace(self, columns={name: self.columns[name] for name in names}, _ranges=ranges)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest value of each numeric column; NaN if it has none."""
        if not self._ranges:
            self._ranges.update(self._find_ranges())
        return self._ranges

    def _find_ranges(self) -> dict[str, tuple[float, float]]:

        def extremes(name: str) -> tuple[float, float]:
            values = self.columns[name]
            return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))

        numeric = [name for name, values in self.columns.items() if isinstance(values, np.ndarray)]
        return _each(extremes, numeric, self.n)

    @cached_property
    def repeats(self) -> Floats | None:
        """The weights as counts of rows. Fractional ones only say how the rows compare."""
        if self.weight is None or not (self.weight % 1).any():
            return self.weight
        return self.weight / float(self.weight.mean())

    def mean_and_sd(self, x: Floats) -> tuple[float, float]:
        n = self.n if self.repeats is None else self.repeats.sum()
        mean = np.average(x, weights=self.repeats)
        variance = np.average((x - mean) ** 2, weights=self.repeats) * n / max(n - 1, 1)
        return float(mean), float(np.sqrt(variance))

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        """R's default quantiles of the repeated rows, leaving out NaN."""
        present = ~np.isnan(x)
        if self.repeats is None:
            return np.quantile(x[present], probabilities)
        order = np.argsort(x[present])
        ordered, ends = x[present][order], np.cumsum(self.repeats[present][order])
        position = max(ends[-1] - 1, 0) * probabilities
        rank = np.floor(position)
        below, above = (ordered[np.searchsorted(ends[:-1], rank + k, "right")] for k in (0, 1))
        inner = below + (position - rank) * (above - below)
        return np.where(probabilities == 1, ordered[-1], inner)
