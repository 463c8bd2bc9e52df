"""Tables in and out: from a file as people save it, or a frame, to typed Polars columns.

To fit::

    reader = open_table("birthwt.csv", ReadOptions())
    table = reader.read([reader.find("Age"), reader.find("race")])
    table.frame, table.types, table.notes, table.place(row)

To predict, by the types that the model stored::

    batches = reader.batches(types, keep=["id"])
    write_batches((score(batch) for batch in batches), "scores.csv", inputs=reader.paths)

Every mistake in the input raises `OddsmithError`, and names the flag that settles it.
"""

from oddsmith.tables.files.libsvm import SparseReader, SparseTable
from oddsmith.tables.files.opening import open_table
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.reader import TableReader
from oddsmith.tables.files.table import Batch, ColumnType, Table
from oddsmith.tables.files.writing import atomic_write, write_batches

__all__ = [
    "Batch",
    "ColumnType",
    "ReadOptions",
    "SparseReader",
    "SparseTable",
    "Table",
    "TableReader",
    "atomic_write",
    "open_table",
    "write_batches",
]
