import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import oddsmith
from oddsmith.learn import LogisticRegressionGD, plot_losses

PAGE = Path(__file__).parents[2] / "docs" / "learn.md"
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture
def headless_pyplot():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.usefixtures("headless_pyplot")
def test_the_examples_print_what_the_page_shows(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    examples = EXAMPLE.findall(PAGE.read_text(encoding="utf-8"))
    assert examples
    namespace = {}
    for code, shown in examples:
        exec(code, namespace)
        assert capsys.readouterr().out == shown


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
