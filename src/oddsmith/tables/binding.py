"""From an expression as typed to one that can be stored and evaluated.

Binding checks that each operation suits its columns, and writes in what is learned from the
training rows: imputed medians, and the centre and spread of `scale`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.tables.all_rows import AllRows
from oddsmith.tables.expressions import (
    FUNCTIONS,
    Apply,
    Expression,
    Level,
    Name,
    Number,
    Text,
    evaluate,
    level_name,
    names_in,
)
from oddsmith.tables.files import ColumnType
from oddsmith.tables.rows import Rows
from oddsmith.tables.terms import EPOCH
from oddsmith.tables.wording import count, listing, suggestion

_WHOLE_TERMS = ("C", "offset", "poly", "spline")
_ELSEWHERE = {
    **dict.fromkeys(["factor", "as.factor", "c"], "C(x)"),
    **dict.fromkeys(["ns", "bs", "cr", "rcs", "s"], "spline(x, 4)"),
    **{f"np.{name}": f"{name}(x)" for name in FUNCTIONS},
    "ln": "log(x)",
    "log2": "I(log(x) / log(2))",
    "log10": "I(log(x) / log(10))",
    "cbind": "the successes alone as the outcome, and name the total in `trials`",
    "relevel": "the column alone, and name the level in `reference`",
}


class Bound(NamedTuple):
    expression: Expression
    kind: str  # as in ColumnType


def find_level(wanted: Any, names: Sequence[str], owner: str) -> int:
    """The position of the level that a user means, typed in any case or as any kind of number."""
    text = level_name(wanted.item() if isinstance(wanted, np.generic) else wanted)
    if text in names:
        return names.index(text)
    close = [i for i, name in enumerate(names) if _loosely(name) == _loosely(text)]
    if len(close) != 1:
        raise OddsmithError(f"{owner} has no level {text!r}. {suggestion(text, names)}")
    return close[0]


def _loosely(name: str) -> Level:
    name = name.strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(name, name))
    except ValueError:
        return name


@dataclass
class Binder:
    """Binds expressions to training rows. `imputable` columns get their median where missing."""

    rows: AllRows
    types: Mapping[str, ColumnType]
    typed: Mapping[Expression, str]
    imputable: frozenset[str] = frozenset()
    # The columns that were given a value where missing, with it (None for compared text).
    filled: dict[str, float | None] = field(default_factory=dict)

    def label(self, node: Expression) -> str:
        match node:
            case Name():
                return node.name
            case Apply("C", (Name(name),)):
                return name
        return self.typed.get(node) or listing(names_in(node))

    def bind(self, node: Expression) -> Bound:
        match node:
            case Name():
                return self._column(node)
            case Number():
                return Bound(node, "number")
            case Text():
                return Bound(node, "text")
            case Apply("I", (inner,)):
                return self.bind(inner)
            case Apply("scale", (inner,)):
                return self._scale(inner, self.label(node))
            case Apply("==" | "!=" | "<" | "<=" | ">" | ">=" as op, (left, right)):
                return self._compare(op, self.bind(left), self.bind(right))
            case Apply("and" | "or" | "not" as op, args):
                return Bound(Apply(op, tuple(map(self.number, args))), "boolean")
            case Apply(op, args) if op in ("+", "*", "/", "**", "neg") or (
                op in FUNCTIONS and len(args) == 1
            ):
                return Bound(Apply(op, tuple(map(self.number, args))), "number")
        raise OddsmithError(self._objection(node))

    def number(self, node: Expression) -> Expression:
        bound = self.bind(node)
        if bound.kind != "text":
            return bound.expression
        if isinstance(bound.expression, Text):
            raise OddsmithError(
                f"The formula does arithmetic on the text {bound.expression.value!r}. "
                f"If that is a column, put it in back-quotes: `{bound.expression.value}`."
            )
        name = names_in(node)[0]
        example = next(iter(self.rows.census.labels[name].sizes), "")
        raise OddsmithError(
            f"Column {name!r} holds labels, such as {example!r}, but the formula needs numbers "
            f"there. Use the column as it is, or compare it: I({name} == {example!r})."
        )

    def check_finite(self, expression: Expression, label: str) -> None:
        """Raise an error that names the first training row in which it is undefined."""
        if isinstance(expression, Name):
            return
        if not names_in(expression):
            raise OddsmithError(f"{label} uses no column, so it is the same in every row.")

        def visit(rows: Rows) -> tuple[int, str] | None:
            if not len(bad := np.flatnonzero(~np.isfinite(evaluate(expression, rows.columns)))):
                return None
            cells = [
                f"{name} is {level_name(float(column[bad[0]]))}"
                for name in names_in(expression)
                if isinstance(column := rows.columns[name], np.ndarray)
            ]
            return len(bad), f"{rows.place(bad[0])}, where {listing(cells)}"

        if faults := list(filter(None, self.rows.shards.each(visit, is_narrow=True))):
            advice = "use log1p(), which takes 0" if "log(" in label else "change the formula"
            raise OddsmithError(
                f"{label} has no finite value in {count(sum(n for n, _ in faults), 'row')}, "
                f"first at {faults[0][1]}. Correct the data, or {advice}."
            )

    def _column(self, node: Name) -> Bound:
        kind = self.types[name := node.name].kind
        if kind == "text" or name not in self.imputable:
            return Bound(node, kind)
        if (median := self.filled.get(name)) is None:
            middle = self._medians[name]
            median = self.filled[name] = float(round(middle) if kind == "boolean" else middle)
        return Bound(Apply("fill", (node, Number(median))), kind)

    @cached_property
    def _medians(self) -> dict[str, float]:
        """All at once, since each round is a pass over the rows."""
        names = [name for name in self.imputable if self.types[name].kind != "text"]
        medians = self.rows.quantiles(list(map(Name, names)), np.array([0.5]))[:, 0]
        return dict(zip(names, medians.tolist(), strict=True))

    def _scale(self, node: Expression, label: str) -> Bound:
        inner = self.number(node)
        self.check_finite(inner, label)
        if self.rows.count_values(inner, 2) < 2:
            raise OddsmithError(f"{label} divides by zero: it is constant. Leave it out.")
        sd = self.rows.sd(inner, mean := self.rows.mean(inner))
        return Bound(Apply("/", (Apply("+", (inner, Number(-mean))), Number(sd))), "number")

    def _compare(self, op: str, left: Bound, right: Bound) -> Bound:
        left, right = self._literal(left, right), self._literal(right, left)
        test = Apply(op, (left.expression, right.expression))
        for side, other in ((left, right), (right, left)):
            if side.kind == "time" and other.kind == "number" and not names_in(other.expression):
                name = listing(names_in(side.expression))
                raise OddsmithError(
                    f"Column {name!r} holds dates. Compare it with a date in quotes, as in "
                    f"I({name} {op} '2024-01-31')."
                )
        if "text" not in (left.kind, right.kind):
            return Bound(test, "boolean")
        if left.kind != right.kind or op not in ("==", "!=") or not names_in(test):
            raise OddsmithError(
                f"The formula compares text with {op}, near {listing(names_in(test)) or op}. A "
                "column of labels can only be tested with == or !=, against a label in quotes; "
                "a column of numbers, against a number without quotes."
            )
        test = Apply("same_text", test.args)
        if imputed := [name for name in names_in(test) if name in self.imputable]:
            self.filled.update(dict.fromkeys(imputed))
            test = Apply("fill", (test, Number(0.0)))
        return Bound(test if op == "==" else Apply("not", (test,)), "boolean")

    def _literal(self, side: Bound, other: Bound) -> Bound:
        """Read quoted text as a date or a level, by what it is compared with."""
        if not isinstance(side.expression, Text):
            return side
        text = side.expression.value
        if other.kind == "time":
            try:
                days = (datetime.fromisoformat(text) - EPOCH) / timedelta(days=1)
            except ValueError, TypeError:
                raise OddsmithError(f"Write the date {text!r} as '2024-12-31'.") from None
            return Bound(Number(days), "time")
        if other.kind == "text" and isinstance(column := other.expression, Name):
            levels = self.rows.levels(column).possible
            text = self.types[column.name].spellings.get(text, text)
            return Bound(Text(levels[find_level(text, levels, f"Column {column.name!r}")]), "text")
        return side

    def _objection(self, node: Apply) -> str:
        if node.op in _WHOLE_TERMS:
            cause = f"{self.label(node)} must be a predictor of its own, not inside another call."
        elif node.op in (*FUNCTIONS, "I", "scale"):
            cause = f"{self.label(node)} takes one argument."
        elif node.op in (".", ":", "="):
            cause = f"{node.op!r} has no meaning in arithmetic. To test for equality, write ==."
        elif node.op in _ELSEWHERE:
            cause = f"A formula has no function {node.op}(). Write {_ELSEWHERE[node.op]}."
        else:
            known = listing(sorted([*FUNCTIONS, *_WHOLE_TERMS, "I", "scale"]), most=20)
            cause = (
                f"A formula has no function {node.op}(); it has {known}. "
                "A column's name with brackets goes in back-quotes, as in `weight(kg)`."
            )
        return cause
