"""The drop-in for scikit-learn's LogisticRegression."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design import Design
from oddsmith.estimators.arguments import effective_C, effective_l1_ratio, make_penalty
from oddsmith.estimators.base import Training, UnorderedModel
from oddsmith.estimators.findings import warn
from oddsmith.solve import Options, Problem, Solution, solve


class LogisticRegression(UnorderedModel):
    """Binary or multinomial logistic regression, with a ridge, lasso or elastic-net penalty.

    Minimises ``C * sum(weight * loss) + (1 - l1_ratio) / 2 * |w|**2 + l1_ratio * |w|_1`` to within
    a relative 1e-8 (1e-6 for float32), whatever the units of the columns.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        If given, it overrules `l1_ratio`, and None overrules `alpha` and `C`.
    alpha : float, default=1.0
        The penalty's strength, ``1 / C``. Give this or `C`.
    C : float, default=1.0
        The inverse of the penalty's strength. ``numpy.inf`` gives maximum likelihood.
    l1_ratio : float, default=0.0
        0 is ridge, 1 is the lasso, and anything between is the elastic net.
    tol : float, default=1e-4
        A smaller value asks for coefficients of about that accuracy. A larger one has no effect.
    fit_intercept : bool, default=True
        The intercept is never penalised.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows.
    max_iter : int, default=100
        How often the curvature may be measured. Each such iteration can take many steps.
    verbose : int, default=0
        If not 0, show progress on a terminal.
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    penalty_factor : array-like of shape (n_features,), optional
        Multiplies each column's penalty. 0 leaves the column free.
    bounds : (lower, upper), optional
        Limits on the coefficients of a binary model: numbers, or one for each column, with None
        for no limit. A list of one pair for each column works too.
    solver, dual, intercept_scaling, random_state, n_jobs
        Accepted as in scikit-learn. They never change the answer.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted. A binary model gives the log-odds of the second.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : ndarray of shape (1,)
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Warns
    -----
    SeparationWarning
        If unpenalised columns separate a class, so that no optimum exists.
    AliasWarning
        If unpenalised columns depend on earlier ones.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = 1.0,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.penalty_factor = penalty_factor
        self.bounds = bounds

    def _solve(self, problem: Problem, options: Options) -> Solution:
        C = effective_C(self.alpha, self.C)
        if self.penalty is None and C not in (1.0, np.inf):
            warn("Setting penalty=None will ignore the C and l1_ratio parameters")
        C = np.inf if self.penalty is None else C
        l1_ratio = effective_l1_ratio(self.penalty, self.l1_ratio)
        penalty = make_penalty(C, l1_ratio, self.penalty_factor, self.bounds, problem)
        return solve(problem, penalty, options, self._last_fit(problem))

    def _last_fit(self, problem: Problem) -> Floats | None:
        if not self.warm_start or getattr(self, "coef_", None) is None:
            return None
        coefficients = self._coefficients().T
        if coefficients.shape != (problem.design.n_columns, problem.shape[1]):
            return None
        parameters = np.zeros(problem.shape)
        parameters[: problem.lead] = getattr(self, "intercept_", 0.0)
        parameters[problem.lead :] = coefficients
        return parameters

    def _adopt(self, training: Training, solution: Solution) -> None:
        super()._adopt(training, solution)
        if training.float32 and self._survives_rounding(training.problem.design):
            self.coef_ = self.coef_.astype(np.float32)
            self.intercept_ = self.intercept_.astype(np.float32)

    def _survives_rounding(self, design: Design) -> bool:
        """Not if large terms cancel, as they do with years: rounding would show in predictions."""
        terms = abs(self.coef_) @ abs(design.centre()) if design.n_dense else 0.0
        return bool(np.max(terms) < 1000 and abs(self.intercept_).max() < 100)
