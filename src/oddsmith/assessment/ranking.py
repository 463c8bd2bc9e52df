"""How well scores put rows in order: AUC, its variance, average precision and the ROC curve."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats

_TIE = 1e-12  # equal rows can get log-odds that differ by rounding
_ROC_STEPS = 500


class Ranking:
    """Rows in order of score, sorted once."""

    def __init__(self, score: Floats) -> None:
        self.score, self._order = score, score.argsort()
        ordered, is_edge = score[self._order], np.ones(len(score) + 1, dtype=bool)
        is_edge[1:-1] = ordered[1:] - ordered[:-1] > _TIE
        self._edges = edges = is_edge.nonzero()[0]
        # For each row, where its run of ties starts and ends among the cumulative sums.
        run = np.empty(len(score), np.intp)
        run[self._order] = is_edge[:-1].cumsum()
        self._start, self._end = edges[run - 1], edges[run]

    def cumulative(self, mass: Floats) -> Floats:
        """The mass of the lowest 0, 1, ... n rows."""
        sums = np.zeros(len(mass) + 1)
        mass[self._order].cumsum(out=sums[1:])
        return sums

    def below(self, mass: Floats) -> Floats:
        """For each row, the mass that scores lower, and half of that which ties."""
        sums = self.cumulative(mass)
        return (sums.take(self._start) + sums.take(self._end)) / 2

    def reaching(self, mass: Floats) -> Floats:
        """For each row, the mass that scores as high or higher."""
        sums = self.cumulative(mass)
        return sums[-1:] - sums.take(self._start)

    def roc_curve(self, event: Array, weight: Floats) -> tuple[Floats, Floats, Floats]:
        """False and true positive rates, and the least score that is called positive.

        A long curve is thinned to the corners that a plot could tell apart.
        """
        corners = self._edges[::-1]
        sums = (self.cumulative(weight * side) for side in (~event, event))
        false, true = (1 - lower[corners] / lower[-1] for lower in sums)
        crosses = np.diff(np.floor((false + true) * _ROC_STEPS)) > 0
        kept = np.r_[True, crosses] | np.r_[crosses, True]
        scores = np.append(self.score[self._order], np.inf)[corners]
        return false[kept], true[kept], scores[kept]


class Area(NamedTuple):
    """An AUC, and how far one more observation like each row would move it."""

    value: float
    influence: Floats


def auc(ranking: Ranking, event: Array, weight: Floats) -> float:
    """The chance that an event scores above a non-event, where a tie counts a half."""
    events, others = weight * event, weight * ~event
    return float(events @ ranking.below(others) / (events.sum() * others.sum()))


def average_precision(ranking: Ranking, event: Array, weight: Floats) -> float:
    """The mean, over the events, of the share of events among rows that score as high."""
    events = weight * event
    precision = ranking.reaching(events) / np.maximum(ranking.reaching(weight), 1e-300)
    return float(events @ precision / events.sum())


def concordance(ranking: Ranking, classes: Array, weight: Floats) -> Area:
    """The chance that, of two rows in different classes, the higher class has the higher score.

    With two classes this is the AUC, and the influences are DeLong's (1988) components.
    """
    agreeing, rivals = np.zeros(ranking.score.shape), np.zeros(weight.shape)
    for k in np.flatnonzero(np.bincount(classes)):
        mass = weight * (classes == k)
        below, total = ranking.below(mass), mass.sum()
        agreeing += (classes > k) * below + (classes < k) * (total - below)
        rivals += (classes != k) * total
    pairs = weight @ rivals / 2
    value = weight @ agreeing / 2 / pairs
    return Area(float(value), (agreeing - value * rivals) / pairs)


def pairwise_auc(rankings: list[Ranking], classes: Array, weight: Floats) -> Area:
    """Hand and Till's (2001) mean AUC over pairs of classes, from each class's ranking."""
    totals = np.bincount(classes, weight)
    present = np.flatnonzero(totals)
    share = weight / totals[classes]
    wins = np.zeros(len(classes))
    for k in present:
        own, ranking = classes == k, rankings[k]
        wins += np.where(own, ranking.below(share * ~own), 1 - ranking.below(share * own))
    wins /= len(present) * (len(present) - 1)
    by_class = np.bincount(classes, share * wins)
    return Area(by_class.sum() / 2, (wins - by_class[classes]) / totals[classes])
