"""Data on which solvers tend to stop early, diverge or miss a fault, with default settings.

The tall cases are large enough for sampled starts and for threads.
"""

from functools import cache

import numpy as np
import pytest
from estimators.plain import FAMILIES, LAYOUTS, draw, draw_outcome, estimator, maximum_likelihood
from numpy.testing import assert_allclose, assert_array_equal

from oddsmith import (
    AliasWarning,
    FirthLogisticRegression,
    LogisticRegression,
    LogisticRegressionCV,
    SeparationWarning,
)

TALL = 200_000
# Rows, and the correlation between columns: independent ones are solved another way.
SHAPES = {"small": (400, 0.5), "tall": (TALL, 0.5), "tall-independent": (TALL, 0.0)}

each_family = pytest.mark.parametrize("family", FAMILIES)
each_shape = pytest.mark.parametrize("shape", SHAPES)
each_size = pytest.mark.parametrize("shape", ["small", "tall"])


@pytest.fixture(params=LAYOUTS)
def stored(request):
    return LAYOUTS[request.param]


@cache
def data(family, shape):
    rows, correlation = SHAPES[shape]
    X, y = draw(family, rows, 4, correlation=correlation)
    X.setflags(write=False)
    return X, y


@cache
def answer(family, shape):
    return maximum_likelihood(family, *data(family, shape))


def assert_four_digits(found, expected):
    """Of the largest coefficient, since columns of the same spread are known equally well."""
    assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@each_family
@each_shape
@pytest.mark.parametrize(("shift", "unit"), [(1.7e9, 1e6), (1, 1e-3), (0, 1e-6)])
def test_a_column_far_from_zero_or_in_tiny_units(family, shape, stored, shift, unit):
    (Z, y), units = data(family, shape), np.array([unit, 1, 1, 1])
    model = estimator(family).fit(stored(Z * units + [shift, 0, 0, 0]), y)
    intercepts, coef = answer(family, shape)
    assert_four_digits(model.coef_ * units, coef)
    assert_allclose(
        model.intercept_ + shift * model.coef_[:, 0].astype(float), intercepts, atol=2e-4
    )


@cache
def years(family, shape, degree):
    rng = np.random.default_rng(1)
    year = rng.integers(2005, 2025, SHAPES[shape][0]).astype(float)
    centred = np.column_stack([(year - 2015) / 6, ((year - 2015) / 6) ** 2])[:, :degree]
    y = draw_outcome(family, centred @ [1.0, -0.5][:degree], rng)
    return year, y, maximum_likelihood(family, centred, y)[1]


@each_family
@each_size
def test_years_and_their_squares(family, shape, stored):
    year, y, expected = years(family, shape, 2)
    linear, square = estimator(family).fit(stored(np.c_[year, year**2]), y).coef_.astype(float).T
    assert_four_digits(np.c_[6 * (linear + 2 * 2015 * square), 36 * square], expected)


@each_family
@each_size
def test_years_as_float32(family, shape):
    year, y, expected = years(family, shape, 1)
    model = estimator(family).fit(year[:, None].astype(np.float32), y)
    assert_four_digits(6 * model.coef_, expected)
    exact = estimator(family).fit(year[:, None], y).predict_proba(year[:50, None])
    assert_allclose(model.predict_proba(year[:50, None].astype(np.float32)), exact, atol=1e-4)


