import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import oddsmith
from oddsmith.learn import LogisticRegressionGD, plot_losses


@pytest.fixture
def headless_pyplot():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.usefixtures("headless_pyplot")
def test_plots_go_to_the_current_axes_by_default():
    _, second = pyplot.subplots(1, 2)[1]
    assert plot_losses([3, 2, 1]) is second


@pytest.mark.parametrize("seed", range(3))
def test_gradient_descent_arrives_where_the_engine_does(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 4))
    y = X @ rng.normal(size=4) + 0.5 + rng.logistic(size=200) > 0
    descent = LogisticRegressionGD(eta=2, n_iter=3000).fit(X, y)
    engine = oddsmith.LogisticRegression(C=np.inf).fit(X, y)
    assert_allclose(descent.w_, engine.coef_[0], rtol=0, atol=1e-6)
    assert_allclose(descent.b_, engine.intercept_[0], rtol=0, atol=1e-6)
    assert_allclose(descent.predict_proba(X), engine.predict_proba(X), rtol=0, atol=1e-6)
