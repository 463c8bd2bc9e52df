"""Data in pieces: in memory, spilled to disk, or on a cluster's workers.

Whatever is written as a sum over the pieces works at every size::

    rows = spool(chunks, Budget.of("2GB")).map(encode).keep()
    count, total = rows.sum(lambda part: (len(part), part.sum()))
"""

from oddsmith.shards.base import Held, Least, Meter, Most, Shards
from oddsmith.shards.budget import Budget
from oddsmith.shards.entry import divided, from_dask, is_dask, spool

__all__ = [
    "Budget",
    "Held",
    "Least",
    "Meter",
    "Most",
    "Shards",
    "divided",
    "from_dask",
    "is_dask",
    "spool",
]
