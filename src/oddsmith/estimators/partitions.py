"""X as a Dask array or frame: its partitions, each with its share of the other arguments."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design, as_design
from oddsmith.errors import OddsmithError
from oddsmith.estimators.inputs import not_numeric, read_offset, read_weight
from oddsmith.estimators.labels import MOST_CLASSES, distinct_labels
from oddsmith.shards import Budget, Shards, from_dask
from oddsmith.sources import Block


class Partition(NamedTuple):
    """Unchecked. An argument that was left out, or is one number for all rows, is as given."""

    number: int
    X: Any
    y: Any
    sample_weight: Any
    offset: Any
    cluster: Any = None

    def design(self) -> Design:
        if hasattr(self.X, "tocsr"):
            return as_design(self.X.tocsr())
        try:
            is_frame = hasattr(self.X, "iloc")
            matrix = self.X.to_numpy(np.float64, na_value=np.nan) if is_frame else self.X
            return as_design(np.ma.filled(matrix, np.nan) if np.ma.isMA(matrix) else matrix)
        except (TypeError, ValueError) as error:
            raise OddsmithError(f"{not_numeric(self.X)}{error}") from None

    def checked(self, read: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except OddsmithError as error:
            raise OddsmithError(f"In partition {self.number}: {error}") from None

    def block(self, labels: Array, places: Array, width: int) -> Block:
        """`places` has the class number of each of the sorted `labels`."""
        n, design = self.X.shape[0], self.design()
        y = np.asarray(self.y).reshape(n)
        # A comparison is several times as quick as a search.
        ranks = (y == labels[1]).view(np.uint8) if len(labels) == 2 else labels.searchsorted(y)
        codes = places.astype(np.int16).take(ranks)
        weight = self.checked(read_weight, self.sample_weight, n, True)
        return Block(design, codes, weight, self.checked(read_offset, self.offset, n, width))


def partitions(X: Any, *by_row: Any) -> list[Any]:
    """`Delayed` partitions. What is given by row may be Dask's, or in memory."""
    import dask
    import dask.array as da

    if X.ndim != 2:
        raise OddsmithError("X needs a row for each sample and a column for each feature.")
    if isinstance(X, da.Array):
        X = X.rechunk({1: -1}) if len(X.chunks[1]) > 1 else X
    pieces = _delayed(X)
    sizes: Any = X.chunks[0] if isinstance(X, da.Array) else (np.nan,) * len(pieces)
    columns = []
    for values in by_row:
        if values is None or np.isscalar(values):
            columns.append([values] * len(pieces))
            continue
        if np.isnan(sizes).any() and len(_delayed(values)) != len(pieces):
            sizes = dask.compute(*(piece.shape[0] for piece in pieces))
        columns.append(_delayed(values) if np.isnan(sizes).any() else _cut(values, sizes))
    make = dask.delayed(Partition)
    return [make(number, *own) for number, own in enumerate(zip(pieces, *columns, strict=True))]


def _delayed(values: Any) -> list[Any]:
    return list(np.ravel(values.to_delayed())) if hasattr(values, "to_delayed") else []


def _cut(values: Any, sizes: tuple[int, ...]) -> list[Any]:
    import dask.array as da

    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    elif not isinstance(values, da.Array):
        values = da.from_array(np.asarray(values), chunks=-1)
    elif np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    if values.shape[0] != sum(sizes):
        raise OddsmithError(
            f"Found input variables with inconsistent numbers of samples: X has {sum(sizes)} rows, "
            f"and another argument has {values.shape[0]}. Give one value for each row."
        )
    return _delayed(values.rechunk((sizes, *[-1] * (values.ndim - 1))))


def gather(X: Any, *by_row: Any) -> Shards[Partition]:
    return from_dask(partitions(X, *by_row), Budget(), _fingerprint)


def accuracy(predict: Callable[[Any, Any], Array], X: Any, *by_row: Any) -> float:
    import dask

    def count(part: Partition) -> Floats:
        if not (n := part.X.shape[0]):
            return np.zeros(2)
        weight = np.broadcast_to(1.0 if part.sample_weight is None else part.sample_weight, n)
        is_right = predict(part.X, part.offset) == np.asarray(part.y).reshape(n)
        return np.array([weight @ is_right, weight.sum()])

    right, total = np.sum(dask.compute(*map(dask.delayed(count), partitions(X, *by_row))), axis=0)
    return float(right / total)


def frame_of(parts: list[Any], tabulate: Callable[[Partition], Any]) -> Any:
    """A Dask frame of the Polars tables that are made from `Delayed` partitions."""
    import dask
    import dask.dataframe as dd

    convert = dask.delayed(lambda part: tabulate(part).to_pandas())
    return dd.from_delayed([convert(part) for part in parts], verify_meta=False)


def _fingerprint(part: Partition) -> int:
    arrays = [part.X.tocsr().data] if hasattr(part.X, "tocsr") else [np.asarray(part.X)]
    arrays += [np.asarray(each) for each in part[2:] if each is not None]
    # The sum of the bits, which NaN cannot spoil.
    sums = [x.view(f"u{x.itemsize}").sum() if x.dtype.kind in "biuf" else x.size for x in arrays]
    return zlib.crc32(np.array(sums, np.uint64).tobytes())


class Labelled(NamedTuple):
    """The sorted labels, the weight of each, and y's declared order if it has one."""

    labels: Array
    totals: Floats
    order: Any


def survey_labels(parts: Shards[Partition]) -> Labelled:
    found = [each for each in parts.each(_labels, is_narrow=True) if each is not None]
    if not found:
        raise OddsmithError("X has no rows, so there is nothing to fit.")
    labels, place = np.unique(np.concatenate([each.labels for each in found]), return_inverse=True)
    totals = np.bincount(place, np.concatenate([each.totals for each in found]))
    return Labelled(labels, totals.astype(np.float64), found[0].order)


def _labels(part: Partition) -> Labelled | None:
    if not (n := part.X.shape[0]) and not len(part.y):
        return None
    labels, codes = part.checked(distinct_labels, part.y, n)
    totals = np.bincount(codes, part.checked(read_weight, part.sample_weight, n, True))
    kind = getattr(part.y, "dtype", None)
    order = kind if getattr(kind, "ordered", False) else None
    # So many are refused in any case.
    return Labelled(
        labels[: MOST_CLASSES + 1], totals[: MOST_CLASSES + 1].astype(np.float64), order
    )


def blocks_of(parts: Shards[Partition], labels: Array, places: Array, width: int) -> Shards[Block]:
    return parts.map(partial(Partition.block, labels=labels, places=places, width=width)).keep()
