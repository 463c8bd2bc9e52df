"""Default settings against the values that r_fits.R stores."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from oddsmith import (
    AliasWarning,
    FirthLogisticRegression,
    LogisticRegression,
    OrdinalLogisticRegression,
    logistic_path,
)

HERE = Path(__file__).parent
R = json.loads((HERE / "r_fits.json").read_text())
BIRTHS = np.genfromtxt(HERE.parents[1] / "examples" / "birthwt.csv", delimiter=",", names=True)
RAW = np.column_stack([BIRTHS[name] for name in ("age", "lwt", "smoke", "ptl", "ht", "ui", "ftv")])
X = RAW[:, :6] / [10, 100, 1, 1, 1, 1]
LOW, RACE, VISITS = BIRTHS["low"], BIRTHS["race"], np.minimum(BIRTHS["ftv"], 3)
WEIGHTS = {"sample_weight": 1 + np.arange(len(X)) % 4}
OFFSET = {"offset": np.log(BIRTHS["age"]) / 2}
EXTRAS = {"plain": {}, "weights": WEIGHTS, "offset": OFFSET, "both": WEIGHTS | OFFSET}
FACTORS = np.array([0, 2, 1, 4, 0.5, 1])
LIMITS = [-0.1, None, 0, 0, -1, 0], [None, 0, 0.3, None, 1, 0.2]


def table(model):
    return np.column_stack([model.intercept_, model.coef_])


def against_first_class(model):
    rows = table(model)
    return rows if len(rows) == 1 else rows[1:] - rows[0]


@pytest.mark.parametrize("case", EXTRAS)
def test_glm(case):
    model = LogisticRegression(C=np.inf).fit(RAW, LOW, **EXTRAS[case])
    assert_allclose(table(model), R["glm"][case], rtol=1e-6)


def test_glm_without_an_intercept():
    model = LogisticRegression(C=np.inf, fit_intercept=False).fit(RAW, LOW)
    assert_allclose(model.coef_, R["glm"]["no_intercept"], rtol=1e-6)
    assert model.intercept_ == 0


def test_the_aliased_column_is_the_one_that_glm_drops():
    with pytest.warns(AliasWarning, match="column 7\\."):
        model = LogisticRegression(C=np.inf).fit(np.c_[RAW, RAW[:, 0] + RAW[:, 1]], LOW)
    *kept, dropped = R["glm"]["aliased"][0]
    assert dropped is None
    assert_allclose(table(model)[0], [*kept, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("case", "arguments", "extras"),
    [
        ("ridge", {}, {}),
        ("lasso", {}, {}),
        ("elastic_net", {}, {}),
        ("weights", {}, WEIGHTS),
        ("offset", {}, OFFSET),
        ("no_intercept", {"fit_intercept": False}, {}),
        ("factor", {"penalty_factor": FACTORS / FACTORS.mean()}, {}),
        ("limits", {"bounds": LIMITS}, {}),
        ("multinomial_ridge", {}, {}),
        ("multinomial_lasso", {}, {}),
        ("multinomial_elastic_net", {}, WEIGHTS),
        ("multinomial_factor", {"penalty_factor": (FACTORS + 0.5) / (FACTORS + 0.5).mean()}, {}),
    ],
)
def test_glmnet(case, arguments, extras):
    stored = R["glmnet"][case]
    total = np.sum(extras.get("sample_weight", len(X)))
    model = LogisticRegression(C=1 / (stored["lambda"] * total), l1_ratio=stored["alpha"])
    model.set_params(**arguments).fit(X, RACE if "multinomial" in case else LOW, **extras)
    assert_allclose(table(model), stored["coefficients"], atol=1e-6)
    assert_array_equal(table(model) == 0, np.equal(stored["coefficients"], 0))


def test_glmnets_path_and_its_choice_of_penalties():
    i, j = np.ogrid[1:41, 1:151]
    wide = np.sin(i * i * j + j * j)
    y = wide[:, 0] - wide[:, 1] + wide[:, 2] + np.cos(i[:, 0]) > 0
    path, stored = logistic_path(wide, y, Cs=12), R["path"]
    expected = np.zeros((12, 151))
    expected[stored["row"], stored["column"]] = stored["value"]
    assert_allclose(1 / (40 * path.Cs), stored["lambda"], rtol=1e-7)
    assert_allclose(np.c_[path.intercepts, path.coefs], expected, atol=1e-5)
    assert_array_equal(path.coefs != 0, abs(expected[:, 1:]) > 1e-9)


@pytest.mark.parametrize("case", R["nnet"])
def test_nnet(case):
    model, stored = LogisticRegression(C=np.inf).fit(X, RACE, **EXTRAS[case]), R["nnet"][case]
    assert_allclose(against_first_class(model), stored["coefficients"], atol=1e-5)
    assert_allclose(model.predict_proba(X[:3]), stored["probabilities"], atol=1e-6)
    assert_allclose(table(model).sum(axis=0), 0, atol=1e-12)


@pytest.mark.parametrize("case", R["polr"])
def test_polr(case):
    model, stored = OrdinalLogisticRegression().fit(X, VISITS, **EXTRAS[case]), R["polr"][case]
    assert_allclose(model.coef_[0], stored["slopes"], atol=1e-5)
    assert_allclose(model.thresholds_, stored["thresholds"], atol=1e-5)
    probabilities = model.predict_proba(X, EXTRAS[case].get("offset"))
    assert_allclose(probabilities[:3], stored["probabilities"], atol=1e-6)


@pytest.mark.parametrize("case", R["brglm2"])
def test_brglm2(case):
    flowers, species = load_iris(return_X_y=True)
    alone = np.c_[X, BIRTHS["ptl"] == 3]
    data = {
        "one_row_level": (alone, LOW),
        "setosa": (flowers[:, 2:], species == 0),
        "multinomial": (X, RACE),
        "multinomial_one_row_level": (alone, RACE),
        "irises": (flowers[:, :2], species),
    }
    model = FirthLogisticRegression().fit(*data.get(case, (X, LOW)), **EXTRAS.get(case, {}))
    assert_allclose(against_first_class(model), R["brglm2"][case], rtol=1e-5, atol=1e-6)
