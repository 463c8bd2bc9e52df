"""The figures of one set of judged rows, with their intervals and their tables."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import entr

from oddsmith.arrays import Floats
from oddsmith.assessment import ranking
from oddsmith.assessment.figures import Figures, judge, own_log_odds
from oddsmith.assessment.forecasts import Cases, Questions
from oddsmith.assessment.groups import Grid, Slivers, Tally, curve, gains
from oddsmith.assessment.judged import Judged
from oddsmith.assessment.stretches import Stretch
from oddsmith.assessment.sums import Named, sum_by_name
from oddsmith.assessment.uncertainty import uncertainty
from oddsmith.model.intervals import critical_value
from oddsmith.probabilities import sigmoid

_METRIC_COLUMNS = ("estimate", "conf_low", "conf_high", "baseline")


class Split(NamedTuple):
    """One yes-or-no question, judged. It has no ROC curve unless both answers occur."""

    name: str
    figures: Figures
    roc: pl.DataFrame | None
    groups: pl.DataFrame
    cells: Tally

    @property
    def gains(self) -> pl.DataFrame:
        return gains(self.cells)

    @property
    def slivers(self) -> Slivers:
        return Slivers.of(self.cells)


class Measures(NamedTuple):
    """`confusion` has weights, by observed class (row) and predicted class (column)."""

    metrics: pl.DataFrame
    confusion: Floats
    splits: list[Split]
    n_clusters: int


def measure(judged: Judged, names: list[str], threshold: float, level: float) -> Measures:
    """`names` are the questions'."""
    questions, grid = judged.questions, Grid(judged.totals.sum())
    (confusion,) = judged.cases.sum(partial(_confusion, threshold))
    verdict = judge(judged, by_question=True)
    curves = sum_by_name(judged.stretches, partial(_curves, questions, grid))
    tallies = [curves[k, "cells"].merged(grid.n_groups) for k in range(len(questions))]
    doubt, splits = uncertainty(judged, verdict, tallies), []
    for k, name in enumerate(names):
        cells, figures, roc = curves[k, "cells"], {}, None
        if len(questions) > 1:
            own = {key: float(x) for key, x in verdict.by_question[k].items()}
            low, high = _interval(own["auc"], doubt.auc_errors[k], level, is_share=True)
            figures = {"n": cells.sums[1].sum(), "auc": own["auc"]}
            figures |= {"auc_low": low, "auc_high": high} | own
        if corners := curves[k, "roc"]:
            score, false, true = ranking.roc_curve(corners)
            rates = {"false_positive_rate": false, "true_positive_rate": true}
            roc = pl.DataFrame({"threshold": sigmoid(questions.log_odds(score, k)), **rates})
        grouped = curve(tallies[k], doubt.rate_variances[k], judged.is_survey, level)
        splits.append(Split(name, figures, roc, grouped, cells))
    figures = verdict.overall | _decisions(confusion)
    metrics = _metrics(figures, doubt.errors, judged.totals, level)
    return Measures(metrics, confusion, splits, doubt.n_units)


def _curves(questions: Questions, grid: Grid, stretch: Stretch) -> Named:
    order, observed = stretch.ranking, stretch.observed
    cells = grid.cells(order, observed.weight)
    for k in questions.asked_of(stretch.number):
        yield (k, "cells"), Tally.of(cells, grid.n_cells, own_log_odds(questions, k, stretch))
        event = questions.events(observed.classes, k)
        has_both = event.any() and not event.all()
        yield (k, "roc"), [order.roc_corners(event, observed.weight)] if has_both else []


def _metrics(
    figures: Figures, errors: dict[str, float], totals: Floats, level: float
) -> pl.DataFrame:
    """`baseline` is what a model would score that gave every row the observed rates."""
    shares = totals / totals.sum()
    baselines = {
        "auc": 0.5,
        "average_precision": shares[1] if len(shares) == 2 else 1 / np.count_nonzero(shares),
        "log_loss": entr(shares).sum(),
        "brier": (1 - shares @ shares) / (2 if len(shares) == 2 else 1),
        "accuracy": shares.max(),
    }
    rows = []
    for name, value in figures.items():
        ends = _interval(float(value), errors.get(name, np.nan), level, name == "auc")
        numbers = (value, *ends, baselines.get(name, np.nan))
        rows.append((name, *(None if np.isnan(x) else float(x) for x in numbers)))
    schema = {"metric": pl.String} | dict.fromkeys(_METRIC_COLUMNS, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def _interval(value: float, error: float, level: float, is_share: bool) -> list[float]:
    ends = value + critical_value(level) * np.array([-error, error])
    return list(map(float, ends.clip(0, 1) if is_share else ends))


def _confusion(threshold: float, cases: Cases) -> tuple[Floats]:
    observed, k = cases.observed, cases.observed.n_classes
    cells = observed.classes.astype(np.intp) * k + cases.forecasts.chosen(threshold)
    return (np.bincount(cells, observed.weight, k * k).reshape(k, k).astype(np.float64),)


def _decisions(confusion: Floats) -> dict[str, Any]:
    right = confusion.diagonal()
    figures = {"accuracy": right.sum() / confusion.sum()}
    if len(confusion) == 2:
        figures["sensitivity"], figures["specificity"] = (right / confusion.sum(axis=1))[::-1]
        figures["ppv"], figures["npv"] = (right / confusion.sum(axis=0))[::-1]
    return figures


def costs(confusion: Floats, prices: tuple[float, float]) -> pl.DataFrame:
    """What the errors cost: the model's, and those of giving every row the same answer."""
    others, events = confusion.sum(axis=1)
    errors = np.array([[confusion[0, 1], confusion[1, 0]], [0, events], [others, 0]])
    total = errors @ prices
    return pl.DataFrame(
        {
            "rule": ["model", "always no", "always yes"],
            "false_positives": errors[:, 0],
            "false_negatives": errors[:, 1],
            "cost": total,
            "cost_per_row": total / confusion.sum(),
        }
    )
