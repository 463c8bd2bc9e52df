"""What a summary says. `layouts` sets it out for a terminal, a notebook, Markdown or LaTeX."""

import itertools
import math
from typing import Any

import numpy as np
import polars as pl

from oddsmith.inference.layouts import Row, Section, Summary
from oddsmith.inference.ratios import ratio_table
from oddsmith.inference.wald import table_order
from oddsmith.model.state import ModelState
from oddsmith.tables.terms import Basis, Categorical
from oddsmith.tables.wording import count, listing

_MOST_ROWS = 500  # a longer table is cut to its strongest rows
_STRONGEST = 50
_TITLES = {
    "binary": "Logistic regression",
    "multinomial": "Multinomial logistic regression",
    "ordinal": "Ordinal logistic regression (proportional odds)",
}
_METHODS = {"ml": "maximum likelihood", "firth": "Firth's bias-reduced likelihood"}


def summarise(state: ModelState, level: float) -> Summary:
    table, cut = _shorten(state, ratio_table(state, level))
    if state.penalty is None:
        header = ["Term", "Estimate", "Std. err.", "Odds ratio", f"{100 * level:g}% CI", "p"]
    else:
        header = ["Term", "Estimate", "Odds ratio"]
    return Summary(
        title=_TITLES[state.outcome.family],
        facts=[("Formula", " ".join(state.formula.split())), *_outcome(state), _method(state)],
        warnings=list(state.warnings),
        notes=list(state.notes),
        header=header,
        sections=_sections(state, table),
        footnotes=[*cut, *_how_to_read(state), _goodness(state)],
    )


def _outcome(state: ModelState) -> list[tuple[str, str]]:
    outcome, statistics = state.outcome, state.statistics
    counts, total = statistics.class_counts, sum(statistics.class_counts)
    size = count(statistics.n_rows, "row")
    if total != statistics.n_rows:
        unit = "trials" if outcome.trials else "weighted observations"
        size = f"{_amount(total)} {unit} in {size}"
    if outcome.family == "binary":
        event = f"{outcome.label} = {outcome.names[1]} (against {outcome.names[0]})"
        if outcome.trials:
            event = f"{outcome.label} out of {outcome.trials}"
        share = f"{_amount(counts[1])} ({100 * counts[1] / total:.3g}%)"
        return [("Event", event), ("Data", f"{size}; the event in {share}")]
    classes = [f"{name} ({_amount(n)})" for name, n in zip(outcome.names, counts, strict=True)]
    if outcome.family == "ordinal":
        shown = classes if len(classes) <= 20 else [*classes[:10], "...", *classes[-10:]]
        return [("Outcome", f"{outcome.label}: {' < '.join(shown)}"), ("Data", size)]
    base = outcome.names[outcome.reference]
    described = f"{outcome.label}: {listing(classes, most=12)}; the reference is {base}"
    return [("Outcome", described), ("Data", size)]


def _amount(n: float) -> str:
    return f"{n:,.0f}" if n % 1 == 0 or n > 1000 else f"{n:.4g}"


def _method(state: ModelState) -> tuple[str, str]:
    text = _METHODS.get(state.method, state.method.replace("-", " "))
    if (penalty := state.penalty) is not None:
        text += f", l1_ratio = {penalty.l1_ratio:g}" * (state.method == "elastic-net")
        text += f", C = {penalty.C:.3g}"
        text += f" by {penalty.folds}-fold cross-validation" * (penalty.folds is not None)
    return "Method", text if state.reason is None else f"{text}. {state.reason}"


