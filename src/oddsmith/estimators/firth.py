"""Firth's bias-reduced logistic regression."""

from typing import Any

from oddsmith.estimators.base import UnorderedModel
from oddsmith.solve import Options, Problem, Solution, solve_firth


class FirthLogisticRegression(UnorderedModel):
    """Binary or multinomial logistic regression by Firth's method.

    Maximises the log-likelihood plus half the log-determinant of the information. The estimates
    are finite on separated data, and less biased than maximum likelihood on small samples.

    Parameters
    ----------
    fit_intercept, class_weight, tol, max_iter, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_
        As in `LogisticRegression`. With more than two classes, each column of `coef_` sums to
        zero: subtract one class's row to get contrasts with that class.
    """

    _method = "firth"

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        verbose: int = 0,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _solve(self, problem: Problem, options: Options) -> Solution:
        return solve_firth(problem, options)
