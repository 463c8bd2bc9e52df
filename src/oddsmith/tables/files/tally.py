"""The different cells of a column of text, with their counts, in bounded memory.

Cells are of one *sort* if nothing that decides a column's type tells them apart. Of a column with
very many cells, the least of each sort are kept. So the one word among a million numbers is there,
each sort has its true count of rows, and none of this depends on how the rows were split.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from oddsmith.tables.files.cells import clean, in_slices, marks
from oddsmith.tables.files.dates import date_traits
from oddsmith.tables.files.hashing import are_mostly_lone, may_repeat
from oddsmith.tables.files.labels import label_traits
from oddsmith.tables.files.numbers import number_traits

MANY_CELLS = 10_000
_KEPT_OF_A_SORT = 100
_FEW_WORDS = 100


@dataclass(frozen=True)
class Tally:
    """`cells` has the columns `raw` and `count`, and `sort` once some have been left out."""

    cells: pl.DataFrame

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        raw, lone = (column.drop_nulls() if column.has_nulls() else column).alias("raw"), []
        if are_mostly_lone(raw):
            # Counting would scatter them, and each later look at a cell would miss the cache.
            repeats = may_repeat(raw)
            lone = [raw.filter(~repeats).to_frame().with_columns(count=pl.lit(1, pl.Int64))]
            raw = raw.filter(repeats)
        counted, counts = raw.value_counts()
        cells = pl.DataFrame([counted.cast(pl.String), counts.cast(pl.Int64)])
        return cls(pl.concat([*lone, cells]) if lone else cells)

    @property
    def is_whole(self) -> bool:
        return "sort" not in self.cells.columns

    @property
    def words(self) -> frozenset[str] | None:
        """The cells, if they are few and none could be a number or a date."""
        if self.cells.height > _FEW_WORDS or not self.is_whole:
            return None
        cells = self.cells["raw"].to_list()
        return None if any(map(str.isnumeric, "".join(cells))) else frozenset(cells)

    def plus(self, other: Tally, missing_values: Sequence[str]) -> Tally:
        both = [self, other]
        if not (self.is_whole and other.is_whole):
            both = [tally.thinned(missing_values, 0) for tally in both]
        cells = pl.concat([tally.cells for tally in both])
        cells = cells.group_by("raw").agg(pl.col("count").sum(), pl.exclude("count").first())
        return Tally(cells if "sort" not in cells.columns else _least_of_each_sort(cells))

    def thinned(self, missing_values: Sequence[str], most: int | None = None) -> Tally:
        if not self.is_whole or self.cells.height < (MANY_CELLS + 1 if most is None else most):
            return self
        cells = self.cells.with_columns(sort=sorts(self.cells["raw"], missing_values))
        return Tally(_least_of_each_sort(cells))


def _least_of_each_sort(cells: pl.DataFrame) -> pl.DataFrame:
    """The first cell of a sort stands for the rows of all those that are left out."""
    least = pl.col("raw").bottom_k(_KEPT_OF_A_SORT).sort()
    kept = cells.group_by("sort").agg(least, pl.col("count").sum()).explode("raw")
    others = pl.col("count") - pl.len().over("sort")
    count = 1 + others * pl.col("sort").is_first_distinct()
    return kept.select("raw", count.alias("count"), "sort")


def sorts(raw: pl.Series, missing_values: Sequence[str]) -> pl.Series:
    """A number for the sort of each cell."""
    found = [pl.Series(dtype=pl.UInt64)]
    for cells in in_slices(raw):
        text = clean(cells)
        traits = [
            text.set(~marks(text, missing_values), None),
            cells.is_in(list(missing_values)),
            *label_traits(text),
            *number_traits(text, missing_values),
            *date_traits(text),
        ]
        found.append(pl.DataFrame({str(i): trait for i, trait in enumerate(traits)}).hash_rows())
    return pl.concat(found)
