"""The estimators as scikit-learn tests and uses them."""

import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
import sklearn.linear_model
from estimators.plain import ESTIMATORS, assert_same_fit, draw
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from oddsmith import LogisticRegression, LogisticRegressionCV, OrdinalLogisticRegression

THEIR_TESTS = "sklearn.linear_model.tests.test_logistic"


def exact_peer(**arguments):
    return sklearn.linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **arguments)


def test_scikit_learns_own_tests_of_logistic_regression(tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "sklearn_swap"]
    path = os.pathsep.join(sys.path)
    done = subprocess.run(
        [*command, "-c", os.devnull, "--rootdir", ".", "--pyargs", THEIR_TESTS],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 200


def _checks():
    for kind in ESTIMATORS:
        model = kind(Cs=3, cv=3) if kind is LogisticRegressionCV else kind()
        for _, check in estimator_checks_generator(model):
            name = getattr(check, "func", check).__name__
            yield pytest.param(model, check, name, id=f"{kind.__name__}-{name}")


# The checks' little data sets are often separated, or have more columns than rows.
@pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning", "ignore::oddsmith.AliasWarning")
@pytest.mark.parametrize(("model", "check", "name"), list(_checks()))
def test_check_estimator(model, check, name):
    if isinstance(model, OrdinalLogisticRegression) and name == "check_classifiers_classes":
        with pytest.raises(ValueError, match="no order of their own"):
            check(clone(model))
    else:
        check(clone(model))


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_every_argument_of_scikit_learns_is_accepted(name):
    ours = {kind.__name__: kind for kind in ESTIMATORS}[name]
    X, y = draw("binary")
    model = ours(**getattr(sklearn.linear_model, name)().get_params())
    assert_same_fit(model.fit(X, y), ours().fit(X, y), 0)


@pytest.mark.parametrize(("alpha", "C"), [(4, 0.25), (0.5, 2), (0, np.inf)])
def test_alpha_is_the_inverse_of_C(alpha, C):
    X, y = draw("binary")
    assert_same_fit(LogisticRegression(alpha=alpha).fit(X, y), LogisticRegression(C=C).fit(X, y), 0)
    search = LogisticRegressionCV(alphas=[1e4, alpha], use_legacy_attributes=False).fit(X, y)
    assert (search.alpha_, search.C_, search.Cs_.tolist()) == (alpha, C, [1e-4, C])


def test_none_is_no_layout_of_attributes():
    with pytest.raises(ValueError, match="must be True or False"):
        LogisticRegressionCV(use_legacy_attributes=None).fit(*draw("binary"))


def test_inference_goes_by_alpha():
    X, y = draw("binary")
    assert LogisticRegression(alpha=0).fit(X, y).inference(X, y).method == "ml"
    with pytest.raises(ValueError, match="is penalised"):
        LogisticRegression(alpha=0.01).fit(X, y).inference(X, y)


@pytest.mark.parametrize(
    "model", [LogisticRegression(alpha=2, C=2), LogisticRegressionCV(alphas=[1, 2], Cs=3)]
)
def test_the_strength_may_be_stated_only_once(model):
    with pytest.raises(ValueError, match="but not both"):
        model.fit(*draw("binary"))


@pytest.mark.parametrize(
    "solver", ["liblinear", "newton-cd", "newton-cg", "newton-cholesky", "sag", "saga"]
)
def test_the_choice_of_solver_changes_nothing(solver):
    X, y = draw("multinomial")
    ignored = {"dual": True, "intercept_scaling": 9, "random_state": 5, "n_jobs": -1, "tol": 0.5}
    model = LogisticRegression(l1_ratio=0.5, solver=solver, **ignored).fit(X, y)
    assert_same_fit(model, LogisticRegression(l1_ratio=0.5).fit(X, y), 0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2"}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
    ],
)
def test_penalty_is_another_way_to_say_the_same(old, new):
    X, y = draw("binary")
    assert_same_fit(LogisticRegression(**old).fit(X, y), LogisticRegression(**new).fit(X, y), 0)


@pytest.mark.parametrize("family", ["binary", "multinomial"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
def test_the_model_is_scikit_learns_once_that_has_converged(family, class_weight):
    X, y = draw(family)
    weight = np.linspace(0.1, 3, len(y))
    ours = LogisticRegression(C=0.1, class_weight=class_weight).fit(X, y, weight)
    theirs = exact_peer(alpha=10, class_weight=class_weight).fit(X, y, weight)
    assert_same_fit(ours, theirs)
    for method in ("decision_function", "predict", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)
    assert ours.score(X, y, weight) == theirs.score(X, y, weight)


def test_a_grid_search_over_a_pipeline_agrees_with_scikit_learns():
    X, y = draw("multinomial")
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), model),
            {"logisticregression__alpha": [1000, 3, 1, 0]},
            scoring="neg_log_loss",
        ).fit(X, y)
        for model in (LogisticRegression(), exact_peer())
    )
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), rtol=1e-6)


def test_meta_estimators_take_it_for_a_linear_classifier():
    X, y = draw("binary", 1000, 12)
    selector = SelectFromModel(LogisticRegression(C=0.03, l1_ratio=1)).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]
    ours, theirs = (
        CalibratedClassifierCV(m).fit(X, y) for m in (LogisticRegression(), exact_peer())
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pickle_predicts_the_same_and_holds_no_rows(kind):
    sizes = []
    for rows in (300, 30_000):
        X, y = draw("ordinal", rows)
        model = kind().fit(X, y, np.ones(rows), offset=0)
        saved = pickle.dumps(model)
        assert_array_equal(pickle.loads(saved).predict_proba(X, 0), model.predict_proba(X, 0))
        sizes.append(len(saved))
    assert sizes[0] == sizes[1]


def test_a_model_can_be_assembled_from_known_coefficients():
    model = LogisticRegression()
    model.classes_, model.coef_, model.intercept_ = np.array(["a", "b"]), [[2.0, 0.0]], [-2.0]
    assert_allclose(model.predict_proba(np.array([[1 + np.log(3) / 2, 7]])), [[0.25, 0.75]])
    assert model.predict([[0, 0], [2, 0]]).tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="X has 3 features, but coef_ has 2"):
        model.predict(np.ones((1, 3)))
