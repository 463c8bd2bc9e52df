"""Rows in groups of equal weight, by score: the calibration curve, gains, and slivers for plots.

Tied rows share a group, the one that their middle falls in, so the rows' order cannot matter.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.assessment import calibration
from oddsmith.assessment.calibration import Points
from oddsmith.assessment.ranking import Ranking
from oddsmith.design import table_design
from oddsmith.families import Binary
from oddsmith.model.intervals import critical_value
from oddsmith.probabilities import sigmoid
from oddsmith.shards import Held
from oddsmith.sources import Block
from oddsmith.tables.bases import natural_spline

_MOST_GROUPS, _LEAST_IN_GROUP, _SLIVERS, _DECILES = 10, 10, 200, 10
_EVENTS_FOR_FOUR_KNOTS = 100
_NUDGE = 1e-6  # so that rounding does not decide a row that lies just on an edge


class Grid(NamedTuple):
    """Cells so narrow that every kind of group is some of them. `total` is all the weight."""

    total: float

    @property
    def n_groups(self) -> int:
        """In the calibration curve."""
        return int(np.clip((self.total + _NUDGE) // _LEAST_IN_GROUP, 2, _MOST_GROUPS))

    @property
    def n_cells(self) -> int:
        return math.lcm(_SLIVERS, self.n_groups)

    def cells(self, ranking: Ranking, weight: Floats) -> Array:
        position = ranking.below(weight) * (self.n_cells / self.total) + _NUDGE
        return np.minimum(position.astype(np.intp), self.n_cells - 1)

    def groups(self, ranking: Ranking, weight: Floats) -> Array:
        return self.cells(ranking, weight) // (self.n_cells // self.n_groups)


@dataclass(frozen=True)
class Tally:
    """By group: the sums of weight, and of weight times event, log-odds, risk and weight."""

    sums: Floats
    least: Floats
    most: Floats

    @classmethod
    def of(cls, cells: Array, count: int, log_odds: Points) -> Tally:
        """The rows come in order of score."""
        x, event, weight = log_odds
        bounds = cells.searchsorted(np.arange(count + 1))
        filled = bounds[:-1] < bounds[1:]
        starts, stops = bounds[:-1][filled], bounds[1:][filled]
        sums, least, most = np.zeros((5, count)), np.full(count, np.inf), np.full(count, -np.inf)
        sums[0, filled] = np.add.reduceat(weight, starts)
        for total, factor in zip(sums[1:], (event, x, sigmoid(x), weight), strict=True):
            total[filled] = np.add.reduceat(weight * factor, starts)
        least[filled], most[filled] = x[starts], x[stops - 1]
        return cls(sums, least, most)

    def __add__(self, other: Tally) -> Tally:
        least, most = np.minimum(self.least, other.least), np.maximum(self.most, other.most)
        return Tally(self.sums + other.sums, least, most)

    def merged(self, count: int) -> Tally:
        least, most = (x.reshape(count, -1) for x in (self.least, self.most))
        sums = self.sums.reshape(len(self.sums), count, -1).sum(axis=2)
        return Tally(sums, least.min(axis=1), most.max(axis=1))

    @property
    def size(self) -> Floats:
        return np.asarray(self.sums[0])

    @property
    def rate(self) -> Floats:
        return np.asarray(self.sums[1] / self.size)


def curve(groups: Tally, variance: Floats | None, is_survey: bool, level: float) -> pl.DataFrame:
    """Mean risk and observed rate, with Wilson's intervals. `variance` is a sandwich, by group."""
    (size, _, _, risk, squares), rate = groups.sums, groups.rate
    n = size
    if variance is not None:
        # The number of independent observations that would be as precise.
        n = np.fmin(size**2 / squares if is_survey else size, rate * (1 - rate) / variance)
    added = critical_value(level) ** 2 / n
    margin = np.sqrt(added * rate * (1 - rate) + added**2 / 4)
    low, high = (((rate + added / 2 + d) / (1 + added)).clip(0, 1) for d in (-margin, margin))
    table = {"n": size, "predicted": risk / size, "observed": rate}
    return _without_empty(table | {"conf_low": low, "conf_high": high}, size)


@np.errstate(all="ignore")
def gains(cells: Tally) -> pl.DataFrame:
    """By decile, from the highest scores down."""
    deciles = cells.merged(_DECILES)
    size, events = deciles.sums[:2, ::-1]
    rate, reached, found = events / size, size.cumsum(), events.cumsum()
    table = {
        "decile": np.arange(1, _DECILES + 1),
        "rows": size,
        "events": events,
        "rate": rate,
        "lift": rate / (found[-1] / reached[-1]),
        "cumulative_rows": reached / reached[-1],
        "cumulative_events": found / found[-1],
        "probability_low": sigmoid(deciles.least[::-1]),
        "probability_high": sigmoid(deciles.most[::-1]),
    }
    return _without_empty(table, size).fill_nan(None)


def _without_empty(table: dict[str, Array], size: Floats) -> pl.DataFrame:
    return pl.DataFrame({name: x[size > 0] for name, x in table.items()})


class Slivers(NamedTuple):
    """Narrow groups of rows, in order of risk. They stand in for the rows in plots."""

    log_odds: Floats
    rate: Floats
    weight: Floats

    @classmethod
    def of(cls, cells: Tally) -> Slivers:
        sums = cells.merged(_SLIVERS).sums
        size, events, log_odds = sums[:3, sums[0] > 0]
        return cls(log_odds / size, events / size, size)

    def smooth(self) -> tuple[Floats, Floats] | None:
        """Predicted and observed risk along a natural spline, if the rows can support one."""
        rarer = min(self.rate @ self.weight, (1 - self.rate) @ self.weight)
        shares = [0.05, 0.35, 0.65, 0.95] if rarer >= _EVENTS_FOR_FOUR_KNOTS else [0.1, 0.5, 0.9]
        # Knots go where the information is, which for a rare event is among the highest risks.
        information = (self.weight * sigmoid(self.log_odds) * sigmoid(-self.log_odds)).cumsum()
        knots = np.interp(np.multiply(shares, information[-1]), information, self.log_odds)
        if len(self.rate) <= _MOST_GROUPS or rarer < _LEAST_IN_GROUP or min(np.diff(knots)) <= 0:
            return None
        grid, spline = np.linspace(self.log_odds[0], self.log_odds[-1], 120), natural_spline(knots)
        # A sliver is two rows: its events, and the rest.
        event, weight = np.repeat([1, 0], len(self.rate)), np.tile(self.weight, 2)
        weight *= np.r_[self.rate, 1 - self.rate].clip(0)
        design = table_design(list(spline.at(np.tile(self.log_odds, 2))), len(event))
        fitted = calibration.fit(Binary(), Held([Block(design, event, weight)]))
        if np.isnan(fitted).any():
            return None
        return sigmoid(grid), sigmoid(fitted[0] + fitted[1:] @ np.stack(spline.at(grid)))