@pytest.mark.parametrize("copies", [1, TALL // 4])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_a_weighted_table_of_rare_events(stored, copies, scale):
    x, y, count = np.tile([[0, 0, 1, 1], [1, 0, 1, 0], [20, 1e6, 60, 1e6]], copies)
    model = estimator("binary").fit(stored(x[:, None]), y, sample_weight=count * scale / copies)
    assert_allclose(model.coef_, np.log(3), rtol=1e-4)
    assert_allclose(model.intercept_, np.log(2e-5), rtol=1e-4)


def test_the_same_table_row_by_row(stored):
    x, y = np.repeat([[0.0, 0, 1, 1], [1, 0, 1, 0]], [20, TALL, 60, TALL], axis=1)
    assert_allclose(estimator("binary").fit(stored(x[:, None]), y).coef_, np.log(3), rtol=1e-4)


@each_family
@each_shape
def test_one_extreme_row_that_the_model_explains(family, shape, stored):
    (X, y), coef = data(family, shape), answer(family, shape)[1]
    favoured = coef[:, 0].argmax() if family == "multinomial" else y.max()
    X, y = np.insert(X, 0, [99999999, 0, 0, 0], axis=0), np.insert(y, 0, favoured)
    assert_four_digits(estimator(family).fit(stored(X), y).coef_, coef)


@cache
def heavily_weighted(family, shape):
    weight = np.random.default_rng(2).integers(500, 5001, SHAPES[shape][0])
    return weight, maximum_likelihood(family, *data(family, shape), weight)[1]


@each_family
@each_size
def test_weights_in_the_thousands(family, shape, stored):
    (X, y), (weight, coef) = data(family, shape), heavily_weighted(family, shape)
    assert_four_digits(estimator(family).fit(stored(X), y, weight).coef_, coef)


def with_separating_indicator(family, shape):
    X, y = data(family, shape)
    indicator = np.isin(np.arange(len(y)), np.flatnonzero(y == 0)[5:29:3])
    return np.c_[X[:, :2], indicator, X[:, 2:]], y, indicator


@each_family
@each_shape
def test_an_indicator_on_eight_rows_of_one_class_is_named(family, shape, stored):
    X, y, indicator = with_separating_indicator(family, shape)
    with pytest.warns(SeparationWarning, match=r"by column 2 \(class 0; 8 rows\)\."):
        model = estimator(family).fit(stored(X), y)
    # Those rows could be fitted perfectly, so their loss is part of the gap to the best objective.
    losses = -model.predict_log_proba(X)[np.arange(len(y)), y]
    assert (
        losses[indicator].sum() < (1e-6 if stored(X).dtype == np.float32 else 1e-8) * losses.sum()
    )


@each_family
@each_size
def test_separation_leaves_the_other_coefficients_those_of_the_other_rows(family, shape):
    X, y, indicator = with_separating_indicator(family, shape)
    with pytest.warns(SeparationWarning):
        model = estimator(family).fit(X, y)
    others = np.delete(X[~indicator], 2, axis=1)
    expected = maximum_likelihood(family, others, y[~indicator])[1]
    assert_four_digits(np.delete(model.coef_, 2, axis=1), expected)


@each_family
@each_size
def test_an_indicator_with_one_row_of_each_other_class_is_no_separation(family, shape, stored):
    X, y, _ = with_separating_indicator(family, shape)
    X[[np.flatnonzero(y == label)[3] for label in range(1, y.max() + 1)], 2] = 1
    assert abs(estimator(family).fit(stored(X), y).coef_).max() < 6


@each_size
@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_a_class_that_has_a_range_to_itself_is_named(family, shape, stored):
    X, y = data(family, shape)
    y = np.where(X[:, 1] > 1, "rare", np.where((y == 0) | (family == "binary"), "a", "b"))
    with pytest.warns(SeparationWarning, match=r"by column 1 \(.*class 'rare'"):
        estimator(family).fit(stored(X), y)


@each_size
@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_firths_method_is_finite_on_separated_data(family, shape, stored):
    X, y, indicator = with_separating_indicator(family, shape)
    model = FirthLogisticRegression().fit(stored(indicator[:, None] * 1.0), y)
    # In a saturated model, the method adds half a row to each cell of the table.
    cells = np.array([np.bincount(y[indicator == x], minlength=y.max() + 1) for x in (0, 1)]) + 0.5
    expected = cells / cells.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba([[0], [1]]), expected, rtol=1e-4)
    assert abs(FirthLogisticRegression().fit(stored(X), y).coef_).max() < 6


@each_family
@each_shape
def test_a_repeated_column_is_aliased_and_named(family, shape, stored):
    X, y = data(family, shape)
    with pytest.warns(AliasWarning, match="zero: column 3\\."):
        model = estimator(family).fit(stored(X[:, [0, 1, 2, 1, 3]]), y)
    assert not model.coef_[:, 3].any()
    assert_four_digits(model.coef_[:, [0, 1, 2, 4]], answer(family, shape)[1])


@cache
def with_dummies(family, shape):
    X, y = data(family, shape)
    full = np.c_[np.eye(3)[np.digitize(X[:, 0], [-0.5, 0.5])], X[:, 1]]
    return full, y, maximum_likelihood(family, full[:, [0, 1, 3]], y)[1]


@each_family
@each_size
def test_the_last_of_a_full_set_of_dummies_is_aliased(family, shape, stored):
    X, y, expected = with_dummies(family, shape)
    with pytest.warns(AliasWarning, match="zero: column 2\\."):
        model = estimator(family).fit(stored(X), y)
    assert_four_digits(model.coef_, np.insert(expected, 2, 0, axis=1))


@each_family
@each_size
@pytest.mark.parametrize("value", [1.0, 1.7e9, 1.6e15])
def test_a_constant_column_gets_no_coefficient_under_a_ridge(family, shape, stored, value):
    X, y = data(family, shape)
    model = estimator(family, C=1e6).fit(stored(np.c_[X, np.full(len(y), value)]), y)
    assert_four_digits(model.coef_, np.pad(answer(family, shape)[1], [(0, 0), (0, 1)]))
    assert_allclose(model.intercept_, answer(family, shape)[0], atol=2e-4)


@each_size
@pytest.mark.parametrize(
    "labels", [("no", "yes"), (False, True), (1, 2), (-1, 1), (0.0, 1.0), (b"a", b"b")], ids=str
)
@pytest.mark.parametrize("dtype", [None, object])
def test_any_two_labels_model_the_later_one(shape, labels, dtype):
    X, y = data("binary", shape)
    model = estimator("binary").fit(X, np.array(labels, dtype)[y])
    assert model.classes_.tolist() == list(labels)
    assert_four_digits(model.coef_, answer("binary", shape)[1])
    assert model.predict([[9, 0, 0, 0], [-9, 0, 0, 0]]).tolist() == [labels[1], labels[0]]


@each_size
def test_a_strong_lasso_leaves_the_intercept_free(shape, stored):
    X = data("binary", shape)[0]
    y = X[:, 0] > np.quantile(X[:, 0], 0.9)
    model = LogisticRegression(C=1 / len(y), l1_ratio=1, solver="liblinear").fit(stored(X), y)
    assert not model.coef_.any()
    assert_allclose(model.intercept_, np.log(1 / 9), rtol=1e-5)


@pytest.mark.parametrize("rows", [2000, TALL])
def test_cross_validation_finds_the_signal_among_rare_events(rows, stored):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(rows, 4))
    y = 0.7 * X[:, 0] - 3.9 + rng.logistic(size=rows) > 0
    assert 0.02 < y.mean() < 0.03
    model = LogisticRegressionCV(l1_ratios=[1.0], Cs=5).fit(stored(X), y)
    assert model.coef_[0, 0] == pytest.approx(0.7, abs=15 / rows**0.5)


