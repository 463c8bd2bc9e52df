import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_expit

from oddsmith import OddsmithError
from oddsmith.learn import (
    LearningRateWarning,
    check_gradient,
    initialize_w_b,
    model,
    optimize,
    predict,
    propagate,
)
from oddsmith.learn.descent import BLOCK_SIZE

w, b, X, Y = [[1], [2]], 2, [[1, 2, -1], [3, 4, -3.2]], [[1, 0, 1]]


def random_problem(seed, n_features=3, n_samples=40):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_features, n_samples))
    return rng.normal(size=(n_features, 1)), rng.normal(), X, rng.integers(2, size=(1, n_samples))


def test_initialize_w_b():
    w, b = initialize_w_b(3)
    assert_array_equal(w, np.zeros((3, 1)), strict=True)
    assert b == 0


@pytest.mark.parametrize(
    ("X", "Y"),
    [
        (X, Y),
        (X, [1, 0, 1]),
        (X, [[1], [0], [1]]),
        (X, [[True, False, True]]),
        (pd.DataFrame({"u": X[0], "v": X[1]}).T, pd.Series(Y[0])),
    ],
)
def test_propagate_gives_the_known_values(X, Y):
    grads, cost = propagate(w, b, X, Y)
    assert cost == pytest.approx(5.801545319, abs=1e-9)
    assert_allclose(grads["dw"], [[0.99845601], [2.39507239]], rtol=0, atol=1e-8, strict=True)
    assert grads["db"] == pytest.approx(0.00145558, abs=1e-8)


def test_optimize_gives_the_known_values():
    params, grads, costs = optimize(w, b, X, Y, 100, 0.009)
    assert_allclose(params["w"], [[0.19033591], [0.12259159]], rtol=0, atol=1e-8, strict=True)
    assert params["b"] == pytest.approx(1.92535983, abs=1e-8)
    assert costs == pytest.approx([5.801545319])
    before_last_step = optimize(w, b, X, Y, 99, 0.009)[0]
    assert_allclose(grads["dw"], propagate(**before_last_step, X=X, Y=Y)[0]["dw"])


@pytest.mark.parametrize(
    "shape", [(1, 1), (4, 4), (9, 2), (1, BLOCK_SIZE), (1, BLOCK_SIZE + 1), (200, 2500)], ids=str
)
@pytest.mark.parametrize("scale", [1, 1e4])
def test_propagate_is_the_textbook_formula(shape, scale):
    w, b, X, Y = random_problem(0, *shape)
    Z = scale * w.T @ X + b
    grads, cost = propagate(scale * w, b, X, Y)
    assert cost == pytest.approx(-np.mean(Y * log_expit(Z) + (1 - Y) * log_expit(-Z)), rel=1e-12)
    assert_allclose(grads["dw"], X @ (expit(Z) - Y).T / shape[1], atol=1e-13)
    assert_allclose(grads["db"], np.mean(expit(Z) - Y), atol=1e-13)


def test_costs_come_every_100_steps_and_are_printed(capsys):
    costs = optimize(w, b, X, Y, 201, 0.009, print_cost=True)[2]
    after = [optimize(w, b, X, Y, steps, 0.009)[0] for steps in (0, 100, 200)]
    assert costs == pytest.approx([propagate(**params, X=X, Y=Y)[1] for params in after])
    assert capsys.readouterr().out.splitlines() == [
        f"Cost after iteration {100 * i}: {cost:.6f}" for i, cost in enumerate(costs)
    ]


def test_zero_iterations_return_a_copy_of_the_start():
    start = np.array(w, dtype=float)
    params, grads, costs = optimize(start, b, X, Y, 0, 0.1)
    assert_array_equal(params["w"], w)
    assert not np.shares_memory(params["w"], start)
    assert (params["b"], costs) == (b, [])
    assert_array_equal(grads["dw"], propagate(w, b, X, Y)[0]["dw"])


def test_no_function_writes_to_its_arguments():
    arrays = [np.array(values, dtype=float) for values in (w, b, X, Y)]
    for array in arrays:
        array.flags.writeable = False
    grads = propagate(*arrays)[0]
    grads["dw"].flags.writeable = False
    check_gradient(*arrays, grads)
    optimize(*arrays, 5, 0.01)
    predict(*arrays[:3])
    model(*arrays[2:], *arrays[2:], 5, 0.01)
    for array, original in zip(arrays, (w, b, X, Y), strict=True):
        assert_array_equal(array, original)


@pytest.mark.parametrize("shape", [(2,), (2, 1), (1, 2)], ids=str)
def test_weights_keep_their_shape(shape):
    params, grads, _ = optimize(np.reshape(w, shape), [b], X, Y, 1, 0.01)
    assert params["w"].shape == grads["dw"].shape == shape
    assert propagate(np.reshape(w, shape), b, X, Y)[0]["dw"].shape == shape


