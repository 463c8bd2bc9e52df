"""The best fit with some combinations of the parameters held at given values."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.likelihood import Likelihood
from oddsmith.solve import Penalty, Problem, Status
from oddsmith.solve.descent import Goal, Progress, Step, descend
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point

_MOST_HESSIANS = 100
_MOST_STAGES = 60
_SLOW = 0.1
_ROUNDING = 1e-15  # of the loss


class LostError(Exception):
    """The search for a held fit did not converge."""


class Fitted(NamedTuple):
    """A held fit's coordinates and loss, and the loss's slope in each held value.

    The three are extrapolated by a last step, in which the loss was expected to fall by `gain`.
    """

    coordinates: Floats
    loss: float
    slopes: Floats
    gain: float


class Held:
    """A `Method` whose steps leave `constraints @ coordinates` as it is.

    They are BFGS steps from the information at the optimum, which is renewed when it serves badly.
    """

    def __init__(self, likelihood: Likelihood, constraints: Floats) -> None:
        self.likelihood, self.constraints = likelihood, constraints
        self.problem, self.iterations = likelihood.objective, 0
        self._terms = Penalty().terms(likelihood.lead, len(likelihood.columns))
        self._adopt(likelihood.inverse, None)

    def move(
        self, origin: Floats, values: Floats, slack: float, objective: Problem | None = None
    ) -> Fitted:
        """From coordinates to the held fit at `values`, until under `slack` is left to gain.

        A long move can land where all probabilities round to 0 or 1. It is then made in stages.
        """
        self.problem = objective or self.likelihood.objective
        worst = 4 * abs(self.likelihood.optimum.loss) + 50
        share = 1.0
        for _ in range(_MOST_STAGES):
            trial = origin + self._towards @ (share * (values - self.constraints @ origin))
            point = self.problem.evaluate(self.likelihood.to_parameters(trial))
            if not point.loss < worst:
                share /= 2
                continue
            fitted = self._settle(point, slack if share == 1 else 0.1)
            if share == 1:
                return fitted
            origin, worst, share = fitted.coordinates, 4 * abs(fitted.loss) + 50, min(1, 4 * share)
        raise LostError

    def _settle(self, point: Point, slack: float) -> Fitted:
        gap = max(slack / abs(point.loss), _ROUNDING)
        goal = Goal(gap, max_iter=_MOST_HESSIANS, rough=True)
        outcome = descend(self, self._terms, point, goal)
        if outcome.status is not Status.CONVERGED:
            raise LostError
        slopes = self.likelihood.gradient(outcome.point.gradient) @ self._towards
        coordinates = self.likelihood.coordinates(outcome.parameters)
        return Fitted(
            coordinates, outcome.objective, slopes, outcome.point.loss - outcome.objective
        )

    def _adopt(self, inverse: Floats, measured_at: Point | None) -> None:
        self._measured_at, self._age = measured_at, 0
        self._use(inverse)

    def _use(self, inverse: Floats) -> None:
        """`_towards` turns a change in the held values into the best change of the coordinates."""
        self._inverse, crossed = inverse, self.constraints @ inverse
        variance = crossed @ self.constraints.T
        towards = crossed / variance if len(crossed) == 1 else np.linalg.solve(variance, crossed)
        self._towards = towards.T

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
        change = self._inverse @ (self.constraints.T @ (slope @ self._towards) - slope)
        change -= self._towards @ (self.constraints @ change)
        return Step(self.likelihood.to_parameters(change), 1)

    def _learn(self, moved: Floats, turned: Floats) -> None:
        self._age += 1
        if (curvature := moved @ turned) > 0:
            mapped = self._inverse @ turned
            blend = moved * (1 + turned @ mapped / curvature) / 2 - mapped
            update = np.outer(moved / curvature, blend)
            self._use(self._inverse + update + update.T)

    def improve(self, point: Point, progress: Progress) -> bool:
        # Firth's Hessian is not the information, so there the steps must have time to learn it.
        patience = 12 if self.likelihood.is_firth else 4
        return self._age >= patience and progress.rate(2) > _SLOW and self.recover(point)

    def confirm(self, point: Point) -> bool:
        return False

    def recover(self, point: Point) -> bool:
        if point is self._measured_at:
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
    variance = constraints @ likelihood.inverse @ constraints.T
    # Seven digits of the statistic. Wald's may be far the larger, hence the cap.
    slack = 1e-7 * float(np.clip(distance @ np.linalg.solve(variance, distance), 1e-4, 100))
    try:
        if rough is not None:
            origin = held.move(origin, values, 100 * slack, rough).coordinates
        loss = held.move(origin, values, slack).loss
    except LostError:
        return np.nan
    return max(0.0, 2 * (loss - likelihood.optimum.loss))
