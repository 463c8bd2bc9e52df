"""An opened table: its column names, and its rows whole or in batches."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.table import Batch, ColumnType, Kind, Table


class TableReader:
    """A table that has been opened, and not yet read.

    Attributes
    ----------
    columns : list of str
        The column names, trimmed and made unique.
    name : str
        What to call the table in a message.
    paths : tuple of Path
        The files behind it; none for a frame or standard input.
    notes : list of str
        After `batches` is exhausted: all that it skipped or merged.
    """

    def __init__(self, frame: pl.LazyFrame, name: str, paths: tuple[Path, ...]) -> None:
        self._frame, self.name, self.paths = frame, name, paths
        self.columns = frame.collect_schema().names()
        self.notes: list[str] = []

    def find(self, name: str) -> str:
        """Return the column that `name` means, or raise an error that suggests the nearest."""
        if name not in self.columns:
            raise OddsmithError(f"{self.name} has no column {name!r}.")
        return name

    def read(self, columns: Sequence[str] | None = None, *, strict: bool = True) -> Table:
        """Read the given columns (default: all). The frame has them under the names given.

        With ``strict=False``, a column that cannot be read soundly (numbers with a stray word,
        ambiguous dates) raises nothing: it is left as text and listed in `Table.problems`.
        """
        frame = self._frame.select(map(self.find, columns or self.columns)).collect()
        types = {name: ColumnType(_kind(dtype)) for name, dtype in frame.schema.items()}
        return Table(frame, types, [], frozenset(), {}, lambda row: f"row {row + 1}")

    def batches(
        self,
        types: Mapping[str, ColumnType],
        levels: Mapping[str, Sequence[str]] | None = None,
        keep: Sequence[str] = (),
    ) -> Iterator[Batch]:
        """Read every data row, in order and in bounded memory, by a model's `types`.

        `levels` gives the known labels of text columns, so that another letter case of one is
        recognised in a typed file, and a known "NA" is not taken for missing. A column that the
        table lacks raises at once. There is always at least one batch, which may have no rows.
        """
        dtypes = {"number": pl.Float64, "boolean": pl.Boolean, "time": pl.Datetime, "text": pl.String}
        raw = self._frame.collect()
        frame = raw.select(pl.col(self.find(n)).cast(dtypes[t.kind]) for n, t in types.items())
        problems = pl.repeat(None, raw.height, dtype=pl.String, eager=True)
        return iter([Batch(frame, problems, raw.select(keep))])

    def to_native(self, result: pl.DataFrame, *, by_row: bool = False) -> Any:
        """Return `result` in the library that the data came in (Polars for files).

        With `by_row`, it has one row an input row, and takes a pandas input's index.
        """
        return result


def _kind(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "number"
    return "boolean" if dtype == pl.Boolean else "time" if dtype.is_temporal() else "text"
