"""Tables in and out: from a file as people save it, or a frame, to typed Polars columns.

To fit::

    reader = open_table("birthwt.csv", ReadOptions())
    table = reader.read([reader.find("Age"), reader.find("race")])
    table.types, table.notes, table.parts.each(lambda part: part.frame.height)

To predict, by the types that the model stored::

    batches = reader.batches(types, keep=["id"])
    write_batches((score(batch) for batch in batches), "scores.csv", inputs=reader.paths)

Every mistake in the input raises `OddsmithError`, and names the flag that settles it.
"""

from oddsmith.tables.files.libsvm import SparseParts, SparseReader, SparseTable
from oddsmith.tables.files.opening import open_table
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.reader import TableReader
from oddsmith.tables.files.table import Batch, ColumnType, Part, Table
from oddsmith.tables.files.writing import atomic_write, write_batches

__all__ = [
    "Batch",
    "ColumnType",
    "Part",
    "ReadOptions",
    "SparseParts",
    "SparseReader",
    "SparseTable",
    "Table",
    "TableReader",
    "atomic_write",
    "open_table",
    "write_batches",
]
