"""Common factors of dense columns, and empty sparse ones."""

import numpy as np
import pytest
from engine_reference import Example, best_objective
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression as Reference

from oddsmith import LogisticRegression, OddsmithError, logistic_path
from oddsmith.families import Binary, Multinomial, Ordinal
from oddsmith.solve import Penalty, Problem, solve


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("family", [Binary(), Multinomial(3), Ordinal(3)])
def test_common_factors_cost_few_passes(monkeypatch, family, intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 1200)) + rng.normal(size=(700, 5)) @ rng.normal(size=(5, 1200))
    y = np.digitize(X[:, 0] + rng.logistic(size=700), [0, 2][: family.n_classes - 1])
    intercept = intercept or isinstance(family, Ordinal)
    example = Example(X, y, family, rng.uniform(1, 2, 700), None, intercept, Penalty(0.01))
    passes, evaluate = [], Problem.evaluate
    monkeypatch.setattr(Problem, "evaluate", lambda *given: passes.append(1) or evaluate(*given))
    parameters = solve(example.problem(), example.penalty).parameters(example.lead)
    assert len(passes) < 35  # a diagonal alone takes about 100
    assert example.objective(parameters) < (1 + 1e-8) * best_objective(example, parameters)


def hashed(n_classes):
    """Rows whose entries lie in every 50th of 5,000 columns, those columns alone, and labels."""
    rng = np.random.default_rng(0)
    narrow = rng.poisson(0.3, (120, 100)).astype(float)
    X = sparse.csr_array(narrow)
    wide = sparse.csr_array((X.data, 50 * X.indices + 7, X.indptr), (120, 5000))
    return wide, narrow, (narrow[:, :3].sum(axis=1) + (rng.random(120) < 0.1)) % n_classes


@pytest.mark.parametrize("n_classes", [2, 3])
def test_empty_columns_get_zero_and_leave_the_rest_alone(n_classes):
    X, narrow, y = hashed(n_classes)
    factor = np.linspace(0.5, 2, 5000)
    wanted = Reference(solver="newton-cholesky", tol=1e-12).fit(narrow / factor[7::50] ** 0.5, y)
    model = LogisticRegression(C=0.1, penalty_factor=factor, tol=1e-7, warm_start=True).fit(X, y)
    model.set_params(C=1.0).fit(X, y)
    assert np.count_nonzero(model.coef_) == wanted.coef_.size
    assert_allclose(model.coef_[:, 7::50] * factor[7::50] ** 0.5, wanted.coef_, atol=1e-6)


def test_a_lasso_path_is_that_of_the_occupied_columns():
    X, narrow, y = hashed(2)
    got, wanted = (logistic_path(each, y, Cs=[0.3, 1.0]) for each in (X, narrow))
    assert_allclose(got.coefs[:, 7::50], wanted.coefs, atol=1e-3)


def test_a_bound_moves_an_empty_columns_coefficient():
    X, _, y = hashed(2)
    assert LogisticRegression(bounds=(0.01, None)).fit(X, y).coef_[0, 0] == 0.01


def test_a_bad_value_is_named_by_its_place_among_all_columns():
    X, _, y = hashed(2)
    X.data[3] = np.nan
    with pytest.raises(OddsmithError, match=f"row 0, column {X.indices[3]} "):
        LogisticRegression().fit(X, y)
