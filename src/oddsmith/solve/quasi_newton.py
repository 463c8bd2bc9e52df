"""The two methods: for a smooth objective, and for one with an L1 penalty or bounds.

Each takes its steps from the model of the Hessian that its schedule has in hand. With an exact one
that is renewed at every step, they are Newton's method and the proximal Newton method.
"""

from abc import ABC, abstractmethod

import numpy as np

from oddsmith.arrays import Array
from oddsmith.solve.active_set import ActiveSet
from oddsmith.solve.blocked import Blocked
from oddsmith.solve.curvature import Curvature, Full
from oddsmith.solve.descent import Progress, Step
from oddsmith.solve.history import History
from oddsmith.solve.line_search import Penalised
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem
from oddsmith.solve.schedule import Rung, Schedule


class Scheduled(ABC):
    """What the two methods share."""

    def __init__(self, problem: Problem, rungs: list[Rung]) -> None:
        self.problem, self.schedule = problem, Schedule(rungs)
        self._history = History(problem)

    @property
    def iterations(self) -> int:
        return self.schedule.builds

    def start(self, terms: Terms) -> None:
        self._terms, self._prepared = terms, -1
        self._history.forget()

    @abstractmethod
    def step(self, point: Point, gradient: Array, progress: Progress) -> Step: ...

    def improve(self, point: Point, progress: Progress) -> bool:
        return self.schedule.improve(point, progress)

    def confirm(self, point: Point, progress: Progress) -> bool:
        if progress.shaken:
            self._history.forget()
        return self.schedule.confirm(point, self._terms, progress.shaken)

    def is_flat(self, share: float) -> bool:
        return self.schedule.model is not None and self.schedule.model.is_flat(self._terms, share)

    def recover(self, point: Point) -> bool:
        tried = self._history.is_empty
        self._history.forget()
        return self.schedule.recover(point) or not tried

    def _new_model(self, point: Point) -> Curvature | None:
        """The model to use from here on, if it or the penalty has changed."""
        self.schedule.advance(point)
        if self._prepared == self.schedule.builds:
            return None
        self._prepared = self.schedule.builds
        model = self.schedule.model
        if isinstance(model, Full) and self.problem.has_exact_hessian:
            self._history.forget()  # the model knows more than the old steps do
        self._history.least_scale = model.least_scale if model else 0.0
        return model


class QuasiNewton(Scheduled):
    """L-BFGS on top of the model."""

    def step(self, point: Point, gradient: Array, progress: Progress) -> Step:
        if model := self._new_model(point):
            self._inverse = model.inverse(self._terms)
        self._history.record(point.parameters, gradient)
        if self.problem.independent:  # the curvature then changes along the coefficients alone
            ridge = self._terms.add_to(np.zeros_like(gradient), point.parameters)
            self._history.localise(point.loss + ridge)
        direction = self._history.direction(gradient, self._inverse)
        return Step(np.negative(direction, out=direction), self.schedule.reliable_steps(point))


class ProximalNewton(Scheduled):
    """Minimises a whole Hessian's quadratic exactly, or steps within one face on a blocked one."""

    _exact: ActiveSet | None = None

    def step(self, point: Point, gradient: Array, progress: Progress) -> Step:
        model = self._new_model(point)
        if isinstance(model, Blocked):
            self._blocked = model
            model.prepare(self._terms)
        elif isinstance(model, Full) and not (
            self._exact and self._exact.serves(model, self._terms)
        ):
            self._exact = ActiveSet(self.problem, model, self._terms)
        if self._exact:
            return self._exact_step(self._exact, point, gradient)
        return self._projected_step(point, gradient)

    def _exact_step(self, exact: ActiveSet, point: Point, gradient: Array) -> Step:
        """With more free coefficients than rows the Hessian is singular, and may need damping."""
        model, terms = self.schedule.model, self._terms
        step = Step(exact.step(point, terms), self.schedule.reliable_steps(point))
        if step.reliable_steps == 1 and isinstance(model, Full):
            absurd = 10 * Penalised.of(point, terms).value
            for damping in (1e-7, 1e-4, 1e-1):
                if abs(np.vdot(gradient, step.change)) < absurd:
                    break
                step = Step(ActiveSet(self.problem, model, terms, damping).step(point, terms), 0)
        return step

    def _projected_step(self, point: Point, gradient: Array) -> Step:
        """L-BFGS, cut off at the face's edges (Andrew and Gao 2007; Schmidt 2010)."""
        kinks, position, lead = self._terms.kinks, point.parameters, self.problem.lead
        assert kinks
        self._history.record(position, gradient)
        steepest = kinks.steepest(position, gradient)
        moving, lower, upper = kinks.face(position, steepest)
        for _ in range(2):
            inverse = self._blocked.restricted(moving)
            direction = self._history.direction(steepest * moving, inverse, moving)
            # The others' steps count on those that would go the wrong way, so solve again without.
            wrong = np.where(
                direction > 0, position == lower, (direction < 0) & (position == upper)
            )
            if not wrong.any():
                break
            moving = moving & ~wrong
        offered = float(np.vdot(steepest, direction)) / 2
        for length in 0.5 ** np.arange(60):
            change = np.clip(position - length * direction, lower, upper) - position
            cut_off = change[lead:] + length * direction[lead:]
            change[:lead] -= self._blocked.intercept_shift(cut_off)
            if np.vdot(steepest, change) < -0.3 * length * offered:
                break
        return Step(change, 0, 2 * offered)  # a change of face can open up more
