"""One dict of plain values, scored as Python's numbers, since arrays of one are slow."""

from collections.abc import Callable, Mapping
from math import isfinite, nan
from typing import Any

import numpy as np
import polars as pl

from oddsmith.model.scoring import Scorer
from oddsmith.tables.expressions import MISSING, Apply, Labels, Name, Number
from oddsmith.tables.terms import Categorical, Encoding, Factor, Numeric

Row = dict[str, Any]  # a float, NaN if missing; or a label, None if missing

_PLAIN = {
    "number": {float, int, bool, np.float64, np.float32, np.int64, np.int32},
    "boolean": {bool, np.bool_},
    "time": set(),
}
_PRESENT, _ABSENT = np.zeros(1, np.int32), np.full(1, MISSING, np.int32)


def plain_row(encoding: Encoding, given: Mapping[str, Any]) -> Row | None:
    """The model's columns, or None if any is not there or needs reading."""
    row: Row = {}
    for column in encoding.inputs:
        value, kind = given.get(column.name, ...), column.type
        is_missing = value is None or (type(value) is float and value != value)
        if kind.kind == "text":
            if not is_missing and (type(value) is not str or value in kind.missing_values):
                return None
            row[column.name] = None if is_missing else kind.spellings.get(value, value)
        elif is_missing:
            row[column.name] = nan
        elif type(value) in _PLAIN[kind.kind] and not kind.missing_values:
            row[column.name] = float(value)
        else:
            return None
    return row or None


class RowColumns(dict[str, Any]):
    """A row as columns of one value, each made when it is first asked for."""

    def __init__(self, row: Row) -> None:
        self._row = row

    def __missing__(self, name: str) -> Any:
        value = self._row[name]
        if type(value) is float:
            column: Any = np.array([value])
        else:
            column = Labels(_ABSENT, []) if value is None else Labels(_PRESENT, [value])
        self[name] = column
        return column


class RowScorer:
    """Gives what `Scorer.score` would, to the last bit."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._encoding = scorer, scorer.state.encoding
        self._evaluators = [_evaluator(factor) for factor in self._encoding.factors]

    def score(self, row: Row) -> pl.DataFrame:
        scorer, encoding, columns = self._scorer, self._encoding, RowColumns(row)
        scorer.aliases.in_row(row)
        with np.errstate(all="ignore"):
            values = [evaluate(row, columns) for evaluate in self._evaluators]
            predictors = scorer.products.of_row(encoding.parts(values))
            if (offset := encoding.offset(columns)) is not None:
                predictors += offset
            findings = []
            if not (isfinite(predictors.sum()) and self._is_familiar(row, values)):
                codes = {f: np.array([values[f]]) for f, _ in scorer.inspector.categoricals}
                findings = scorer.inspector.inspect(columns, codes, predictors, None)
            return scorer.one_row(predictors, findings)

    def _is_familiar(self, row: Row, values: list[Any]) -> bool:
        """If so, there is nothing for the inspector to find."""
        inspector = self._scorer.inspector
        for column, low, high in inspector.ranges:
            if row[column.name] < low or row[column.name] > high:
                return False
        for f, factor in inspector.categoricals:
            if values[f] < 0 or values[f] == factor.unseen_code:
                return False
        return not any(
            self._encoding.cells(term, values) in term.empty for term in inspector.with_empty_cells
        )


def _evaluator(factor: Factor) -> Callable[[Row, RowColumns], Any]:
    """The factor's value for one row. The commonest kinds need no array."""
    match factor:
        case Numeric(_, Name(name)):
            return lambda row, _: (row[name],)
        case Numeric(_, Apply("fill", (Name(name), Number(median)))):
            return lambda row, _: (x if (x := row[name]) == x else median,)
        case Numeric(_, Apply("missing", (Name(name),))):
            return lambda row, _: (float((x := row[name]) is None or x != x),)
        case Categorical(_, Name(name)):
            return lambda row, _: factor.code_of(x if (x := row[name]) == x else None)
        case Categorical():
            return lambda _, columns: factor.values(columns).item()
    return lambda _, columns: [x.item() for x in factor.values(columns)]
