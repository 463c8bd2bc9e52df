"""How far to go along a step."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Point, Problem

_MOST_TRIALS = 50
_MOST_EXPLAINED, _MOST_DISTANCE = 0.7, 4.0  # beyond these, normality is too much to assume


class Penalised(NamedTuple):
    point: Point
    value: float
    gradient: Array  # with the ridge term's

    @classmethod
    def of(cls, point: Point, terms: Terms) -> Penalised:
        gradient = point.gradient.copy()
        return cls(point, point.loss + terms.add_to(gradient, point.parameters), gradient)


class Line(NamedTuple):
    start: Penalised
    change: Array
    kink: float  # what the whole step adds to the L1 term

    def slope(self, at: Penalised) -> float:
        return float(np.vdot(at.gradient, self.change)) + self.kink


class Found(NamedTuple):
    end: Penalised | None  # None if the objective never fell
    length: float  # the share of the step that was taken; 0 if it met a wall


class _Trial(NamedTuple):
    length: float
    rise: float
    slope: float


def first_step(problem: Problem, terms: Terms, line: Line) -> Line:
    """From a binary model without columns, go to the linear discriminant. Other lines stay.

    Newton's step from there has the discriminant's direction, but falls short by 1 - R², since the
    curvature falls along it (Haggstrom 1983). With normal columns, this saves two steps.
    """
    point, totals = line.start.point, problem.totals
    if (
        len(totals) > 2
        or point.parameters[1:].any()
        or not (problem.lead and problem.has_exact_hessian)
    ):
        return line
    total, whole = float(totals.sum()), -line.slope(line.start)
    of_loss = whole - float(np.vdot(terms.ridge * line.change, line.change))
    if abs(point.gradient[0, 0]) > 1e-9 * total or not 0 < of_loss <= whole:
        return line
    stretch = whole / (whole - of_loss * min(of_loss / total, _MOST_EXPLAINED))
    share, change = totals[1] / total, stretch * line.change
    distance = stretch * of_loss / total / (share * (1 - share))  # Mahalanobis's, squared
    change[0] -= min(distance, _MOST_DISTANCE) * (0.5 - share)
    return Line(line.start, change, stretch * line.kink)


def search(problem: Problem, terms: Terms, line: Line, slope: float, measure: bool) -> Found:
    """Backtrack until the objective falls. `measure` asks whether predictors have settled.

    An extreme row makes a wall, before which it has no curvature. Stopping short would only
    repeat the same step, so the search goes on until the slope has eased (Wolfe's condition).
    """
    start = line.start
    # No step can gain more than the whole objective.
    length = min(1.0, 2 * abs(start.value) / -slope) if slope < 0 else 1.0
    short, long, best = _Trial(0.0, 0.0, slope), None, None
    for _ in range(_MOST_TRIALS):
        step = line.change if length == 1 else length * line.change
        parameters = terms.feasible(start.point.parameters + step)
        end = Penalised.of(problem.evaluate(parameters, step if measure else None), terms)
        rise = end.value - start.value
        if rise <= 1e-4 * length * slope and not long:
            return Found(end, length)
        trial = _Trial(length, rise, line.slope(end))
        # A rise within rounding error says nothing, so ask the slope (Hager and Zhang 2005).
        unclear = abs(rise) < 1e-7 * abs(start.value)
        fell = rise <= 1e-4 * length * slope or (unclear and trial.slope <= -0.8 * slope)
        if fell and long and trial.slope > -10 * slope:  # over the wall
            long, best = trial, end
        elif fell:
            if not long or not long.slope > -10 * slope or trial.slope > 0.2 * slope:
                return Found(end, length if best is None else 0.0)
            short, best = trial, end
        elif unclear and -length * slope < 1e-15 * abs(start.value):
            break
        else:
            long = trial
        assert long
        length = _between(short, long)
    return Found(best, 0.0)


def _between(short: _Trial, long: _Trial) -> float:
    span, climb = long.length - short.length, long.rise - short.rise
    if not np.isfinite(climb + long.slope) or not long.slope > short.slope:
        return short.length + span / 2
    if short.length:  # where the two tangents cross
        share = (long.slope - climb / span) / (long.slope - short.slope)
        return short.length + span * min(0.999, max(0.001, share))
    lowest = -0.5 * span * short.slope / (climb - span * short.slope)  # of a parabola
    return span * min(0.5, max(0.1 if span == 1 else 0.03, lowest))
