"""What a fit returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve.aliases import NONE
from oddsmith.solve.descent import Outcome, Status
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import Problem
from oddsmith.solve.separation import Separation


@dataclass(frozen=True)
class Solution:
    """`loss` is the weighted negative log-likelihood. Aliased columns have zero coefficients."""

    intercepts: Floats  # (intercepts, predictors); zeros if the model has none
    coefficients: Floats  # (columns, predictors)
    loss: float
    status: Status
    iterations: int
    aliased: Array = field(default_factory=lambda: NONE)
    separation: tuple[Separation, ...] = ()

    @classmethod
    def of(
        cls,
        problem: Problem,
        terms: Terms,
        outcome: Outcome,
        aliased: Array = NONE,
        separation: Sequence[Separation] = (),
    ) -> Solution:
        parameters, lead = np.where(terms.pinned()[:, None], 0.0, outcome.parameters), problem.lead
        loss = outcome.objective - terms.add_to(np.zeros(problem.shape), parameters)
        if problem.shape[1] > 1:
            fix_flat_directions(parameters, terms)
        intercepts = parameters[:lead] if lead else np.zeros((1, problem.shape[1]))
        return cls(
            intercepts,
            parameters[lead:],
            loss,
            outcome.status,
            outcome.iterations,
            aliased,
            tuple(separation),
        )

    def parameters(self, lead: int) -> Floats:
        return np.concatenate((self.intercepts[:lead], self.coefficients))

    def widened(self, problem: Problem) -> Solution:
        """For a problem with weightless classes, from the solution of its restriction."""
        present, lead = problem.totals > 0, len(self.intercepts)
        parameters = problem.family.widen(self.parameters(lead), lead, present)
        lead, labels = problem.family.n_intercepts, np.flatnonzero(present)
        separation = tuple(
            replace(found, classes=tuple(labels[list(found.classes)].tolist()))
            for found in self.separation
        )
        return replace(
            self,
            intercepts=parameters[:lead],
            coefficients=parameters[lead:],
            separation=separation,
        )


def fix_flat_directions(parameters: Floats, terms: Terms) -> None:
    """A number added to every class's coefficient changes no probability, so choose one."""
    if not terms.kinks:
        parameters -= parameters.mean(axis=1, keepdims=True)
        return
    lasso, ridge = terms.kinks.lasso[:, 0], terms.ridge[:, 0]
    smooth = np.flatnonzero(lasso == 0)
    parameters[smooth] -= parameters[smooth].mean(axis=1, keepdims=True)
    pure = np.flatnonzero((lasso > 0) & (ridge == 0) & parameters.any(axis=1))
    parameters[pure] -= np.median(parameters[pure], axis=1, keepdims=True)
    # Under the elastic net the best shift is a median too (Li and Osher 2009).
    mixed = np.flatnonzero((lasso > 0) & (ridge > 0) & parameters.any(axis=1))
    rows, imbalance = parameters[mixed], np.linspace(-1, 1, parameters.shape[1] + 1)
    stationary = rows.mean(axis=1, keepdims=True) + np.outer(lasso[mixed] / ridge[mixed], imbalance)
    parameters[mixed] -= np.median(np.hstack((rows, stationary)), axis=1, keepdims=True)