@each_size
@pytest.mark.parametrize("members", [1, 2])
def test_cross_validation_survives_a_tiny_class(shape, stored, members):
    X, y = data("binary", shape)
    y = np.where(np.arange(len(y)) < members, 2, y)
    model = LogisticRegressionCV(Cs=[0.01, 1.0]).fit(stored(X), y)
    assert np.isfinite(model.scores_[2]).all()
    # The intercepts are free, so each class's probabilities add up to its count.
    assert_allclose(model.predict_proba(X).sum(axis=0), np.bincount(y), rtol=0.02)
    single = LogisticRegression(C=model.C_[0], tol=1e-8).fit(X, y)
    assert_allclose(model.predict_proba(X[:99]), single.predict_proba(X[:99]), atol=1e-4)


@each_size
def test_ordinal_levels_follow_the_order_given(shape, stored):
    (X, y), levels = data("ordinal", shape), ["none", "low", "medium", "high"]
    model = estimator("ordinal", order=levels).fit(stored(X), np.array(levels)[y])
    intercepts, coef = answer("ordinal", shape)
    assert_four_digits(model.coef_, coef)
    assert_four_digits(model.thresholds_, -intercepts)


@each_family
@each_size
def test_an_offset_takes_the_place_of_a_known_coefficient(family, shape, stored):
    (X, y), coef = data(family, shape), answer(family, shape)[1]
    offset = X[:, :1] @ coef[:, :1].T
    model = estimator(family).fit(stored(X[:, 1:]), y, offset=offset)
    assert_four_digits(model.coef_, coef[:, 1:])
    whole = estimator(family).fit(X, y).predict_proba(X)
    assert abs(model.predict_proba(stored(X[:, 1:]), offset) - whole).max() < 5e-4


@each_family
@pytest.mark.parametrize("copies", [1, TALL // 2])
def test_probabilities_far_outside_the_data(family, stored, copies):
    model = estimator(family).fit(*data(family, "small"))
    far = stored(np.tile([[1000.0, 0, 0, 0], [-1e6, 0, 0, 0]], (copies, 1)))
    probabilities, logs = model.predict_proba(far), model.predict_log_proba(far)
    assert_allclose(probabilities.max(axis=1), 1)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert -np.inf < logs.min() < -1e5
    assert_array_equal(model.predict(far), logs.argmax(axis=1))


@each_family
@each_size
def test_64_bit_sparse_indices(family, shape):
    X, y = data(family, shape)
    X = LAYOUTS["sparse"](X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_four_digits(estimator(family).fit(X, y).coef_, answer(family, shape)[1])
