"""Penalties and bounds."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.updates import add_ridge

# A ridge this stiff holds a coefficient at zero in any units.
_PINNED = 1e80


@dataclass(frozen=True)
class Penalty:
    """Adds, for each coefficient w of each column, with `s = scale * w`:

        factor * ((1 - l1_ratio) / 2 * s**2 + l1_ratio * abs(s)) / C

    `factor`, `scale`, `lower` and `upper` have one value for each column. With the columns'
    standard deviations as `scale`, the penalty acts on standardised columns.
    """

    C: float = np.inf
    l1_ratio: float = 0.0
    factor: Floats | None = None
    scale: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None

    @property
    def is_bounded(self) -> bool:
        return self.lower is not None or self.upper is not None

    def at(self, C: float) -> Penalty:
        return replace(self, C=C)

    def terms(self, lead: int, n_columns: int) -> Terms:
        def by_row(values: Floats | float, for_intercepts: float) -> Floats:
            rows = np.empty((lead + n_columns, 1))
            rows[:lead], rows[lead:, 0] = for_intercepts, values
            return rows

        strength = (1.0 if self.factor is None else self.factor) / self.C
        scale = 1.0 if self.scale is None else self.scale
        ridge = by_row(strength * (1 - self.l1_ratio) * scale**2, 0.0)
        if self.l1_ratio / self.C == 0 and not self.is_bounded:
            return Terms(ridge)
        lasso = by_row(strength * self.l1_ratio * scale, 0.0)
        lower = by_row(-np.inf if self.lower is None else self.lower, -np.inf)
        upper = by_row(np.inf if self.upper is None else self.upper, np.inf)
        return Terms(ridge, Kinks(lasso, lower, upper))


class Kinks(NamedTuple):
    """The part of a penalty that has no derivative everywhere."""

    lasso: Floats
    lower: Floats
    upper: Floats

    def change(self, parameters: Floats, step: Floats) -> float:
        """How much a step adds to the L1 term, without the rounding of a difference of sums."""
        moved = parameters + step
        same_side = np.sign(moved) == np.sign(parameters)
        growth = np.where(same_side, np.sign(moved) * step, abs(moved) - abs(parameters))
        return float((self.lasso * growth).sum())

    def steepest(self, parameters: Floats, gradient: Array) -> Floats:
        """The smallest subgradient: zero exactly where the optimality (KKT) conditions hold."""
        rising = gradient + np.where(parameters < 0, -self.lasso, self.lasso)
        falling = gradient - np.where(parameters > 0, -self.lasso, self.lasso)
        up = np.minimum(rising, 0) * (parameters < self.upper)
        return np.asarray(up + np.maximum(falling, 0) * (parameters > self.lower))

    def face(self, position: Floats, steepest: Floats) -> tuple[Array, Floats, Floats]:
        """Which coefficients may move, and the limits within which the penalty stays smooth."""
        side = np.where(position == 0, -steepest, position) * (self.lasso > 0)
        lower = np.where(side > 0, np.maximum(self.lower, 0), self.lower)
        upper = np.where(side < 0, np.minimum(self.upper, 0), self.upper)
        inside = (position > lower) & (position < upper) & ((position != 0) | (self.lasso == 0))
        return (steepest != 0) | inside, lower, upper


class Terms(NamedTuple):
    """A penalty by row of the parameters, intercepts included. Each array is (rows, 1)."""

    ridge: Floats
    kinks: Kinks | None = None

    def add_to(self, gradient: Array, parameters: Floats) -> float:
        """Add the ridge term's gradient, and return the whole penalty's value."""
        value = 0.5 * add_ridge(self.ridge, parameters, gradient)
        return value + float((self.kinks.lasso * abs(parameters)).sum()) if self.kinks else value

    def free(self) -> Array:
        """Which rows no penalty holds back."""
        return np.asarray((self.ridge + self.kinks.lasso if self.kinks else self.ridge)[:, 0] == 0)

    def unbounded(self) -> Array:
        if not self.kinks:
            return np.ones(len(self.ridge), bool)
        return np.asarray((np.isinf(self.kinks.lower) & np.isinf(self.kinks.upper))[:, 0])

    def pinned(self) -> Array:
        return np.asarray(self.ridge[:, 0] == _PINNED)

    def rows(self, chosen: Array) -> Terms:
        kinks = Kinks(*(part[chosen] for part in self.kinks)) if self.kinks else None
        return Terms(self.ridge[chosen], kinks)

    def pinning(self, rows: Array) -> Terms:
        ridge = self.ridge.copy()
        ridge[rows] = _PINNED
        return Terms(ridge, self.kinks)

    def feasible(self, parameters: Floats) -> Floats:
        return np.clip(parameters, self.kinks.lower, self.kinks.upper) if self.kinks else parameters
