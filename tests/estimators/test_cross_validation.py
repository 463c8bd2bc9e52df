import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
from estimators.plain import LAYOUTS, assert_same_fit, draw
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, metrics
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)

from oddsmith import LogisticRegression, LogisticRegressionCV

CS = [1.0, 0.003, 30.0, 0.05]
RATIOS = [0.0, 0.5, 1.0]

each_family = pytest.mark.parametrize("family", ["binary", "multinomial"])


def search(**arguments):
    return LogisticRegressionCV(**{"Cs": CS, "use_legacy_attributes": False} | arguments)


def log_score(model, X, y, sample_weight=None, offset=None):
    probabilities = model.predict_proba(X, offset)
    return -metrics.log_loss(y, probabilities, sample_weight=sample_weight, labels=model.classes_)


def by_hand(X, y, folds, score=log_score, ratios=(0.0,), by_row=None, **arguments):
    """Scores by fold, ratio and C."""

    def held_out(train, test, **penalty):
        def cut(rows):
            return {name: values[rows] for name, values in (by_row or {}).items()}

        model = LogisticRegression(**penalty, **arguments).fit(X[train], y[train], **cut(train))
        return score(model, X[test], y[test], **cut(test))

    return np.array(
        [[[held_out(*fold, C=C, l1_ratio=r) for C in CS] for r in ratios] for fold in folds]
    )


@each_family
@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
def test_the_search_equals_a_loop_written_by_hand(family, layout):
    X, y = draw(family, 200, 12)
    model = search(l1_ratios=RATIOS).fit(LAYOUTS[layout](X), y)
    scores = by_hand(X, y, StratifiedKFold(5).split(X, y), ratios=RATIOS)
    assert_allclose(model.scores_, scores, atol=1e-6)
    ratio, place = np.unravel_index(scores.mean(axis=0).argmax(), scores.shape[1:])
    assert (model.l1_ratio_, model.C_) == (RATIOS[ratio], CS[place])
    assert_same_fit(model, LogisticRegression(C=CS[place], l1_ratio=RATIOS[ratio]).fit(X, y))
    assert model.score(X, y) == np.mean(model.predict(X) == y)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_a_tall_search_equals_the_loop_too(l1_ratio):
    X, y = draw("binary", 150_000, 8)
    model = search(cv=2, l1_ratios=[l1_ratio]).fit(X, y)
    scores = by_hand(X, y, StratifiedKFold(2).split(X, y), ratios=[l1_ratio], tol=1e-8)
    assert_allclose(model.scores_, scores, atol=1e-6)


@each_family
@pytest.mark.parametrize("scoring", [None, metrics.get_scorer("neg_log_loss")], ids=["own", "peer"])
def test_weights_offsets_and_penalty_factors_reach_every_fold(family, scoring):
    X, y = draw(family)
    rng = np.random.default_rng(0)
    by_row = {
        "sample_weight": rng.uniform(0, 3, len(y)),
        "offset": rng.normal(size=(len(y), 1 if family == "binary" else 3)),
    }
    shared = {"penalty_factor": [0, 1, 2, 3], "class_weight": {0: 2}}
    model = search(cv=KFold(3), scoring=scoring, **shared).fit(X, y, **by_row)
    expected = by_hand(X, y, KFold(3).split(X), by_row=by_row, **shared)
    assert_allclose(model.scores_, expected, atol=1e-6)
    assert_same_fit(model, LogisticRegression(C=model.C_, **shared).fit(X, y, **by_row))
    accuracy = np.average(model.predict(X, by_row["offset"]) == y, weights=by_row["sample_weight"])
    whole = log_score(model, X, y, **by_row) if scoring else accuracy
    assert model.score(X, y, **by_row) == pytest.approx(whole)


@each_family
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("grid", [{"Cs": [0.02, 0.5]}, {"alphas": [10, 2], "l1_ratios": [0, 0.6]}])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_both_layouts_of_attributes_are_scikit_learns(family, legacy, refit, fit_intercept, grid):
    X, y = draw(family, 90)
    arguments = {"l1_ratios": [0.0], "cv": 3, "scoring": "neg_log_loss", "tol": 1e-9, **grid}
    arguments |= {"use_legacy_attributes": legacy, "refit": refit, "fit_intercept": fit_intercept}
    solver = "newton-cg" if "Cs" in grid else "saga"
    arguments |= {"solver": solver, "max_iter": 9999, "random_state": 0}
    ours = LogisticRegressionCV(**arguments).fit(X, y)
    theirs = sklearn.linear_model.LogisticRegressionCV(**arguments).fit(X, y)
    chosen = ["alpha_", "alphas_", "C_", "Cs_", "l1_ratio_", "l1_ratios_"]
    for name in [*chosen, "scores_", "coefs_paths_", "coef_", "intercept_", "classes_"]:
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert type(found) is type(expected), name
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = np.array(list(found.values())), np.array(list(expected.values()))
        assert_allclose(found, expected, atol=1e-5, err_msg=name, strict=True)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


