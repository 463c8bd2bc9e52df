import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, log_expit
from sklearn.datasets import load_breast_cancer

from oddsmith import OddsmithError
from oddsmith.learn import LearningRateWarning, LogisticRegressionGD, optimize
from oddsmith.learn.iris import load_split

COLUMNS = {"hours": [1, 2, 3, 4, 5, 6], "sleep": [8, 5, 7, 4, 9, 6]}
X = np.array(list(COLUMNS.values()), dtype=float).T
y = np.array([0, 0, 1, 0, 1, 1])


def fit(X=X, y=y, **settings):
    return LogisticRegressionGD(**settings).fit(X, y)


def test_iris_gives_the_known_values():
    X_train, y_train, X_test, y_test = load_split()
    fitted = fit(X_train, y_train, eta=0.3, n_iter=1000)
    assert fitted.w_ == pytest.approx([4.148646, 3.259980], abs=1e-6)
    assert fitted.b_ == pytest.approx(4.070631, abs=1e-6)
    assert len(fitted.losses_) == 1000
    assert fitted.losses_[::999] == pytest.approx([0.688945, 0.009705], abs=1e-6)
    assert_array_equal(fitted.predict(X_test), y_test)


def test_the_start_is_seeded():
    start = fit(n_iter=0, random_state=7)
    assert_array_equal(start.w_, np.random.RandomState(7).normal(0, 0.01, 2))
    assert (start.b_, start.losses_) == (0, [])
    assert not np.array_equal(fit(random_state=None).w_, fit(random_state=None).w_)


def test_fitting_again_starts_afresh():
    assert fit().fit(X, y).losses_ == fit().losses_


def test_both_styles_take_the_same_steps():
    fitted = fit(n_iter=250)
    params, _, costs = optimize(fit(n_iter=0).w_, 0, X.T, y, 250, 0.01)
    assert_array_equal(params["w"], fitted.w_)
    assert costs == fitted.losses_[::100]


def test_repeating_every_row_changes_nothing():
    repeated = fit(np.repeat(X, 12_000, axis=0), np.repeat(y, 12_000))
    assert_allclose(repeated.w_, fit().w_, rtol=1e-10)
    assert_allclose(repeated.losses_, fit().losses_, rtol=1e-10)


def test_predictions_follow_from_the_weights():
    fitted = fit(n_iter=2000, eta=0.05)
    z = X @ fitted.w_ + fitted.b_
    assert_allclose(fitted.net_input(X), z)
    assert_allclose(fitted.predict_proba(X), np.column_stack([expit(-z), expit(z)]))
    assert_array_equal(fitted.predict(X), expit(z) >= 0.5)
    assert fitted.score(X, y[:, None]) == np.mean((z >= 0) == y)
    assert_array_equal(fitted.predict_proba([[1e6, 0], [-1e6, 0]]), [[0, 1], [1, 0]])


def test_raw_breast_cancer_warns_goes_on_and_has_exact_losses():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(LearningRateWarning, match="too large") as caught:
        losses = fit(X, y).losses_
    assert [warning.filename for warning in caught] == [__file__]
    assert len(losses) == 50
    assert np.isfinite(losses).all()
    with pytest.warns(LearningRateWarning):
        z = fit(X, y, n_iter=49).net_input(X)
    assert np.abs(z).max() > 1000
    assert losses[-1] == pytest.approx(-log_expit(np.where(y, z, -z)).mean(), rel=1e-12)


@pytest.mark.parametrize(
    ("given_X", "given_y"),
    [
        (X.tolist(), y.tolist()),
        (X.astype(np.uint8), y.astype(np.uint8)),
        (X.astype(np.float32), y == 1),
        (X.astype(object), y[:, None]),
        (np.repeat(X, 2, axis=1)[:, ::2], y[None]),
        (X.astype(str), y.astype(str)),
        (np.ma.array(X), np.ma.array(y)),
        (pd.DataFrame(COLUMNS), pd.Series(y, dtype="category")),
        (pd.DataFrame(X), pd.DataFrame({"passed": y == 1})),
        (pd.DataFrame(COLUMNS, dtype="Int64"), pd.Series(y, dtype="boolean")),
        (pl.DataFrame(COLUMNS), pl.Series(y == 1)),
        (pa.table(COLUMNS), pa.array(y)),
    ],
)
def test_every_usual_container_gives_the_same_fit(given_X, given_y):
    fitted = fit(given_X, given_y)
    assert_array_equal(fitted.w_, fit().w_)
    assert_allclose(fitted.net_input(given_X), fit().net_input(X))


