"""A model's forecasts for some rows, and the figures that judge them, in every family."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Array, Floats
from oddsmith.assessment import calibration, ranking
from oddsmith.assessment.ranking import Area, Ranking
from oddsmith.families import Family, Multinomial

Figures = dict[str, float]


def binary_figures(
    order: Ranking, event: Array, weight: Floats, is_calibrated: bool = False
) -> Figures:
    """From ranked log-odds. See `Forecasts.figures`."""
    log_odds, share = order.score, weight / weight.sum()
    wrong = np.where(event, -log_odds, log_odds)
    slope, shift = 1.0, 0.0
    if not is_calibrated:
        slope = calibration.line(log_odds, event, weight)[1]
        shift = calibration.intercept(log_odds, event, weight)
    return {
        "auc": ranking.auc(order, event, weight),
        "average_precision": ranking.average_precision(order, event, weight),
        "log_loss": share @ (np.maximum(wrong, 0) + np.log1p(np.exp(-abs(wrong)))),
        "brier": share @ expit(wrong) ** 2,
        "calibration_slope": slope,
        "calibration_intercept": shift,
    }


@dataclass(frozen=True)
class Forecasts:
    """Linear predictors as the family takes them: `products` is (rows, predictors)."""

    family: Family
    products: Floats
    intercepts: Floats

    @cached_property
    def log_probabilities(self) -> Floats:
        """(rows, classes)."""
        return self.family.log_probabilities(self.products, self.intercepts)

    @cached_property
    def splits(self) -> list[Ranking]:
        """The log-odds of each yes-or-no question that the model answers.

        That is the event; or each class against the rest; or being above each cut point.
        """
        if not isinstance(self.family, Multinomial):
            return [Ranking(self.products[:, 0] + shift) for shift in self.intercepts[:, 0]]
        logs = self.log_probabilities.T
        # Summing the other classes keeps the digits that 1 - p would lose.
        padded = np.pad(np.exp(logs), [(1, 1), (0, 0)])
        rest = padded.cumsum(axis=0)[:-2] + padded[::-1].cumsum(axis=0)[::-1][2:]
        return [Ranking(row) for row in logs - np.log(np.maximum(rest, 1e-300))]

    @cached_property
    def _order(self) -> Ranking:
        return self.splits[0] if self.family.n_classes == 2 else Ranking(self.products[:, 0])

    def events(self, classes: Array, split: int) -> Array:
        """The answers to one of `splits`."""
        return np.asarray(
            classes == split if isinstance(self.family, Multinomial) else classes > split
        )

    def area(self, classes: Array, weight: Floats) -> Area:
        """The AUC, or what it becomes beyond two classes."""
        if isinstance(self.family, Multinomial):
            return ranking.pairwise_auc(self.splits, classes, weight)
        return ranking.concordance(self._order, classes, weight)

    def figures(self, classes: Array, weight: Floats, is_calibrated: bool = False) -> Figures:
        """Those that the family has. NaN where these rows leave one undefined.

        `is_calibrated` says that the slope is known to be 1 on these rows, and the intercept 0.
        """
        if self.family.n_classes == 2:
            return binary_figures(self.splits[0], classes == 1, weight, is_calibrated)
        figures = {"auc": self.area(classes, weight).value}
        if isinstance(self.family, Multinomial):
            precisions = [
                ranking.average_precision(self.splits[k], classes == k, weight)
                for k in np.unique(classes)
            ]
            figures["average_precision"] = float(np.mean(precisions))
        logs, share = self.log_probabilities, weight / weight.sum()
        own, squares = logs[np.arange(len(classes)), classes], np.exp(2 * logs)
        return figures | {
            "log_loss": -share @ own,
            "brier": (share @ squares).sum() - 2 * share @ np.exp(own) + 1,
            "calibration_slope": 1.0 if is_calibrated else self._slope(classes, weight),
        }

    def _slope(self, classes: Array, weight: Floats) -> float:
        if isinstance(self.family, Multinomial):
            return calibration.multinomial_slope(self.products, classes, weight)
        score, cuts = self.products[:, 0], self.intercepts[:, 0]
        return calibration.ordinal_slope(score, cuts, classes, weight)
