"""Tables of numbers in SQL: a CASE for a few levels, and a join for many."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.export.dialects import case
from oddsmith.export.plan import VOID, Key, Lookup, Node, Op
from oddsmith.export.steps import Steps

_MOST_BRANCHES = 50
_WIDEST_JOIN = 1000  # columns


class Lookups:
    """`named` gives the name of a key's value, and `label` the words for it."""

    def __init__(
        self, steps: Steps, named: Callable[[Node], str], label: Callable[[Node], str]
    ) -> None:
        self.steps, self.dialect = steps, steps.dialect
        self._named, self._label = named, label

    def columns(self, keys: Sequence[Key], table: Floats) -> list[str]:
        """An expression for each column of `table`, which has an axis for each key before it."""
        if math.prod(len(key.codes) or 1 for key in keys) <= _MOST_BRANCHES:
            return [self._branches(keys, column) for column in np.moveaxis(table, -1, 0).tolist()]
        if len(keys) > 1:
            return self.columns([_combined(keys)], table.reshape(-1, table.shape[-1]))
        return [
            sql
            for start in range(0, table.shape[1], _WIDEST_JOIN)
            for sql in self._join(keys[0], table[:, start : start + _WIDEST_JOIN])
        ]

    def _matches(self, key: Key) -> list[tuple[str, int]]:
        return [
            (self.dialect.match(value), code)
            for value, code in key.codes.items()
            if not isinstance(value, str) or self.dialect.can_hold(value)
        ]

    def _branches(self, keys: Sequence[Key], table: list[Any]) -> str:
        key, *others = keys
        if others:
            results = [self._branches(others, entry) for entry in table]
        else:
            results = list(map(self.dialect.number, table))
        results.append("NULL")  # which VOID picks
        matches = self._matches(key)
        if not others:
            first = matches[0][1] if matches else key.unseen
            results[first] = self.dialect.typed(results[first])
        branches = [(value, results[code]) for value, code in matches]
        sql = case(branches, results[key.unseen], self._named(key.value))
        return self._unless_missing(key, results[key.missing], sql)

    def _join(self, key: Key, table: Floats) -> list[str]:
        matches, label = self._matches(key), self._label(key.value)
        # An empty cell needs no row, because a key that has any has nothing unseen.
        filled = [*np.isfinite(table[:, 0]).tolist(), False]
        cells = [list(map(self.dialect.number, row)) for row in table.tolist()]
        cells.append(["NULL"] * table.shape[1])
        rows = [[value, *cells[code]] for value, code in matches if filled[code]]
        rows[0][1:] = map(self.dialect.typed, rows[0][1:])
        subject = self._named(key.value)
        found = self.steps.join(f"by {label}", self.dialect.join_key(subject), rows)
        if key.unseen != VOID:
            pairs = zip(found, cells[key.unseen], strict=True)
            found = [f"COALESCE({sql}, {unseen})" for sql, unseen in pairs]
            if marks := ", ".join(value for value, code in matches if code == VOID):
                found = [case([(f"{subject} NOT IN ({marks})", sql)]) for sql in found]
        pairs = zip(cells[key.missing], found, strict=True)
        return [self._unless_missing(key, missing, sql) for missing, sql in pairs]

    def _unless_missing(self, key: Key, missing: str, sql: str) -> str:
        if key.missing == key.unseen:
            return sql
        if key.missing == VOID:
            return case([(f"{self._named(key.value)} IS NOT NULL", sql)])
        return case([(f"{self._named(key.value)} IS NULL", missing)], sql)


def _combined(keys: Sequence[Key]) -> Key:
    """One key, with a case for each combination of several."""
    *strides, size = itertools.accumulate((k.size for k in keys[::-1]), operator.mul, initial=1)
    parts = zip(keys[::-1], strides, strict=True)
    cell = Op(
        "+", tuple(Lookup(key, n * np.arange(key.size, dtype=np.float64)) for key, n in parts)
    )
    return Key(cell, {float(i): i for i in range(size)}, size)
