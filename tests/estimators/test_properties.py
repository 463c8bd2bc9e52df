"""What must hold for any data, tried on seeded data."""

import numpy as np
import pytest
from estimators.plain import (
    FAMILIES,
    LAYOUTS,
    assert_same_fit,
    draw,
    estimator,
    kkt_violation,
    likelihood,
    maximum_likelihood,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score

from oddsmith import (
    FirthLogisticRegression,
    LogisticRegression,
    OrdinalLogisticRegression,
    logistic_path,
)

UNPENALISED = [(family, estimator(family)) for family in FAMILIES] + [
    (family, FirthLogisticRegression()) for family in ("binary", "multinomial")
]
PENALISED = [
    (family, estimator(family, C=0.05, l1_ratio=ratio)) for family in FAMILIES for ratio in (0, 1)
]

each_family = pytest.mark.parametrize("family", FAMILIES)
each_model = pytest.mark.parametrize(("family", "model"), UNPENALISED + PENALISED, ids=str)
each_seed = pytest.mark.parametrize("seed", range(3))


@each_model
@each_seed
def test_weights_equal_repeated_rows(family, model, seed):
    X, y = draw(family, seed=seed)
    counts = np.random.default_rng(seed).integers(0, 5, len(y))
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_fit(clone(model).fit(X, y, counts), repeated)


@each_model
def test_rows_without_weight_may_hold_anything_finite(family, model):
    X, y = draw(family)
    weight = np.arange(len(y)) >= 20
    expected = clone(model).fit(X[weight], y[weight])
    X[:20] *= 1e12
    assert_same_fit(clone(model).fit(X, y, weight), expected)


@each_model
def test_class_weights_equal_the_same_weights_by_row(family, model):
    X, y = draw(family)
    own = np.linspace(0.5, 2, len(y))
    listed = clone(model).set_params(class_weight={1: 2.5}).fit(X, y, own)
    assert_same_fit(listed, clone(model).fit(X, y, own * np.where(y == 1, 2.5, 1)))
    totals = np.bincount(y, own)
    balanced = clone(model).set_params(class_weight="balanced").fit(X, y, own)
    assert_same_fit(balanced, clone(model).fit(X, y, own * totals.mean() / totals[y]))


@pytest.mark.parametrize(("family", "model"), [m for m in UNPENALISED if m[0] != "binary"], ids=str)
@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_without_weight_gets_no_probability(family, model, absent):
    X, y = draw(family)
    found = clone(model).fit(X, y, y != absent).predict_proba(X)
    expected = clone(model).fit(X[y != absent], y[y != absent]).predict_proba(X)
    assert_allclose(found, np.insert(expected, absent, 0, axis=1), atol=1e-6)


@pytest.mark.parametrize(("family", "model"), UNPENALISED, ids=str)
@each_seed
def test_units_shifts_and_row_order_change_no_unpenalised_fit(family, model, seed):
    X, y = draw(family, seed=seed)
    rng = np.random.default_rng(seed)
    units, order = 10 ** rng.uniform(-9, 9, 4) * rng.choice([-1, 1], 4), rng.permutation(len(y))
    moved = (X + rng.normal(size=4) * 1e4) * units
    plain, changed = clone(model).fit(X, y), clone(model).fit(moved[order], y[order])
    assert_allclose(changed.coef_ * units, plain.coef_, atol=1e-6)
    assert_allclose(changed.predict_proba(moved), plain.predict_proba(X), atol=1e-6)


@each_family
@pytest.mark.parametrize("shape", [(200, 8), (60, 400), (30_000, 12)], ids=str)
@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic-net", "factor", "bounds", "only-bounds"])
def test_the_optimality_conditions_hold_with_exact_zeros(family, shape, layout, penalty):
    X, y = draw(family, *shape)
    rng = np.random.default_rng(1)
    X *= rng.random(shape) < 0.6
    model = estimator(family, C=25 / len(y), l1_ratio=0.5 if penalty == "elastic-net" else 1)
    if penalty == "factor" or (family == "multinomial" and "bounds" in penalty):
        model.set_params(penalty_factor=np.r_[0, rng.uniform(0.5, 2, shape[1] - 1)])
    if family != "multinomial" and "bounds" in penalty:
        model.set_params(bounds=(np.r_[-1, -0.1, 0.2, np.zeros(shape[1] - 3)], 0.3))
        model.set_params(l1_ratio=penalty == "bounds")
    width = 3 if family == "multinomial" else 1
    weight, offset = rng.uniform(0.2, 2, len(y)), rng.normal(0, 0.3, (len(y), width))
    model.fit(LAYOUTS[layout](X), y, weight, offset)
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size
    assert kkt_violation(family, model, X, y, weight, offset) < 1e-4
    model.set_params(tol=1e-9).fit(LAYOUTS[layout](X), y, weight, offset)
    assert kkt_violation(family, model, X, y, weight, offset) < 1e-8


@each_family
@pytest.mark.parametrize("shape", [(40, 300), (3000, 80), (60_000, 12)], ids=str)
@pytest.mark.parametrize(("dtype", "gap"), [(np.float64, 1e-8), (np.float32, 1e-6)])
def test_the_objective_is_within_the_promised_gap(family, shape, dtype, gap):
    X, y = draw(family, *shape, correlation=0.8)
    X = X.astype(dtype)
    model = estimator(family, C=1.0).fit(X, y)

    def objective(intercepts, coef):
        coef = coef.astype(float)
        return likelihood(family, intercepts, coef, X, y)[0] + (coef**2).sum() / 2

    polished = estimator(family, C=1.0, tol=1e-10).fit(X.astype(float), y)
    assert kkt_violation(family, polished, X, y) < 1e-9
    least = objective(polished.intercept_, polished.coef_)
    assert -1e-13 < objective(model.intercept_, model.coef_) / least - 1 < gap


def test_a_weak_ridge_converges_on_many_nearly_separated_classes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 180)) @ rng.normal(size=(180, 180)) * 2 / 180**0.5
    y = np.argmax(X[:, :30] + rng.gumbel(size=(2500, 30)), axis=1)
    assert kkt_violation("multinomial", LogisticRegression(C=1e4).fit(X, y), X, y) < 1e-6


