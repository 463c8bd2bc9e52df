"""LIBSVM text (``label index:value ...``), kept sparse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl


@dataclass(frozen=True)
class SparseTable:
    """Rows of a LIBSVM file.

    Attributes
    ----------
    label
        The column "label": Int64 if all are whole numbers, else Float64; null where absent.
    matrix
        A SciPy `csr_array` of float64. Column j holds the feature whose index in the file is
        ``first_index + j``.
    first_index
        1, or 0 if the file uses that index.
    place
        Turns a row's index into words for a message.
    """

    label: pl.Series
    matrix: Any
    first_index: int
    place: Callable[[int], str]


class SparseReader:
    """LIBSVM files that have been opened. `name`, `paths` and `notes` are as in `TableReader`."""

    name: str
    paths: tuple[Path, ...]
    notes: list[str]

    def read(self) -> SparseTable:
        """Read every row."""
        raise NotImplementedError

    def batches(self, n_features: int, first_index: int) -> Iterator[SparseTable]:
        """Read every row in order, with a model's columns. Other features are dropped and noted."""
        raise NotImplementedError
