"""Arithmetic on columns: a closed set of nodes, and their values for a block of rows.

A formula is parsed into these nodes and a model file stores them, so neither can run code.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddsmith.arrays import Floats

Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Level = str | bool | int | float

MISSING = -1


class Name(msgspec.Struct, frozen=True, gc=False, tag="column"):
    """A column of the table."""

    name: str


class Number(msgspec.Struct, frozen=True, tag="number"):
    value: float


class Text(msgspec.Struct, frozen=True, tag="text"):
    value: str


class Apply(msgspec.Struct, frozen=True, tag="apply"):
    """An operator or function, applied to other nodes."""

    op: str
    args: tuple[Expression, ...]


Expression = Name | Number | Text | Apply


class Labels(NamedTuple):
    """A column of categories: row i holds `levels[codes[i]]`, or nothing if its code is MISSING."""

    codes: Integers
    levels: list[Any]


# Numbers, booleans and dates are float64, with NaN where they are missing.
Values = Floats | Labels
Columns = Mapping[str, Any]


def _add(first: Floats, *others: Floats) -> Floats:
    return sum(others, first)


def _fill(x: Floats, value: float) -> Floats:
    missing = np.isnan(x)
    return np.where(missing, value, x) if missing.any() else x


def _test(function: Callable[[Any, Any], Any]) -> Callable[[Floats, Floats], Floats]:
    """A test gives 1 or 0, and is missing where an operand is."""
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, function(a, b))


def _same_text(a: Labels | str, b: Labels | str) -> Floats:
    if isinstance(a, str):
        a, b = b, a
    assert isinstance(a, Labels)
    if isinstance(b, str):
        return np.array([*(level == b for level in a.levels), np.nan])[a.codes]
    index = {level: code for code, level in enumerate(b.levels)}
    recoded = np.array([*(index.get(level, len(index)) for level in a.levels), MISSING])[a.codes]
    return np.where((recoded == MISSING) | (b.codes == MISSING), np.nan, recoded == b.codes)


def is_missing(values: Values) -> Mask:
    if isinstance(values, Labels):
        return np.asarray(values.codes == MISSING)
    return np.isnan(values)


FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
TESTS: dict[str, Callable[..., Floats]] = {
    "==": _test(np.equal),
    "!=": _test(np.not_equal),
    "<": _test(np.less),
    "<=": _test(np.less_equal),
    ">": _test(np.greater),
    ">=": _test(np.greater_equal),
    "and": _test(np.logical_and),
    "or": _test(np.logical_or),
    "not": lambda x: TESTS["=="](x, 0.0),
    "same_text": _same_text,
}
OPERATIONS: dict[str, Callable[..., Floats]] = {
    **FUNCTIONS,
    **TESTS,
    "+": _add,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "neg": np.negative,
    "fill": _fill,
    "missing": lambda x: is_missing(x).astype(np.float64),
}


def evaluate(node: Expression, columns: Columns) -> Any:
    """The node's value in each row. What is undefined comes back as NaN or infinity."""
    if type(node) is Name:
        return columns[node.name]
    with np.errstate(all="ignore"):
        return _evaluate(node, columns)


def _evaluate(node: Expression, columns: Columns) -> Any:
    if isinstance(node, Name):
        return columns[node.name]
    if isinstance(node, Apply):
        return OPERATIONS[node.op](*[_evaluate(arg, columns) for arg in node.args])
    return node.value


def walk(node: Expression) -> Iterator[Expression]:
    """The node and all beneath it, from left to right."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Apply):
            pending.extend(reversed(node.args))


def names_in(node: Expression) -> list[str]:
    """The columns that a node reads, each once."""
    if type(node) is Name:
        return [node.name]
    return list(dict.fromkeys(each.name for each in walk(node) if isinstance(each, Name)))


def as_labels(values: Values) -> Labels:
    """Take each distinct number as a level."""
    if isinstance(values, Labels):
        return values
    levels = np.unique(values)
    has_missing = len(levels) > 0 and np.isnan(levels[-1])
    if len(levels) == 2 and not has_missing:  # the usual outcome, and much quicker than a search
        return Labels((values == levels[1]).astype(np.int32), levels.tolist())
    codes = np.searchsorted(levels, values).astype(np.int32)
    if has_missing:
        levels = levels[:-1]
        codes[codes == len(levels)] = MISSING
    return Labels(codes, levels.tolist())


def level_name(level: Level) -> str:
    """A level as it is printed: 2 for 2.0, and true for True."""
    if isinstance(level, bool):
        return str(level).lower()
    return repr(level).removesuffix(".0") if isinstance(level, float) else str(level)
