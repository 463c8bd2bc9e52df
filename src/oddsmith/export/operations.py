"""A plan's nodes as SQL.

SQLite has NULL for NaN. DuckDB and PostgreSQL hold NaN equal to itself and above all numbers, so it
is made NULL before any test. An operation is guarded only where the engine would raise.
"""

import itertools
import math
import re
from collections.abc import Mapping
from typing import TypeGuard

from oddsmith.export import guards
from oddsmith.export.dialects import add, case
from oddsmith.export.lookups import Lookups
from oddsmith.export.plan import COMPARISONS, Column, Lookup, Node, Op, is_test
from oddsmith.export.sizes import LEAST, MOST, sizes
from oddsmith.export.steps import Steps, is_named

_MOST_NESTING = 10  # SQLite's parser has a stack of 100
_MOST_NAMED = 100  # operands of one sum; a name is a column, and a step has only so many
_WORDS = {"+": "sum", "*": "product", "/": "ratio", "**": "power", "neg": "minus", "fill": "filled"}
_SIGNS = {**{op: op for op in COMPARISONS}, "==": "=", "!=": "<>", "same_text": "="}
_TOKENS = re.compile(r"'[^']*'|[()]|\bCASE\b|\bEND\b")
_DEEPER = {"(": 1, "CASE": 1, ")": -1, "END": -1}


