"""What `evaluate` returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from oddsmith.assessment import measures, wording
from oddsmith.assessment.judged import Judged
from oddsmith.assessment.wording import Printable
from oddsmith.inference.layouts import Summary
from oddsmith.inference.shifts import drift_summary
from oddsmith.model.state import ModelState
from oddsmith.threads import single_threaded_blas

Native = Callable[[pl.DataFrame], Any]


class Evaluation(Printable):
    """How well a model predicts some rows. Print it, or read its figures and tables.

    A figure that the rows or the family leave undefined is None, and `notes` says why.

    Attributes
    ----------
    auc, average_precision, log_loss, brier, calibration_slope, calibration_intercept, accuracy
        The figures. `metrics` has them as a table.
    auc_interval : (float, float) or None
        DeLong's interval, which allows for any clusters or survey weights.
    threshold : float or None
        A binary model's, at which the confusion matrix and the cost are taken.
    cost, cost_per_row : float or None
        What the errors cost, if the model has `costs`.
    on_training_rows : bool
        Whether these are the rows that the model was fitted to, and so flatter it.
    n_rows : int
        The number of rows that were used.
    notes : list of str
        What was left out, and what is undefined.
    """

    def __init__(self, state: ModelState, judged: Judged, level: float, native: Native) -> None:
        self._state, self._native, self.level = state, native, level
        self.on_training_rows, self.n_rows = judged.is_training, judged.n_rows
        self._is_survey, names = judged.is_survey, wording.split_names(state.outcome)
        with np.errstate(all="ignore"), single_threaded_blas():
            found = measures.measure(judged, names, state.threshold, level)
        self._metrics, self._confusion, self.splits, n_clusters = found
        self._drift, self.threshold = judged.drift, state.threshold if len(names) == 1 else None
        self._costs = None if state.costs is None else measures.costs(self._confusion, state.costs)
        own = {} if self._costs is None else self._costs.row(0, named=True)
        self.cost: float | None = own.get("cost")
        self.cost_per_row: float | None = own.get("cost_per_row")
        self._figures: dict[str, float | None] = {row[0]: row[1] for row in self._metrics.rows()}
        figures = self._figures
        self.auc, self.average_precision = figures["auc"], figures.get("average_precision")
        self.log_loss, self.brier = figures["log_loss"], figures["brier"]
        self.calibration_slope, self.accuracy = figures["calibration_slope"], figures["accuracy"]
        self.calibration_intercept = figures.get("calibration_intercept")
        low, high = self._metrics["conf_low"][0], self._metrics["conf_high"][0]
        self.auc_interval: tuple[float, float] | None = None if low is None else (low, high)
        self._facts = wording.facts(state, judged, n_clusters)
        self.notes = judged.notes + wording.undefined(state.outcome, judged.totals, self._metrics)

    @property
    def metrics(self) -> Any:
        """`metric`, `estimate`, `conf_low`, `conf_high`, and the `baseline` of no model at all."""
        return self._native(self._metrics)

    @property
    def by_class(self) -> Any:
        """The binary figures for each class against the rest, or for each cut of an order.

        None for a binary model.
        """
        return None if (table := self._by_class()) is None else self._native(table)

    @property
    def confusion_matrix(self) -> Any:
        """A row for each `observed` class, and a column `predicted[class]` for each prediction."""
        return self._native(self._confusion_table())

    @property
    def calibration_curve(self) -> Any:
        """`n`, `predicted`, `observed`, `conf_low` and `conf_high` for up to ten groups of rows."""
        return self._native(self._stacked("groups"))

    @property
    def roc_curve(self) -> Any:
        """`threshold`, `false_positive_rate` and `true_positive_rate`, at up to 2,000 points."""
        return self._native(self._stacked("roc"))

    @property
    def gains(self) -> Any:
        """By `decile`, from the highest risks down: `rows`, `events`, `rate`, `lift` and more.

        `cumulative_rows` and `cumulative_events` are shares, and `probability_low` and
        `probability_high` the scores' range. Tied rows share a decile, so some may be absent.
        """
        return self._native(self._stacked("gains"))

    @property
    def cost_table(self) -> Any:
        """The errors and their cost, by `rule`: "model", "always no" and "always yes".

        None unless the model has `costs`.
        """
        return None if self._costs is None else self._native(self._costs)

    @property
    def drift(self) -> Any:
        """`column`, `psi`, `shift`, and the most changed `bin` with its two shares.

        None unless it was asked for.
        """
        return None if self._drift is None else self._native(self._drift)

    def to_dict(self) -> dict[str, Any]:
        """All but the ROC curve, as plain numbers, lists and text."""
        optional = {"by_class": self._by_class(), "cost_table": self._costs, "drift": self._drift}
        return {
            "on_training_rows": self.on_training_rows,
            "n_rows": self.n_rows,
            **self._figures,
            "auc_interval": self.auc_interval,
            "threshold": self.threshold,
            "cost": self.cost,
            "cost_per_row": self.cost_per_row,
            "notes": self.notes,
            "metrics": self._metrics.to_dicts(),
            "confusion_matrix": self._confusion_table().to_dicts(),
            "calibration_curve": self._stacked("groups").to_dicts(),
            "gains": self._stacked("gains").to_dicts(),
            **{name: None if x is None else x.to_dicts() for name, x in optional.items()},
        }

    def summaries(self) -> list[Summary]:
        outcome, by_class = self._state.outcome, self._by_class()
        main = wording.metrics_summary(
            outcome, self._metrics, self.level, self.on_training_rows, self._facts, self.notes
        )
        if by_class is None:
            detail = wording.groups_summary(self.splits[0].groups, self.level)
        else:
            detail = wording.classes_summary(outcome, by_class, self.level)
        confusion = wording.confusion_summary(self._state, self._confusion)
        return [main, *confusion, detail, *self.summaries_of_use()]

    def summaries_of_use(self) -> list[Summary]:
        """Those of a binary model's gains and cost, and of drift, where there are any."""
        found = [wording.gains_summary(self.splits[0].gains)] if len(self.splits) == 1 else []
        if self._costs is not None:
            found.append(wording.costs_summary(self._state, self._costs))
        if self._drift is not None:
            found.append(drift_summary(self._drift))
        return found

    def _by_class(self) -> pl.DataFrame | None:
        if len(self.splits) == 1:
            return None
        table = pl.DataFrame([{"outcome": split.name, **split.figures} for split in self.splits])
        return table.fill_nan(None)

    def _confusion_table(self) -> pl.DataFrame:
        names, cells = self._state.outcome.names, self._confusion
        counts = cells if self._is_survey or (cells % 1).any() else cells.astype(np.int64)
        columns = {f"predicted[{name}]": counts[:, k] for k, name in enumerate(names)}
        return pl.DataFrame({"observed": names, **columns})

    def _stacked(self, field: str) -> pl.DataFrame:
        """The splits' tables; beyond two classes, after a column `outcome`."""
        tables = [
            table.select(pl.lit(split.name).alias("outcome"), pl.all())
            for split in self.splits
            if (table := getattr(split, field)) is not None
        ]
        whole: pl.DataFrame = pl.concat(tables) if tables else pl.DataFrame()
        return whole.drop("outcome", strict=False) if len(self.splits) == 1 else whole
