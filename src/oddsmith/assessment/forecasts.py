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


def ordinal_figures(order: Ranking, cuts: Floats, classes: Array, weight: Floats) -> Figures:
    """For scores, cuts and weights that may have a leading axis of resamples."""
    score, family = order.score, Ordinal(cuts.shape[-1] + 1)
    logs = np.empty((*score.shape, family.n_classes))
    for fit in np.ndindex(score.shape[:-1]):
        logs[fit] = family.log_probabilities(score[fit][:, None], cuts[fit][:, None])
    return {
        "auc": ranking.concordance(order, classes, weight).value,
        **_losses(logs, classes, weight),
        "calibration_slope": calibration.ordinal_slope(score, cuts, classes, weight),
    }


def _losses(logs: Floats, classes: Array, weight: Floats) -> Figures:
    """From log-probabilities by row and class."""
    own, share = logs[..., np.arange(len(classes)), classes], weight / weight.sum(-1, keepdims=True)
    squares = np.exp(2 * logs) @ np.ones(logs.shape[-1])
    return {
        "log_loss": -(share * own).sum(axis=-1),
        "brier": (share * (squares - 2 * np.exp(own) + 1)).sum(axis=-1),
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

    def figures(self, classes: Array, weight: Floats) -> Figures:
        """Those that the family has. NaN where these rows leave one undefined."""
        if self.family.n_classes == 2:
            return binary_figures(self.splits[0], classes == 1, weight)
        if isinstance(self.family, Ordinal):
            return ordinal_figures(self._order, self.intercepts[:, 0], classes, weight)
        precisions = [
            ranking.average_precision(self.splits[k], classes == k, weight)
            for k in np.unique(classes)
        ]
        return {
            "auc": self.area(classes, weight).value,
            "average_precision": float(np.mean(precisions)),
            **_losses(self.log_probabilities, classes, weight),
            "calibration_slope": calibration.multinomial_slope(self.products.T, classes, weight),
        }
