"""Whether predicted risks match observed rates: slope and intercept (Van Calster 2019)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith import solve
from oddsmith.arrays import Array, Floats
from oddsmith.design import table_design
from oddsmith.families import Binary, Family, Ordinal
from oddsmith.probabilities import sigmoid
from oddsmith.shards import Shards
from oddsmith.sources import Block, source_of

_OPTIONS = solve.Options(1e-22)  # log-odds that barely vary make the slope hard to pin down
_MOST_STEPS = 100
_CELLS_AT_ONCE, _LEAST_ROWS = 1 << 15, 256  # so that a step's arrays stay in the cache


class Points(NamedTuple):
    """Some rows' log-odds or linear predictors, with their classes and weights."""

    x: Floats
    y: Array
    weight: Floats

    def as_column(self) -> Block:
        return Block(table_design([self.x], len(self.y)), self.y, self.weight)

    def as_offset(self) -> Block:
        return Block(table_design([], len(self.y)), self.y, self.weight, self.x)


def line(log_odds: Shards[Points]) -> Floats:
    """The intercept and slope of a logistic regression on the log-odds; NaN if it has none."""
    return fit(Binary(), log_odds.map(Points.as_column), np.array([0.0, 1.0]))


def intercept(log_odds: Shards[Points]) -> float:
    """What must be added to every log-odds for the mean risk to match the observed rate."""
    return float(fit(Binary(), log_odds.map(Points.as_offset), np.zeros(1))[0])


def fit(family: Family, blocks: Shards[Block], guess: Floats | None = None) -> Floats:
    """The intercepts and then the coefficients; NaN where they are infinite or undetermined."""
    problem = solve.Problem(source_of(blocks), family)
    if np.count_nonzero(problem.totals) > 1:
        start = None if guess is None else guess.reshape(problem.shape)
        solution = solve.solve(problem, options=_OPTIONS, guess=start)
        if solution.status is solve.Status.CONVERGED and not solution.aliased.size:
            return solution.parameters(problem.lead).ravel()
    return np.full(problem.size, np.nan)


class Recalibration(NamedTuple):
    """New log-odds, `height + slope * old`. Its estimate is the slope if that is free."""

    height: float
    slope: float
    centre: float  # of the old log-odds, roughly
    has_slope: bool

    def _design(self, points: Points) -> tuple[Floats, Floats]:
        design = np.ones((1 + self.has_slope, len(points.x)))
        np.subtract(points.x, self.centre, out=design[1:])
        return design, sigmoid(self.height + self.slope * points.x)

    def information(self, points: Points) -> Floats:
        design, risk = self._design(points)
        return np.asarray((design * (points.weight * risk * (1 - risk))) @ design.T)

    def influence(self, points: Points, inverse: Floats) -> Floats:
        """`inverse` is that of all the rows' information."""
        design, risk = self._design(points)
        return np.asarray(inverse[-1] @ design * (points.y - risk))


def ordinal_slope(scores: Shards[Points], cuts: Floats) -> float:
    """The coefficient of the score, with new cut points."""
    return float(fit(Ordinal(len(cuts) + 1), scores.map(Points.as_column), np.append(cuts, 1))[-1])


def multinomial_slope(products: Shards[Points], intercepts: Floats, totals: Floats) -> float:
    """The one factor that best multiplies every class's log-odds, with new intercepts.

    The solver shares no coefficient among classes, so this takes Newton's steps itself.
    """
    present, total = np.flatnonzero(totals), totals.sum()
    mean = products.sum(lambda rows: (rows.weight @ rows.x,))[0][present] / total
    points = products.map(partial(_centred, totals, mean))
    (size,) = points.sum(lambda rows: (rows.weight @ abs(rows.x).max(axis=0) / total,))
    if size < 1e-10:  # there is one class, or the predictions do not vary
        return np.nan

    def at(parameters: Floats) -> tuple[float, Floats, Floats, Floats]:
        return *points.sum(partial(_factor_terms, parameters)), parameters

    loss, gradient, hessian, parameters = at(np.append(intercepts[present] + mean, 1.0))
    if not loss < -totals[present] @ (logs := np.log(totals[present] / total)):
        loss, gradient, hessian, parameters = at(np.append(logs, 0.0))  # no model does better
    for _ in range(_MOST_STEPS):
        try:  # the first intercept stays, since only their differences matter
            columns = np.column_stack([gradient, np.arange(len(gradient)) == len(present)])[1:]
            newton, variances = np.linalg.solve(hessian[1:, 1:], columns).T
        except np.linalg.LinAlgError:
            break
        step, scale = np.append(0.0, newton), max(abs(parameters[-1]), 1 / size)
        if loss < 1e-9 * total or not np.isfinite(step).all():
            break
        if abs(step[-1]) < 1e-8 * scale and abs(step[:-1]).max() < 1e-6:
            # If the classes are separated, the likelihood only levels off.
            is_peak = 0 < variances[-1] * total < 1e10 * scale**2
            return float(parameters[-1] - step[-1]) if is_peak else np.nan
        while (trial := at(parameters - step))[0] > loss * (1 + 1e-12):
            step /= 2
        loss, gradient, hessian, parameters = trial
    return np.nan


def _centred(totals: Floats, mean: Floats, rows: Points) -> Points:
    """By class and then by row, of the classes that are present."""
    z = rows.x.T[totals > 0] - mean[:, None]
    return Points(z - z.mean(axis=0), (totals > 0).cumsum()[rows.y] - 1, rows.weight)


@np.errstate(all="ignore")
def _factor_terms(parameters: Floats, rows: Points) -> tuple[float, Floats, Floats]:
    """The loss, with its gradient and Hessian in the intercepts and then the factor."""
    k = len(parameters) - 1
    loss, gradient, hessian = 0.0, np.zeros(k + 1), np.zeros((k + 1, k + 1))
    step = max(_CELLS_AT_ONCE // k, _LEAST_ROWS)
    for start in range(0, len(rows.y), step):
        z, classes, weight = Points(*(each[..., start : start + step] for each in rows))
        own, logs = (classes, np.arange(len(classes))), parameters[-1] * z + parameters[:-1, None]
        logs -= logs.max(axis=0)
        chances = np.exp(logs)
        chances /= (totals := chances.sum(axis=0))
        z = z - np.einsum("ij,ij->j", chances, z)
        expected, moments = chances @ weight, chances * z
        loss += weight @ (np.log(totals) - logs[own])
        gradient += np.append(expected - np.bincount(classes, weight, k), -weight @ z[own])
        chances *= np.sqrt(weight)
        hessian[:k, :k] += np.diag(expected) - chances @ chances.T
        hessian[k] += np.append(moments @ weight, np.einsum("ij,ij->j", moments, z) @ weight)
    hessian[:, k] = hessian[k]
    return float(loss), gradient, hessian
