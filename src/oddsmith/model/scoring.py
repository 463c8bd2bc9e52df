"""Probabilities for a block of rows, and the reasons where there are none.

This is NumPy alone, so that scoring starts without loading the compiled kernels.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.model.findings import Finding, Inspector, describe
from oddsmith.model.intervals import critical_value, probability_bounds
from oddsmith.model.state import ModelState
from oddsmith.tables.expressions import Columns
from oddsmith.tables.terms import Part


class Scores(NamedTuple):
    """The result table, and how many rows each kind of problem touched."""

    table: pl.DataFrame
    findings: list[Finding]


def _sigmoid(z: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-z)))


class Scorer:
    """A model, prepared for scoring. All that does not depend on the rows is done here, once."""

    def __init__(self, state: ModelState, level: float | None = None) -> None:
        """With a `level`, each probability gets a confidence interval."""
        self.state = state
        if level is not None:
            state.need_errors("intervals")
        self._z = None if level is None else critical_value(level)
        self.inspector = Inspector(state.encoding, unseen_adds_nothing=state.penalty is not None)
        self._predictions = pl.Series(
            "prediction", state.outcome.names if state.outcome.pooled else state.outcome.levels
        )

    def score(self, columns: Columns, n: int, unreadable: pl.Series | None = None) -> Scores:
        """Score `n` rows. `unreadable` says, by row, why a cell could not be read."""
        encoding = self.state.encoding
        with np.errstate(all="ignore"):
            values = encoding.factor_values(columns)
            predictors = self.linear_predictors(encoding.parts(values), n)
            if (offset := encoding.offset(columns)) is not None:
                predictors += offset
            findings = self.inspector.inspect(columns, values, predictors, unreadable)
            probabilities = self.probabilities(predictors)
            bounds = []
            if self._z is not None:
                ends = probability_bounds(self.state, values, predictors, self._z)
                bounds = list(
                    map(
                        pl.Series,
                        self._bound_names,
                        ends.swapaxes(0, 1).reshape(2 * ends.shape[1], n),
                    )
                )
        return Scores(self._table(probabilities, bounds, findings), findings)

    def linear_predictors(self, parts: Iterator[Part], n: int) -> Floats:
        """The terms' sum, without intercept or offset: a row a predictor, a column a data row."""
        total = np.zeros((len(self.state.estimates.coefficients), n))
        for part, coefficients in zip(parts, self._coefficients_by_part, strict=True):
            total += _effect(part, coefficients)
        return total

    def probabilities(self, predictors: Floats) -> Floats:
        """A row for each level of the outcome; for a binary one, the event's row alone."""
        intercepts, outcome = self.state.estimates.intercepts, self.state.outcome
        if outcome.family == "ordinal":
            cuts = np.concatenate([[-np.inf], intercepts[0], [np.inf]])[:, None]
            # A product, because the difference of two cumulative probabilities loses the tails.
            between = -np.expm1(cuts[:-1] - cuts[1:])
            below, above = _sigmoid(cuts[1:] - predictors), _sigmoid(predictors - cuts[:-1])
            return np.asarray(below * above * between)
        if intercepts.size:
            predictors = predictors + intercepts
        if outcome.family == "binary":
            return _sigmoid(predictors)
        if len(predictors) < len(outcome.levels):
            predictors = np.insert(predictors, outcome.reference, 0.0, axis=0)
        odds = np.exp(predictors - predictors.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0))

    @cached_property
    def _coefficients_by_part(self) -> list[Floats]:
        """Each part's coefficients, then a zero for the code -1 to pick."""
        padded = np.pad(self.state.estimates.coefficients, [(0, 0), (0, 1)])
        return [padded[:, np.append(each, -1)] for each in self.state.encoding.part_positions]

    @cached_property
    def _probability_names(self) -> list[str]:
        if self.state.outcome.family == "binary":
            return ["probability"]
        return [f"probability[{name}]" for name in self.state.outcome.names]

    @property
    def _bound_names(self) -> list[str]:
        suffixes = (name.removeprefix("probability") for name in self._probability_names)
        return [end + suffix for suffix in suffixes for end in ("conf_low", "conf_high")]

    def _table(
        self, probabilities: Floats, bounds: list[pl.Series], findings: Sequence[Finding]
    ) -> pl.DataFrame:
        if self.state.outcome.family == "binary":
            chosen = (probabilities[0] >= self.state.threshold).astype(np.uint32)
        else:
            chosen = probabilities.argmax(axis=0).astype(np.uint32)
        columns: list[Any] = list(map(pl.Series, self._probability_names, probabilities))
        columns += [*bounds, self._predictions.gather(pl.Series(chosen))]
        if fatal := [finding.rows for finding in findings if finding.fatal]:
            unscored = np.unique(np.concatenate(fatal))
            columns = [column.scatter(unscored, None) for column in columns]
        return pl.DataFrame([*columns, describe(findings, len(chosen))])


def _effect(part: Part, coefficients: Floats) -> Floats:
    if part.codes is not None:
        effect = coefficients.take(part.codes, axis=1)
        return effect if part.values is None else effect * part.values
    if part.values.ndim == 1:
        return np.asarray(coefficients[:, :1] * part.values)
    return np.asarray(part.values @ coefficients[:, :-1].T).T
