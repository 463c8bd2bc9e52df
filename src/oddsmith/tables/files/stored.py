"""A column whose rows lie in shards: its survey, and the rare questions that need a visit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from oddsmith.shards import Shards
from oddsmith.tables.files.cells import clean
from oddsmith.tables.files.labels import label_key, may_have_twins, merge_spellings
from oddsmith.tables.files.places import Place
from oddsmith.tables.files.tally import Tally, sorts

_ROWS_A_GROUP = 250_000


@dataclass(frozen=True)
class StoredColumn:
    """`visit` gives shards, each with some rows of the column and their `Place`."""

    name: str
    dtype: pl.DataType
    height: int
    tally: Tally | None
    witnesses: pl.Series
    visit: Callable[[], Shards[tuple[pl.Series, Place]]]

    def first(self, cells: pl.DataFrame, missing_values: Sequence[str]) -> tuple[str, str]:
        """The place and text of the first row with one of these tallied cells, or their like."""

        def search(shard: tuple[pl.Series, Place]) -> tuple[str, str] | None:
            column, place, wanted = shard[0].cast(pl.String), shard[1], cells["raw"]
            if "sort" in cells.columns:
                raw = column.drop_nulls().unique()
                wanted = raw.filter(sorts(raw, missing_values).is_in(cells["sort"].implode()))
            rows = column.is_in(wanted.implode()).arg_true()
            return (place(rows[0]), clean(column[rows[:1]])[0]) if len(rows) else None

        return next(filter(None, self.visit().each(search, is_narrow=True)))

    def spellings(self, cells: pl.DataFrame, missing: list[str]) -> dict[str, str] | None:
        """`merge_spellings` for the whole column, given its tallied cells that are not missing."""
        if "sort" not in cells.columns:
            return merge_spellings(cells["text"], cells["count"])
        if not may_have_twins(cells["text"]):
            return {}
        shards = self.visit()
        count = min(len(shards), self.height // _ROWS_A_GROUP + 1)

        def split(shard: tuple[pl.Series, Place]) -> list[pl.DataFrame]:
            """The spellings of one label go to one group."""
            tally = Tally.of(shard[0]).cells
            tally = tally.select("count", text=clean(tally["raw"]))
            tally = tally.filter(~pl.col("text").is_in(missing))
            groups = label_key(tally["text"]).hash() % count
            return [tally.filter(groups == group) for group in range(count)]

        def merge(pieces: list[pl.DataFrame]) -> dict[str, str] | None:
            group = pl.concat(pieces)
            return merge_spellings(group["text"], group["count"])

        found = shards.regroup(split, count).each(merge, is_narrow=True)
        if None in found:
            return None
        return {old: new for merged in found for old, new in (merged or {}).items()}
