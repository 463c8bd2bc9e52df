"""Polars columns as arrays, and one shard of the training rows."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.tables.expressions import MISSING, Integers, Labels, Values

_MICROSECONDS_A_DAY = 86_400e6
_LABELS_WORTH_POLARS = 1000
ROWS_WORTH_THREADS = 50_000
_CELLS_AT_ONCE = 1 << 16


def values_of(series: pl.Series) -> Values:
    """Labels for text, in declared or else sorted order; float64 for all else (dates as days)."""
    if isinstance(dtype := series.dtype, pl.Float64):
        return (series if series.n_chunks() == 1 else series.rechunk()).to_numpy()
    if dtype.is_temporal():
        microseconds = series.cast(pl.Datetime("us")).to_physical().cast(pl.Float64)
        return np.asarray(microseconds.to_numpy() / _MICROSECONDS_A_DAY)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return values_of(series.cast(pl.Float64))
    if isinstance(dtype, pl.Enum):
        return Labels(_codes(series), dtype.categories.to_list())
    if dtype == pl.String:
        series = series.cast(pl.Categorical(pl.Categories.random()))
    codes = _codes(series)
    rows = np.full(codes.max(initial=0) + 2, -1)  # one that has each code; MISSING is the last
    rows[codes] = np.arange(len(codes))
    used = np.flatnonzero(rows[:-1] >= 0)
    order = _sorting(labels := series[rows[used]].cast(pl.String))
    ranks = np.full(len(rows), MISSING, dtype=np.int32)
    ranks[used[order]] = np.arange(len(used))
    return Labels(ranks.take(codes), labels[order].to_list())


def _sorting(labels: pl.Series) -> Integers:
    """The positions of the labels in `label_order`, which for ASCII Polars can find."""
    if len(labels) > _LABELS_WORTH_POLARS and not labels.str.contains(r"[^\x00-\x7f]").any():
        keys = pl.DataFrame({"lower": labels.str.to_lowercase(), "label": labels})
        return keys.with_row_index().sort("lower", "label")["index"].to_numpy()
    orders = list(map(label_order, labels.to_list()))
    return np.array(sorted(range(len(orders)), key=orders.__getitem__), dtype=np.intp)


def label_order(label: str) -> tuple[str, str]:
    return label.casefold(), label


def keys_of(values: Values) -> Integers:
    """Numbers that are equal where the values are, in any shard. Labels are hashed to 64 bits."""
    if not isinstance(values, Labels):
        return np.where(np.isnan(values), np.nan, values + 0.0).view(np.int64)
    hashes = pl.Series([*values.levels, None], dtype=pl.String).hash().to_numpy()
    return np.asarray(hashes.view(np.int64)[values.codes])


def _codes(series: pl.Series) -> Integers:
    codes = series.to_physical().cast(pl.Int32)
    return (codes.fill_null(MISSING) if codes.has_nulls() else codes).to_numpy()


def take(values: Any, rows: Integers | slice) -> Any:
    if isinstance(values, Labels):
        return values._replace(codes=values.codes[rows])
    return values[rows]


def _joined(parts: list[Any]) -> Values:
    if not isinstance(parts[0], Labels):
        return np.concatenate(parts)
    codes: dict[Any, int] = {}
    tables = [[*(codes.setdefault(x, len(codes)) for x in p.levels), MISSING] for p in parts]
    recoded = [np.take(table, part.codes) for table, part in zip(tables, parts, strict=True)]
    return Labels(np.concatenate(recoded), list(codes))


def by_column[Key](
    function: Callable[[Key], Any], keys: Collection[Key], n_rows: int
) -> dict[Key, Any]:
    if n_rows < ROWS_WORTH_THREADS:
        return {key: function(key) for key in keys}
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return dict(zip(keys, pool.map(function, keys), strict=True))


def in_batches(n_columns: int, n_rows: int) -> list[slice]:
    """As many columns at a time as fit the cache. Short ones cost more in calls than in sums."""
    step = max(_CELLS_AT_ONCE // max(n_rows, 1), 1)
    return [slice(start, start + step) for start in range(0, n_columns, step)]


@dataclass(frozen=True)
class Rows:
    """Training rows, each of which counts `weight` times.

    `source` holds each row's index in the part that was read, or is None if none was dropped.
    Only the `incomplete` columns can have missing values.
    """

    columns: dict[str, Any]
    n: int
    locate: Callable[[int], str]
    weight: Floats | None = None
    source: Integers | None = None
    incomplete: frozenset[str] = frozenset()

    @classmethod
    def drain(cls, held: dict[str, pl.Series], n: int, locate: Callable[[int], str]) -> Rows:
        """Move the columns out of `held` one by one, so that no table is held twice."""
        incomplete = frozenset(name for name, series in held.items() if series.has_nulls())
        columns = by_column(lambda name: values_of(held.pop(name)), [*held], n)
        return cls(columns, n, locate, incomplete=incomplete)

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        """One below the other. They no longer know where they came from."""
        columns = {name: _joined([p.columns[name] for p in parts]) for name in parts[0].columns}
        weights = [part.weight for part in parts if part.weight is not None]
        weight = np.concatenate(weights) if weights else None
        return cls(columns, sum(part.n for part in parts), str, weight)

    def stacked(self, names: Sequence[str]) -> Floats:
        """A row for each of these numeric columns. A single one is not copied."""
        columns = [self.columns[name] for name in names]
        return np.asarray(columns[0][None] if len(columns) == 1 else columns)

    def place(self, row: int) -> str:
        return self.locate(int(row if self.source is None else self.source[row]))

    def repeats(self, scale: float) -> Floats | None:
        return self.weight if self.weight is None or scale == 1 else self.weight * scale

    def select(self, kept: Integers) -> Rows:
        return replace(
            self,
            columns=by_column(lambda name: take(self.columns[name], kept), self.columns, self.n),
            n=len(kept),
            weight=None if self.weight is None else self.weight[kept],
            source=kept if self.source is None else self.source[kept],
        )

    def only(self, names: Collection[str]) -> Rows:
        return replace(self, columns={name: self.columns[name] for name in names})