def test_an_even_number_of_lasso_coefficients_is_centred_on_its_median():
    X, y = draw("ordinal")
    model = LogisticRegression(l1_ratio=1).fit(X, y)
    assert kkt_violation("multinomial", model, X, y) < 1e-8
    assert_allclose(np.median(model.coef_, axis=0), 0, atol=1e-12)
    assert model.intercept_.sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("family", ["binary", "multinomial"])
@pytest.mark.parametrize("shape", [(200, 6), (50, 200)], ids=str)
@pytest.mark.parametrize("layout", ["C", "sparse"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_path_equals_single_fits(family, shape, layout, l1_ratio):
    X, y = draw(family, *shape)
    shared = {"l1_ratio": l1_ratio, "penalty_factor": np.linspace(0, 2, shape[1]) ** 0.01}
    weight = np.linspace(1, 2, len(y))
    path = logistic_path(LAYOUTS[layout](X), y, 12, sample_weight=weight, **shared)
    assert (np.diff(path.Cs) > 0).all()
    for C, coef, intercept in zip(path.Cs, path.coefs, path.intercepts, strict=True):
        single = LogisticRegression(C=C, tol=1e-9, **shared).fit(X, y, weight)
        assert_allclose(coef, single.coef_.squeeze(), atol=5e-4)
        assert_allclose(intercept, single.intercept_.squeeze(), atol=5e-4)


@pytest.mark.parametrize("family", ["binary", "multinomial"])
@pytest.mark.parametrize("l1_ratio", [0.3, 1])
def test_the_path_starts_at_the_last_empty_model(family, l1_ratio):
    X, y = draw(family)
    path = logistic_path(X, y, l1_ratio=l1_ratio)
    assert len(path.Cs) == 100
    assert not path.coefs[0].any()
    assert LogisticRegression(C=path.Cs[0] * 1.001, l1_ratio=l1_ratio).fit(X, y).coef_.any()


def test_the_path_keeps_the_order_of_the_values_given():
    X, y = draw("binary")
    Cs = [1.0, np.inf, 0.02, 1.0]
    path = logistic_path(X, np.array(["no", "yes"])[y], Cs, bounds=(None, 0.5))
    assert (path.Cs.tolist(), path.classes.tolist()) == (Cs, ["no", "yes"])
    singles = [LogisticRegression(C=C, l1_ratio=1, bounds=(None, 0.5)).fit(X, y) for C in Cs]
    assert_allclose(path.coefs, [single.coef_[0] for single in singles], atol=1e-6)


@pytest.mark.parametrize("layout", ["C", "sparse"])
def test_a_thousand_classes(layout):
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 1000
    X = rng.normal(size=(1000, 4))[y] + 0.5 * rng.normal(size=(3000, 4))
    model = LogisticRegression().fit(LAYOUTS[layout](X), y)
    assert model.coef_.shape == (1000, 4)
    assert kkt_violation("multinomial", model, X, y) * len(y) < 0.01


@pytest.mark.parametrize("family", ["binary", "multinomial"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_warm_start_is_used_and_never_changes_the_answer(family, l1_ratio):
    X, y = draw(family)
    cold = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    warm = LogisticRegression(l1_ratio=l1_ratio, warm_start=True).fit(X, y)
    assert warm.sparsify().fit(X, y).n_iter_ < cold.n_iter_
    assert_same_fit(warm, cold)
    for earlier in [(X * 1e-6, y), (-X, y), (X[:, :2], y), draw("ordinal")]:
        assert_same_fit(warm.fit(*earlier).fit(X, y), cold)


@pytest.mark.parametrize(("rows", "columns"), [(15, 4), (30, 10)])
@pytest.mark.parametrize("classes", [2, 3])
def test_firth_converges_on_small_and_separated_data(rows, columns, classes):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, columns))
        y = np.argsort(np.argsort(X[:, 0] + seed % 2 * rng.normal(size=rows))) * classes // rows
        model = FirthLogisticRegression().fit(X, y)
        assert model.n_iter_ < model.max_iter


def test_two_ordered_classes_are_the_binary_model():
    X, y = draw("binary")
    model = OrdinalLogisticRegression(order=[1, 0]).fit(X, y)
    intercept, coef = maximum_likelihood("binary", X, y)
    assert_allclose(np.r_[model.thresholds_, -model.coef_[0]], np.r_[intercept, coef[0]], atol=1e-6)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score", "roc_auc_ovr", "accuracy"])
def test_metrics_judge_ordered_names_as_they_do_their_ranks(scoring):
    X, y = draw("ordinal")
    levels = ["none", "low", "medium", "high"]
    named = OrdinalLogisticRegression(order=levels), X, np.array(levels)[y]
    ranked = OrdinalLogisticRegression(), X, y
    assert_allclose(
        *(cross_val_score(*each, scoring=scoring, cv=KFold(3)) for each in (named, ranked))
    )


def test_ordinal_probabilities_follow_classes_and_thresholds_follow_order():
    X, y = draw("ordinal")
    levels = np.array(["none", "low", "medium", "high"])
    model = OrdinalLogisticRegression(order=["unused", *levels], class_weight={"low": 1.0})
    model.fit(X, levels[y])
    assert_array_equal(model.order_, levels)
    assert_array_equal(model.classes_, np.sort(levels))
    loss = likelihood("ordinal", -model.thresholds_, model.coef_, X, y)[0] / len(y)
    assert log_loss(levels[y], model.predict_proba(X)) == pytest.approx(loss)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    assert model.predict([[-9, 0, 0, 0], [9, 0, 0, 0]]).tolist() == ["none", "high"]


def test_ordinal_class_weights_go_by_name():
    X, y = draw("ordinal")
    levels = np.array(["none", "low", "medium", "high"])
    named = OrdinalLogisticRegression(order=levels, class_weight={"high": 4}).fit(X, levels[y])
    assert_same_fit(named, OrdinalLogisticRegression().fit(X, y, np.where(y == 3, 4, 1)))