class Operations:
    """Spells nodes. `columns` has the name of each raw column's value."""

    def __init__(
        self, steps: Steps, columns: Mapping[Column, str], labels: Mapping[Node, str]
    ) -> None:
        self.steps, self.dialect = steps, steps.dialect
        self.lookups = Lookups(steps, self.named, self.label)
        self._columns, self._labels = columns, labels
        self._named: dict[Node, str] = {}

    def forget(self) -> None:
        """Compute values afresh from now on, so that the old ones need not be carried."""
        self._named.clear()

    def label(self, node: Node) -> str:
        if isinstance(node, Column):
            return node.name
        if isinstance(node, float):
            return ""
        if node in self._labels:
            return self._labels[node]
        if isinstance(node, Lookup):
            return self.label(node.key.value)
        if node.op == "**" and _is_whole(exponent := node.args[1]):
            return f"{self.label(node.args[0])} power {exponent:.0f}"
        word = "test" if node.op in _SIGNS else _WORDS.get(node.op, node.op)
        return " ".join([*map(self.label, node.args[:2]), word])

    def inline(self, node: Node) -> str:
        """An expression that can stand beside any operator."""
        if isinstance(node, float):
            literal = self.dialect.exact(node)
            if literal == "NULL":
                return self.dialect.as_double(literal)
            return f"({literal})" if literal.startswith("-") else literal
        if isinstance(node, Column):
            return self._columns[node]
        if node in self._named:
            return self._named[node]
        sql = self._spell(node)
        depths = list(itertools.accumulate(_DEEPER.get(x, 0) for x in _TOKENS.findall(sql)))
        if max(depths, default=0) > _MOST_NESTING:
            return self._name(node, sql)
        is_one_call = re.fullmatch(r"(?s)CASE.*END|[A-Z]+\(.*\)", sql) and all(depths[:-1])
        return sql if is_one_call or is_named(sql) else f"({sql})"

    def named(self, node: Node) -> str:
        """For a value that is used more than once: a name or a literal, and never NaN."""
        if isinstance(node, float | Column) or node in self._named:
            return self.inline(node)
        return self._name(node, self._spell(node))

    def _name(self, node: Node, sql: str) -> str:
        if _may_be_nan(node):
            sql = self.dialect.without_nan(sql)
        self._named[node] = self.steps.define(self.label(node), sql)
        return self._named[node]

    def _tested(self, node: Node) -> str:
        return self.named(node) if self.dialect.has_nan and _may_be_nan(node) else self.inline(node)

    def _variable(self, node: Node) -> str:
        """PostgreSQL works out constants in advance, even in a branch that is never taken."""
        if isinstance(node, float) and self.dialect.traps_overflow:
            return self.steps.define("constant", self.dialect.as_double(self.inline(node)))
        return self.named(node)

    def _spell(self, node: Op | Lookup) -> str:
        if isinstance(node, Lookup):
            return self.lookups.columns([node.key], node.table[:, None])[0]
        dialect, (x, *others) = self.dialect, node.args
        match node.op:
            case "+":
                return self._sum(node)
            case "*" | "/":
                return self._product(node)
            case "**":
                return self._power(x, others[0])
            case "neg":  # SQLite's minus is 0 - x, which loses the sign of a zero
                return f"-1 * {self.inline(x)}"
            case "abs":
                return f"ABS({self.inline(x)})"
            case "exp" if not dialect.is_strict:
                return f"EXP({self.inline(x)})"
            case "exp" | "log" | "log1p" | "sqrt":
                return guards.function(dialect, node.op, self.named(x))
            case "fill":
                return f"COALESCE({self._tested(x)}, {self.inline(others[0])})"
            case "missing":
                return dialect.indicator(f"{self._tested(x)} IS NULL")
            case "blank":
                a, *marks = map(self.named, node.args)
                return case([(f"{a} NOT IN ({', '.join(marks)})", a)])
            case "piece":
                a, *knots = map(self.named, node.args)
                tests = [*(f"{a} < {knot}" for knot in knots), f"{a} >= {knots[-1]}"]
                return case((test, str(i)) for i, test in enumerate(tests))
        return dialect.indicator(f" {_SIGNS[node.op]} ".join(map(self._tested, node.args)))

    def _sum(self, node: Op) -> str:
        if not self.dialect.traps_overflow or sum(sizes(x)[1] > 1e290 for x in node.args) < 2:
            return add(list(map(self.inline, node.args)))
        operand = self.named if len(node.args) < _MOST_NAMED else self._tested
        return guards.total(self.dialect, list(map(operand, node.args)))

    def _product(self, node: Op) -> str:
        dialect, (x, y), op = self.dialect, node.args, node.op
        if op == "*" and isinstance(x, float):
            x, y = y, x
        constant = y if isinstance(y, float) and 1e-300 < abs(y) < 1e300 else None
        by_zero = op == "/" and constant is None and not dialect.divides_by_zero
        may_overflow = False
        if dialect.traps_overflow:
            low, high = sizes(node, clipped=False)
            may_overflow = low < LEAST or high > MOST
        if not (by_zero or may_overflow):
            return f" {op} ".join(map(self.inline, node.args))
        if constant is not None:
            return guards.scaled(dialect, self.named(x), op, constant)
        return guards.product(dialect, self._variable(x), op, self._variable(y), may_overflow)

    def _power(self, x: Node, y: Node) -> str:
        if not _is_whole(y):
            return guards.power(self.dialect, self._variable(x), self._variable(y))
        if y > 1 and self.dialect.traps_overflow:
            return guards.whole_power(self.dialect, self.named(x), int(y))
        return f"POWER({self.inline(x)}, {y:.0f})"


def _may_be_nan(node: Node) -> bool:
    """Columns, lookups and all that is guarded give NULL instead."""
    if not isinstance(node, Op):
        return False
    first, last = node.args[0], node.args[-1]
    is_plain = isinstance(last, float) and 0 < abs(last) < math.inf
    is_shift = node.op == "+" and len(node.args) == 2 and (is_plain or isinstance(last, Lookup))
    is_scaling = node.op in ("*", "/") and is_plain
    is_whole_power = node.op == "**" and _is_whole(last)
    if node.op in ("neg", "abs", "exp") or is_shift or is_scaling or is_whole_power:
        return _may_be_nan(first)
    return node.op in ("+", "*", "/", "**") and not all(map(is_test, node.args))


def _is_whole(exponent: Node) -> TypeGuard[float]:
    return isinstance(exponent, float) and 1 <= exponent <= 1000 and exponent.is_integer()
