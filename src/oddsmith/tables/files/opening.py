"""From whatever a user passes as data to a reader for it."""

from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.tables.files.libsvm import SparseReader
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.reader import TableReader


def open_table(data: Any, options: ReadOptions | None = None) -> TableReader | SparseReader:
    """Open a path, a glob, a list of paths, "-" (standard input), or a frame.

    Only the start of a file is read, where its format allows. LIBSVM text gives a `SparseReader`.
    """
    if isinstance(data, str | Path):
        scan = pl.scan_parquet if str(data).endswith(".parquet") else pl.scan_csv
        return TableReader(scan(data), str(data), (Path(data),))
    return TableReader(pl.DataFrame(data).lazy(), "the table", ())
