"""The values that an effect plot gives each column: a sweep for one, a typical value for others."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.inference.contrasts import find_input
from oddsmith.tables.all_rows import AllRows
from oddsmith.tables.binding import find_level
from oddsmith.tables.expressions import MISSING, Labels, Name, Values, as_labels, level_name
from oddsmith.tables.rows import Rows
from oddsmith.tables.terms import EPOCH, Categorical, Encoding, Input, date_name

ENOUGH_ROWS = 20_000
_FEW_VALUES = 5  # a number with so few values is drawn as points
_TAIL = 0.005  # one far value should not squeeze the rest of a curve into a corner


@dataclass(frozen=True)
class Column:
    """`levels` is None for a quantity. `seen` has some training rows, if there are any."""

    input: Input
    factor: Categorical | None
    levels: list[Any] | None
    seen: Rows | None

    @property
    def name(self) -> str:
        return self.input.name

    def show(self, value: Any) -> str:
        if self.factor is not None:
            return self.factor.level_name(value)
        if self.input.type.kind == "time":
            return date_name(value)
        if isinstance(value, float):
            return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
        return level_name(value)

    def read(self, given: Any) -> Any:
        """A value as the user wrote it."""
        kind = self.input.type.kind
        if self.input.range is None and self.levels is not None:
            names = list(map(self.show, self.levels))
            return self.levels[find_level(given, names, f"Column {self.name!r}")]
        try:
            if kind == "time" and isinstance(given, str | date):
                return (datetime.fromisoformat(str(given)) - EPOCH).total_seconds() / 86400
            return float(given)
        except TypeError, ValueError:
            wanted = "a date, as in '2024-12-31'" if kind == "time" else "a number"
            raise OddsmithError(f"Column {self.name!r} takes {wanted}, not {given!r}.") from None

    def values(self, chosen: list[Any]) -> Values:
        """As the scorer takes them."""
        if self.input.type.kind != "text":
            return np.array(chosen, dtype=np.float64)
        levels = [level for level in dict.fromkeys(chosen) if level is not None]
        codes = {level: code for code, level in enumerate(levels)}
        return Labels(np.array([codes.get(level, MISSING) for level in chosen], np.int32), levels)

    def sizes(self) -> Floats:
        """The weight of each level among the rows seen."""
        assert self.levels is not None
        if self.seen is None:
            return np.zeros(len(self.levels))
        labels = as_labels(self.seen.columns[self.name])
        if self.factor is not None:
            sizes = np.bincount(self.factor.recode(labels), self.seen.weight, len(self.levels))
            return sizes.astype(np.float64)
        sums = np.bincount(labels.codes + 1, self.seen.weight, len(labels.levels) + 1)
        found = dict(zip([None, *labels.levels], sums, strict=True))
        return np.array([found.get(level, 0.0) for level in self.levels])

    def quantiles(self, shares: Floats) -> Floats:
        """Without rows, those of an even spread over the training range."""
        if self.seen is None or np.isnan(self.seen.columns[self.name]).all():
            assert self.input.range is not None
            return np.interp(shares, [0, 1], self.input.range)
        return np.asarray(AllRows.held(self.seen).quantiles([Name(self.name)], shares)[0])

    def typical(self) -> Any:
        if self.levels is None:
            return float(self.quantiles(np.array([0.5]))[0])
        if self.seen is None and self.factor is not None:
            return self.factor.levels[self.factor.reference]
        return self.levels[int(self.sizes().argmax())]

    def sweep(self) -> Floats:
        tail = _TAIL if self.seen is not None and self.seen.n > 1 / _TAIL else 0.0
        low, high = self.quantiles(np.array([tail, 1 - tail]))
        if low == high and self.input.range is not None:
            low, high = self.input.range
        return np.linspace(low, high, 101)


class Settings:
    """A model's columns. With training `rows`, a typical value is a median or commonest level."""

    def __init__(self, encoding: Encoding, rows: Rows | None) -> None:
        self.encoding, self._rows = encoding, rows

    @cached_property
    def columns(self) -> dict[str, Column]:
        encoding, seen = self.encoding, self._rows
        factors = encoding.categories
        return {
            each.name: Column(each, factors.get(each.name), self._levels(each, factors), seen)
            for each in encoding.inputs
        }

    @cached_property
    def typical(self) -> dict[str, Any]:
        return {name: column.typical() for name, column in self.columns.items()}

    def _levels(self, column: Input, factors: Mapping[str, Categorical]) -> list[Any] | None:
        if column.name in factors:
            return list(factors[column.name].levels)
        if column.type.kind == "text":  # it is only compared with some labels
            return [*self.encoding.known_labels[column.name], "(other)"]
        if column.range is None:
            return [False, True]
        if self._rows is None or len(np.unique(self._rows.columns[column.name][:99])) > _FEW_VALUES:
            return None
        distinct = as_labels(self._rows.columns[column.name]).levels
        return distinct if len(distinct) <= _FEW_VALUES else None

    def find(self, name: str) -> Column:
        if not self.columns:
            raise OddsmithError("The model has no named columns, so it has no effect to plot.")
        return self.columns[find_input(self.encoding, name)]
