"""What loading a file into a frame or a database turns a model's labels into.

DuckDB reads yes and no as booleans, pandas drops the zero of 01234, and both can leave a mark for
missing as text. Taken for unseen levels, these would change scores unnoticed.
"""

import itertools
import re
from collections import ChainMap
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddsmith.tables.expressions import MISSING, Apply, Columns, Labels, Name, walk
from oddsmith.tables.files.labels import TRUTH, label_marks
from oddsmith.tables.terms import Encoding, Matrix

_NUMBER = re.compile(r"([0-9]+)(\.[0-9]+)?")


class Aliases:
    """Each column's are worked out when it first has a label that the model does not know."""

    def __init__(self, encoding: Encoding) -> None:
        self._known, self._categories = encoding.known_labels, encoding.categories
        self._factors = (*encoding.factors, *encoding.offsets)
        self._types = {column.name: column.type for column in encoding.inputs}
        self._found: dict[str, dict[str, str | None]] = {}

    def of(self, name: str) -> dict[str, str | None]:
        """The label that each alias stands for, or None for missing."""
        if name not in self._found:
            known = {} if name in self._paired else self._known.get(name, {})
            found: dict[str, str | None] = dict(_as_booleans(known))
            if known and name in self._categories:  # only then are all training's labels known
                found.update(_as_numbers(known))
                found |= dict.fromkeys(["", *sorted(label_marks(pl.Series([*known])))])
            read = self._types[name]
            taken = {*known, *read.spellings, *read.missing_values}
            self._found[name] = {alias: x for alias, x in found.items() if alias not in taken}
        return self._found[name]

    @cached_property
    def _paired(self) -> set[str]:
        """Columns that are compared with each other stay as they are, to go on matching."""
        trees = (walk(f.expression) for f in self._factors if not isinstance(f, Matrix))
        names = set()
        for node in itertools.chain(*trees):
            match node:
                case Apply("same_text", (Name(left), Name(right))):
                    names |= {left, right}
        return names

    def in_row(self, row: dict[str, Any]) -> None:
        """Replace a single row's aliases."""
        for name, known in self._known.items():
            if (label := row[name]) not in known:
                row[name] = self.of(name).get(label, label)

    def in_columns(self, columns: Columns) -> Columns:
        """The columns without aliases."""
        changed = {}
        for name, known in self._known.items():
            codes, levels = columns[name]
            if all(map(known.__contains__, levels)) or self.of(name).keys().isdisjoint(levels):
                continue
            places: dict[str | None, int] = {None: MISSING}
            meant = map(self.of(name).get, levels, levels, strict=True)
            table = [places.setdefault(label, len(places) - 1) for label in meant]
            changed[name] = Labels(np.array([*table, MISSING], np.int32)[codes], [*places][1:])
        return ChainMap(changed, columns) if changed else columns  # type: ignore[arg-type]


def _as_booleans(labels: Collection[str]) -> Iterator[tuple[str, str]]:
    for value, words in TRUTH.items():
        if len(found := [label for label in labels if label.lower() in words]) == 1:
            yield value, found[0]


def _as_numbers(labels: Collection[str]) -> Iterator[tuple[str, str]]:
    """Only if all are padded alike. Otherwise 01 and 1, or 2.5 and 2.50, may be different codes."""
    parts = [found.groups("") for found in map(_NUMBER.fullmatch, labels) if found]
    is_padded = any(len(whole) > 1 and whole[0] == "0" for whole, _ in parts)
    if len({(len(whole) * is_padded, len(fraction)) for whole, fraction in parts}) == 1:
        for whole, fraction in parts:
            yield (whole.lstrip("0") or "0") + fraction.rstrip("0").rstrip("."), whole + fraction
