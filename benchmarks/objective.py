"""Each task's objective in plain float64 NumPy, by which every contender's answer is judged."""

import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp

from benchmarks.cases import CV_CS, cv_folds, path_Cs


def evaluate(case, X, y, answer):
    """The objective of each model in ``answer``, a pair of coefficients and intercepts."""
    if case.task == "help":
        return []
    X = encode(X) if case.task == "categories" else X.astype(float, copy=False)
    coef, intercept = (np.asarray(part, float) for part in answer)
    return np.ravel(OBJECTIVES[case.task](X, y, coef, intercept, case.C)).tolist()


def gap(objective, best):
    """The largest relative excess of a model's objective over the best one known."""
    return float(np.max((np.array(objective) - best) / np.abs(best))) if best else 0.0


def encode(frame):
    """Standardised numeric columns, then an indicator for every level in sorted order."""
    numbers = frame.select_dtypes("number")
    blocks = [sparse.csr_matrix((numbers - numbers.mean()) / numbers.std(ddof=0))]
    for column in frame.columns.drop(numbers.columns):
        codes, _ = frame[column].factorize(sort=True)
        blocks.append(sparse.csr_matrix((np.ones(len(codes)), (np.arange(len(codes)), codes))))
    return sparse.hstack(blocks, format="csr")


def _binary_losses(X, y, coefs, intercepts):
    """The summed log loss of each row of ``coefs``."""
    predictor = X @ np.atleast_2d(coefs).T + intercepts
    return np.logaddexp(0, (1 - 2 * y)[:, None] * predictor).sum(axis=0)


def _loss(X, y, coef, intercept):
    if y.max() == 1:
        return _binary_losses(X, y, coef.ravel(), intercept.ravel())
    predictor = X @ coef.T + intercept
    return (logsumexp(predictor, axis=1) - predictor[np.arange(len(y)), y]).sum()


def _ridge(X, y, coef, intercept, C):
    return _loss(X, y, coef, intercept) + (coef**2).sum() / (2 * C)


def _lasso(X, y, coef, intercept, C):
    return _loss(X, y, coef, intercept) + np.abs(coef).sum() / C


def _path(X, y, coefs, intercepts, _):
    coefs = coefs.reshape(-1, X.shape[1])
    penalties = np.abs(coefs).sum(axis=1) / path_Cs(X, y)
    return _binary_losses(X, y, coefs, intercepts.ravel()) + penalties


def _folds(X, y, coefs, intercepts, _):
    return [
        _binary_losses(X[train], y[train], coef, intercept) + (coef**2).sum(axis=1) / (2 * CV_CS)
        for (train, _), coef, intercept in zip(cv_folds(y), coefs, intercepts, strict=True)
    ]


def _ordinal(X, y, coef, thresholds, _):
    cuts, predictor = np.r_[-np.inf, thresholds, np.inf], X @ coef.ravel()
    return -np.log(expit(cuts[y + 1] - predictor) - expit(cuts[y] - predictor)).sum()


def _firth(X, y, coef, intercept, _):
    risk = expit(X @ coef.ravel() + intercept)
    design = np.c_[X, np.ones(len(y))]
    information = design.T @ (design * (risk * (1 - risk))[:, None])
    return _loss(X, y, coef, intercept) - np.linalg.slogdet(information)[1] / 2


OBJECTIVES = {
    "ridge": _ridge,
    "lasso": _lasso,
    "path": _path,
    "cv": _folds,
    "ordinal": _ordinal,
    "firth": _firth,
    "categories": _ridge,
    "table": _ridge,
    "command": _ridge,
}
