"""Estimators on Dask arrays and frames, against themselves in memory."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from large_tables import assert_tables_agree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import oddsmith
from oddsmith import LogisticRegression, LogisticRegressionCV, OddsmithError, shards
from oddsmith.estimators.findings import SeparationWarning

N, CHUNKS = 3000, (700, 0, 1300, 1000)
RNG = np.random.default_rng(3)
X = RNG.normal(size=(N, 6)) * [1, 1, 1e3, 1e-3, 1, 1] + [0, 0, 2e4, 0, 0, 0]
SCORE = X[:, 0] - 0.5 * X[:, 1] + RNG.logistic(size=N)
ORDER = np.argsort(-SCORE)  # so that the first partitions have one class each
X, SCORE = X[ORDER], SCORE[ORDER]
TWO, THREE = np.where(SCORE > 0.5, "yes", "no"), np.digitize(SCORE, [-1, 1])
WEIGHT, OFFSET = RNG.integers(0, 3, N) * 1.0, RNG.normal(size=N)


@pytest.fixture(params=["local", "cluster"], autouse=True)
def scheduler(request, monkeypatch):
    if request.param == "cluster":
        request.getfixturevalue("client")
    monkeypatch.setattr(shards.Held, "spare_bytes", 20_000)  # or these few rows would be joined


def lazy(values):
    return da.from_array(values, chunks=(CHUNKS, *values.shape[1:]))


@pytest.mark.parametrize(
    ("model", "y", "extras"),
    [
        (LogisticRegression(), TWO, {}),
        (LogisticRegression(C=np.inf), TWO, {"sample_weight": WEIGHT, "offset": OFFSET}),
        (LogisticRegression(class_weight="balanced"), THREE, {"sample_weight": WEIGHT}),
        (LogisticRegression(C=0.01, l1_ratio=1), THREE, {}),
        (oddsmith.OrdinalLogisticRegression(order=[2, 1, 0]), THREE, {}),
        (oddsmith.FirthLogisticRegression(), TWO, {}),
        (LogisticRegressionCV(Cs=3, cv=3, class_weight={"yes": 2}), TWO, {}),
    ],
)
def test_the_fit_is_the_one_in_memory(model, y, extras):
    wanted = clone(model).fit(X, y, **extras)
    got = clone(model).fit(lazy(X), lazy(y), **{k: lazy(v) for k, v in extras.items()})
    assert_array_equal(got.classes_, wanted.classes_)
    assert_allclose(got.coef_ * X.std(axis=0), wanted.coef_ * X.std(axis=0), atol=1e-6)
    assert_allclose(got.intercept_, wanted.intercept_, rtol=1e-6, atol=1e-6)
    for label, scores in getattr(wanted, "scores_", {}).items():
        assert_allclose(got.scores_[label], scores, rtol=1e-6)


def test_any_chunks_and_labels_in_memory():
    wanted = LogisticRegression().fit(X, TWO).coef_
    unknown = lazy(X)[lazy(np.ones(N, bool))]
    for features, labels in [(da.from_array(X, (900, 4)), lazy(TWO)), (unknown, TWO.tolist())]:
        assert_allclose(LogisticRegression().fit(features, labels).coef_, wanted, rtol=1e-6)


def test_frames_keep_names_and_a_declared_order():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    frame["grade"] = pd.Categorical.from_codes(THREE, ["low", "mid", "high"], ordered=True)
    spread = dd.from_pandas(frame, npartitions=3)
    got, wanted = (
        oddsmith.OrdinalLogisticRegression().fit(each.drop(columns="grade"), each["grade"])
        for each in (spread, frame)
    )
    assert list(got.feature_names_in_) == list("abcdef")
    assert got.score(spread.drop(columns="grade"), spread["grade"], spread["a"].abs()) == (
        pytest.approx(wanted.score(frame.drop(columns="grade"), frame["grade"], frame["a"].abs()))
    )
    assert list(got.order_) == ["low", "mid", "high"]
    assert_allclose(got.coef_, wanted.coef_, rtol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_wide_sparse_chunks_need_no_dense_hessian(l1_ratio):
    rng = np.random.default_rng(0)
    columns = (rng.random((N, 12)) ** 4 * 60_000).astype(int)
    wide = sparse.csr_matrix((np.ones(12 * N), (np.arange(12 * N) // 12, columns.ravel())))
    y = wide @ rng.normal(size=wide.shape[1]) + rng.logistic(size=N) > 0
    model = LogisticRegression(C=0.3, l1_ratio=l1_ratio, tol=1e-7)
    got = clone(model).fit(da.from_array(wide, chunks=(1000, -1), asarray=False), y)
    assert_allclose(got.predict_proba(wide), model.fit(wide, y).predict_proba(wide), atol=1e-6)


def test_standard_errors():
    model, cluster = LogisticRegression(C=np.inf).fit(X, TWO, WEIGHT), np.arange(N) % 50
    got = model.inference(lazy(X), lazy(TWO), lazy(WEIGHT), cluster=lazy(cluster))
    wanted = model.inference(X, TWO, WEIGHT, cluster=cluster)
    assert_tables_agree(got.coefficients(), wanted.coefficients())


def test_separation_is_named():
    with pytest.warns(SeparationWarning, match="6"):
        LogisticRegression(C=np.inf).fit(lazy(np.column_stack([X, SCORE])), lazy(TWO))


def test_mistakes_are_named():
    holed = X.copy()
    holed[2500, 4] = np.nan
    with pytest.raises(OddsmithError, match="NaN at row 2500, column 4"):
        LogisticRegression().fit(lazy(holed), TWO)
    with pytest.raises(OddsmithError, match=r"partition 3.*Negative values in sample_weight"):
        LogisticRegression().fit(lazy(X), TWO, np.where(np.arange(N) == 2500, -1.0, 1.0))
    with pytest.raises(OddsmithError, match="inconsistent numbers of samples"):
        LogisticRegression().fit(lazy(X), TWO[1:])
    with pytest.raises(OddsmithError, match="only one class"):
        LogisticRegression().fit(lazy(X), np.ones(N))
    with pytest.raises(OddsmithError, match="must be a number of folds"):
        LogisticRegressionCV(cv=KFold(3)).fit(lazy(X), TWO)
