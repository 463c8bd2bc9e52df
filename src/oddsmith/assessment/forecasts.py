"""A model's forecasts for some rows, and the yes-or-no questions that they answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.assessment.observed import Observed
from oddsmith.assessment.ranking import Ranking
from oddsmith.families import Family, Multinomial
from oddsmith.model.intervals import against_the_rest
from oddsmith.probabilities import log_sigmoid, sigmoid


@dataclass(frozen=True)
class Questions:
    """The event; or each class against the rest; or being above each cut point.

    Each class of a multinomial model ranks the rows in its own way. Other models have one ranking.
    """

    family: Family
    intercepts: Floats

    @property
    def is_multinomial(self) -> bool:
        return isinstance(self.family, Multinomial)

    @property
    def n_rankings(self) -> int:
        return self.family.n_classes if self.is_multinomial else 1

    def __len__(self) -> int:
        return self.family.n_classes - (not self.is_multinomial)

    def asked_of(self, ranking: int) -> range:
        return range(ranking, ranking + 1) if self.is_multinomial else range(len(self))

    def events(self, classes: Array, question: int) -> Array:
        return np.asarray(classes == question if self.is_multinomial else classes > question)

    def log_odds(self, score: Floats, question: int) -> Floats:
        """From the score of the question's ranking."""
        return score if self.is_multinomial else score + self.intercepts[question, 0]


class Forecasts:
    """`products` is (rows, predictors), as the family takes them. `scores` is (rankings, rows)."""

    def __init__(self, questions: Questions, products: Floats) -> None:
        self.questions, self.products, self.scores = questions, products, products.T
        if questions.family.n_classes == 2:
            return
        with np.errstate(all="ignore"):
            self._logs = questions.family.log_probabilities(products, questions.intercepts)
            if questions.is_multinomial:
                self.scores = against_the_rest(np.ascontiguousarray(self._logs.T))

    @cached_property
    def rankings(self) -> list[tuple[Array, Ranking]]:
        """Each with the rows in its order."""
        return [(order := score.argsort(), Ranking(score[order])) for score in self.scores]

    def log_odds(self, question: int) -> Floats:
        score = self.scores[question if self.questions.is_multinomial else 0]
        return self.questions.log_odds(score, question)

    def chosen(self, threshold: float) -> Array:
        """The classes that `predict` gives."""
        if len(self.questions) == 1:
            return np.asarray(sigmoid(self.log_odds(0)) >= threshold)
        return np.asarray(self._logs.argmax(axis=1))

    def losses(self, classes: Array, weight: Floats) -> Floats:
        """The sums of the log loss and of the Brier score."""
        if len(self.questions) == 1:
            return binary_losses(self.log_odds(0), classes == 1, weight)
        own, squares = self._logs[np.arange(len(classes)), classes], np.exp(2 * self._logs)
        brier = (weight @ squares).sum() - 2 * weight @ np.exp(own) + weight.sum()
        return np.array([-weight @ own, brier])


def binary_losses(log_odds: Floats, event: Array, weight: Floats) -> Floats:
    wrong = log_odds * (1 - 2.0 * event)
    return np.array([weight @ -log_sigmoid(-wrong), weight @ sigmoid(wrong) ** 2])


class Cases(NamedTuple):
    """Some rows' forecasts beside their outcomes."""

    forecasts: Forecasts
    observed: Observed
