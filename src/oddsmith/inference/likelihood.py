"""A fit's likelihood in free coordinates, where its information has an inverse.

The coordinates are the engine's parameters for the centred design, without aliased columns and
without the reference class. They run through the classes fastest.
"""

from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtri

from oddsmith.arrays import Array, Floats
from oddsmith.inference.engine import Piece, Setup
from oddsmith.solve import Problem, Solution
from oddsmith.solve.firth import Jeffreys
from oddsmith.solve.linear import Cholesky, centred_gradient, centred_parameters, uncentred
from oddsmith.solve.problem import Point
from oddsmith.solve.solver import working_on
from oddsmith.sources import Block, MemorySource


class Likelihood:
    """`columns` are the design's that are not aliased, and `classes` the predictors that vary."""

    def __init__(self, setup: Setup, solution: Solution, is_firth: bool) -> None:
        whole = setup.problem
        self.setup, self.is_firth, self.lead = setup, is_firth, whole.lead
        self.columns = np.delete(np.arange(whole.design.n_columns), solution.aliased)
        self._is_whole = not solution.aliased.size
        self.problem = whole.on(whole.source) if self._is_whole else whole.columns(self.columns)
        self.classes = np.arange(whole.shape[1])
        parameters = np.vstack(
            [solution.intercepts[: self.lead], solution.coefficients[self.columns]]
        )
        if len(self.classes) > 1:
            self.classes = np.delete(self.classes, setup.outcome.reference)
            parameters = parameters - parameters[:, [setup.outcome.reference]]
        self.parameters = parameters
        self._free = np.arange(parameters.size).reshape(parameters.shape)[:, self.classes].ravel()
        self.size = len(self._free)

    def on(self, rows: Block) -> Likelihood:
        """For the same rows, now in memory, without their aliased columns."""
        held = copy(self)
        for name in ("objective", "optimum"):
            vars(held).pop(name, None)
        held.problem = self.problem.on(MemorySource(rows))
        held.problem.centre = self.problem.centre
        return held

    def block_of(self, piece: Piece) -> Block:
        return piece.block if self._is_whole else piece.block.columns(self.columns)

    def sum[Sums: tuple[Any, ...]](
        self, function: Callable[[Piece, Block], Sums], work: float = np.inf
    ) -> Sums:
        """As `Setup.sum`, without the aliased columns."""
        if not self.setup.is_held:
            return self.setup.pieces.sum(lambda piece: function(piece, self.block_of(piece)))
        return self.problem.source.sum(partial(function, self.setup.pieces.whole("")), work)

    @property
    def gram_work(self) -> float:
        """The `work` of a sum whose result is a Gram matrix."""
        return self.problem.design.gram_cost() / self.problem.shape[0] ** 2

    @cached_property
    def objective(self) -> Problem:
        """What the fit minimised."""
        return Jeffreys(self.problem) if self.is_firth else self.problem

    @cached_property
    def optimum(self) -> Point:
        return self.objective.evaluate(self.parameters)

    def predictors(self, block: Block) -> Floats:
        """(rows, predictors) at the optimum, with any offset but without intercepts."""
        return block.predictors(self.parameters[self.lead :])

    def probabilities(self, predictors: Floats) -> Floats:
        intercepts = self.parameters[: self.lead] if self.lead else np.zeros((1, 1))
        return self.problem.family.probabilities(predictors, intercepts)

    def coordinates(self, parameters: Floats) -> Floats:
        return centred_parameters(parameters, self.problem.centre, self.lead).take(self._free)

    def to_parameters(self, coordinates: Floats) -> Floats:
        parameters = np.zeros(self.problem.shape)
        parameters.put(self._free, coordinates)
        return uncentred(parameters, self.problem.centre, self.lead)

    def gradient(self, gradient: Array) -> Floats:
        """The engine's gradient, in these coordinates."""
        return centred_gradient(gradient, self.problem.centre, self.lead).take(self._free)

    def root_at(self, parameters: Floats) -> Floats:
        """A matrix R for which R @ R.T is the inverse of the information there."""
        with working_on(self.problem):
            information = self.objective.hessian(parameters)[np.ix_(self._free, self._free)]
            lower = Cholesky(information, jitter=0.0).upper.T
            return np.asarray(np.triu(dtrtri(lower, lower=1, overwrite_c=1)[0].T))

    @cached_property
    def root(self) -> Floats:
        return self.root_at(self.parameters)

    @cached_property
    def inverse(self) -> Floats:
        """The model-based covariance."""
        return np.asarray(self.root @ self.root.T)

    def to_model(self, coordinates: Floats) -> Floats:
        """`Estimates.parameters`, flattened, for each column of coordinates."""
        lead, width = self.lead, len(self.classes)
        given = coordinates.reshape(-1, width, coordinates.shape[1]).swapaxes(0, 1)
        result = np.zeros((width, self.setup.problem.shape[0], coordinates.shape[1]))
        result[:, lead + self.setup.positions[self.columns]] = given[:, lead:]
        result[:, :lead] = given[:, :lead] - (self.problem.centre @ given[:, lead:])[:, None]
        if self.setup.outcome.family == "ordinal":
            result[:, :lead] *= -1
        return result.reshape(-1, coordinates.shape[1])
