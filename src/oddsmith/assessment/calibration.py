"""Whether predicted risks match observed rates: slope, intercept and curve (Van Calster 2019)."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, log_softmax

from oddsmith import solve
from oddsmith.arrays import Array, Floats
from oddsmith.assessment.observed import Observed
from oddsmith.assessment.ranking import Ranking
from oddsmith.assessment.shortcut import MOST_CELLS, newton_fits, ordinal_fits
from oddsmith.design import table_design
from oddsmith.families import Binary, Family, Ordinal
from oddsmith.model.intervals import critical_value
from oddsmith.sources import Block, MemorySource
from oddsmith.tables.bases import natural_spline

_MOST_GROUPS, _LEAST_IN_GROUP, _SLIVERS = 10, 10, 200
_EVENTS_FOR_FOUR_KNOTS = 100


def line(log_odds: Floats, event: Array, weight: Floats) -> Floats:
    """The intercept and slope of a logistic regression on the log-odds; NaN if it has none."""
    return np.add(_recalibrate(log_odds, event, weight, 2), [0.0, 1.0], dtype=np.float64)


def intercept(log_odds: Floats, event: Array, weight: Floats) -> Floats:
    """What must be added to every log-odds for the mean risk to match the observed rate."""
    return _recalibrate(log_odds, event, weight, 1)[..., 0]


def _columns(log_odds: Floats, count: int) -> Floats:
    return np.stack([np.ones_like(log_odds), log_odds][:count], axis=-2)


def _recalibrate(log_odds: Floats, event: Array, weight: Floats, count: int) -> Floats:
    log_odds, weight = np.broadcast_arrays(log_odds, weight)
    coefficients, _, sound = newton_fits(_columns(log_odds, count), event, weight, log_odds)
    for fit in map(tuple, np.argwhere(~sound)):
        if count == 1:
            coefficients[fit] = _solve(Binary(), [], event, weight[fit], log_odds[fit])
        else:
            coefficients[fit] = _solve(Binary(), [log_odds[fit]], event, weight[fit]) - [0, 1]
    return coefficients


def _solve(
    family: Family,
    columns: list[Floats],
    y: Array,
    weight: Floats,
    offset: Floats | None = None,
) -> Floats:
    """The intercepts and then the coefficients; NaN where they are infinite or undetermined."""
    problem = solve.Problem(
        MemorySource(Block(table_design(columns, len(y)), y, weight, offset)), family
    )
    if np.count_nonzero(problem.totals) > 1:
        solution = solve.solve(problem, options=solve.Options(1e-15))
        if solution.status is solve.Status.CONVERGED and not solution.aliased.size:
            return solution.parameters(problem.lead)[:, 0]
    return np.full(problem.size, np.nan)


def standard_error(log_odds: Floats, fitted: Floats, count: int, observed: Observed) -> float:
    """Of the intercept alone (`count` 1) or of the slope (2), given the recalibrated log-odds."""
    if np.isnan(fitted).any():
        return np.nan
    design, risk = _columns(log_odds - log_odds.mean(), count), expit(fitted)
    inverse = np.linalg.pinv((design * (observed.weight * risk * (1 - risk))) @ design.T, rtol=0)
    if observed.is_simple:
        return float(np.sqrt(inverse[-1, -1]))
    return float(np.sqrt(observed.variance(inverse[-1] @ design * (observed.classes - risk))))


def ordinal_slope(score: Floats, cuts: Floats, classes: Array, weight: Floats) -> Floats:
    """The coefficient of the score, with new cut points. There may be a leading axis of fits."""
    score, weight = np.broadcast_arrays(score, weight)
    slope, sound = np.empty(score.shape[:-1]), np.zeros(score.shape[:-1], dtype=bool)
    n_classes = cuts.shape[-1] + 1
    if 2 * len(classes) * n_classes <= MOST_CELLS:
        coefficients, _, sound = ordinal_fits(score[..., None, :], classes, weight, score, cuts)
        slope[...] = 1 + coefficients[..., -1]
    for fit in map(tuple, np.argwhere(~sound)):
        slope[fit] = _solve(Ordinal(n_classes), [score[fit]], classes, weight[fit])[-1]
    return slope


def multinomial_slope(predictors: Floats, classes: Array, weight: Floats) -> float:
    """The one factor that best multiplies every class's log-odds, with new intercepts."""
    present, classes = np.unique(classes, return_inverse=True)
    if len(present) < 2:
        return np.nan
    z = predictors[present] - np.average(predictors[present], axis=1, weights=weight)[:, None]
    is_own = classes == np.arange(len(present))[:, None]

    def logs(at: Floats) -> Floats:
        return np.asarray(log_softmax(at[:-1, None] + at[-1] * z, axis=0))

    at = np.append(np.log(is_own @ weight), 0.0)
    current = logs(at)
    for _ in range(25):
        p = np.exp(current)
        spread = z - (p * z).sum(axis=0)
        crossed = (p * spread) @ weight
        hessian = np.diag(np.append(p @ weight, (p * spread**2).sum(axis=0) @ weight))
        hessian[:-1, :-1] -= (p * weight) @ p.T
        hessian[-1, :-1] = hessian[:-1, -1] = crossed
        if not hessian[-1, -1] > 1e-20 * weight.sum():  # the predictions do not vary
            break
        slope = np.append((is_own - p) @ weight, (is_own * spread).sum(axis=0) @ weight)
        step = np.append(0.0, np.linalg.lstsq(hessian[1:, 1:], slope[1:], rcond=0)[0])
        if abs(step[:-1]).max() + abs(step[-1] * z).max() < 1e-5:
            return float(at[-1] + step[-1])
        while (is_own * ((trial := logs(at + step)) - current)).sum(axis=0) @ weight < -1e-9:
            step /= 2
        at, current = at + step, trial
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
        design, on_grid = (np.stack([x**0, *spline.at(x)]) for x in (self.log_odds, grid))
        for slope in (1.0, 0.0):
            fit = newton_fits(design, self.rate, self.weight, slope * self.log_odds)
            if fit.sound:
                return expit(grid), expit(slope * grid + fit.coefficients @ on_grid)
        return None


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
