"""Parquet and Arrow files."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.tables.files.frames import LazySource
from oddsmith.tables.files.local import LocalFile
from oddsmith.tables.files.source import Chunk, Request

_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class ColumnarSource(LazySource):
    """`form` is "parquet", "arrow" or "arrow stream"."""

    def __init__(self, file: LocalFile, form: str) -> None:
        self.name, self._file, path = file.name, file, file.plain_path()
        self.within = file.within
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
        except _DAMAGE as error:
            raise file.damaged(error) from error

    def chunks(self, request: Request) -> Iterator[Chunk]:
        if request.whole and set(self._coded).intersection(request.columns):
            request.notes.add("Levels were sorted: to read their declared order, install pyarrow.")
        try:
            yield from super().chunks(request)
        except _DAMAGE as error:
            raise self._file.damaged(error) from error


def _first_rows(path: Path, form: str, columns: list[str]) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if form == "parquet":
        with pq.ParquetFile(path) as file:
            return file.read_row_groups(range(min(file.num_row_groups, 1)), columns)
    with pa.OSFile(str(path)) as stream:
        if form == "arrow stream":
            return pa.ipc.open_stream(stream).read_all().select(columns)
        reader = pa.ipc.open_file(stream)
        first = [reader.get_batch(0)] if reader.num_record_batches else []
        return pa.Table.from_batches(first, reader.schema).select(columns)
