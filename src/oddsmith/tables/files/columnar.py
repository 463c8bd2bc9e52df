"""Parquet and Arrow files."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.errors import missing_package
from oddsmith.tables.files.frames import LazySource
from oddsmith.tables.files.local import LocalFile
from oddsmith.tables.files.source import Chunk, Request, numbered
from oddsmith.tables.files.streaming import height_of, stream

_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_FEW_ROWS = 1000
_ROWS_OF_PAGES = 1 << 15
_BYTES_AT_ONCE = 1 << 25
_BYTES_A_TASK = 1 << 27
_LEAST_ROWS = 50_000


class ColumnarSource(LazySource):
    """`form` is "parquet", "arrow" or "arrow stream"."""

    def __init__(self, file: LocalFile, form: str) -> None:
        self.name, self._file, path = file.name, file, file.plain_path()
        self.within, self._path, self._form = file.within, path, form
        self.rows: range | None = None  # of a Parquet file, if not all are wanted
        try:
            if form == "arrow stream":
                super().__init__(pl.read_ipc_stream(path.read_bytes()))
            else:
                super().__init__(
                    (pl.scan_parquet if form == "parquet" else pl.scan_ipc)(path, glob=False)
                )
            schema = self._frame.collect_schema()
            self._coded = [name for name, dtype in schema.items() if dtype == pl.Categorical]
            if self._coded and find_spec("pyarrow"):
                self.declare_levels(_first_rows(path, form, self._coded))
                self._coded = []
                if form == "arrow":  # Polars refuses the categories that pandas writes with gaps.
                    from pyarrow.dataset import dataset

                    self._frame = pl.scan_pyarrow_dataset(dataset(path, format="ipc"))
        except (*_DAMAGE, ValueError) as error:  # PyArrow's errors are ValueErrors
            raise file.damaged(error) from error

    def chunks(self, request: Request) -> Iterator[Chunk]:
        if request.budget and set(self._coded).intersection(request.columns):
            request.notes.add("Levels were sorted. For their declared order, pip install pyarrow.")
        try:
            for chunk in self._chunks(request):
                self._file.share_read = self.share_read
                yield chunk
        except _DAMAGE as error:
            if self._coded and self._form == "arrow":
                raise missing_package("pyarrow", "arrow", f"A category in {self.name}") from error
            raise self._file.damaged(error) from error

    def _streamed(self, frame: pl.LazyFrame, request: Request) -> Iterator[pl.DataFrame]:
        return stream(frame, request, self)  # `chunks` names the file in any error

    def size_in_memory(self, columns: Sequence[str]) -> None:
        """Even an Arrow stream, which is read whole, counts as a file."""

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        if isinstance(self._frame, pl.DataFrame):
            return super().chunks(request)
        wanted = self._frame.select(pl.selectors.by_name(request.columns))
        schema = wanted.collect_schema()
        rows = range(height_of(self._frame)) if self.rows is None else self.rows
        # Text may take many times the room that it does on disk.
        letters = 4 * self._path.stat().st_size if pl.String in schema.dtypes() else 0
        size = 8 * len(rows) * len(schema) + letters
        if self.rows is not None or (request.holds(size) and size < _BYTES_AT_ONCE):
            return numbered([wanted.slice(rows.start, len(rows)).collect()], rows.start + 1)
        if request.holds(size):
            step = max(len(rows) * _BYTES_AT_ONCE // size, _ROWS_OF_PAGES)
            return numbered(self._counted(wanted.collect_batches(chunk_size=step), len(rows)))
        if self._form == "parquet" and len(rows) > _FEW_ROWS and find_spec("pyarrow"):
            return numbered(self._counted(self._by_pages(request, schema), len(rows)))
        return super().chunks(request)

    def _counted(self, frames: Iterator[pl.DataFrame], height: int) -> Iterator[pl.DataFrame]:
        done = 0
        for frame in frames:
            self.share_read = (done := done + frame.height) / height
            yield frame

    def _by_pages(self, request: Request, schema: pl.Schema) -> Iterator[pl.DataFrame]:
        """PyArrow holds a page of each column, where Polars would hold a whole row group."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        step = min(request.rows_at_once(8 * len(schema)), _ROWS_OF_PAGES)
        try:
            with pq.ParquetFile(self._path, buffer_size=1 << 16, pre_buffer=False) as file:
                for batch in file.iter_batches(step, columns=schema.names(), use_threads=False):
                    yield pl.DataFrame(batch)[schema.names()].cast(schema)
        except pa.ArrowException as error:
            raise self._file.damaged(error) from error
        pa.default_memory_pool().release_unused()


def row_ranges(file: LocalFile, width: int, least: int) -> Sequence[range | None]:
    """Share a Parquet file's rows among tasks: `least` of them or more, if it is large enough."""
    if not file.starts_with(b"PAR1"):
        return [None]
    try:
        height = height_of(pl.scan_parquet(file.plain_path(), glob=False))
    except _DAMAGE:
        return [None]  # its task will tell what it is
    count = max(-(-8 * height * width // _BYTES_A_TASK), min(least, height // _LEAST_ROWS), 1)
    return [range(height * i // count, height * (i + 1) // count) for i in range(count)]


def _first_rows(path: Path, form: str, columns: list[str]) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if form == "parquet":
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            first = list(islice(file.iter_batches(columns=columns), 1))
            return pa.Table.from_batches(first) if first else file.read(columns)
    with pa.OSFile(str(path)) as stream:
        if form == "arrow stream":
            return pa.ipc.open_stream(stream).read_all().select(columns)
        reader = pa.ipc.open_file(stream)
        first = [reader.get_batch(0)] if reader.num_record_batches else []
        return pa.Table.from_batches(first, reader.schema).select(columns)
