"""The best fit with some combinations of the parameters held at given values."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.likelihood import Likelihood
from oddsmith.solve import Penalty, Problem, Status
from oddsmith.solve.descent import Goal, Progress, Step, descend
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point

_MOST_HESSIANS = 100
_MOST_STAGES = _MOST_HALVINGS = 60
_PASSING_SLACK = 1e-3
_OTHER_STARTS = (0.3, 3.0)
_SEPARATED = 3  # a loss for each parameter, below which hardly any row is in doubt
_STALE = 0.25
_SLOW = 0.1
_ROUNDING = 1e-15  # of the loss


class LostError(Exception):
    """The search for a held fit did not converge."""


class Fitted(NamedTuple):
    """A held fit's coordinates and loss, and the loss's slope in each held value.

    These allow for a last step, in which the loss is expected to fall by `gain`. Unless it has
    `arrived`, the fit is only part of the way to the values that were asked for.
    """

    coordinates: Floats
    loss: float
    slopes: Floats
    gain: float
    arrived: bool


class Held:
    """A `Method` whose steps leave `constraints @ coordinates` as it is.

    They are BFGS steps from the information at the optimum, which is renewed when it serves badly.
    """

    def __init__(self, likelihood: Likelihood, constraints: Floats) -> None:
        self.likelihood, self.constraints = likelihood, constraints
        self.problem, self.iterations = likelihood.objective, 0
        self._terms = Penalty().terms(likelihood.lead, len(likelihood.columns))
        self._adopt(likelihood.inverse, likelihood.optimum)

    def move(
        self,
        origin: Floats,
        values: Floats,
        slack: float,
        ceiling: float,
        objective: Problem | None = None,
    ) -> Fitted:
        """From coordinates to the held fit at `values`, until under `slack` is left to gain.

        A long move can land where all probabilities round to 0 or 1. So it stops short, if it
        would start with a loss above `ceiling`.
        """
        self.problem = objective or self.likelihood.objective
        change = self._towards @ (values - self.constraints @ origin)
        for halvings in range(_MOST_HALVINGS):
            parameters = self.likelihood.to_parameters(origin + change / 2**halvings)
            if (point := self.problem.evaluate(parameters)).loss < ceiling:
                return self._settle(point, slack, arrived=not halvings)
        raise LostError

    def lower_valley(self, fitted: Fitted) -> Floats | None:
        """Coordinates of a better fit at the same held values, if a few other starts find one.

        Firth's objective is not convex, and can have several valleys where classes are separated.
        """
        is_separated = self.likelihood.optimum.loss < _SEPARATED * self.likelihood.size
        if not (self.likelihood.is_firth and self.iterations and is_separated):
            return None
        values, best = self.constraints @ fitted.coordinates, fitted
        for scale in _OTHER_STARTS:
            other = Held(self.likelihood, self.constraints)
            start = fitted.coordinates * scale
            start += other._towards @ (values - self.constraints @ start)
            point = other.problem.evaluate(self.likelihood.to_parameters(start))
            with suppress(LostError):
                if point.loss < np.inf:
                    found = other._settle(point, _PASSING_SLACK, arrived=True)
                    best = found if found.loss < best.loss - 5 * _PASSING_SLACK else best
        return None if best is fitted else best.coordinates

    def _settle(self, point: Point, slack: float, arrived: bool) -> Fitted:
        likelihood, slack = self.likelihood, slack if arrived else max(slack, _PASSING_SLACK)
        for _ in range(_MOST_HESSIANS):
            goal = Goal(
                max(slack / abs(point.loss), _ROUNDING), max_iter=_MOST_HESSIANS, rough=True
            )
            outcome = descend(self, self._terms, point, goal)
            if outcome.status is not Status.CONVERGED:
                break
            point = outcome.point
            if not (self._is_stale(point) and self.recover(point)):
                # Where the curvature has changed much, a step that was not tried could be wild.
                final = point.parameters if self.iterations else outcome.parameters
                slopes = likelihood.gradient(point.gradient) @ self._towards
                gain = point.loss - outcome.objective
                return Fitted(
                    likelihood.coordinates(final), outcome.objective, slopes, gain, arrived
                )
        raise LostError

    def _is_stale(self, point: Point) -> bool:
        """Whether the slope has strayed from what the last Hessian foretold."""
        likelihood, (there, inverse) = self.likelihood, self._measured
        turned = likelihood.gradient(point.gradient - there.gradient)
        moved = likelihood.coordinates(point.parameters - there.parameters)
        return bool(
            abs(turned @ inverse @ turned - moved @ turned) > _STALE * (moved @ turned) + 1e-6
        )

    def _adopt(self, inverse: Floats, measured_at: Point) -> None:
        """`_towards` turns a change in the held values into the best change of the coordinates."""
        self._measured, self._age = (measured_at, inverse), 0
        # BFGS adds `left.T @ right` to the inverse. Kept apart, that costs no more than a vector.
        self._left = self._right = np.empty((0, len(inverse)))
        used = self.constraints.any(axis=0)
        crossed = self.constraints[:, used] @ inverse[used]
        self.variance = variance = crossed @ self.constraints.T
        towards = crossed / variance if len(crossed) == 1 else np.linalg.solve(variance, crossed)
        self._towards = towards.T

    def _mapped(self, slope: Floats) -> Floats:
        return np.asarray(self._measured[1] @ slope + self._right @ slope @ self._left)

    def start(self, terms: Terms) -> None:
        self._last: tuple[Point, Floats] | None = None
        self._age = 0

    def step(self, point: Point, gradient: Array, progress: Progress) -> Step:
        slope = self.likelihood.gradient(gradient)
        if self._last is not None and self._last[0] is not point:
            moved = self.likelihood.coordinates(point.parameters - self._last[0].parameters)
            self._learn(moved, slope - self._last[1])
        self._last = point, slope
        # Projected twice, since the slope across the constraints can dwarf that along them.
        change = self._mapped(self.constraints.T @ (slope @ self._towards) - slope)
        change -= self._towards @ (self.constraints @ change)
        return Step(self.likelihood.to_parameters(change), 1)

    def _learn(self, moved: Floats, turned: Floats) -> None:
        self._age += 1
        if (curvature := moved @ turned) > 0:
            mapped = self._mapped(turned)
            blend = moved * (1 + turned @ mapped / curvature) / 2 - mapped
            pair = np.array([moved / curvature, blend])
            self._left = np.concatenate([self._left, pair])
            self._right = np.concatenate([self._right, pair[::-1]])
            # The move left the held values alone, so their variance is as it was.
            self._towards -= pair[0][:, None] * (turned @ self._towards)

    def improve(self, point: Point, progress: Progress) -> bool:
        # Firth's Hessian is not the information, so there the steps must have time to learn it.
        patience = 12 if self.likelihood.is_firth else 4
        return self._age >= patience and progress.rate(2) > _SLOW and self.recover(point)

    def confirm(self, point: Point, progress: Progress) -> bool:
        return False  # `_settle` does that

    def is_flat(self, share: float) -> bool:
        return False

    def recover(self, point: Point) -> bool:
        if point is self._measured[0]:
            return False
        root = self.likelihood.root_at(point.parameters)
        self._adopt(root @ root.T, point)
        self.iterations += 1
        return True


class _Tangent(Problem):
    """Firth's objective with its penalty taken as linear, which on many rows it nearly is.

    A pass then needs no Hessian, so this does most of a search, and the true objective the rest.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        plain, optimum = likelihood.problem, likelihood.optimum
        super().__init__(plain.source, plain.family, plain.lead > 0)
        self.keeps_memos, self._origin = False, optimum.parameters
        there = super().evaluate(optimum.parameters)
        self._level, self._slope = optimum.loss - there.loss, optimum.gradient - there.gradient

    def evaluate(
        self, parameters: Floats, step: Floats | None = None, residuals: Floats | None = None
    ) -> Point:
        point = super().evaluate(parameters, step, residuals)
        loss = point.loss + self._level + float(np.vdot(self._slope, parameters - self._origin))
        return point._replace(loss=loss, gradient=point.gradient + self._slope)


