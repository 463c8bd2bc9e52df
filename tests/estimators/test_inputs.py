"""Every way of holding the same numbers gives the same fit, and is left as it was."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from estimators.plain import ESTIMATORS, FAMILIES, assert_same_fit, draw, estimator, likelihood
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from oddsmith import FirthLogisticRegression, LogisticRegression, OrdinalLogisticRegression

MODELS = [(family, estimator(family, C=0.1, l1_ratio=r)) for family in FAMILIES for r in (0, 1)] + [
    ("binary", estimator("binary")),
    ("multinomial", FirthLogisticRegression()),
]
each_model = pytest.mark.parametrize(("family", "model"), MODELS, ids=str)


def counts(family, rows=200):
    X, y = draw(family, rows, 6)
    return np.maximum(np.round(2 * X), 0), y


def scrambled(X):
    """CSR with each entry split in two, each row's entries backwards, and a stored zero."""
    rows = [np.r_[0, np.flatnonzero(row)[::-1], np.flatnonzero(row)] for row in X]
    values = [np.r_[0, row[row > 0][::-1] - 3, np.full((row > 0).sum(), 3)] for row in X]
    bounds = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.concatenate(values), np.concatenate(rows), bounds), X.shape)


def long_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


HOLDERS = {
    **{
        f"{form}_{kind}": getattr(sparse, f"{form}_{kind}")
        for form in ("csr", "csc", "coo", "lil")
        for kind in ("array", "matrix")
    },
    "csr, 64-bit": lambda X: long_indices(sparse.csr_array(X)),
    "csc, 64-bit": lambda X: long_indices(sparse.csc_matrix(X)),
    "csr of int64": lambda X: sparse.csr_array(X.astype(np.int64)),
    "csr of uint8": lambda X: sparse.csr_matrix(X.astype(np.uint8)),
    "csr, scrambled": scrambled,
    "csc, scrambled": lambda X: scrambled(X.T).T,
    "coo, scrambled": lambda X: scrambled(X).tocoo(),
    "lists": np.ndarray.tolist,
    "int8": lambda X: X.astype(np.int8),
    "int64": lambda X: X.astype(np.int64),
    "float16": lambda X: X.astype(np.float16),
    "objects": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "column-major": np.asfortranarray,
    "every other row": lambda X: X.repeat(2, axis=0)[::2],
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "nothing masked": np.ma.array,
    "pandas of int8": lambda X: pd.DataFrame(X.astype(np.int8)),
    "pandas, nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "pandas, sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "polars of int16": lambda X: pl.DataFrame(X.astype(np.int16)),
}


@each_model
@pytest.mark.parametrize("holder", HOLDERS)
def test_any_holder_equals_a_dense_array(family, model, holder):
    X, y = counts(family)
    held, expected = HOLDERS[holder](X), clone(model).fit(X, y)
    found = clone(model).fit(held, y)
    assert found.coef_.dtype == np.float64
    assert_same_fit(found, expected)
    assert_allclose(found.predict_proba(held), expected.predict_proba(X), atol=1e-6)


def one_hot(family, rows=20_000):
    """A number, and a column for each of 200 levels."""
    X, y = draw(family, rows, 2)
    level = np.argsort(np.argsort(X[:, 1])) * 200 // rows
    return np.column_stack([np.round(3 * abs(X[:, 0])), np.eye(200)[level]]), y


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "hold",
    [np.asarray, np.asfortranarray, lambda X: X.astype(np.uint8), pd.DataFrame, pl.DataFrame],
    ids=["row-major", "column-major", "uint8", "pandas", "polars"],
)
def test_dense_input_of_mostly_zeros_reaches_the_optimum(family, hold):
    X, y = one_hot(family)
    model = estimator(family, C=1, tol=1e-8).fit(hold(X), y)
    _, by_intercept, by_coefficient = likelihood(family, model.intercept_, model.coef_, X, y)
    assert_allclose(by_intercept, 0, atol=1e-4)
    assert_allclose(by_coefficient + model.coef_, 0, atol=1e-4)


