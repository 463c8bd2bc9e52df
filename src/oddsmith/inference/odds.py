"""The table of odds ratios for a paper: reference rows, counts, and a chosen step for a number."""

import itertools
import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.inference import summary
from oddsmith.inference.figures import p_value_figure, ratio_figures
from oddsmith.inference.layouts import Row, Section, Summary
from oddsmith.inference.ratios import RATIOS, exponentiated, is_curve, log_ratio_numbers
from oddsmith.inference.wald import as_columns, outcome_column, rivals
from oddsmith.model.state import ModelState
from oddsmith.tables.terms import Categorical, Matrix, Numeric, Term
from oddsmith.tables.wording import suggestion

Steps = Mapping[str, float] | None


class _Line(NamedTuple):
    """`column` is the design's, if it has one. `counts` are by class."""

    term: str
    variable: str
    level: str | None
    column: int | None
    step: float
    reference: bool
    counts: Floats | None


def odds_table(state: ModelState, level: float = 0.95, per: Steps = None) -> pl.DataFrame:
    """Without intercepts. A spline has one row, of nulls: only `contrast` can give its ratios."""
    steps, outcome = _steps(state, per or {}), state.outcome
    lines = [
        line
        for term, span in zip(state.encoding.terms, state.encoding.spans, strict=True)
        for line in _lines(state, term, span, steps)
    ]
    unknown = np.full(len(outcome.levels), np.nan)
    counts = np.array([unknown if line.counts is None else line.counts for line in lines])
    counts = counts.reshape(len(lines), len(unknown))
    is_multinomial = outcome.family == "multinomial"
    classes = rivals(state) if is_multinomial else [1]
    found = _ratios(
        state, level, lines, np.isin(state.modelled, classes) if is_multinomial else [0]
    )
    events = counts[:, classes].T.ravel() * (np.nan if outcome.family == "ordinal" else 1)
    columns = [
        *([outcome_column(state, classes, len(lines))] if is_multinomial else []),
        *(
            pl.Series(name, [line[j] for line in lines] * len(classes), pl.String)
            for j, name in enumerate(("term", "variable", "level"))
        ),
        _counted("n", np.tile(counts.sum(axis=1), len(classes))),
        _counted("events", events),
        *as_columns(found),
    ]
    return pl.DataFrame(columns)


def _ratios(
    state: ModelState, level: float, lines: list[_Line], predictors: Any
) -> dict[str, Array]:
    """For each of the chosen predictors, a row for each line."""
    estimates, logs = state.estimates, log_ratio_numbers(state, level)
    has_column = np.array([line.column is not None for line in lines], bool)
    columns = [estimates.intercepts.shape[1] + x.column for x in lines if x.column is not None]

    def picked(name: str) -> Floats:
        values = logs[name].reshape(estimates.parameters.shape)[predictors]
        result = np.full((len(values), len(lines)), np.nan)
        result[:, has_column] = values[:, columns]
        return result

    found = exponentiated(
        {name: picked(name) for name in RATIOS}, np.array([x.step for x in lines])
    )
    is_reference = (picked("is_reference") == 1) | np.array([x.reference for x in lines], bool)
    table = {
        "odds_ratio": np.where(is_reference, 1.0, found["odds_ratio"]),
        "conf_low": found["odds_low"],
        "conf_high": found["odds_high"],
        "p_value": np.where(np.isnan(found["odds_ratio"]), np.nan, picked("p_value")),
        "reference": is_reference,
    }
    return {name: values.ravel() for name, values in table.items()}


def _counted(name: str, counts: Floats) -> pl.Series:
    if (counts % 1 > 0).any() or (counts > 2**62).any():
        return pl.Series(name, counts, nan_to_null=True)
    return pl.Series(name, [None if math.isnan(n) else int(n) for n in counts.tolist()], pl.Int64)


