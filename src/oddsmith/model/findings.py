"""What is wrong with new rows: missing values, unseen levels, values far from the training data."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.tables.expressions import (
    MISSING,
    Apply,
    Columns,
    Expression,
    Integers,
    Mask,
    Name,
    as_labels,
    evaluate,
    is_missing,
)
from oddsmith.tables.rows import take
from oddsmith.tables.terms import UNSEEN, Categorical, Encoding, Matrix, date_name

_NO_PROBLEM = pl.Series("problem", [None], dtype=pl.String)


class Finding(NamedTuple):
    """One kind of problem, and its rows. If it is `fatal` they get no score.

    `details`, if given, has a fuller message for each row.
    """

    message: str
    rows: Integers
    fatal: bool
    details: pl.Series | None = None


def describe(findings: Sequence[Finding], n: int) -> pl.Series:
    """The `problem` column."""
    blank = _NO_PROBLEM.new_from_index(0, n)
    if not findings:
        return blank
    texts = [
        pl.DataFrame({"row": found.rows}).with_columns(
            text=pl.lit(found.message) if found.details is None else found.details
        )
        for found in findings
    ]
    joined = pl.concat(texts).group_by("row").agg(pl.col("text").str.join("; ")).sort("row")
    return blank.scatter(joined["row"], joined["text"])


def _is_far(x: Floats, low: float, high: float) -> Mask:
    """Outside a range by over half its length, or positive and under a tenth of its low end.

    A share given as 0.05 where training had 5 is near in distance, and wrong all the same.
    """
    margin = (high - low) / 2
    return (x < low - margin) | (x > high + margin) | ((x > 0) & (x < low / 10))


def _unfilled(node: Expression) -> Iterator[str]:
    """The columns whose missing values reach the top of an expression."""
    if isinstance(node, Name):
        yield node.name
    elif isinstance(node, Apply) and node.op not in ("fill", "missing"):
        for arg in node.args:
            yield from _unfilled(arg)


class Inspector:
    """Looks over a block of rows. A sound block costs a few comparisons."""

    def __init__(self, encoding: Encoding, unseen_adds_nothing: bool) -> None:
        self.encoding = encoding
        self.unseen_adds_nothing = unseen_adds_nothing
        self.ranges = [(c, *c.range) for c in encoding.inputs if c.range is not None]
        self.categoricals = [
            (f, factor)
            for f, factor in enumerate(encoding.factors)
            if isinstance(factor, Categorical)
        ]
        self.with_empty_cells = [term for term in encoding.terms if term.empty]

    def inspect(
        self, columns: Columns, values: list[Any], predictors: Floats, unreadable: pl.Series | None
    ) -> list[Finding]:
        """`values` are the factors', and `predictors` the rows' linear predictors."""
        findings = []
        undefined = ~np.asarray(np.isfinite(predictors).all(axis=0))
        for f, factor in self.categoricals:
            if _least(values[f]) < 0:
                undefined |= values[f] == MISSING
                findings.append(self._unseen(factor, values[f] == UNSEEN, columns))
        for term in self.with_empty_cells:
            rows = np.flatnonzero(np.isin(self.encoding.cells(term, values), term.empty))
            label = self.encoding.label(term)
            findings.append(Finding(f"no training row had these levels of {label}", rows, True))
        if unreadable is not None and unreadable.null_count() < len(unreadable):
            rows = unreadable.is_not_null().arg_true().to_numpy().astype(np.int64)
            findings.insert(0, Finding("a cell is unreadable", rows, True, unreadable.drop_nulls()))
            undefined[rows] = False
        if undefined.any():
            findings[:0] = self._causes(undefined, columns)
        findings.extend(self._far_values(columns))
        return [finding for finding in findings if len(finding.rows)]

    def _unseen(self, factor: Categorical, unseen: Mask, columns: Columns) -> Finding:
        rows = np.flatnonzero(unseen)
        labels = as_labels(take(evaluate(factor.expression, columns), rows))
        effect = ", and adds nothing" if self.unseen_adds_nothing else ""
        texts = [
            f"{factor.label} is {name}, which training never saw{effect}"
            for name in [*(repr(factor.level_name(level)) for level in labels.levels), "missing"]
        ]
        message = f"{factor.label} has a level that training never saw{effect}"
        details = pl.Series(texts).gather(labels.codes)
        return Finding(message, rows, not self.unseen_adds_nothing, details)

    def _causes(self, undefined: Mask, columns: Columns) -> Iterator[Finding]:
        """Blame a missing column where there is one, else the factor that has no value."""
        encoding = self.encoding
        factors = [
            factor
            for factor in (*encoding.factors, *encoding.offsets)
            if not isinstance(factor, Matrix) and not getattr(factor, "imputed", False)
        ]
        unexplained = undefined.copy()
        for name in dict.fromkeys(name for f in factors for name in _unfilled(f.expression)):
            rows = np.flatnonzero(undefined & is_missing(columns[name]))
            unexplained[rows] = False
            yield Finding(f"{name} is missing", rows, True)
        for factor in factors:
            if not unexplained.any():
                return
            if isinstance(value := evaluate(factor.expression, columns), np.ndarray):
                rows = np.flatnonzero(unexplained & ~np.isfinite(value))
                unexplained[rows] = False
                yield Finding(f"{factor.label} has no finite value", rows, True)
        yield Finding("the values are too large to score", np.flatnonzero(unexplained), True)

    def _far_values(self, columns: Columns) -> Iterator[Finding]:
        for column, low, high in self.ranges:
            x = columns[column.name]
            if low <= _least(x) and _greatest(x) <= high:
                continue
            show = date_name if column.type.kind == "time" else "{:.6g}".format
            message = (
                f"{column.name} is far outside its training range, {show(low)} to {show(high)}"
            )
            yield Finding(message, np.flatnonzero(_is_far(x, low, high)), False)


# A reduction's fixed cost would be most of the time that one row takes.
def _least(x: Array) -> float:
    return float(x.min() if len(x) > 1 else x[0] if len(x) else 0)


def _greatest(x: Array) -> float:
    return float(x.max() if len(x) > 1 else x[0] if len(x) else 0)
