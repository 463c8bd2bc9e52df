"""LIBSVM text (``label index:value ...``), kept sparse."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget, Held, Shards
from oddsmith.tables.files.local import LocalFile
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.options import ReadOptions

MAX_FEATURES = 100_000_000
_NUMBER = rb"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_LINE = re.compile(rb"\s*(?:%b(?:\s+|$))?(?:\d+:%b(?:\s+|$))*+" % (_NUMBER, _NUMBER))
_IGNORED = re.compile(rb"#.*|qid:\d+")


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


@dataclass(frozen=True)
class SparseParts:
    """All the rows, in order. Every part has `n_features` columns, and labels of one type."""

    parts: Shards[SparseTable]
    n_features: int
    first_index: int


def is_libsvm(head: bytes) -> bool:
    lines = _IGNORED.sub(b"", head).split(b"\n", 50)[:50]
    lines = [line for line in lines if line.strip()]
    sound = [line for line in lines if _LINE.fullmatch(line)]
    # A faulty line is better named by this reader than taken for a table's.
    paired = any(re.search(rb"\d\s+\d+:", line) for line in sound)
    return paired and sound[0] == lines[0] and 2 * len(sound) >= len(lines)


@dataclass(frozen=True)
class _Rows:
    """The rows of one block."""

    rows: pl.DataFrame  # label, count, line, file
    indices: np.ndarray
    values: np.ndarray


class SparseReader:
    """LIBSVM files that have been opened. `name`, `paths` and `notes` are as in `TableReader`."""

    def __init__(
        self, files: Sequence[LocalFile], options: ReadOptions, paths: tuple[Path, ...]
    ) -> None:
        self._files, self._encoding = files, options.encoding
        self.name, self.paths = files[0].name, paths
        self.notes: list[str] = []

    def read(self, budget: Budget = Budget()) -> SparseParts:
        """Read every row."""
        blocks = list(self._blocks())
        indices = np.concatenate([block.indices for block in blocks])
        values = np.concatenate([block.values for block in blocks])
        whole = _Rows(pl.concat([block.rows for block in blocks]), indices, values)
        first_index = int(indices.min(initial=1))
        n_features = int(indices.max(initial=0)) + 1 - first_index
        parts = Held([self._table(whole, n_features, first_index)])
        return SparseParts(parts, n_features, first_index)

    def check_unchanged(self) -> None:
        """Raise an error that names any file that has changed or vanished since it was opened."""
        for file in self._files:
            file.check_unchanged()

    def batches(self, n_features: int, first_index: int) -> Iterator[SparseTable]:
        """Read every row in order, with a model's columns. Other features are dropped and noted."""
        dropped = 0
        for block in self._blocks():
            table = self._table(block, n_features, first_index)
            dropped += len(block.values) - table.matrix.nnz
            yield table
        note = f"{dropped:,} values of features that the model does not have were ignored."
        self.notes = [note] if dropped else []

    def _blocks(self) -> Iterator[_Rows]:
        for number, file in enumerate(self._files):
            line = 1
            for block, _ in file.text_blocks(self._encoding, Notes()):
                if b"#" in block or b"q" in block:
                    block = _IGNORED.sub(b"", block)
                if (parsed := _parse(block, line, number)) is None:
                    raise _faulty_line(block, line, file.name)
                yield parsed
                line += block.count(b"\n")

    def _table(self, block: _Rows, n_features: int, first_index: int) -> SparseTable:
        from scipy.sparse import csr_array

        rows, columns, values = block.rows, block.indices - first_index, block.values
        starts = np.append(0, rows["count"].to_numpy().cumsum(dtype=np.int64))
        if not (known := (columns >= 0) & (columns < n_features)).all():
            starts = np.append(0, known.cumsum())[starts]
            columns, values = columns[known], values[known]
        starts = starts.astype(np.int32) if len(values) < 1 << 31 else starts
        matrix = csr_array((values, columns, starts), shape=(rows.height, n_features))

        def place(row: int) -> str:
            return f"line {rows['line'][int(row)]}{self._files[rows['file'][int(row)]].within}"

        counts = np.diff(starts)
        matrix.sum_duplicates()
        if len(repeats := np.flatnonzero(np.diff(matrix.indptr) != counts)):
            raise OddsmithError(f"The row on {place(repeats[0])} gives one index twice.")
        label = rows["label"]
        if (label == label.round()).all() and not (label.abs() > 2**53).any():
            label = label.cast(pl.Int64)
        return SparseTable(label, matrix, first_index, place)


def _parse(block: bytes, first_line: int, file: int) -> _Rows | None:
    """Let Polars parse one token a line, with a line of two colons where each row ended."""
    tokens = block.replace(b"\n", b" ::1 ").translate(bytes.maketrans(b" \t", b"\n\n"))
    schema = pl.Schema({"key": pl.Float64, "value": pl.Float64, "end": pl.Int8})
    try:
        frame = pl.read_csv(
            b"::\n" + tokens, has_header=False, separator=":", schema=schema, quote_char=None
        )
    except pl.exceptions.PolarsError:
        return None
    key, value = pl.col("key"), pl.col("value")
    frame = frame.with_columns(line=pl.col("end").is_not_null().cum_sum() + first_line)
    if frame.select((key.is_null() & value.is_not_null()).any()).item():
        return None
    frame = frame.drop_nulls("key").with_columns(
        starts=pl.col("line").ne_missing(pl.col("line").shift())
    )
    pair = value.is_finite() & (key == key.round()) & key.is_between(0, MAX_FEATURES)
    label = pl.col("starts") & key.is_finite()
    if not frame.select(pl.when(value.is_null()).then(label).otherwise(pair).all()).item():
        return None
    starts = frame["starts"].arg_true().cast(pl.Int64)
    rows = frame.filter("starts").select(
        label=pl.when(value.is_null()).then(key),
        count=starts.extend_constant(frame.height, 1).diff()[1:] - value.is_null(),
        line="line",
        file=file,
    )
    pairs = frame.select("key", "value").drop_nulls()
    return _Rows(
        rows, pairs["key"].cast(pl.Int32).to_numpy(), pairs["value"].to_numpy(writable=True)
    )


def _faulty_line(block: bytes, first_line: int, name: str) -> OddsmithError:
    for line, text in enumerate(block.split(b"\n"), first_line):
        if rest := text[match.end() if (match := _LINE.match(text)) else 0 :].split():
            return OddsmithError(
                f"Line {line} of {name} has {quote(rest[0].decode())} where LIBSVM text has "
                "index:value, both numbers. Correct it."
            )
    return OddsmithError(
        f"{name} has a feature index above {MAX_FEATURES:,}, or an infinite value."
    )
