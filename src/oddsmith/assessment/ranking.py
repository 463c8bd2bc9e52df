"""How well scores put rows in order: AUC, its variance, average precision and the ROC curve.

A ranking may be one stretch of a longer one. Its own rows then lie between a few that stand in
for all the others, and each figure here is the own rows' share of the whole ranking's.
"""

import numpy as np

from oddsmith.arrays import Array, Floats

TIE = 1e-12  # equal rows can get log-odds that differ by rounding
_ROC_STEPS = 500


class Ranking:
    """Rows in ascending order of score. What it says "for each row" is of its own rows."""

    def __init__(self, score: Floats, own: slice = slice(None)) -> None:
        self.score, self.own = score, own
        self._edges: Array | slice = slice(None)
        self._run: Array | slice = own  # of ties, counted from the lowest
        if not (rises := score[1:] - score[:-1] > TIE).all():
            is_edge = np.concatenate([[True], rises, [True]])
            self._edges, self._run = is_edge.nonzero()[0], is_edge[:-1].cumsum()[own] - 1

    def cumulative(self, mass: Floats) -> Floats:
        """The mass of the lowest 0, 1, ... runs of ties."""
        sums = np.zeros(len(mass) + 1)
        mass.cumsum(out=sums[1:])
        return sums[self._edges]

    def below(self, mass: Floats) -> Floats:
        """For each row, the mass that scores lower, and half of that which ties."""
        sums = self.cumulative(mass)
        return ((sums[:-1] + sums[1:]) / 2)[self._run]

    def reaching(self, mass: Floats) -> Floats:
        """For each row, the mass that scores as high or higher."""
        sums = self.cumulative(mass)
        return np.asarray(sums[-1] - sums[:-1])[self._run]

    def roc_corners(self, event: Array, weight: Floats) -> Floats:
        """Three rows: the least score that is called positive, and the false and true rates."""
        sums = (self.cumulative(weight * side) for side in (~event, event))
        false, true = (1 - lower[::-1] / lower[-1] for lower in sums)
        scores = np.append(self.score, np.inf)[self._edges][::-1]
        kept = _are_distinct(false, true).nonzero()
        return np.array([scores[kept], false[kept], true[kept]])


def _are_distinct(false: Floats, true: Floats) -> Array:
    """The corners of a curve that a plot could tell apart, and its ends."""
    # A corner may lie just on a step, where rounding must not decide.
    crosses = np.diff(np.floor((false + true) * _ROC_STEPS + 1e-7)) > 0
    return np.asarray(np.append(True, crosses) | np.append(crosses, True))


def roc_curve(stretches: list[Floats]) -> Floats:
    """One curve from the `roc_corners` of each stretch."""
    corners = np.hstack(stretches)
    corners = corners[:, np.argsort(-corners[0])]
    corners = corners[:, np.r_[True, corners[0, :-1] - corners[0, 1:] > TIE]]
    return corners[:, _are_distinct(corners[1], corners[2])]


def auc(ranking: Ranking, event: Array, weight: Floats) -> float:
    """The chance that an event scores above a non-event, where a tie counts a half."""
    events, others = weight * event, weight * ~event
    return float(events[ranking.own] @ ranking.below(others) / (events.sum() * others.sum()))


def average_precision(ranking: Ranking, event: Array, weight: Floats) -> float:
    """The mean, over the events, of the share of events among rows that score as high."""
    events = weight * event
    precision = ranking.reaching(events) / np.maximum(ranking.reaching(weight), 1e-300)
    return float(events[ranking.own] @ precision / events.sum())


def concordance(ranking: Ranking, classes: Array, weight: Floats, totals: Floats) -> Floats:
    """Each row's credit: the share of all pairs in different classes that it is in order in.

    The credits' weighted sum is twice the C index, which with two classes is the AUC.
    """
    own = classes[ranking.own]
    agreeing = np.zeros(len(own))
    for k in np.flatnonzero(totals):
        below = ranking.below(weight * (classes == k))
        agreeing += (own > k) * below + (own < k) * (totals[k] - below)
    return np.asarray(agreeing / (totals @ (totals.sum() - totals) / 2))


def concordance_centres(value: float, totals: Floats) -> Floats:
    """By class. A credit less this is how far one more such observation would move the figure.

    With two classes those influences are DeLong's (1988) components.
    """
    rivals = totals.sum() - totals
    return np.asarray(value * rivals / (totals @ rivals / 2))


def pairwise_auc(
    ranking: Ranking, k: int, classes: Array, weight: Floats, totals: Floats
) -> Floats:
    """Each row's credit, from class k's ranking, for Hand and Till's (2001) mean AUC over pairs.

    Their weighted sum over all rankings is twice the figure, and their centres are their means.
    """
    n_present, own = np.count_nonzero(totals), ranking.own
    share, is_k = weight / totals[classes], classes == k
    wins = np.where(is_k[own], ranking.below(share * ~is_k), 1 - ranking.below(share * is_k))
    return np.asarray(wins * (totals[k] > 0) / totals[classes[own]] / (n_present * (n_present - 1)))
