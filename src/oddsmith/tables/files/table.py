"""What reading gives: a whole table to fit on, or batches to score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from oddsmith.shards import Shards

Kind = Literal["number", "boolean", "time", "text"]


@dataclass(frozen=True)
class ColumnType:
    """How a column was read. A model stores it (it is plain JSON), to read new rows alike.

    Attributes
    ----------
    kind
        What the cells are.
    spellings
        Each spelling that was merged, and the label that it became.
    fold_case
        Whether, in a typed file, another letter case of a known label is that label.
    convention
        The decimal mark or the date order of the training file. It settles a new file whose own
        cells leave the matter open.
    unit
        What was removed from beside the numbers, such as "%", "$" or "kg".
    missing_values
        The cells that the user declared missing. They are missing in new rows too.
    """

    kind: Kind
    spellings: dict[str, str] = field(default_factory=dict)
    fold_case: bool = True
    convention: str | None = None
    unit: str = ""
    missing_values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a table, maybe none. All parts of a table have the same dtypes.

    Attributes
    ----------
    frame
        Numbers (any integer or float type; never NaN, but maybe infinite), Boolean, Date or
        Datetime (without a time zone; UTC if it had one), and labels: Enum where their order was
        declared (it may list unused levels), else String or Categorical. Missing cells are null.
    place
        Turns a row's index in `frame` into words for a message, such as "line 212 of b.csv".
    """

    frame: pl.DataFrame
    place: Callable[[int], str]


@dataclass(frozen=True)
class Table:
    """The wanted columns of a table, in their final types.

    Attributes
    ----------
    parts
        The rows, in order. If they are held in memory, there is one part.
    types
        Each column's `ColumnType`.
    notes
        All that was skipped, merged or read as missing, in plain sentences.
    ordered
        The Enum columns that were declared *ordered* categoricals.
    problems
        Only after ``read(strict=False)``: for each column that could not be read soundly, and was
        left as text, the message to raise if it is used.
    originals
        For a pandas categorical of numbers or booleans: the value that each label spells.
    """

    parts: Shards[Part]
    types: dict[str, ColumnType]
    notes: list[str]
    ordered: frozenset[str]
    problems: dict[str, str]
    originals: dict[str, dict[str, float | bool]] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table, read by a model's types.

    Attributes
    ----------
    frame
        The model's columns, under the model's names: Float64 (never NaN), Boolean, Datetime("us")
        or String. Cells that are missing or unreadable are null.
    problems
        For each row, why a cell could not be read (String), or null.
    kept
        The columns asked for with `keep`, as the source has them. No columns if there are none.
    """

    frame: pl.DataFrame
    problems: pl.Series
    kept: pl.DataFrame