def _steps(state: ModelState, per: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(per, Mapping):
        raise OddsmithError('`per` maps numeric terms to steps, as in {"age": 10}.')
    factors = state.encoding.factors
    known = [name for f in factors if isinstance(f, Numeric | Matrix) for name in f.names]
    by_case = {name.casefold(): name for name in known} | {name: name for name in known}
    steps: dict[str, float] = {}
    for name, step in per.items():
        if (found := by_case.get(name) or by_case.get(str(name).casefold())) is None:
            raise OddsmithError(
                f"`per` names {name!r}, which is not a plain number in the model. "
                + (f"{suggestion(str(name), known)} " if known else "")
                + "For a column inside a spline or another function, use contrast()."
            )
        if not (isinstance(step, Real) and 0 < step < math.inf):
            raise OddsmithError(f"The step for {name!r} must be a positive number, not {step!r}.")
        steps[found] = float(step)
    return steps


def _per(step: float) -> str | None:
    return None if step == 1 else f"per {step:,.10g}"


def _lines(state: ModelState, term: Term, span: slice, steps: dict[str, float]) -> Iterator[_Line]:
    encoding, label = state.encoding, state.encoding.label(term)
    factors = [encoding.factors[f] for f in term.factors]
    totals = (
        state.tallies[""][0] if "" in state.tallies else np.array(state.statistics.class_counts)
    )
    if is_curve(encoding, term):
        yield _Line(label, label, None, None, 1.0, False, totals if len(factors) == 1 else None)
        return
    if isinstance(factors[0], Matrix):
        for j, name in enumerate(factors[0].names):
            step = steps.get(name, 1.0)
            yield _Line(name, name, _per(step), j, step, False, totals)
        return
    step = math.prod(steps.get(f.label, 1.0) for f in factors if isinstance(f, Numeric))
    categoricals = [factor for _, factor in encoding.categoricals(term)]
    columns = dict(zip(encoding.column_names[span], range(span.start, span.stop), strict=True))
    combinations = itertools.product(*(range(len(f.levels)) for f in reversed(categoricals)))
    for cell, backwards in enumerate(combinations):
        codes = dict(zip((f.label for f in categoricals), reversed(backwards), strict=True))
        name = ":".join(
            f.names[codes[f.label] if isinstance(f, Categorical) else 0] for f in factors
        )
        is_reference = any(
            f in term.contrasts and codes[factor.label] == factor.reference
            for f, factor in encoding.categoricals(term)
        )
        if len(factors) > 1 and is_reference and (name not in columns or _has_margins(state, term)):
            continue
        words = [f.level_name(f.levels[codes[f.label]]) for f in categoricals]
        words += filter(None, [_per(step)])
        counts = state.tallies[label][cell] if label in state.tallies else None
        counts = totals if len(factors) == 1 and not categoricals else counts
        column = columns.get(name)
        yield _Line(name, label, ", ".join(words) or None, column, step, column is None, counts)


def _has_margins(state: ModelState, term: Term) -> bool:
    """Whether the model has each term that is this one less a contrasted factor."""
    present = {other.factors for other in state.encoding.terms}
    return all(tuple(g for g in term.factors if g != f) in present for f in term.contrasts)


def odds_summary(state: ModelState, level: float = 0.95, per: Steps = None) -> Summary:
    """The table, rounded and headed for reading."""
    table, outcome = odds_table(state, level, per), state.outcome
    header = ["Variable", "N", "Events", "Odds ratio", f"{100 * level:g}% CI", "p"]
    shown = [0, *[1] * (outcome.family != "ordinal"), 2, *[3, 4] * (state.penalty is None)]
    encoding = state.encoding
    curves = {encoding.label(term) for term in encoding.terms if is_curve(encoding, term)}

    def rows(members: Iterator[dict[str, Any]]) -> Iterator[Row]:
        for variable, group in itertools.groupby(members, lambda row: row["variable"]):
            lines = list(group)
            has_levels = lines[0]["term"] != variable
            if has_levels:
                yield Row(variable, "", [""] * len(shown))
            for line in lines:
                cells = _cells(line, "curve" if variable in curves else "none")
                name = variable + f" ({line['level']})" * bool(line["level"])
                name = line["level"] if has_levels else name
                yield Row(name, "", [cells[j] for j in shown], has_levels)

    by_class = itertools.groupby(table.iter_rows(named=True), lambda row: row.get("outcome"))
    return Summary(
        title="Odds ratios",
        facts=summary.facts(state),
        warnings=list(state.warnings),
        notes=list(state.notes),
        header=[header[0], *(header[j + 1] for j in shown)],
        sections=[
            Section(None if k is None else summary.class_heading(state, k), list(rows(members)))
            for k, members in by_class
        ],
        footnotes=[
            *["N and Events are counted without the weights."] * bool(state.errors.survey),
            *summary.how_to_read(state, level),
        ],
    )


def _cells(line: Mapping[str, Any], lacking: str) -> list[str]:
    counts = ["" if line[name] is None else summary.amount(line[name]) for name in ("n", "events")]
    if line["reference"] or line["odds_ratio"] is None:
        return [*counts, "reference" if line["reference"] else lacking, "", ""]
    ratios = ratio_figures(line["odds_ratio"], line["conf_low"], line["conf_high"])
    return [*counts, *ratios, p_value_figure(line["p_value"])]
