"""Whether predicted risks match observed rates: slope, intercept and curve (Van Calster 2019)."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from oddsmith import solve
from oddsmith.arrays import Array, Floats
from oddsmith.assessment.observed import Observed
from oddsmith.assessment.ranking import Ranking
from oddsmith.design import table_design
from oddsmith.families import Binary, Family, Multinomial, Ordinal
from oddsmith.model.intervals import critical_value
from oddsmith.sources import Block, MemorySource
from oddsmith.tables.bases import natural_spline

_MOST_GROUPS, _LEAST_IN_GROUP, _SLIVERS = 10, 10, 200
_EVENTS_FOR_FOUR_KNOTS = 100
_OPTIONS = solve.Options(1e-14)
_MOST_DOUBLINGS = 40


def line(log_odds: Floats, event: Array, weight: Floats) -> Floats:
    """The intercept and slope of a logistic regression on the log-odds; NaN if it has none."""
    return _fit(Binary(), [log_odds], event, weight, np.array([0.0, 1.0]))


def intercept(log_odds: Floats, event: Array, weight: Floats) -> float:
    """What must be added to every log-odds for the mean risk to match the observed rate."""
    return float(_fit(Binary(), [], event, weight, np.zeros(1), log_odds)[0])


def _fit(
    family: Family,
    columns: list[Floats],
    y: Array,
    weight: Floats,
    guess: Floats | None = None,
    offset: Floats | None = None,
) -> Floats:
    """The intercepts and then the coefficients; NaN where they are infinite or undetermined."""
    block = Block(table_design(columns, len(y)), y, weight, offset)
    problem = solve.Problem(MemorySource(block), family)
    if np.count_nonzero(problem.totals) > 1:
        start = None if guess is None else guess.reshape(problem.shape)
        solution = solve.solve(problem, options=_OPTIONS, guess=start)
        if solution.status is solve.Status.CONVERGED and not solution.aliased.size:
            return solution.parameters(problem.lead).ravel()
    return np.full(problem.size, np.nan)


def standard_error(log_odds: Floats, fitted: Floats, count: int, observed: Observed) -> float:
    """Of the intercept alone (`count` 1) or of the slope (2), given the recalibrated log-odds."""
    if np.isnan(fitted).any():
        return np.nan
    design, risk = np.vander(log_odds - log_odds.mean(), count, increasing=True).T, expit(fitted)
    inverse = np.linalg.pinv((design * (observed.weight * risk * (1 - risk))) @ design.T, rtol=0)
    if observed.is_simple:
        return float(np.sqrt(inverse[-1, -1]))
    return float(np.sqrt(observed.variance(inverse[-1] @ design * (observed.classes - risk))))


def ordinal_slope(score: Floats, cuts: Floats, classes: Array, weight: Floats) -> float:
    """The coefficient of the score, with new cut points."""
    return float(_fit(Ordinal(len(cuts) + 1), [score], classes, weight, np.append(cuts, 1.0))[-1])


def multinomial_slope(products: Floats, classes: Array, weight: Floats) -> float:
    """The one factor that best multiplies every class's log-odds, with new intercepts.

    The solver shares no coefficient among classes. So it fits the intercepts, with the rest as an
    offset, and the factor is the root of the profile likelihood's derivative.
    """
    from scipy.optimize import brentq

    present, classes = np.unique(classes, return_inverse=True)
    z = products[:, present] - np.average(products[:, present], axis=0, weights=weight)
    z -= z.mean(axis=1, keepdims=True)
    size = float(np.average(abs(z).max(axis=1), weights=weight))
    if size < 1e-10:  # there is one class, or the predictions do not vary
        return np.nan
    family, own = Multinomial(len(present)), z[np.arange(len(z)), classes]

    @cache
    def derivative(factor: float) -> float:
        offset = factor * z
        intercepts = _fit(family, [], classes, weight, offset=offset)
        expected = np.einsum("ij,ij->i", family.probabilities(offset, intercepts[None]), z)
        return float(np.average(own - expected, weights=weight)) / size

    near, step = 1.0, np.copysign(0.25, derivative(1.0))
    for _ in range(_MOST_DOUBLINGS):
        # If the classes are separated, the derivative fades to nothing but keeps its sign.
        if (beyond := derivative(near + step) * np.sign(step)) < -1e-9:
            return float(brentq(derivative, near, near + step, xtol=1e-9))
        if np.isnan(beyond):
            break
        near, step = near + step * (beyond > 0), 2 * step
    return np.nan


class Slivers(NamedTuple):
    """Narrow groups of rows, in order of risk. They stand in for the rows in plots."""

    log_odds: Floats
    rate: Floats
    weight: Floats

    @classmethod
    def of(cls, ranking: Ranking, event: Array, weight: Floats) -> "Slivers":
        group = _groups(ranking, weight, _SLIVERS)
        size = np.bincount(group, weight).astype(np.float64)
        log_odds, rate = (np.bincount(group, weight * x) / size for x in (ranking.score, event))
        return cls(log_odds, rate, size)

    def smooth(self) -> tuple[Floats, Floats] | None:
        """Predicted and observed risk along a natural spline, if the rows can support one."""
        rarer = min(self.rate @ self.weight, (1 - self.rate) @ self.weight)
        shares = [0.05, 0.35, 0.65, 0.95] if rarer >= _EVENTS_FOR_FOUR_KNOTS else [0.1, 0.5, 0.9]
        # Knots go where the information is, which for a rare event is among the highest risks.
        information = (self.weight * expit(self.log_odds) * expit(-self.log_odds)).cumsum()
        knots = np.interp(np.multiply(shares, information[-1]), information, self.log_odds)
        if len(self.rate) <= _MOST_GROUPS or rarer < _LEAST_IN_GROUP or min(np.diff(knots)) <= 0:
            return None
        grid, spline = np.linspace(self.log_odds[0], self.log_odds[-1], 120), natural_spline(knots)
        # A sliver is two rows: its events, and the rest.
        event, weight = np.repeat([1, 0], len(self.rate)), np.tile(self.weight, 2)
        weight *= np.r_[self.rate, 1 - self.rate].clip(0)
        fitted = _fit(Binary(), list(spline.at(np.tile(self.log_odds, 2))), event, weight)
        if np.isnan(fitted).any():
            return None
        return expit(grid), expit(fitted[0] + fitted[1:] @ np.stack(spline.at(grid)))


def _groups(ranking: Ranking, weight: Floats, count: int) -> Array:
    """Number the rows by quantile, without gaps. Tied rows stay together."""
    group = np.minimum((ranking.below(weight) * (count / weight.sum())).astype(np.intp), count - 1)
    return np.asarray(((np.bincount(group) > 0).cumsum() - 1)[group])


def curve(ranking: Ranking, observed: Observed, level: float) -> pl.DataFrame:
    """Mean risk and observed rate in up to ten groups of equal weight, with Wilson's intervals."""
    weight, event = observed.weight, observed.classes
    count = int(np.clip(weight.sum() // _LEAST_IN_GROUP, 2, _MOST_GROUPS))
    group = _groups(ranking, weight, count)
    size = n = np.bincount(group, weight)
    risk, rate = (np.bincount(group, weight * x) / size for x in (expit(ranking.score), event))
    if not observed.is_simple:
        # The number of independent observations that would be as precise.
        influence = (event - rate[group]) / size[group]
        variance = np.array([observed.variance(influence * (group == g)) for g in range(len(n))])
        most = size**2 / np.bincount(group, weight**2) if observed.is_survey else size
        n = np.fmin(most, rate * (1 - rate) / variance)
    added = critical_value(level) ** 2 / n
    margin = np.sqrt(added * rate * (1 - rate) + added**2 / 4)
    low, high = (((rate + added / 2 + d) / (1 + added)).clip(0, 1) for d in (-margin, margin))
    return pl.DataFrame(
        {"n": size, "predicted": risk, "observed": rate, "conf_low": low, "conf_high": high}
    )