def test_the_legacy_layout_has_no_axis_for_the_default_l1_ratios():
    model = LogisticRegressionCV(Cs=2, cv=3).fit(*draw("binary", columns=4))
    shapes = model.scores_[1].shape, model.coefs_paths_[1].shape, model.n_iter_.shape
    assert shapes == ((3, 2), (3, 2, 5), (1, 3, 2))


@pytest.mark.parametrize(
    ("cv", "splitter"),
    [(None, StratifiedGroupKFold(5)), (3, StratifiedGroupKFold(3)), (GroupKFold(4),) * 2],
)
def test_groups_stay_together(cv, splitter):
    X, y = draw("binary")
    groups = np.arange(len(y)) % 23
    expected = by_hand(X, y, splitter.split(X, y, groups))
    assert_allclose(search(cv=cv).fit(X, y, groups=groups).scores_, expected, atol=1e-6)


def test_three_groups_make_three_folds():
    X, y = draw("binary")
    assert len(search().fit(X, y, groups=np.tile(["a", "b", "c"], 100)).scores_) == 3


def test_metadata_routing_passes_on_groups_and_weights():
    X, y = draw("binary")
    by_row = {"groups": np.arange(len(y)) % 7, "sample_weight": np.linspace(0, 2, len(y))}
    with config_context(enable_metadata_routing=True):
        routed = search(cv=GroupKFold(3)).fit(X, y, **by_row)
    assert_array_equal(routed.scores_, search(cv=GroupKFold(3)).fit(X, y, **by_row).scores_)


@pytest.mark.parametrize("splitter", [TimeSeriesSplit(3, test_size=8), LeaveOneOut()], ids=str)
@pytest.mark.parametrize("form", ["splitter", "numbers", "masks"])
def test_any_splitter(splitter, form):
    X, y = draw("binary", 40)
    folds = list(splitter.split(X))
    masks = [[np.isin(np.arange(len(y)), rows) for rows in fold] for fold in folds]
    model = search(cv={"splitter": splitter, "numbers": folds, "masks": masks}[form]).fit(X, y)
    assert_allclose(model.scores_, by_hand(X, y, folds), atol=1e-6)


@pytest.mark.parametrize(
    "scoring", ["accuracy", "roc_auc", "f1", "f1_macro", "average_precision", "neg_brier_score"]
)
def test_named_scorers_take_the_later_label_for_the_event(scoring):
    X, y = draw("binary")
    folds, scorer = list(KFold(3).split(X)), metrics.get_scorer(scoring)
    frame, words = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes"])[y]
    with warnings.catch_warnings(
        action="ignore", category=sklearn.exceptions.UndefinedMetricWarning
    ):
        model = search(cv=folds, scoring=scoring).fit(frame, words)
        assert_allclose(model.scores_, by_hand(X, y, folds, scorer), atol=1e-6)


def test_a_function_can_score_and_sees_the_penalty():
    X, y = draw("binary")
    model = search(scoring=lambda fitted, X, y: -abs(fitted.C - 0.04)).fit(X.tolist(), y)
    assert model.C_ == 0.05


def test_equal_scores_go_to_the_strongest_penalty():
    assert min(CS) == search(scoring=lambda *_: 1.0).fit(*draw("binary")).C_


@each_family
def test_the_one_standard_error_rule(family):
    X, y = draw(family, 200, 12)
    Cs = np.geomspace(10, 0.01, 25)
    best, simpler = (
        search(Cs=Cs, l1_ratios=[1.0], one_standard_error=rule).fit(X, y) for rule in (False, True)
    )
    scores = best.scores_[:, 0]
    means, errors = scores.mean(axis=0), scores.std(axis=0, ddof=1) / np.sqrt(5)
    assert simpler.C_ == Cs[means >= means.max() - errors[means.argmax()]].min() < best.C_
    assert_same_fit(simpler, LogisticRegression(C=simpler.C_, l1_ratio=1).fit(X, y))


@pytest.mark.parametrize(
    "counts", [(40, 1), (40, 2), (1, 40), (30, 1, 30), (2, 2), (3, 2, 1)], ids=str
)
@pytest.mark.parametrize("scoring", [None, "accuracy", "neg_brier_score"])
@pytest.mark.parametrize("refit", [True, False])
def test_tiny_classes(counts, scoring, refit):
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.random.default_rng(0).normal(size=(len(y), 3))
    model = search(scoring=scoring, refit=refit).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    if refit:
        assert_same_fit(model, LogisticRegression(C=model.C_).fit(X, y), 1e-5)