@pytest.mark.parametrize("hold", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_a_gap_among_mostly_zeros_is_named(hold):
    X, y = one_hot("binary")
    X[12_345, 77] = np.nan
    with pytest.raises(ValueError, match=r"(?=.*12,?345)(?=.*77)"):
        LogisticRegression().fit(hold(X), y)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_scrambled_sparse_matrix_is_not_tidied_in_place(kind):
    X, y = counts("binary")
    matrix, same = scrambled(X), scrambled(X)
    kind().fit(matrix, y).predict(matrix)
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(matrix, part), getattr(same, part))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("flag", [np.int8, bool])
def test_frames_of_mixed_columns(library, rows, kind, flag):
    X, y = draw("binary", rows)
    columns = {
        "real": X[:, 0].copy(),
        "short": X[:, 1].astype(np.float32),
        "count": np.round(X[:, 2] * 9).astype(np.int64),
        "flag": (X[:, 3] > 0).astype(flag),
    }
    frame, X = library(columns), np.column_stack(list(columns.values()))
    outcome = library({"y": y, "weight": np.ones(rows)})
    model = kind(tol=1e-8).fit(frame, outcome["y"], outcome["weight"])
    expected = kind(tol=1e-8).fit(X, y)
    assert model.feature_names_in_.tolist() == list(columns)
    assert_same_fit(model, expected)
    assert_allclose(model.predict_proba(frame), expected.predict_proba(X), atol=1e-6)
    with pytest.raises(ValueError, match="must be in the same order"):
        model.predict(library(dict(reversed(columns.items()))))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize(
    "declare",
    [
        lambda words, order: pd.Categorical(words, order, ordered=True),
        lambda words, order: pd.Series(pd.Categorical(words, order, ordered=True)),
        lambda words, order: pl.Series(words, dtype=pl.Enum(order)),
    ],
    ids=["categorical", "series", "enum"],
)
def test_an_ordered_categorical_brings_its_order(declare):
    X, y = draw("ordinal")
    levels = ["none", "low", "medium", "high"]
    model = OrdinalLogisticRegression().fit(X, declare(np.array(levels)[y], levels))
    assert model.order_.tolist() == levels
    assert_same_fit(model, OrdinalLogisticRegression().fit(X, y), 0)


def test_float32_coefficients_are_kept_only_where_rounding_is_harmless():
    X, y = draw("binary")
    assert LogisticRegression().fit(X.astype(np.float32), y).coef_.dtype == np.float32
    assert LogisticRegression().fit(X.astype(np.float32) + 2000, y).coef_.dtype == np.float64


@pytest.mark.parametrize("family", FAMILIES)
def test_one_row_gets_the_probabilities_that_it_gets_among_many(family):
    X, y = draw(family, 200_000)
    model = estimator(family).fit(X[:500], y[:500])
    singly = [model.predict_proba(X[[row]])[0] for row in (0, 100_001, -1)]
    assert_allclose(singly, model.predict_proba(X)[[0, 100_001, -1]], rtol=1e-12)


def peak_memory(work):
    work()  # so that kernels are loaded
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def tall():
    return draw("binary", 200_000, 50)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_memory_mapped_file_is_read_in_place(tall, tmp_path, order, dtype):
    X, y = tall[0].astype(dtype, order=order), tall[1]
    np.save(tmp_path / "X.npy", X)
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), LogisticRegression()
    assert peak_memory(lambda: model.fit(mapped, y)) < X.nbytes / 4
    assert peak_memory(lambda: model.decision_function(mapped)) < X.nbytes / 4
    assert_same_fit(model, LogisticRegression().fit(X, y), 0)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_a_long_frame_is_read_in_place(tall, library):
    X, y = tall
    frame = library({f"x{place}": column.copy() for place, column in enumerate(X.T)})
    assert peak_memory(lambda: LogisticRegression().fit(frame, y)) < X.nbytes / 4


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_sparse_matrix_is_never_made_dense(family, l1_ratio):
    X = sparse.random_array((20_000, 50_000), density=2e-4, rng=0, format="csr")
    y = draw(family, 20_000)[1]
    model = estimator(family, C=0.5, l1_ratio=l1_ratio)
    assert peak_memory(lambda: model.fit(X, y).predict(X)) < 8 * 20_000 * 50_000 / 100


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("writable", [True, False])
def test_no_input_is_changed(kind, writable):
    X, y = draw("binary", 30_000)
    given = [X + 50, y.astype(np.int16), np.linspace(1, 2, len(y)), np.linspace(0, 1, len(y))]
    copies = [values.copy() for values in given]
    for values in given:
        values.setflags(write=writable)
    kind(class_weight="balanced").fit(*given).predict(given[0], given[3])
    for values, copy in zip(given, copies, strict=True):
        assert_array_equal(values, copy)
        assert values.flags.writeable == writable
