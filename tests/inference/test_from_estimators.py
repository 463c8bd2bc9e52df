"""`estimator.inference` gives what `fit` gives."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import oddsmith
from oddsmith import (
    FirthLogisticRegression,
    LogisticRegression,
    LogisticRegressionCV,
    OddsmithError,
    OrdinalLogisticRegression,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
LATENT = X[:, 0] + RNG.logistic(size=200)
Y, GRADES = LATENT > 0, np.array(["low", "mid", "high"])[np.digitize(LATENT, [-1, 1])]
ORDER = ["low", "mid", "high"]


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (LogisticRegression(C=np.inf), Y, {}),
        (LogisticRegression(C=np.inf), GRADES, {}),
        (LogisticRegression(C=np.inf), np.digitize(LATENT, [-1, 1]), {}),
        (FirthLogisticRegression(), np.where(Y, "a", "B"), {"method": "firth", "event": "a"}),
        (OrdinalLogisticRegression(ORDER), GRADES, {"order": ORDER}),
    ],
)
def test_it_is_the_fit_of_a_formula(model, y, options):
    frame = pd.DataFrame(X, columns=["y", "blood `type`", "and"], index=np.arange(200) + 7)
    weight = np.arange(200) % 3
    result = model.fit(frame, y, weight).inference(frame, y, weight)
    rows = frame.assign(outcome=y, w=weight)
    expected = oddsmith.fit("outcome ~ .", rows, weights="w", **options)
    pd.testing.assert_frame_equal(result.coefficients(), expected.coefficients())
    pd.testing.assert_frame_equal(result.marginal_effects(), expected.marginal_effects())
    assert result.diagnostics().rows.index.equals(frame.index)


def test_sparse_rows_an_offset_and_clusters():
    model = LogisticRegression(C=np.inf, fit_intercept=False).fit(X, Y, offset=X[:, 1] ** 2)
    groups = [f"site {i // 4}" for i in range(200)]
    result = model.inference(sparse.csr_array(X), Y, offset=X[:, 1] ** 2, cluster=groups)
    assert result.coefficients()["term"].to_list() == ["x0", "x1", "x2"]
    np.testing.assert_allclose(result.coefficients()["estimate"], model.coef_[0], rtol=1e-5)
    assert "(50 clusters)" in result.summary()


def test_class_weights_are_sampling_weights():
    model = LogisticRegression(C=np.inf, class_weight={True: 100, False: 10}).fit(X, Y)
    rows = pd.DataFrame(X).add_prefix("x").assign(y=Y, w=np.where(Y, 10, 1))
    expected = oddsmith.fit("y ~ .", rows, sampling_weights="w").coefficients()["std_error"]
    np.testing.assert_allclose(model.inference(X, Y).coefficients()["std_error"], expected)


def test_refusals():
    for penalised in (
        LogisticRegression(),
        LogisticRegressionCV(Cs=2, use_legacy_attributes=False),
    ):
        with pytest.raises(OddsmithError, match="need C=inf"):
            penalised.fit(X, Y).inference(X, Y)
    with pytest.raises(NotFittedError):
        LogisticRegression(C=np.inf).inference(X, Y)
    model = LogisticRegression(C=np.inf).fit(X, Y)
    with pytest.raises(OddsmithError, match="not the fit to these rows"):
        model.inference(X[:100], Y[:100])
    with pytest.raises(OddsmithError, match="missing value"):
        model.inference(X, Y, cluster=[np.nan, *range(199)])
    with pytest.warns(oddsmith.SeparationWarning):
        model.fit(X, X[:, 0] > 0)
    with pytest.raises(oddsmith.SeparationError, match="Use FirthLogisticRegression"):
        model.inference(X, X[:, 0] > 0)
