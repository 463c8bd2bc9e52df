"""Ridge fits with far more columns than rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression as Reference

from oddsmith import LogisticRegression
from oddsmith.solve.row_space import RowSpace


@pytest.fixture
def reductions(monkeypatch):
    made, of = [], RowSpace.of
    monkeypatch.setattr(RowSpace, "of", lambda *a, **k: made.append(of(*a, **k)) or made[-1])
    return made


def data(n_classes):
    rng = np.random.default_rng(n_classes)
    return rng.normal(3, 1, (40, 150)), np.arange(40) % n_classes, rng.integers(0, 4, 40)


def reference(X, y, weight, **options):
    return Reference(solver="newton-cholesky", tol=1e-12, **options).fit(X, y, weight)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_fit_in_the_rows_span_is_scikit_learns(reductions, n_classes, fit_intercept):
    X, y, weight = data(n_classes)
    factor = np.linspace(0.5, 2, X.shape[1])
    got = LogisticRegression(fit_intercept=fit_intercept, penalty_factor=factor).fit(X, y, weight)
    wanted = reference(X / factor**0.5, y, weight, fit_intercept=fit_intercept)
    assert reductions[0] is not None
    assert_allclose(got.coef_ * factor**0.5, wanted.coef_, atol=1e-6)
    assert_allclose(got.intercept_, wanted.intercept_, atol=1e-5)


@pytest.mark.parametrize("swamps", [False, True])
@pytest.mark.parametrize("repeats", [False, True])
def test_rows_that_rounding_cannot_tell_apart(reductions, repeats, swamps):
    X, y, weight = data(2)
    X[1] = X[0] if repeats else X[1]
    X[:, 70] *= 3e4 if swamps else 1
    got = LogisticRegression(tol=1e-7).fit(X, y, weight)
    assert (reductions == [None]) == (repeats and not swamps)
    assert_allclose(got.predict_proba(X), reference(X, y, weight).predict_proba(X), atol=1e-6)
