"""The figures of one set of judged rows, with their intervals and their tables."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import entr, expit

from oddsmith.arrays import Array, Floats
from oddsmith.assessment import calibration
from oddsmith.assessment.calibration import Slivers
from oddsmith.assessment.forecasts import Forecasts, binary_figures
from oddsmith.assessment.observed import Observed
from oddsmith.assessment.ranking import Ranking, concordance
from oddsmith.families import Ordinal
from oddsmith.model.intervals import critical_value

_METRIC_COLUMNS = ("estimate", "conf_low", "conf_high", "baseline")


class Split(NamedTuple):
    """One yes-or-no question, judged. It has no curves unless both answers occur."""

    name: str
    figures: dict[str, float]
    roc: pl.DataFrame | None
    groups: pl.DataFrame
    slivers: Slivers


def metrics(
    forecasts: Forecasts, observed: Observed, confusion: Floats, level: float, is_training: bool
) -> pl.DataFrame:
    """`baseline` is what a model would score that gave every row the observed rates."""
    figures = forecasts.figures(observed.classes, observed.weight) | _decisions(confusion)
    errors = {"auc": _auc_error(forecasts, observed)}
    if observed.n_classes == 2 and not is_training:
        errors |= _calibration_errors(forecasts.splits[0].score, observed)
    shares = observed.totals / observed.totals.sum()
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
        rows.append((name, float(value), *ends, float(baselines.get(name, np.nan))))
    schema = {"metric": pl.String} | dict.fromkeys(_METRIC_COLUMNS, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def _interval(value: float, error: float, level: float, is_share: bool) -> list[float]:
    ends = value + critical_value(level) * np.array([-error, error])
    return list(map(float, ends.clip(0, 1) if is_share else ends))


def _auc_error(forecasts: Forecasts, observed: Observed) -> float:
    influence = forecasts.area(observed.classes, observed.weight).influence
    return _delong(influence, observed, isinstance(forecasts.family, Ordinal))


def _delong(influence: Floats, observed: Observed, is_ordinal: bool = False) -> float:
    """DeLong's variance is a sum of sample variances, one for each class."""
    if is_ordinal:  # whose classes may well have one row each
        return float(np.sqrt(observed.variance(influence)))
    sizes = np.bincount(observed.classes) if observed.is_survey else observed.totals
    if (sizes[sizes > 0] <= 1).any():
        return np.nan
    if observed.is_simple:
        influence = influence * np.sqrt(sizes / (sizes - 1))[observed.classes]
    return float(np.sqrt(observed.variance(influence)))


def _calibration_errors(log_odds: Floats, observed: Observed) -> dict[str, float]:
    event, weight = observed.classes == 1, observed.weight
    shift = calibration.intercept(log_odds, event, weight)
    height, slope = calibration.line(log_odds, event, weight)
    fitted = {"intercept": log_odds + shift, "slope": height + slope * log_odds}
    return {
        f"calibration_{name}": calibration.standard_error(log_odds, values, count, observed)
        for count, (name, values) in enumerate(fitted.items(), 1)
    }


def confusion_matrix(forecasts: Forecasts, observed: Observed, threshold: float) -> Floats:
    """Weights, by observed class (row) and predicted class (column)."""
    k = observed.n_classes
    chosen: Array
    if k == 2:
        chosen = expit(forecasts.splits[0].score) >= threshold
    else:
        chosen = forecasts.log_probabilities.argmax(axis=1)
    cells = np.bincount(observed.classes.astype(np.intp) * k + chosen, observed.weight, k * k)
    return cells.reshape(k, k).astype(np.float64)


def _decisions(confusion: Floats) -> dict[str, Any]:
    right = confusion.diagonal()
    figures = {"accuracy": right.sum() / confusion.sum()}
    if len(confusion) == 2:
        figures["sensitivity"], figures["specificity"] = (right / confusion.sum(axis=1))[::-1]
        figures["ppv"], figures["npv"] = (right / confusion.sum(axis=0))[::-1]
    return figures


def judge_split(
    name: str, order: Ranking, event: Array, whole: Observed, level: float, with_figures: bool
) -> Split:
    weight = whole.weight
    observed = Observed(event.astype(np.int8), weight, 2, whole.clusters, whole.is_survey)
    figures = {}
    if with_figures:
        own = {key: float(x) for key, x in binary_figures(order, event, weight).items()}
        error = _delong(concordance(order, observed.classes, weight).influence, observed)
        low, high = _interval(own["auc"], error, level, is_share=True)
        figures = {"n": observed.totals[1], "auc": own["auc"], "auc_low": low, "auc_high": high}
        figures |= own
    roc = None
    if observed.totals.all():
        false, true, log_odds = order.roc_curve(event, weight)
        roc = pl.DataFrame(
            {"threshold": expit(log_odds), "false_positive_rate": false, "true_positive_rate": true}
        )
    groups = calibration.curve(order, observed, level)
    return Split(name, figures, roc, groups, Slivers.of(order, event, weight))
