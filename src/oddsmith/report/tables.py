"""The report's plain tables, rounded for reading."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from oddsmith.assessment.evaluation import Evaluation
from oddsmith.assessment.wording import metric_name, rounded, table
from oddsmith.inference.figures import p_value_figure
from oddsmith.inference.goodness import tjur_r2
from oddsmith.inference.layouts import Section, Summary
from oddsmith.inference.sample import Sample
from oddsmith.inference.summary import summarise
from oddsmith.model.state import ModelState
from oddsmith.report.analyses import Analyses

_SHORT, _LEADING, _UNUSUAL = 30, 15, 8


class Listing(NamedTuple):
    """What the page shows, and the whole of a long table, which the reader can unfold."""

    first: Summary | None
    whole: Summary | None = None


def _listing(
    title: str,
    header: list[str],
    rows: pl.DataFrame,
    cells: Callable[..., list[str]],
    leading: tuple[pl.Expr, str],
    note: str,
) -> Listing:
    """Of a long table, the rows that come first in the order that `leading` gives and names."""
    whole = table(title, header, (cells(*row) for row in rows.rows()), [note])
    if rows.height <= _SHORT:
        return Listing(whole)
    top = rows.sort(leading[0], nulls_last=True, maintain_order=True).head(_LEADING)
    note += f" These are the {_LEADING} with {leading[1]}, of {rows.height:,}."
    first = table(title, header, (cells(*row) for row in top.rows()), [note])
    return Listing(first, replace(whole, title=f"All {rows.height:,} terms", footnotes=[]))


def _tests(title: str, tests: pl.DataFrame, note: str) -> Listing:
    def cells(term: str, statistic: float | None, df: int, p: float | None, test: str) -> list[str]:
        shown = test.removeprefix("none: ") if statistic is None else f"{statistic:,.2f}"
        return [term, shown, f"{df:,}", p_value_figure(p)]

    kinds = [kind for kind in tests["test"].unique() if not kind.startswith("none")]
    note += "".join(f" These are {kind.replace('d ratio', 'd-ratio')} tests." for kind in kinds)
    order = pl.struct("p_value", -pl.col("statistic") / pl.col("df"))
    leading = pl.when(pl.col("p_value").is_not_null()).then(order), "the least p-values"
    return _listing(title, ["Term", "Chi-square", "df", "p"], tests, cells, leading, note)


def tests(sample: Sample, analyses: Analyses) -> Iterator[Listing]:
    if analyses.term_tests is not None:
        note = "Each term is tested against all the others, but for interactions that contain it."
        yield _tests("Does each term add anything?", analyses.term_tests, note)
    if analyses.proportional_odds is not None:
        note = "A small p-value says that the odds ratio differs from one cut to another."
        yield _tests("Are the odds proportional?", analyses.proportional_odds, note)
    statistics = sample.state.statistics
    sums = {
        "Log-likelihood": statistics.log_likelihood,
        "Deviance": statistics.deviance,
        "Deviance without the terms": statistics.null_deviance,
        "AIC": statistics.aic,
        "BIC": statistics.bic,
    }
    shares = {"McFadden's R²": statistics.mcfadden_r2, "Tjur's R²": tjur_r2(sample)}
    rows = [[name, f"{x:z,.2f}"] for name, x in sums.items() if x is not None]
    rows += [[name, rounded(x)] for name, x in shares.items() if x is not None]
    yield Listing(table("Fit to the training rows", ["Measure", "Value"], rows))


def metrics(evaluation: Evaluation, analyses: Analyses) -> tuple[Summary, Summary]:
    """The evaluation's figures beside any corrected ones; and those of a binary decision."""
    summary = evaluation.summaries()[0]
    header, rows = list(summary.header), summary.sections[0].rows
    header[1] = "Training rows" if evaluation.on_training_rows else "Held-out rows"
    cut = [row.term for row in rows].index("Accuracy") + 1
    rates = ([row.term, row.cells[0]] for row in rows[cut:])
    decisions, rows = table("At that threshold", header[:2], rates), rows[:cut]
    if analyses.validation is not None:
        corrected = {metric_name(k): rounded(x) for k, x in analyses.validation.corrected.items()}
        header.insert(3, "Corrected")
        rows = [
            row._replace(cells=[*row.cells[:2], corrected.get(row.term, ""), *row.cells[2:]])
            for row in rows
        ]
    return replace(summary, header=header, sections=[Section(None, rows)]), decisions


def collinearity(analyses: Analyses) -> Listing | None:
    if analyses.vif is None:
        return None

    def cells(term: str, gvif: float | None, df: int, adjusted: float | None) -> list[str]:
        shown = [
            "aliased" if x is None else f"{x:,.2f}" if x < 1e6 else f"{x:.1e}"
            for x in (gvif, adjusted)
        ]
        return [term, shown[0], f"{df:,}", shown[1]]

    note = (
        "The last column is how many times wider a term's interval is than if no other term were "
        "related to it. GVIF is the generalised variance inflation factor."
    )
    rows = analyses.vif.select("term", "gvif", "df", "adjusted")
    leading = -pl.col("adjusted"), "the most overlap"
    header = ["Term", "GVIF", "df", "Widening"]
    return _listing("Do the terms overlap?", header, rows, cells, leading, note)


def unusual(state: ModelState, analyses: Analyses) -> Summary | None:
    if (rows := analyses.rows) is None:
        return None
    columns = {"probability": "Probability", "deviance_residual": "Residual"}
    title, order = "Which rows are predicted worst?", pl.col("deviance_residual").abs()
    if rows["cooks_distance"].null_count() < rows.height:
        columns |= {"leverage": "Leverage", "cooks_distance": "Cook's distance"}
        title, order = "Which rows sway the fit most?", pl.col("cooks_distance")
    top = rows.top_k(_UNUSUAL, by=order).sort([order, "row"], descending=[True, False])
    whose = "the event" if state.outcome.family == "binary" else "the row's own class"
    note = f"Data rows are counted from 1. The probability is that of {whose}."

    def cells(row: int, *values: Any) -> list[str]:
        return [
            f"{row + 1:,}",
            *("" if x is None else f"{x:.3g}" if 0 < abs(x) < 1e-4 else rounded(x) for x in values),
        ]

    body = (cells(*row) for row in top.select("row", *columns).rows())
    return table(title, ["Row", *columns.values()], body, [note])


def coefficients(state: ModelState, level: float) -> Listing:
    """On the log-odds scale, with the intercepts."""
    summary = summarise(state, level)
    kept = [
        j for j, name in enumerate(summary.header[1:]) if name in ("Estimate", "Std. err.", "p")
    ]
    sections = [
        Section(
            section.heading,
            [
                row._replace(term=row.term.removesuffix(" *"), cells=[row.cells[j] for j in kept])
                for row in section.rows
            ],
        )
        for section in summary.sections
    ]
    notes = ["Estimates are on the log-odds scale, for one unit of each column."]
    notes += [note for note in summary.footnotes if "shown" in note]
    header = [summary.header[0], *(summary.header[j + 1] for j in kept)]
    n_rows = sum(len(section.rows) for section in sections)
    shown = Summary(f"Show {n_rows:,} coefficients", [], [], [], header, sections, notes)
    return Listing(shown) if n_rows <= _SHORT else Listing(None, shown)