def rough_objective(likelihood: Likelihood) -> Problem | None:
    """A cheap stand-in for the objective, where one pays."""
    problem = likelihood.problem
    is_dear = problem.design.gram_cost() * problem.family.n_grams > 100_000
    return _Tangent(likelihood) if likelihood.is_firth and is_dear else None


def likelihood_ratio(
    likelihood: Likelihood, constraints: Floats, values: Floats, rough: Problem | None
) -> float:
    """Twice the loss that holding the values costs; NaN if that fit cannot be found."""
    held, origin = Held(likelihood, constraints), likelihood.coordinates(likelihood.parameters)
    distance = constraints @ origin - values
    # Seven digits of the statistic. Wald's may be far the larger, hence the cap.
    slack = 1e-7 * float(np.clip(distance @ np.linalg.solve(held.variance, distance), 1e-4, 100))
    loss = least = likelihood.optimum.loss
    try:
        for _ in range(_MOST_STAGES):
            fitted = held.move(origin, values, slack * (100 if rough else 1), 3 * loss + 10, rough)
            origin, loss = fitted.coordinates, fitted.loss
            if fitted.arrived and rough is None:
                if (better := held.lower_valley(fitted)) is None:
                    return max(0.0, 2 * (loss - least))
                origin = better
            rough = None
    except LostError:
        pass
    return np.nan
