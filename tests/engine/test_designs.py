"""One contract for every kind of design, held against NumPy on the same matrix."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from oddsmith.design import Codes, as_design, table_design
from oddsmith.design.table import TableDesign


def dense(rng, rows, columns):
    return rng.normal(size=(rows, columns)) + 10 * rng.integers(0, 2, columns)


def row_major(rng, rows, columns):
    X = dense(rng, rows, columns)
    return as_design(X), X


def strided_float32(rng, rows, columns):
    X = dense(rng, 2 * rows, columns + 3).astype(np.float32)[::2, 1:-2]
    return as_design(X), X.astype(float)


def row_subset(rng, rows, columns):
    X, chosen = dense(rng, 2 * rows, columns), rng.integers(0, 2 * rows, rows)
    return as_design(X).rows(chosen), X[chosen]


def column_major(rng, rows, columns):
    X = np.asfortranarray(dense(rng, rows, columns))
    return TableDesign.of_matrix(X), X


def unsorted_sparse(rng, rows, columns):
    """Entries come in any order, and some are repeated."""
    bounds = np.r_[0, rng.integers(0, 12, rows).cumsum()]
    parts = rng.normal(size=bounds[-1]), rng.integers(0, columns, bounds[-1]), bounds
    matrix = sparse.csr_array(parts, (rows, columns))
    return as_design(matrix), matrix.toarray()


def sparse_with_a_full_column(rng, rows, columns):
    X = dense(rng, rows, columns) * (rng.random((rows, columns)) < 0.3)
    X[:, 0] = 2000 + rng.normal(size=rows)
    return as_design(sparse.csr_array(X)), X


def coded(rng, rows, columns):
    first, second = rng.integers(-1, 3, rows), rng.integers(-1, columns, rows)
    numbers = dense(rng, rows, 3)
    parts = [Codes(first, 3), numbers[:, 0], Codes(second, columns, numbers[:, 1]), numbers[:, 2]]
    scaled = (second[:, None] == np.arange(columns)) * numbers[:, 1:2]
    X = np.column_stack([first[:, None] == np.arange(3), numbers[:, 0], scaled, numbers[:, 2]])
    return table_design(parts, rows), X


KINDS = [
    row_major,
    strided_float32,
    row_subset,
    column_major,
    unsorted_sparse,
    sparse_with_a_full_column,
    coded,
]
# Each leaves a different remainder after whole vectors, tiles and batches.
SHAPES = [(1, 1), (37, 7), (130, 33), (601, 270)]


@pytest.fixture(
    params=[(kind, shape) for kind in KINDS for shape in SHAPES],
    ids=lambda p: f"{p[0].__name__}-{p[1]}",
)
def pair(request):
    kind, shape = request.param
    return kind(np.random.default_rng(shape), *shape)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def close(ours, expected):
    assert_allclose(ours, expected, rtol=1e-11, atol=1e-12 * max(1.0, abs(expected).max(initial=0)))


@pytest.mark.parametrize("width", [1, 2, 7, 37])
def test_products(pair, rng, width):
    design, X = pair
    coefficients, values = rng.normal(size=(X.shape[1], width)), rng.normal(size=(width, len(X)))
    close(design.product(coefficients), X @ coefficients)
    close(design.transposed_product(values), X.T @ values.T)


def test_second_moments(pair, rng):
    design, X = pair
    centre, weights = design.centre(), rng.random((2, len(X))) * (rng.random((2, len(X))) < 0.7)
    centred = np.column_stack([np.ones(len(X)), X - centre])
    gram = centred.T * weights[0] @ centred
    close(design.gram(weights[0], centre), gram)
    assert_allclose(design.gram(weights[0], centre, np.float32), gram, atol=1e-5 * gram.max())
    close(design.quadratic_forms(gram, centre), ((centred @ gram) * centred).sum(axis=1))
    close(design.column_moments(weights, centre)[:, 0], centred[:, 1:].T @ weights.T)


def test_subsets_and_copies(pair, rng):
    design, X = pair
    rows, columns = rng.integers(0, len(X), 9), np.flatnonzero(rng.random(X.shape[1]) < 0.4)
    close(design.rows(rows).to_array(), X[rows])
    close(design.rows(slice(len(X) // 2, len(X))).to_array(), X[len(X) // 2 :])
    close(design.columns(columns).to_array(), X[:, columns])
    close(design.rows(rows).columns(columns).to_array(), X[rows][:, columns])
    close(pickle.loads(pickle.dumps(design)).to_array(), X)


@pytest.mark.parametrize("wrap", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
def test_the_first_value_that_is_not_finite_is_located(wrap, rng):
    X = rng.normal(size=(3000, 5))
    assert as_design(wrap(X)).first_not_finite() is None
    X[1700, 3], X[2500, 1] = -np.inf, np.nan
    assert as_design(wrap(X)).first_not_finite() == (1700, 3, -np.inf)


def test_one_outlier_cannot_drag_the_centre(rng):
    for row in range(40):
        X = 1000 + rng.normal(size=(40, 2))
        X[row] = 1e12
        assert abs(as_design(X).centre() - 1000).max() < 3


def test_signs_are_counted_by_class():
    X = np.array([[1.0, 0], [-2, 3], [5, 0], [4, 4]])
    outcome, weight = np.array([0, 0, 1, 1], np.int16), np.array([1.0, 1, 1, 0])
    counts = as_design(X).sign_counts(outcome, weight, 2)
    assert_array_equal(counts, [[[1, 1], [0, 1]], [[0, 1], [0, 0]]])


def test_codes_beyond_their_levels_are_refused():
    with pytest.raises(ValueError, match="between -1 and 2"):
        table_design([Codes(np.array([0, 3]), 3)], 2)
