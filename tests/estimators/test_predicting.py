"""Every route to a prediction, against SciPy's formulas on the estimator's own coefficients."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax

from oddsmith import LogisticRegression, OddsmithError, OrdinalLogisticRegression

RNG = np.random.default_rng(0)
X = (
    (RNG.normal(size=(30_000, 12)) * (RNG.random((30_000, 12)) < 0.6))
    .astype(np.float32)
    .astype(float)
)
NAMES = [f"x{j}" for j in range(12)]
ORDER = ["low", "mid", "high", "extreme"]
METHODS = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
LAYOUTS = {
    "rows": np.asarray,
    "columns": np.asfortranarray,
    "float32": lambda x: x.astype(np.float32),
    "sparse": sparse.csr_array,
    "pandas": lambda x: pd.DataFrame(x, columns=NAMES),
    "polars": lambda x: pl.DataFrame(x, NAMES, orient="row"),
}


def fitted(family, layout=np.asarray):
    rows, k = layout(X[:600]), {"binary": 2, "ordinal": 4, "multinomial": 11}[family]
    latent = X[:600, 0] + np.random.default_rng(1).logistic(size=600)
    y = latent.argsort().argsort() * k // 600
    if family == "ordinal":
        return OrdinalLogisticRegression(order=ORDER).fit(rows, np.array(ORDER)[y])
    return LogisticRegression().fit(rows, y)


def expected_logs(model, x, offset=0.0):
    z = x @ model.coef_.T.astype(float) + offset
    if isinstance(model, OrdinalLogisticRegression):
        below = expit(np.r_[-np.inf, model.thresholds_, np.inf] - z)
        return np.log(np.diff(below))[:, np.argsort(ORDER)]
    z = z + model.intercept_
    return log_expit(z * [-1, 1]) if z.shape[1] == 1 else log_softmax(z, axis=1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("family", ["binary", "ordinal", "multinomial"])
def test_every_layout_and_size(family, layout):
    model = fitted(family, LAYOUTS[layout])
    for n in (1, 7, 1001, 30_000):
        rows, offset = LAYOUTS[layout](X[:n]), X[-n:, : len(model.coef_)]
        logs = expected_logs(model, X[:n], offset)
        assert_allclose(model.predict_log_proba(rows, offset), logs, rtol=1e-9)
        assert_allclose(model.predict_proba(rows, offset), np.exp(logs), rtol=1e-9)
        assert_array_equal(model.predict(rows, offset), model.classes_[logs.argmax(axis=1)])
        if family != "ordinal":
            z = X[:n] @ model.coef_.T.astype(float) + model.intercept_
            assert_allclose(model.decision_function(rows).reshape(z.shape), z, atol=1e-12)


@pytest.mark.parametrize("n", [1, 2000])
def test_far_tails_keep_their_digits(n):
    model = LogisticRegression().fit([[0.0] * 6, [1.0] * 6], [0, 1])
    model.coef_, model.intercept_ = np.ones((1, 6)) / 4, np.zeros(1)
    for z in (-600.0, 45.0, 1e6):
        rows = np.tile([z, z, z, z, 0, 0], (n, 1))
        assert_allclose(model.predict_proba(rows)[-1], expit([-z, z]), rtol=1e-13)
        assert_allclose(model.predict_log_proba(rows)[-1], log_expit([-z, z]), rtol=1e-13)


def test_a_few_rows_of_a_wide_sparse_matrix():
    wide = sparse.random_array((300, 5000), density=0.01, format="csr", rng=0)
    model = LogisticRegression().fit(wide, np.arange(300) % 3)
    model.coef_ = np.ascontiguousarray(model.coef_, np.float32)
    for rows in (wide[[4]], wide[:9], sparse.csr_array((1, 5000)), sparse.csr_array((3, 5000))):
        assert_allclose(model.predict_log_proba(rows), expected_logs(model, rows.toarray()))
    wide.data[wide.indptr[4]] = np.nan
    with pytest.raises(OddsmithError, match=f"row 4, column {wide.indices[wide.indptr[4]]} "):
        model.predict(wide[:9])


@pytest.mark.parametrize("n", [5, 30_000])
def test_frames_are_still_checked(n):
    model, frame = fitted("binary", LAYOUTS["pandas"]), LAYOUTS["pandas"](X[:n].copy())
    with pytest.raises(OddsmithError, match="same order"):
        model.predict(frame[NAMES[::-1]])
    mixed = frame.assign(x1=frame.x1 > 0, x2=3)
    assert_allclose(model.predict_log_proba(mixed), expected_logs(model, mixed.to_numpy(float)))
    frame.loc[3, "x5"] = np.nan
    with pytest.raises(OddsmithError, match="NaN at row 3, column 'x5'"):
        model.predict(frame)


def refuse_to_compute(*_, **__):
    raise AssertionError("computed too early")


@pytest.mark.parametrize("family", ["binary", "ordinal", "multinomial"])
def test_dask_arrays_and_frames_give_lazy_arrays(family):
    frame = LAYOUTS["pandas"](X[:900]).assign(x1=lambda f: f.x1 > 0)
    parted = dd.from_pandas(frame, npartitions=3)
    for model, lazy, eager in [
        (fitted(family), da.from_array(X[:900], ((400, 0, 500), (5, 7))), X[:900]),
        (fitted(family, LAYOUTS["pandas"]), parted[parted.x0 > 0], frame[frame.x0 > 0]),
    ]:
        for method in filter(lambda name: hasattr(model, name), METHODS):
            with dask.config.set(scheduler=refuse_to_compute):
                result = getattr(model, method)(lazy)
            expected = getattr(model, method)(eager)
            assert (type(result), result.dtype) == (da.Array, expected.dtype)
            assert result.shape[1:] == expected.shape[1:]
            compare = assert_array_equal if method == "predict" else assert_allclose
            compare(result.compute(), expected)


def test_dask_offsets_wrong_columns_and_later_refits():
    model, frame = fitted("binary", LAYOUTS["pandas"]), LAYOUTS["pandas"](X[:900])
    parted, expected = dd.from_pandas(frame, npartitions=3), model.predict_proba(frame, frame.x3)
    lazy = model.predict_proba(parted, parted.x3)
    with pytest.raises(OddsmithError, match="x11"):
        model.predict(parted[NAMES[:-1]])
    with pytest.raises(OddsmithError, match="a value for each row"):
        model.predict(parted, frame.x3.to_numpy())
    model.fit(X[:900], X[:900, 4] > 0)
    assert_allclose(lazy.compute(), expected)
    rows = da.from_array(X[:900], (250, 12))
    for offset in (X[:900, 3], da.from_array(X[:900, 3], 100), 2.0):
        eager = model.decision_function(X[:900], np.asarray(offset))
        assert_allclose(model.decision_function(rows, offset).compute(), eager)