def _shorten(state: ModelState, table: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Leave out a long table's zeros and weakest rows, and say so."""
    total, n_intercepts = table.height, state.estimates.intercepts.shape[1]
    column = table_order(state) % max(state.estimates.parameters.shape[1], 1)
    table = table.with_columns(is_intercept=pl.Series(column < n_intercepts))
    strength = table["statistic"].abs()
    if state.penalty is not None:
        scales = np.pad(state.penalty.scales, (n_intercepts, 0), constant_values=1.0)
        strength = (table["estimate"] * scales[column]).abs()
    table = table.with_columns(strength=strength.fill_null(0))
    said = []
    if state.penalty is not None and state.penalty.l1_ratio > 0 and total > _STRONGEST:
        moves = (pl.col("estimate") != 0) | (pl.col("odds_ratio") != 1)
        table = table.filter(pl.col("is_intercept") | moves)
        said.append(f"{total - table.height:,} of {total:,} coefficients are zero, and not shown.")
    if table.height > _MOST_ROWS:
        table = table.filter(pl.col("strength").rank("ordinal", descending=True) <= _STRONGEST)
        said.append(
            f"These are the {_STRONGEST} strongest of {total:,} coefficients. "
            "coefficients() and --format csv give them all."
        )
    return table, said


def _sections(state: ModelState, table: pl.DataFrame) -> list[Section]:
    outcome = state.outcome

    def heading(row: dict[str, Any]) -> str | None:
        if outcome.family != "multinomial":
            return "Cut points" if outcome.family == "ordinal" and row["is_intercept"] else None
        k = outcome.levels.index(row["outcome"])
        against = outcome.names[outcome.reference]
        role = "the reference" if k == outcome.reference else f"against {against}"
        return f"{outcome.label} = {outcome.names[k]} ({role})"

    return [
        Section(title, [_row(row, state.penalty is not None) for row in rows])
        for title, rows in itertools.groupby(table.iter_rows(named=True), heading)
    ]


def _row(row: dict[str, Any], penalised: bool) -> Row:
    if row["estimate"] is None:
        return Row(row["term"], ["aliased", "", "", "", ""])
    estimate, ratio = _number(row["estimate"]), row["odds_ratio"]
    if penalised:
        if ratio is None or row["is_reference"]:
            return Row(row["term"], [estimate, "" if ratio is None else "reference"])
        return Row(row["term"], [estimate, _ratio(ratio, abs(ratio - 1))])
    if row["std_error"] is None:
        return Row(row["term"], [estimate, "", "", "", ""])
    ratios = ["", ""]
    if ratio is not None:
        detail = max(row["conf_high"] - row["conf_low"], abs(row["estimate"]) / 5)
        low, high = (_ratio(row[end], detail) for end in ("odds_low", "odds_high"))
        ratios = [_ratio(ratio, detail), f"{low} to {high}"]
    p_value = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
    return Row(row["term"], [estimate, _number(row["std_error"]), *ratios, p_value])


def _number(x: float) -> str:
    if x == 0:
        return "0"
    return f"{x:.4f}" if 0.001 <= abs(x) < 1000 else _scientific(x, 2)


def _scientific(x: float, decimals: int) -> str:
    return f"{x:.{decimals}e}".replace("e+", "e").replace("e0", "e").replace("e-0", "e-")


def _ratio(x: float, detail: float) -> str:
    """Two decimals, or as many more (up to five) as it takes to show differences of `detail`."""
    if not 0.001 <= x < 10_000:
        return _scientific(x, 1) if 0 < x < math.inf else f"{x:g}"
    if x >= 10:
        return f"{x:.{int(x < 100)}f}"
    finest = min(detail, x)
    decimals = 2 if finest <= 0 else math.ceil(0.6 - math.log10(finest))
    return f"{x:.{min(max(decimals, 2), 5)}f}"


def _how_to_read(state: ModelState) -> list[str]:
    encoding, said = state.encoding, []
    contrasted = dict.fromkeys(f for term in encoding.terms for f in term.contrasts)
    references = [
        factor.names[factor.reference]
        for factor in (encoding.factors[f] for f in contrasted)
        if isinstance(factor, Categorical)
    ]
    if references:
        said.append(f"Reference levels: {listing(references, most=40)}.")
    if state.outcome.family == "ordinal":
        said.append(f"An odds ratio above 1 makes a higher {state.outcome.label} more likely.")
    if any(len(term.factors) > 1 for term in encoding.terms):
        said.append(
            "A term that is in an interaction has its odds ratio where the other terms in it are "
            "0 or at their reference level; the interaction's ratio multiplies it."
        )
    if any(isinstance(factor, Basis) for factor in encoding.factors):
        said.append("A spline's or polynomial's columns act together, and have no odds ratios.")
    if state.penalty is not None:
        said.append("A penalty shrinks the estimates, so they have no standard errors or p-values.")
    return said


def _goodness(state: ModelState) -> str:
    statistics = state.statistics
    figures = {"Log-likelihood": statistics.log_likelihood, "AIC": statistics.aic}
    figures["BIC"] = statistics.bic
    return ", ".join(f"{name} {x:,.2f}" for name, x in figures.items() if x is not None) + "."
