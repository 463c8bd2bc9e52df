"""LIBSVM text (``label index:value ...``), kept sparse."""

import re
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.progress import patient_bar
from oddsmith.shards import Budget, Shards
from oddsmith.tables.files.local import Files, LocalFile
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.pieces import store
from oddsmith.tables.files.places import Place, Span
from oddsmith.tables.files.scheduling import Cluster, task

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
    if b":" not in head:
        return False
    lines = _IGNORED.sub(b"", head).split(b"\n", 50)[:50]
    lines = [line for line in lines if line.strip()]
    sound = [line for line in lines if _LINE.fullmatch(line)]
    # A faulty line is better named by this reader than taken for a table's.
    paired = any(re.search(rb"\d\s+\d+:", line) for line in sound)
    return paired and sound[0] == lines[0] and 2 * len(sound) >= len(lines)


@dataclass(frozen=True)
class _Rows:
    """Rows with a float for a label, and a column for every index that a file may have."""

    label: pl.Series
    matrix: Any
    place: Place

    @classmethod
    def joined(cls, pieces: Sequence[_Rows]) -> _Rows:
        from scipy.sparse import vstack

        label = pl.concat([piece.label for piece in pieces], rechunk=True)
        matrix = vstack([piece.matrix for piece in pieces], format="csr")
        return cls(label, matrix, Place.joined(piece.place for piece in pieces))

    @property
    def height(self) -> int:
        return len(self.label)

    @property
    def size(self) -> int:
        return 12 * (self.height + int(self.matrix.nnz))

    def cut(self, start: int, stop: int) -> _Rows:
        return _Rows(self.label[start:stop], self.matrix[start:stop], self.place.cut(start, stop))

    def compact(self) -> _Rows:
        return self

    def extent(self) -> tuple[int, int, bool]:
        """The least and the greatest index, and whether any label is not a whole number."""
        indices, label = self.matrix.indices, self.label
        is_whole = (label == label.round()).all() and not (label.abs() > 2**53).any()
        return int(indices.min(initial=1)), int(indices.max(initial=0)), not is_whole

    def checksum(self) -> int:
        arrays = self.matrix.data, self.matrix.indices, self.matrix.indptr, self.label.to_numpy()
        return hash(tuple(zlib.crc32(array.data) for array in arrays))

    def table(self, n_features: int, first_index: int, has_fractions: bool) -> SparseTable:
        from scipy.sparse import csr_array

        values, columns, starts = self.matrix.data, self.matrix.indices, self.matrix.indptr
        columns = columns - first_index if first_index else columns
        if len(columns) and (columns.min() < 0 or columns.max() >= n_features):
            known = (columns >= 0) & (columns < n_features)
            starts = np.append(0, known.cumsum())[starts].astype(starts.dtype)
            columns, values = columns[known], values[known]
        matrix = csr_array((values, columns, starts), shape=(self.height, n_features))
        matrix.has_canonical_format = True
        label = self.label if has_fractions else self.label.cast(pl.Int64)
        return SparseTable(label, matrix, first_index, self.place)


class SparseReader:
    """LIBSVM files that have been opened. `name`, `paths` and `notes` are as in `TableReader`."""

    def __init__(self, files: Files, options: ReadOptions, cluster: Cluster | None = None) -> None:
        self._files, self._encoding, self._cluster = files, options.encoding, cluster
        self.name, self.paths = files[0].name, files.paths
        self.notes = files.notes().sentences()

    def read(self, budget: Budget = Budget()) -> SparseParts:
        """Read every row. Those that a fit could not hold within the `budget` are spilled."""
        with self._files.watched():
            if self._cluster:
                tasks = [task(partial(_whole_file, file, self._encoding)) for file in self._files]
                raw: Shards[_Rows] = self._cluster.run(tasks, _Rows.checksum)
                extents = raw.each(_Rows.extent)
            else:
                extents = []
                with closing(self._shown()) as blocks:
                    raw = store(blocks, budget, lambda rows, _: extents.append(rows.extent()))
        least, most, fractions = zip(*extents, strict=True)
        first_index = min(least)
        n_features, has_fractions = max(most) + 1 - first_index, any(fractions)
        parts = raw.map(lambda rows: rows.table(n_features, first_index, has_fractions))
        return SparseParts(parts, n_features, first_index)

    def check_unchanged(self) -> None:
        """Raise an error that names any file that has changed or vanished since it was opened."""
        self._files.check_unchanged()

    def batches(self, n_features: int, first_index: int) -> Iterator[SparseTable]:
        """Read every row in order, with a model's columns. Other features are dropped and noted."""
        dropped = 0
        with self._files.watched():
            for rows in (rows for file in self._files for rows in _blocks(file, self._encoding)):
                table = rows.table(n_features, first_index, rows.extent()[2])
                dropped += rows.matrix.nnz - table.matrix.nnz
                yield table
        note = f"{dropped:,} values of features that the model does not have were ignored."
        self.notes = self._files.notes().sentences() + [note] * bool(dropped)

    def _shown(self) -> Generator[_Rows]:
        with patient_bar("Reading") as show:
            for index, file in enumerate(self._files):
                for rows in _blocks(file, self._encoding):
                    show(self._files.share_read(index))
                    yield rows


def _whole_file(file: LocalFile, encoding: str | None) -> _Rows:
    file.check_present()
    return _Rows.joined(list(_blocks(file, encoding)))


def _blocks(file: LocalFile, encoding: str | None) -> Iterator[_Rows]:
    line = 1
    for block, _ in file.text_blocks(encoding, Notes()):
        if b"#" in block or b"q" in block:
            block = _IGNORED.sub(b"", block)
        if (rows := _parse(block, line, file.within)) is None:
            raise _faulty_line(block, line, file.name)
        counts = np.diff(rows.matrix.indptr)
        rows.matrix.sum_duplicates()
        if len(repeats := np.flatnonzero(np.diff(rows.matrix.indptr) != counts)):
            raise OddsmithError(f"The row on {rows.place(repeats[0])} gives one index twice.")
        yield rows
        line += block.count(b"\n")


def _parse(block: bytes, first_line: int, within: str) -> _Rows | None:
    """Let Polars parse one token a line, with a line of two colons where each row ended."""
    from scipy.sparse import csr_array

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
    )
    pairs = frame.select("key", "value").drop_nulls()
    ends = np.append(0, rows["count"].to_numpy().cumsum()).astype(np.int32)
    arrays = pairs["value"], pairs["key"].cast(pl.Int32)
    values, indices = (array.to_numpy(writable=True) for array in arrays)
    matrix = csr_array((values, indices, ends), shape=(rows.height, MAX_FEATURES + 1))
    return _Rows(rows["label"], matrix, Place((Span.of("line", within, rows["line"]),)))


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
