"""Probabilities for a block of rows, and what is wrong where there are none.

This is NumPy alone, so that scoring starts without loading the compiled kernels.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.model.aliases import Aliases
from oddsmith.model.findings import Finding, Inspector, describe
from oddsmith.model.intervals import Bounds
from oddsmith.model.products import Products
from oddsmith.model.reasons import Explainer
from oddsmith.model.state import ModelState
from oddsmith.probabilities import between_cuts, sigmoid, softmax
from oddsmith.tables.expressions import Columns


class Scores(NamedTuple):
    """The result table, and how many rows each kind of problem touched."""

    table: pl.DataFrame
    findings: list[Finding]


class Linear(NamedTuple):
    """`values` are the factors'. `predictors` is (predictors, rows), with any offset in it."""

    columns: Columns
    values: list[Any]
    predictors: Floats  # without the intercepts
    findings: list[Finding]


class Scorer:
    """A model, prepared for scoring. All that does not depend on the rows is done here, once."""

    def __init__(self, state: ModelState, level: float | None = None, reasons: int = 0) -> None:
        """With a `level`, each probability gets a confidence interval."""
        self.state = state
        self._bounds = None if level is None else Bounds(state, level)
        self._explainer = Explainer(state, reasons) if reasons else None
        self.aliases = Aliases(state.encoding)
        self.products = Products(state.encoding, state.estimates.coefficients)
        self.inspector = Inspector(state.encoding, unseen_adds_nothing=state.penalty is not None)
        self._predictions = pl.Series(
            "prediction", state.outcome.names if state.outcome.pooled else state.outcome.levels
        )

    def score(self, columns: Columns, n: int, unreadable: pl.Series | None = None) -> Scores:
        """Score `n` rows. `unreadable` says, by row, why a cell could not be read."""
        with np.errstate(all="ignore"):
            columns, values, predictors, findings = self.linear(columns, n, unreadable)
            probabilities = self.probabilities(predictors)
            table = [*map(pl.Series, self._probability_names, probabilities, strict=True)]
            if self._bounds is not None:
                ends = np.concatenate(self._bounds.of(values, predictors))
                table += map(pl.Series, self._bound_names, ends, strict=True)
            table.append(self._predictions[self._chosen(probabilities)])
            place = len(table)
            if self._explainer is not None:
                table += self._explainer.explain(columns, values, predictors, probabilities)
        if fatal := [finding.rows for finding in findings if finding.fatal]:
            is_scored = np.ones(n, dtype=bool)
            is_scored[np.concatenate(fatal)] = False
            scored = pl.when(pl.lit(pl.Series(is_scored))).then(pl.all()).name.keep()
            table = pl.DataFrame(table).select(scored).get_columns()
        table.insert(place, describe(findings, n))
        return Scores(pl.DataFrame(table), findings)

    def one_row(self, predictors: Floats, findings: Sequence[Finding]) -> pl.DataFrame:
        """What `score` gives without intervals or reasons, from columns that are made once."""
        if any(finding.fatal for finding in findings):
            return pl.DataFrame([*self._unscored, describe(findings, 1)])
        probabilities = self.probabilities(predictors)
        table = map(pl.Series, self._probability_names, probabilities, strict=True)
        prediction = self._each_prediction[self._chosen(probabilities)[0]]
        return pl.DataFrame([*table, prediction, describe(findings, 1)])

    def linear(self, columns: Columns, n: int, unreadable: pl.Series | None) -> Linear:
        """As far as the linear predictors. The caller silences NumPy's warnings."""
        encoding, columns = self.state.encoding, self.aliases.in_columns(columns)
        values = encoding.factor_values(columns)
        predictors = self.products.of(encoding.parts(values), n)
        if (offset := encoding.offset(columns)) is not None:
            predictors += offset
        findings = self.inspector.inspect(columns, values, predictors, unreadable)
        return Linear(columns, values, predictors, findings)

    def probabilities(self, predictors: Floats) -> Floats:
        """A row for each level of the outcome; for a binary one, the event's row alone."""
        intercepts, outcome = self.state.estimates.intercepts, self.state.outcome
        if outcome.family == "ordinal":
            return between_cuts(predictors[0], intercepts[0])
        if intercepts.size:
            predictors = predictors + intercepts
        if outcome.family == "binary":
            return sigmoid(predictors)
        return softmax(self.state.by_level(predictors))

    def _chosen(self, probabilities: Floats) -> Any:
        if self.state.outcome.family == "binary":
            return (probabilities[0] >= self.state.threshold).astype(np.uint32)
        return probabilities.argmax(axis=0).astype(np.uint32)

    @cached_property
    def _each_prediction(self) -> list[pl.Series]:
        return [self._predictions.slice(k, 1) for k in range(len(self._predictions))]

    @cached_property
    def _unscored(self) -> list[pl.Series]:
        blanks = [pl.Series(name, [None], pl.Float64) for name in self._probability_names]
        return [*blanks, self._predictions.clear(1)]

    @cached_property
    def _probability_names(self) -> list[str]:
        if self.state.outcome.family == "binary":
            return ["probability"]
        return [f"probability[{name}]" for name in self.state.outcome.names]

    @property
    def _bound_names(self) -> list[str]:
        suffixes = (name.removeprefix("probability") for name in self._probability_names)
        return [end + suffix for suffix in suffixes for end in ("conf_low", "conf_high")]
