"""A query as a chain of steps, in which each value is computed once and carried while needed.

An expression is plain text. Where it reads a value that has a name, it holds that value's number
between NUL characters, which no quoted name or literal can contain.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from oddsmith.errors import OddsmithError
from oddsmith.export.dialects import BREAK, Dialect, indented

_REFERENCE = re.compile("\0(\\d+)\0")
_LONG = 20_000  # characters of arithmetic
SOURCE = "t"  # the alias of the user's table


class TooWideError(OddsmithError):
    """A step has more columns than the engine allows."""


@dataclass
class _Value:
    """A column of a step or, with a `join`, of a table of constants."""

    name: str
    sql: str
    step: int
    join: _Join | None = None
    last_use: int = 0


@dataclass(frozen=True)
class _Join:
    table: str
    key: str


def is_named(sql: str) -> bool:
    return _REFERENCE.fullmatch(sql) is not None


class Steps:
    """Step 0 reads the user's table, and each later step reads the one before it."""

    def __init__(self, dialect: Dialect, table: Sequence[str]) -> None:
        self.dialect, self._table = dialect, table
        self._values: list[_Value] = []
        self._joins: defaultdict[int, dict[_Join, None]] = defaultdict(dict)
        self._constants: list[str] = []
        self._taken = {table[-1].lower(), SOURCE}
        self._counters: defaultdict[str, itertools.count[int]] = defaultdict(
            lambda: itertools.count(2)
        )
        self._titles = {0: "inputs"}
        self._earliest = 1
        self._last = 0
        self.n_values = self.n_joins = 0  # since the last `finish`

    def read(self, label: str, sql: str) -> str:
        """Name a value of step 0."""
        return self._add(_Value(self._alias(label), sql, 0))

    def define(self, label: str, sql: str) -> str:
        """Name a value, in the first step that can compute it."""
        if is_named(sql) and self._values[int(sql[1:-1])].join is None:
            return sql
        values, joins = self._needs(sql)
        step = max([self._earliest, *(value.step + 1 for value in values)])
        self._use(values, joins, step)
        self._last = max(self._last, step)
        self.n_values += 1
        return self._add(_Value(self._alias(label), sql, step))

    def constants(self, label: str, rows: Sequence[Sequence[str]]) -> str:
        """Name a table, whose columns are k, c1, c2 and so on."""
        table = self._alias(label)
        header = ", ".join(["k", *(f"c{j}" for j in range(1, len(rows[0])))])
        gap = ",\n  " if len(rows[0]) > 1 else ", "
        body = gap.join(f"({', '.join(row)})" for row in rows)
        self._constants.append(self.dialect.constants(table, header, f"VALUES\n  {body}\n"))
        return table

    def join(self, label: str, key: str, rows: Sequence[Sequence[str]]) -> list[str]:
        """The other columns of the row that starts with `key`. NULL where there is none."""
        join = _Join(self.constants(label, rows), key)
        self.n_joins += 1
        names = (f"{join.table}.c{j}" for j in range(1, len(rows[0])))
        return [self._add(_Value(name, "", -1, join)) for name in names]

    def finish(self, label: str, title: str, levels: Sequence[str], sqls: list[str]) -> list[str]:
        """Name one value, or one for each level, in a step that all later values come after."""
        needed = self._needs(" ".join(sqls))[0]
        self._earliest = max([self._earliest, *(value.step + 1 for value in needed)])
        suffixes = levels if len(sqls) > 1 else [""]
        names = [self.define(f"{label} {x}", sql) for x, sql in zip(suffixes, sqls, strict=True)]
        self._titles.setdefault(self._last, title)
        self._earliest = self._last + 1
        self.n_values = self.n_joins = 0
        return names

    def select(self, outputs: Sequence[tuple[str, str]]) -> str:
        """The whole query, given each output's name and expression."""
        order = ""
        if any(self._joins.values()) and not self.dialect.joins_keep_order:
            order = f"{BREAK}ORDER BY " + self.read("row_number", "ROW_NUMBER() OVER ()")
        final = self._last + 1
        self._use(*self._needs(" ".join([order, *(sql for _, sql in outputs)])), final)
        self.check_width(len(outputs) + bool(order))
        source = ".".join(map(self.dialect.quote, self._table)) + f" AS {SOURCE}"
        named = list(self._constants)
        is_long = sum(len(value.sql) for value in self._values) > _LONG
        late_fence = self.dialect.late_fence if is_long else ""
        for step in range(final):
            fence = late_fence if late_fence and step >= final - 3 else self.dialect.fence
            lines = ["", self._select(step, self._columns(step), source), fence]
            source = self._alias(self._titles.get(step, f"step_{step}"))
            named.append(f"{source} AS ({indented(BREAK.join(lines).removesuffix(BREAK))}\n)")
        columns = [self._output(self.dialect.quote(name), sql) for name, sql in outputs]
        query = "WITH " + ",\n".join(named) + "\n" + self._select(final, columns, source) + order
        return self._resolved(query).replace(BREAK, "\n")

    def _resolved(self, sql: str) -> str:
        return _REFERENCE.sub(lambda found: self._values[int(found[1])].name, sql)

    def _output(self, name: str, sql: str) -> str:
        return name if self._resolved(sql) == name else f"{sql} AS {name}"

    def _columns(self, step: int) -> list[str]:
        carried = [v.name for v in self._values if 0 <= v.step < step < v.last_use]
        lines = [", ".join(carried[i : i + 5]) for i in range(0, len(carried), 5)]
        new = [f"{v.sql} AS {v.name}" for v in self._values if v.step == step < v.last_use]
        self.check_width(len(carried) + len(new))
        return lines + new or ["1 AS one"]

    def _select(self, step: int, columns: list[str], source: str) -> str:
        joins = (f"LEFT JOIN {j.table} ON {j.table}.k = {j.key}" for j in self._joins[step])
        selection = indented(f"SELECT{BREAK}" + f",{BREAK}".join(columns))
        return BREAK.join([selection, f"FROM {source}", *joins])

    def check_width(self, width: int) -> None:
        if width > (limit := self.dialect.max_columns or width):
            raise TooWideError(
                f"This model needs {width:,} columns at once, and {self.dialect.name} allows "
                f"{limit:,}. Export it for DuckDB or to ONNX, or fit it on fewer columns."
            )

    def _needs(self, sql: str) -> tuple[list[_Value], list[_Join]]:
        """What an expression reads from earlier steps, and the tables that it joins."""
        found = [self._values[int(i)] for i in dict.fromkeys(_REFERENCE.findall(sql))]
        values = [value for value in found if value.join is None]
        joins = list(dict.fromkeys(value.join for value in found if value.join))
        for join in joins:
            values += self._needs(join.key)[0]
        return values, joins

    def _use(self, values: list[_Value], joins: list[_Join], step: int) -> None:
        for value in values:
            value.last_use = max(value.last_use, step)
        self._joins[step].update(dict.fromkeys(joins))

    def _add(self, value: _Value) -> str:
        self._values.append(value)
        return f"\0{len(self._values) - 1}\0"

    def _alias(self, label: str) -> str:
        """A short name that any engine takes, and that no other value or table has."""
        words = re.findall(r"[^\W_]+", label.lower())
        stem = "_".join(words).encode()[:40].decode(errors="ignore")
        name = stem = f"x{stem}" if re.fullmatch(r"\d.*|k|c\d+|", stem) else stem
        while name in self._taken:
            name = f"{stem}_{next(self._counters[stem])}"
        self._taken.add(name)
        return f'"{name}"'
