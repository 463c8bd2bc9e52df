"""What is wrong with new rows: missing values, unseen levels, values far from the training data."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.tables.expressions import (
    MISSING,
    Apply,
    Columns,
    Expression,
    Integers,
    Labels,
    Mask,
    Name,
    as_labels,
    evaluate,
    is_missing,
)
from oddsmith.tables.rows import take
from oddsmith.tables.terms import Categorical, Encoding, Matrix, date_name

_FEW_ROWS = 1_000  # up to here, a copy costs less than a reduction for each column
_NO_PROBLEM = pl.Series("problem", [None], dtype=pl.String)


class Finding(NamedTuple):
    """One kind of problem, and its rows. If it is `fatal` they get no score.

    `details`, if given, has a fuller message for each row.
    """

    message: str
    rows: Integers
    fatal: bool
    details: Labels | None = None


def describe(findings: Sequence[Finding], n: int) -> pl.Series:
    """The `problem` column."""
    if not findings:
        return _NO_PROBLEM if n == 1 else _NO_PROBLEM.new_from_index(0, n)
    said = [found.details or Labels(np.zeros(1, np.int32), [found.message]) for found in findings]
    if n == 1:
        return pl.Series("problem", ["; ".join(x.levels[x.codes[0]] for x in said)], pl.String)
    # Each different sentence is put together once, however many rows have it.
    texts: list[str | None] = [None]
    codes = np.zeros(n, np.int64)
    for found, (details, words) in zip(findings, said, strict=True):
        pairs, places = np.unique(codes[found.rows] * len(words) + details, return_inverse=True)
        codes[found.rows] = len(texts) + places
        for before, detail in (divmod(pair, len(words)) for pair in pairs.tolist()):
            texts.append(f"{texts[before]}; {words[detail]}" if before else words[detail])
    return pl.Series("problem", texts, pl.String)[codes.astype(np.uint32)]


def _limits(low: float, high: float) -> tuple[float, float, float]:
    """A value is far if under the first, if positive and under the second, or if over the third.

    A share given as 0.05 where training had 5 is near in distance, and wrong all the same.
    """
    lower, upper = low - (high - low) / 2, high + (high - low) / 2
    return lower, max(lower, low / 10) if low > 0 else lower, upper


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
        self._limits = np.array([_limits(*ends) for _, *ends in self.ranges]).reshape(-1, 3).T
        self.categoricals = [
            (f, factor)
            for f, factor in enumerate(encoding.factors)
            if isinstance(factor, Categorical)
        ]
        self.with_empty_cells = [term for term in encoding.terms if term.empty]
        self._fallible = [
            factor
            for factor in (*encoding.factors, *encoding.offsets)
            if not isinstance(factor, Matrix) and not getattr(factor, "imputed", False)
        ]
        self._needed = dict.fromkeys(n for f in self._fallible for n in _unfilled(f.expression))

    def inspect(
        self, columns: Columns, values: Any, predictors: Floats, unreadable: pl.Series | None
    ) -> list[Finding]:
        """`values` are the factors', and `predictors` the rows' linear predictors."""
        findings = []
        undefined = ~np.asarray(np.isfinite(predictors).all(axis=0))
        for f, factor in self.categoricals:
            if has_gaps := values[f].min(initial=0) < 0:
                undefined |= values[f] == MISSING
            if (has_gaps or factor.pooled) and (new := values[f] == factor.unseen_code).any():
                findings.append(self._unseen(factor, new, columns))
        for term in self.with_empty_cells:
            rows = np.flatnonzero(np.isin(self.encoding.cells(term, values), term.empty))
            label = self.encoding.label(term)
            findings.append(Finding(f"no training row had these levels of {label}", rows, True))
        if unreadable is not None and unreadable.null_count() < len(unreadable):
            rows = unreadable.is_not_null().arg_true().to_numpy().astype(np.int64)
            details = Labels(np.arange(len(rows)), unreadable.drop_nulls().to_list())
            findings.insert(0, Finding("a cell is unreadable", rows, True, details))
            undefined[rows] = False
        if undefined.any():
            findings[:0] = self._causes(undefined, columns)
        findings.extend(self._far_values(columns, len(undefined)))
        return [finding for finding in findings if len(finding.rows)]

    def _unseen(self, factor: Categorical, suspects: Mask, columns: Columns) -> Finding:
        """A pooled level's rows are suspects too, since it takes the unseen values."""
        rows = suspects.nonzero()[0]
        codes, levels = as_labels(take(evaluate(factor.expression, columns), rows))
        if len(levels) > 1:  # most of them may be known ones, which need no sentence
            used, codes = np.unique(codes, return_inverse=True)
            levels = [levels[code] for code in used.tolist() if code != MISSING]
            codes -= len(used) - len(levels)
        effect = ", and adds nothing" if self.unseen_adds_nothing else ""
        if factor.pooled:
            effect = f", and counts as {factor.level_name(factor.pooled[0])}"
            is_new = np.array([level not in factor.codes for level in (*levels, None)])[codes]
            rows, codes = rows[is_new], codes[is_new]
        texts = [
            f"{factor.label} is {name}, which training never saw{effect}"
            for name in [*(repr(factor.spelling(level)) for level in levels), "missing"]
        ]
        message = f"{factor.label} has a level that training never saw{effect}"
        is_fatal = not (self.unseen_adds_nothing or factor.pooled)
        return Finding(message, rows, is_fatal, Labels(codes % len(texts), texts))

    def _causes(self, undefined: Mask, columns: Columns) -> Iterator[Finding]:
        """Blame a missing column where there is one, else the factor that has no value."""
        unexplained = undefined.copy()
        for name in self._needed:
            if len(rows := is_missing(columns[name]).nonzero()[0]):
                unexplained[rows := rows[undefined[rows]]] = False
                yield Finding(f"{name} is missing", rows, True)
        for factor in self._fallible:
            if not unexplained.any():
                return
            if isinstance(value := evaluate(factor.expression, columns), np.ndarray):
                rows = np.flatnonzero(unexplained & ~np.isfinite(value))
                unexplained[rows] = False
                yield Finding(f"{factor.label} has no finite value", rows, True)
        yield Finding("the values are too large to score", np.flatnonzero(unexplained), True)

    def _far_values(self, columns: Columns, n: int) -> Iterator[Finding]:
        if not (values := [columns[column.name] for column, _, _ in self.ranges]):
            return
        few = values if n <= _FEW_ROWS else [(np.fmin.reduce(x), np.fmax.reduce(x)) for x in values]
        tried, (lower, tiny, upper) = np.array(few).T, self._limits
        for j in ((tried < tiny) | (tried > upper)).any(axis=0).nonzero()[0].tolist():
            (column, low, high), x = self.ranges[j], values[j]
            is_far = (x < lower[j]) | ((x > 0) & (x < tiny[j])) | (x > upper[j])
            show = date_name if column.type.kind == "time" else "{:.6g}".format
            ends = f"{show(low)} to {show(high)}"
            message = f"{column.name} is far outside its training range, {ends}"
            yield Finding(message, is_far.nonzero()[0], False)