def test_a_flat_list_is_one_feature_or_one_sample():
    hours = COLUMNS["hours"]
    assert_array_equal(fit(hours).net_input(hours), fit(X[:, :1]).net_input(X[:, :1]))
    assert fit(hours).predict(3).shape == (1,)
    assert_allclose(fit().net_input(X[0]), fit().net_input(X)[:1])


def test_square_X_has_samples_in_rows():
    start = fit(X[1:3], [0, 1], n_iter=0).w_
    gradient = (expit(X[1:3] @ start) - [0, 1]) @ X[1:3] / 2
    assert_allclose(fit(X[1:3], [0, 1], n_iter=1).w_, start - 0.01 * gradient)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_matched_by_name(table):
    fitted = fit(table(COLUMNS))
    shuffled = table({"name": list("abcdef"), **dict(reversed(COLUMNS.items()))})
    assert_allclose(fitted.predict_proba(shuffled), fitted.predict_proba(X))
    with pytest.raises(OddsmithError, match=r"lacks the columns \['sleep'\]"):
        fitted.predict(table({"hours": [1], "naps": [2]}))


def test_one_row_of_a_pandas_table_is_matched_by_name():
    fitted = fit(pd.DataFrame(COLUMNS))
    row = pd.DataFrame(COLUMNS)[["sleep", "hours"]].iloc[0]
    assert_allclose(fitted.net_input(row), fitted.net_input(X[:1]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X.T}, r"shape \(2, 6\), but should be \(samples, features\).*pass X\.T"),
        ({"y": y[1:]}, "5 labels. Each sample needs one label"),
        ({"y": y + 1}, r"y holds 2\. .*np\.asarray\(y\) == 2"),
        ({"y": y / 2}, "y holds 0.5"),
        ({"y": pd.Series(["no", "yes"] * 3)}, "Labels must be 0 or 1, but y holds 'no'"),
        ({"y": [0, 1, None, 0, 1, 1]}, r"y\[2\] is None"),
        ({"y": np.eye(2)[y]}, r"y has shape \(6, 2\)"),
        ({"y": 0 * y}, "Every label in y is 0"),
        ({"X": [], "y": []}, r"y has shape \(0,\)"),
        ({"X": X[:, :0]}, "it is empty"),
        ({"X": np.where(X == 7, np.nan, X)}, r"X\[2, 1\] is nan"),
        ({"X": np.where(X == 7, np.inf, X)}, r"X\[2, 1\] is inf"),
        ({"X": np.ma.masked_equal(X, 7)}, r"X\[2, 1\] is nan"),
        ({"X": pd.DataFrame(COLUMNS).assign(sex="f")}, r"X\[0, 2\] \(column 'sex'\) is 'f'"),
        ({"X": pd.DataFrame(COLUMNS, dtype="Int64").replace(7, pd.NA)}, r"'sleep'\) is <NA>"),
        ({"X": [[1, 2], [3]]}, "differ in length"),
        ({"X": np.zeros((6, 8, 8))}, "Flatten each sample"),
        ({"X": X + 1j}, "complex128"),
        ({"X": X.astype(int).astype("datetime64[D]")}, "datetime64"),
        ({"X": sparse.csr_array(X)}, r"X\.toarray\(\)"),
        ({"X": X * 1e200}, "Standardise the features"),
        ({"eta": 0}, "eta must be a number above 0"),
        ({"eta": "0.1"}, "eta must be a number above 0, not '0.1'"),
        ({"n_iter": -1}, "n_iter must be a whole number"),
        ({"random_state": 0.5}, "random_state must be a whole number"),
    ],
)
def test_bad_input_to_fit(arguments, message):
    with pytest.raises(OddsmithError, match=message):
        fit(**arguments)


@pytest.mark.parametrize("method", ["net_input", "predict", "predict_proba"])
def test_bad_input_to_predict(method):
    with pytest.raises(OddsmithError, match=r"Call fit\(X, y\) first"):
        getattr(LogisticRegressionGD(), method)(X)
    with pytest.raises(OddsmithError, match="2 weights"):
        getattr(fit(), method)([[1, 2, 3]])
    with pytest.raises(OddsmithError, match="is nan"):
        getattr(fit(), method)([[1, np.nan]])
