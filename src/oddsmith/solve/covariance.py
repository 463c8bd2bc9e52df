"""The inverse of the information."""

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve.linear import Cholesky
from oddsmith.solve.problem import Problem
from oddsmith.solve.solution import Solution
from oddsmith.solve.solver import working_on


def estimable(problem: Problem, aliased: Array, reference: int = 0) -> Array:
    """A mask, shaped like the parameters, that leaves out aliased columns and a reference class."""
    mask = np.ones(problem.shape, bool)
    mask[problem.lead + aliased] = False
    if problem.shape[1] > 1:
        mask[:, reference] = False
    return mask


def invert(information: Floats, mask: Array) -> tuple[Floats, float]:
    """The inverse of the masked block, with zeros around it, and that block's log-determinant."""
    if mask.all():
        factor = Cholesky(information, jitter=0.0)
        return factor.solve(np.eye(len(information))), factor.log_determinant()
    block = np.ix_(mask.ravel(), mask.ravel())
    inverse = np.zeros_like(information)
    inverse[block], log_determinant = invert(information[block], mask[mask])
    return inverse, log_determinant


def covariance(problem: Problem, solution: Solution, reference: int = 0) -> Floats:
    """The model-based covariance of the flattened parameters, NaN for aliased columns.

    For a multinomial model it is that of each class's parameters less the `reference` class's.
    """
    lead, (rows, width) = problem.lead, problem.shape
    with working_on(problem):
        information = problem.hessian(solution.parameters(lead))
        inverse = invert(information, estimable(problem, solution.aliased, reference))[0]
    blocks = inverse.reshape(rows, width, rows, width)
    for side in (blocks, blocks.transpose(2, 3, 0, 1)):
        side[:lead] -= np.einsum("j,jkml->kml", problem.centre, side[lead:])
    blocks[lead + solution.aliased] = blocks[:, :, lead + solution.aliased] = np.nan
    return np.asarray((inverse + inverse.T) / 2)