def test_predict():
    assert_array_equal(predict(w, b, X), [[1, 1, 0]], strict=True)
    assert_array_equal(predict(w, b, [-1, -3.2]), [[0]])
    assert_array_equal(predict([1], 0, [-1e-20, 0, 1e300]), [[0, 1, 1]])


def test_model_reaches_the_closed_form_of_a_two_by_two_table():
    X = [[0] * 10 + [1] * 10]
    Y = [[1] * 2 + [0] * 8 + [1] * 7 + [0] * 3]
    result = model(X, Y, [[0, 1, 1, 1]], [[0, 1, 1, 0]])
    assert result["b"] == pytest.approx(math.log(2 / 8), abs=1e-10)
    assert_allclose(result["w"], [[math.log((7 / 3) / (2 / 8))]], rtol=1e-10, strict=True)
    assert_array_equal(result["Y_prediction_train"], X)
    assert_array_equal(result["Y_prediction_test"], [[0, 1, 1, 1]])
    assert (result["train_accuracy"], result["test_accuracy"]) == (15 / 20, 3 / 4)
    assert len(result["costs"]) == 20
    assert result["costs"][0] == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    "train",
    [
        lambda X, Y: optimize(*initialize_w_b(3), X, Y, 1, 500),
        lambda X, Y: optimize(*initialize_w_b(3), X, Y, 50, 500),
        lambda X, Y: model(X, Y, X, Y, 50, 500),
    ],
)
def test_a_rise_between_recorded_costs_warns_once_at_the_callers_line(train):
    with pytest.warns(LearningRateWarning, match="learning rate 500 is too large") as caught:
        train(*random_problem(0)[2:])
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("seed", range(10))
def test_the_rate_that_the_warning_offers_is_safe(seed):
    w, b, X, Y = random_problem(seed, n_features=1 + seed % 3)
    X = X * 10.0 ** (seed % 4) + seed
    with pytest.warns(LearningRateWarning) as caught:
        optimize(w, b, X, Y, 20, 1e4)
    rate = float(str(caught[0].message).split("(")[1].split()[0])
    costs = optimize(0 * w, 0, X, Y, 501, rate)[2]  # a second warning would fail the test
    assert costs[-1] < costs[0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("units", [1e-6, 1, 1e6])
def test_check_gradient_tells_right_from_wrong_in_any_units(seed, units):
    w, b, X, Y = random_problem(seed)
    w, X = w / units, X * units
    dw, db = propagate(w, b, X, Y)[0].values()
    assert check_gradient(w, b, X, Y) < 1e-8
    assert check_gradient(w, b, X, Y, {"dw": 1.01 * dw, "db": db}) > 1e-4
    assert check_gradient(w, b, X, Y, {"dw": dw, "db": -db}) > 1e-4


def test_check_gradient_at_the_minimum_with_a_zero_feature_and_at_huge_z():
    w, b, X, Y = random_problem(0)
    X[0] = 0
    assert check_gradient(**optimize(w, b, X, Y, 1000, 1)[0], X=X, Y=Y) < 1e-6
    assert check_gradient(1000 * w, b, X, Y) < 1e-6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: propagate(w, b, np.transpose(X), Y), r"\(features, samples\).*pass X\.T"),
        (lambda: propagate(w, b, np.transpose(X), np.transpose(Y)), r"pass X\.T"),
        (lambda: propagate([0, 0, 0], b, np.transpose(X), Y), "3 labels and 3 weights"),
        (lambda: predict(w, b, np.transpose(X)), r"pass X\.T"),
        (lambda: model(X, Y, np.transpose(X), Y), r"pass X_test\.T"),
        (lambda: model(X, [1, 1, 1], X, Y), "Every label in Y_train is 1"),
        (lambda: propagate(w, b, X, [[1, -1, 1]]), "Y holds -1"),
        (lambda: propagate(w, b, [[1, 2, 3], [4, 5, np.nan]], Y), r"X\[1, 2\] is nan"),
        (lambda: propagate([1, np.inf], b, X, Y), r"w\[1\] is inf"),
        (lambda: propagate(np.eye(2), b, X, Y), "one number for each feature"),
        (lambda: propagate(w, [1, 2], X, Y), "b has shape"),
        (lambda: propagate([1e308, 1e308], b, X, Y), "too large for a floating-point number"),
        (lambda: optimize(w, b, X, Y, 0.009, 100), "num_iterations must be a whole number"),
        (lambda: optimize(w, b, X, Y, 100, -1), "learning_rate must be a number above 0"),
        (lambda: initialize_w_b((2, 1)), "dim must be a whole number"),
        (lambda: check_gradient(w, b, X, Y, propagate(w, b, X, Y)), "keys 'dw' and 'db'"),
        (lambda: check_gradient(w, b, X, Y, {"dw": [1], "db": 0}), "dw has shape"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(OddsmithError, match=message):
        call()
