"""Coefficients along a sequence of penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.estimators.arguments import check_arguments, make_penalty
from oddsmith.estimators.base import Attempt
from oddsmith.estimators.findings import Finding, findings_of, warn_once_each
from oddsmith.estimators.logistic import LogisticRegression
from oddsmith.progress import progress_bar
from oddsmith.solve import default_Cs, solve_path


@dataclass(frozen=True)
class Path:
    """The fits of `logistic_path`, one for each of `Cs`.

    Attributes
    ----------
    Cs : ndarray of shape (n_Cs,)
    coefs : ndarray of shape (n_Cs, n_features), or (n_Cs, n_classes, n_features) beyond two classes
    intercepts : ndarray of shape (n_Cs,), or (n_Cs, n_classes)
    classes : ndarray of shape (n_classes,)
    """

    Cs: Floats
    coefs: Floats
    intercepts: Floats
    classes: Array


def logistic_path(
    X: Any,
    y: Any,
    Cs: Any = 100,
    l1_ratio: float = 1.0,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    fit_intercept: bool = True,
    class_weight: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    tol: float = 1e-4,
    max_iter: int = 100,
    verbose: int = 0,
) -> Path:
    """Fit `LogisticRegression` at many values of `C`, each from where the last one ended.

    Parameters
    ----------
    Cs : int or array-like, default=100
        The values, in any order, or how many to take. They then rise geometrically from the last
        `C` at which the model is empty to 10,000 times that, or 100 times if there are no more
        rows than columns.
    X, y, l1_ratio, sample_weight, offset, fit_intercept, class_weight, penalty_factor, bounds, \
tol, max_iter, verbose
        As in `LogisticRegression` and its `fit`.
    """
    shared: dict[str, Any] = {
        "fit_intercept": fit_intercept,
        "class_weight": class_weight,
        "tol": tol,
        "max_iter": max_iter,
    }
    check_arguments("logistic_path", {"Cs": Cs, "l1_ratio": l1_ratio, **shared})
    model = LogisticRegression(**shared)
    with Attempt(model), progress_bar("Fitting the path", verbose) as show:
        training = model._read(X, y, sample_weight, offset)
        problem = training.problem
        penalty = make_penalty(1.0, l1_ratio or 0.0, penalty_factor, bounds, problem)
        values = default_Cs(problem, penalty, Cs) if np.ndim(Cs) == 0 else np.array(Cs, np.float64)
        coefs = np.empty((len(values), problem.shape[1], problem.design.n_columns))
        intercepts = np.empty(coefs.shape[:2])
        order = np.argsort(values, kind="stable")
        findings: list[Finding] = []
        penalties = [penalty.at(C) for C in values[order]]
        for done, fit in enumerate(solve_path(problem, penalties, model._options(training))):
            coefs[order[done]], intercepts[order[done]] = fit.coefficients.T, fit.intercepts[0]
            findings += findings_of(model, fit, model.classes_)
            show((done + 1) / len(values))
    warn_once_each(findings)
    if problem.shape[1] == 1:
        coefs, intercepts = coefs[:, 0], intercepts[:, 0]
    return Path(values, coefs, intercepts, model.classes_)
