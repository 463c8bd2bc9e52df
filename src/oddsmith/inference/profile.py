"""Profile-likelihood intervals, and the likelihood-ratio tests that they invert."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.inference.held import Held, LostError, likelihood_ratio, rough_objective
from oddsmith.inference.likelihood import Likelihood
from oddsmith.model.intervals import critical_value
from oddsmith.model.state import Profile
from oddsmith.progress import patient_bar
from oddsmith.solve import Problem
from oddsmith.solve.solver import working_on
from oddsmith.sources.sharded import ShardedSource

MOST_FOR_AUTO = 100  # parameters
MOST_WORK_FOR_AUTO = 50_000_000  # rows times squared parameters

_MOST_BYTES_TO_GATHER = 1 << 25
_MOST_STEPS = 60
_PRECISION = 3e-8  # in standard errors


def is_modest(n_rows: int, n_parameters: int) -> bool:
    """Whether Firth's profiles take so little time that they are worked out unasked."""
    return n_parameters <= MOST_FOR_AUTO and n_rows * n_parameters**2 <= MOST_WORK_FOR_AUTO


def profile(
    likelihood: Likelihood, combinations: Floats, level: float, shifts: Floats | None = None
) -> Profile:
    """For each row of `combinations` times the coordinates, plus its shift. A zero row gets NaN."""
    source = likelihood.problem.source
    if isinstance(source, ShardedSource) and source.n_bytes <= _MOST_BYTES_TO_GATHER:
        # Near separation a profile takes thousands of passes, which is too many rounds.
        return source.in_one_place(lambda x: profile(likelihood.on(x), combinations, level, shifts))
    z, results = critical_value(level), np.full((len(combinations), 3), np.nan)
    shifts = np.zeros(len(combinations)) if shifts is None else shifts
    with working_on(likelihood.problem), patient_bar("Profiling") as show:
        rough, origin = rough_objective(likelihood), likelihood.coordinates(likelihood.parameters)
        for i in np.flatnonzero(combinations.any(axis=1)):
            row, shift = combinations[i : i + 1], shifts[i]
            ends = [sign * _Search(likelihood, sign * row, z).end(rough) for sign in (-1, 1)]
            ratio = likelihood_ratio(likelihood, row, np.array([-shift]), rough)
            statistic = math.copysign(math.sqrt(ratio), row[0] @ origin + shift)
            results[i] = ends[0] + shift, ends[1] + shift, statistic
            show((i + 1) / len(combinations))
    return Profile(level, *results.T.copy())


class _Search:
    """For the upper end: Newton's method on the root of the likelihood ratio, which is near linear.

    Distances are from the estimate, in standard errors. Far from the end the held fits are rough.
    """

    def __init__(self, likelihood: Likelihood, row: Floats, z: float) -> None:
        self._error = math.sqrt((row @ likelihood.inverse @ row.T).item())
        self._held, self._z = Held(likelihood, row / self._error), z
        self._least = likelihood.optimum.loss
        self._position = likelihood.coordinates(likelihood.parameters)
        self._estimate = self._held.constraints @ self._position

    def end(self, rough: Problem | None) -> float:
        try:
            if rough is None:
                distance = self._find(self._z, 1e-3, _PRECISION, None)
            else:
                distance = self._find(self._z, 1e-4, 100 * _PRECISION, rough)
                distance = self._find(distance, 1e-3, _PRECISION, None)
        except LostError:
            return math.nan
        return float((self._estimate[0] + distance) * self._error)

    def _find(
        self, distance: float, slack: float, precision: float, objective: Problem | None
    ) -> float:
        held, z, loss = self._held, self._z, self._least
        inside, outside = 0.0, math.inf
        for _ in range(_MOST_STEPS):
            target, ceiling = self._estimate + distance, loss + z**2 + 1
            fitted = held.move(self._position, target, slack, ceiling, objective)
            self._position, loss = fitted.coordinates, fitted.loss
            distance = (held.constraints @ self._position - self._estimate).item()
            root = math.sqrt(max(2 * (loss - self._least), 1e-300))
            slope = float(fitted.slopes[0]) / root
            step = (z - root) / slope if slope > 0 else math.inf
            # How far the root is from a straight line, and so how wrong the two models may be.
            bend = min(1.0, 0.01 + abs(slope * distance / root - 1) + abs(root / distance - 1))
            if bend * (step**2 + fitted.gain) < precision:
                if (better := held.lower_valley(fitted)) is None:
                    return distance + step
                self._position, outside = better, math.inf
                continue
            if root < z:
                # Firth's objective can have several valleys, so an end can prove to lie further.
                inside, outside = distance, outside if distance < 0.999 * outside else math.inf
            elif (root - z) * root > 10 * fitted.gain:
                inside, outside = inside * (inside < 0.999 * distance), distance
            if inside < distance + step < min(outside, 4 * distance):
                distance += step
            else:
                distance = min(4 * distance, (inside + outside) / 2)
            slack = max(precision / 2, min(slack, step**4 / 100))
        raise LostError
