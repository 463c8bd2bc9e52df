"""Seeded data, and the three likelihoods in plain NumPy to hold fitted estimators to."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.special import expit, softmax
from threadpoolctl import threadpool_limits

from oddsmith import (
    FirthLogisticRegression,
    LogisticRegression,
    LogisticRegressionCV,
    OrdinalLogisticRegression,
)

FAMILIES = ["binary", "multinomial", "ordinal"]
ESTIMATORS = [
    LogisticRegression,
    LogisticRegressionCV,
    FirthLogisticRegression,
    OrdinalLogisticRegression,
]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "sparse": sparse.csr_array,
}


def estimator(family, C=np.inf, **arguments):
    kind = OrdinalLogisticRegression if family == "ordinal" else LogisticRegression
    return kind(C=C, **arguments)


def draw_outcome(family, predictor, rng):
    if family == "multinomial":
        scores = np.outer(predictor, [-1.0, 0.4, 0.6]) + np.array([0.5, -0.5, 0.0])
        return np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    cuts = [-1.0, 0.3, 1.5] if family == "ordinal" else [0.5]
    return np.digitize(predictor + rng.logistic(size=len(predictor)), cuts)


def draw(family, rows=300, columns=4, seed=0, correlation=0.5):
    """Standard normal columns, of which the first five matter."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(rows, columns))
    X += np.sqrt(correlation) * rng.normal(size=(rows, 1))
    slopes = np.array([1.0, -0.8, 0.7, -0.6, 0.9])[:columns]
    return X, draw_outcome(family, X[:, :5] @ slopes, rng)


def parameters(model):
    """Intercepts and coefficients in one float64 vector."""
    return np.concatenate([model.intercept_, model.coef_.ravel()]).astype(np.float64)


def assert_same_fit(model, expected, tolerance=1e-6):
    assert_allclose(parameters(model), parameters(expected), rtol=tolerance, atol=tolerance)


def likelihood(family, intercepts, coef, X, y, weight=1.0, offset=0.0):
    """The negative log-likelihood, and its gradients in the intercepts and in the coefficients."""
    weight, predictor = np.broadcast_to(weight, len(y)), X @ coef.T + offset
    if family == "multinomial":
        scores = np.ascontiguousarray((predictor + intercepts).T)  # NumPy is slow on short rows
        probabilities, is_own = softmax(scores, axis=0), y == np.arange(len(coef))[:, None]
        slopes = weight * (probabilities - is_own)
        return (
            -weight @ np.log((probabilities * is_own).sum(axis=0)),
            slopes.sum(axis=1),
            slopes @ X,
        )
    # Two classes are the ordinal model with one threshold.
    cuts = np.concatenate([[np.inf], intercepts, [-np.inf]])
    reach, exceed = expit(predictor[:, 0] + cuts[y]), expit(predictor[:, 0] + cuts[y + 1])
    own = np.maximum(reach - exceed, 1e-300)
    lower, upper = -weight * reach * (1 - reach) / own, weight * exceed * (1 - exceed) / own
    by_cut = np.bincount(y, lower, len(cuts)) + np.bincount(y + 1, upper, len(cuts))
    return -weight @ np.log(own), by_cut[1:-1], (X.T @ (lower + upper))[None]


def maximum_likelihood(family, X, y, weight=1.0, C=np.inf):
    """Intercepts and coefficients by SciPy's BFGS, for columns of ordinary size."""
    width = y.max() + 1 if family == "multinomial" else 1
    start = np.zeros(width) if width > 1 else np.linspace(1, -1, y.max())
    total = np.broadcast_to(weight, len(y)).sum()

    def split(vector):
        return vector[: len(start)], vector[len(start) :].reshape(width, -1)

    def objective(vector):
        intercepts, coef = split(vector)
        loss, by_intercept, by_coef = likelihood(family, intercepts, coef, X, y, weight)
        gradient = np.concatenate([by_intercept, (by_coef + coef / C).ravel()])
        return (loss + (coef**2).sum() / (2 * C)) / total, gradient / total

    first = np.concatenate([start, np.zeros(width * X.shape[1])])
    with threadpool_limits(1):  # BLAS's threads only slow such narrow products
        found = optimize.minimize(objective, first, jac=True, method="BFGS", options={"gtol": 1e-8})
    assert abs(found.jac).max() < 1e-7
    return split(found.x)


def kkt_violation(family, model, X, y, weight=1.0, offset=0.0):
    """The steepest feasible slope of the objective, for each unit of weight. Zero at the optimum.

    A coefficient counts as at zero, or at a bound, only if it is exactly there.
    """
    coef = model.coef_.astype(np.float64)
    _, by_intercept, slope = likelihood(family, model.intercept_, coef, X, y, weight, offset)
    factor = (1.0 if model.penalty_factor is None else model.penalty_factor) / model.C
    slope, lasso = slope + factor * (1 - model.l1_ratio) * coef, factor * model.l1_ratio
    lower, upper = model.bounds or (-np.inf, np.inf)
    assert ((lower <= coef) & (coef <= upper)).all()
    upward = -(slope + np.where(coef >= 0, lasso, -lasso)) * (coef < upper)
    downward = (slope + np.where(coef > 0, lasso, -lasso)) * (coef > lower)
    worst = max(upward.max(), downward.max(), abs(by_intercept).max() * model.fit_intercept)
    return worst / np.broadcast_to(weight, len(y)).sum()
