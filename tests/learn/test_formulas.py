import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_expit
from sklearn.metrics import log_loss

from oddsmith import OddsmithError
from oddsmith.learn import cross_entropy, logit, odds, sigmoid


def test_odds_and_logit():
    assert_allclose(odds([0, 0.2, 0.5, 0.75, 1]), [0, 0.25, 1, 3, np.inf])
    assert_allclose(logit([0, 0.5, 0.75, 1]), [-np.inf, 0, math.log(3), np.inf])


def test_sigmoid_matches_scipy_at_any_size_without_a_floating_point_error():
    z = np.r_[-np.inf, -1e308, -1000, np.linspace(-700, 700, 999), 1000, 1e308, np.inf]
    with np.errstate(all="raise"):
        a = sigmoid(z)
    assert_allclose(a, expit(z), rtol=1e-14)


def test_sigmoid_undoes_logit():
    p = np.random.default_rng(0).random((3, 50))
    assert_allclose(sigmoid(logit(p)), p, rtol=1e-13)


@pytest.mark.parametrize("function", [sigmoid, odds, logit])
def test_a_number_gives_a_number(function):
    assert isinstance(function(0.25), float)


def test_small_integers_do_not_wrap_around():
    assert_array_equal(sigmoid(np.array([0, 200], dtype=np.uint8)), [0.5, 1])


def test_cross_entropy_matches_scikit_learn_in_rows_and_columns():
    rng = np.random.default_rng(1)
    y, a = rng.integers(2, size=40), rng.random(40)
    assert cross_entropy(y, a) == pytest.approx(log_loss(y, a), rel=1e-13)
    assert cross_entropy(y[:, None], a[None]) == pytest.approx(log_loss(y, a), rel=1e-13)


def test_cross_entropy_of_certain_predictions():
    assert repr(cross_entropy([0, 1], [0, 1])) == "0.0"
    assert cross_entropy([0, 1], [1, 1]) == math.inf


@pytest.mark.parametrize("z", [0, 1, 36, 38, 250, 700, 709.7, 709.8, 745, 1e5, 1e300])
def test_cross_entropy_of_log_odds_is_exact_when_confidently_wrong(z):
    loss = cross_entropy([0, 1, 1], [z, -z, 0], from_logits=True)
    assert loss == pytest.approx((math.log(2) - 2 * log_expit(-z)) / 3, rel=1e-14)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: odds(75), "p is 75.0, but a probability"),
        (lambda: logit([0.5, -0.1]), r"p\[1\] is -0.1"),
        (lambda: sigmoid([0, None]), r"z\[1\] is None"),
        (lambda: cross_entropy([0.2, 0.9], [0, 1]), "Labels must be 0 or 1"),
        (lambda: cross_entropy([0, 1], [0.5, 2]), r"a\[1\] is 2.0"),
        (lambda: cross_entropy([0, 1], [0.5]), "2 labels but a has 1"),
        (lambda: cross_entropy([0, 1], [[0.8, 0.2], [0.1, 0.9]]), r"take \[:, 1\]"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(OddsmithError, match=message):
        call()
