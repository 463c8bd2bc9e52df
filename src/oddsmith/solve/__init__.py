"""Fitting: one loop, one line search and one stopping test, for every family and design.

    problem = Problem(MemorySource(Block(design, outcome)), Binary(), intercept=True)
    solution = solve(problem, Penalty(C=1.0), Options(tolerance=1e-14))

Look at `solution.status`, `.aliased` and `.separation` before using a solution. `covariance` gives
its standard errors, and `solve_firth` a finite answer on separated data. To choose a penalty, pass
`default_Cs` and some `folds` to `cross_validate`, and its negated losses to `best_penalty`.
NaN or infinity in the design raises `NotFiniteError`.
"""

from oddsmith.solve.covariance import covariance
from oddsmith.solve.descent import Status
from oddsmith.solve.firth import solve_firth
from oddsmith.solve.paths import best_penalty, cross_validate, default_Cs
from oddsmith.solve.penalty import Penalty
from oddsmith.solve.problem import Problem
from oddsmith.solve.separation import Separation
from oddsmith.solve.solution import Solution
from oddsmith.solve.solver import Options, solve, solve_path
from oddsmith.solve.start import NotFiniteError

__all__ = [
    "NotFiniteError",
    "Options",
    "Penalty",
    "Problem",
    "Separation",
    "Solution",
    "Status",
    "best_penalty",
    "covariance",
    "cross_validate",
    "default_Cs",
    "solve",
    "solve_firth",
    "solve_path",
]
