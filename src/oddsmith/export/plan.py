"""A model as arithmetic on one row: what the SQL and the ONNX graph are both written from.

A node's value is a float64, and NaN stands for missing and for undefined alike. A row is scored
only if all its linear predictors are finite.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oddsmith.arrays import Floats

VOID = -1  # the code of a value that leaves its row unscored
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


@dataclass(frozen=True)
class Column:
    """A raw column, of a kind that `ColumnType` names. Text is only ever matched."""

    name: str
    kind: str = "number"
    marks: tuple[str, ...] = ()  # the cells that the user declared missing
    imputed: bool = False  # whether a row can be scored without it
    has_codes: bool = False  # whether some labels spell whole numbers
    labels: frozenset[str] | None = None  # all that training saw, if the model keeps them
    blanks: tuple[str, ...] = ()  # the usual marks for missing, where unseen labels score otherwise


@dataclass(frozen=True)
class Op:
    """An operation of `tables.expressions`, less `and`, `or` and `not`, and with two more.

    `blank(x, *values)` is NaN where x is one of the values, and `piece(x, *knots)` counts the
    knots that are no greater than x. `same_text` takes two columns, and ignores missing values.
    """

    op: str
    args: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Key:
    """Sorts a node's values into `size` cases. `missing` and `unseen` are cases too, or VOID."""

    value: Node
    codes: Mapping[str | float, int]
    size: int
    missing: int = VOID
    unseen: int = VOID


@dataclass(frozen=True, eq=False)
class Lookup:
    """A number for each case of a key."""

    key: Key
    table: Floats


Node = Column | Op | Lookup | float


class Block(NamedTuple):
    """Adds `value * table[case of each key]` to the linear predictors, for each of `tables`.

    A table has an axis for each key, then one for the predictors. NaN marks an empty cell.
    """

    keys: tuple[Key, ...]
    tables: dict[Node, Floats]


class Features(NamedTuple):
    """Numeric columns that ONNX takes as one matrix. `coefficients` has a row for each."""

    name: str
    columns: Callable[[], Sequence[str]]  # there may be millions, and ONNX needs none
    coefficients: Floats


@dataclass(frozen=True)
class Plan:
    """The linear predictors are `intercepts` plus the `blocks` and `features`.

    With `cuts`, the model is ordinal, and each level has a row: the cut points below and above
    it. Otherwise one predictor is the log-odds of the second level, and more go through a softmax.
    """

    levels: Sequence[str | bool | int | float]
    names: Sequence[str]  # of the levels
    intercepts: Floats
    columns: Sequence[Column] = ()
    blocks: Sequence[Block] = ()
    features: Sequence[Features] = ()
    cuts: Floats | None = None
    threshold: float = 0.5
    labels: Mapping[Node, str] = field(default_factory=dict)  # what the formula calls a node

    @property
    def is_binary(self) -> bool:
        return self.cuts is None and len(self.intercepts) == 1


def is_test(node: Node) -> bool:
    return isinstance(node, Op) and node.op in (*COMPARISONS, "missing", "same_text")
