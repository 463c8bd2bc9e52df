"""A model's forecasts for some rows, and the figures that judge them, in every family."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Array, Floats
from oddsmith.assessment import calibration, ranking
from oddsmith.assessment.ranking import Area, Ranking
from oddsmith.families import Family, Multinomial, Ordinal

Figures = dict[str, Floats | float]


def binary_figures(order: Ranking, event: Array, weight: Floats) -> Figures:
    """For log-odds and weights that may have a leading axis of resamples."""
    log_odds, share = order.score, weight / weight.sum(axis=-1, keepdims=True)
    wrong = np.where(event, -log_odds, log_odds)
    losses = np.maximum(wrong, 0) + np.log1p(np.exp(-abs(wrong)))
    line = calibration.line(log_odds, event, weight)
    return {
        "auc": ranking.auc(order, event, weight),
        "average_precision": ranking.average_precision(order, event, weight),
        "log_loss": (share * losses).sum(axis=-1),
        "brier": (share * expit(wrong) ** 2).sum(axis=-1),
        "calibration_slope": line[..., 1],
        "calibration_intercept": calibration.intercept(log_odds, event, weight),
    }


@dataclass(frozen=True)
class Forecasts:
    """Linear predictors as the family takes them: `products` is (rows, predictors)."""

    family: Family
    products: Floats
    intercepts: Floats

    def rows(self, chosen: Array) -> "Forecasts":
        return Forecasts(self.family, self.products[chosen], self.intercepts)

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

    def events(self, classes: Array, split: int) -> Array:
        """The answers to one of `splits`."""
        return np.asarray(
            classes == split if isinstance(self.family, Multinomial) else classes > split
        )

    def area(self, classes: Array, weight: Floats) -> Area:
        """The AUC, or what it becomes beyond two classes."""
        if isinstance(self.family, Multinomial):
            return ranking.pairwise_auc(self.splits, classes, weight)
        if self.family.n_classes == 2:
            return ranking.concordance(self.splits[0], classes, weight)
        return ranking.concordance(Ranking(self.products[:, 0]), classes, weight)

    def figures(self, classes: Array, weight: Floats) -> Figures:
        """Those that the family has. NaN where these rows leave one undefined."""
        if self.family.n_classes == 2:
            return binary_figures(self.splits[0], classes == 1, weight)
        errors = np.exp(self.log_probabilities)
        errors[np.arange(len(classes)), classes] -= 1
        own = self.log_probabilities[np.arange(len(classes)), classes]
        return {
            "auc": self.area(classes, weight).value,
            **self._precision(classes, weight),
            "log_loss": -np.average(own, weights=weight),
            "brier": np.average((errors**2).sum(axis=1), weights=weight),
            "calibration_slope": self._slope(classes, weight),
        }

    def _precision(self, classes: Array, weight: Floats) -> Figures:
        if isinstance(self.family, Ordinal):
            return {}
        each = [
            ranking.average_precision(self.splits[k], classes == k, weight)
            for k in np.unique(classes)
        ]
        return {"average_precision": float(np.mean(each))}

    def _slope(self, classes: Array, weight: Floats) -> float:
        if isinstance(self.family, Multinomial):
            return calibration.multinomial_slope(self.products.T, classes, weight)
        score = np.ascontiguousarray(self.products[:, 0])
        return calibration.ordinal_slope(score, classes, weight, self.family.n_classes)
