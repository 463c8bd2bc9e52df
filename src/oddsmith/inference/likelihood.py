"""A fit's likelihood in free coordinates, where its information has an inverse.

The coordinates are the engine's parameters for the centred design, without aliased columns and
without the reference class. They run through the classes fastest.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.arrays import Array, Floats
from oddsmith.inference.engine import Piece, Setup
from oddsmith.solve import Problem, Solution
from oddsmith.solve.firth import Jeffreys
from oddsmith.solve.linear import Cholesky, centred_gradient, uncentred
from oddsmith.solve.problem import Point
from oddsmith.sources import Block
from oddsmith.sources.base import Sums
from oddsmith.threads import single_threaded_blas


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
        self.size = len(parameters) * len(self.classes)

    def block_of(self, piece: Piece) -> Block:
        return piece.block if self._is_whole else piece.block.columns(self.columns)

    def sum(self, function: Callable[[Piece, Block], Sums], work: float = np.inf) -> Sums:
        """As `Setup.sum`, without the aliased columns."""
        if not self.setup.is_held:
            return self.setup.pieces.sum(lambda piece: function(piece, self.block_of(piece)))
        return self.problem.source.sum(partial(function, self.setup.pieces.whole("")), work)

    @cached_property
    def objective(self) -> Problem:
        """What the fit minimised."""
        return Jeffreys(self.problem) if self.is_firth else self.problem

    @cached_property
    def optimum(self) -> Point:
        return self.objective.evaluate(self.parameters)

    def coordinates(self, parameters: Floats) -> Floats:
        centred = uncentred(parameters.copy(), -self.problem.centre, self.lead)
        return np.asarray(centred[:, self.classes].ravel())

    def to_parameters(self, coordinates: Floats) -> Floats:
        parameters = np.zeros(self.problem.shape)
        parameters[:, self.classes] = coordinates.reshape(len(parameters), -1)
        return uncentred(parameters, self.problem.centre, self.lead)

    def gradient(self, gradient: Array) -> Floats:
        """The engine's gradient, in these coordinates."""
        return centred_gradient(gradient, self.problem.centre, self.lead)[:, self.classes].ravel()

    def root_at(self, parameters: Floats) -> Floats:
        """A matrix R for which R @ R.T is the inverse of the information there."""
        width = self.problem.shape[1]
        free = (np.arange(len(parameters))[:, None] * width + self.classes).ravel()
        with single_threaded_blas():
            information = self.objective.hessian(parameters)[np.ix_(free, free)]
            upper = Cholesky(information, 0.0, jitter=0.0).upper
            return np.asarray(solve_triangular(upper, np.eye(self.size), check_finite=False))

    @cached_property
    def root(self) -> Floats:
        return self.root_at(self.parameters)

    @cached_property
    def inverse(self) -> Floats:
        """The model-based covariance."""
        return np.asarray(self.root @ self.root.T)

    @cached_property
    def to_model(self) -> Floats:
        """The matrix that gives `Estimates.parameters`, flattened, from the coordinates."""
        lead, width = self.lead, len(self.classes)
        by_row = np.zeros((self.setup.problem.shape[0], self.problem.shape[0]))
        places = np.concatenate([np.arange(lead), lead + self.setup.positions[self.columns]])
        by_row[places, np.arange(len(places))] = 1.0
        by_row[:lead, lead:] = -self.problem.centre
        if self.setup.outcome.family == "ordinal":
            by_row[:lead] *= -1
        return np.asarray(np.einsum("ij,kl->kijl", by_row, np.eye(width)).reshape(-1, self.size))
