"""Separation and aliasing, on data whose answer is known by construction."""

import numpy as np
import pytest
from engine_reference import Example
from numpy.testing import assert_allclose

from oddsmith.families import Binary, Multinomial, Ordinal
from oddsmith.solve import Penalty, Separation, Status, covariance, solve

FAMILIES = [Binary(), Multinomial(3), Ordinal(3)]


def overlapping(family, rows=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    return X, np.digitize(X[:, 0] + rng.logistic(size=rows), [-0.5, 1][: family.n_classes - 1])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rows", [400, 200_000])
@pytest.mark.parametrize("flipped", [False, True])
def test_an_indicator_of_eight_rows_of_one_class(family, rows, flipped):
    X, y = overlapping(family, rows)
    indicator = np.isin(np.arange(rows), np.flatnonzero(y == 0)[:8]) != flipped
    solution = solve(Example(np.column_stack([X, indicator]), y, family).problem())
    assert solution.status is Status.SEPARATED
    assert solution.separation == (Separation((3,), (0,), 8),)
    rest = solve(Example(X[indicator == flipped], y[indicator == flipped], family).problem())
    assert_allclose(solution.coefficients[:3], rest.coefficients, atol=1e-4)


@pytest.mark.parametrize("columns", [(1,), (1, 2)])
def test_a_class_that_occurs_only_beyond_a_boundary(columns):
    X, y = overlapping(Binary())
    y[X[:, columns].sum(axis=1) > 1] = 2
    (found,) = solve(Example(X, y, Multinomial(3)).problem()).separation
    assert (sorted(found.columns), found.classes) == (list(columns), (2,))


def test_one_overlapping_pair_is_enough_for_a_maximum():
    x = np.arange(100.0)
    y = (x >= 50).astype(int)
    y[[49, 50]] = 1, 0
    assert solve(Example(x[:, None], y, Binary()).problem()).status is Status.CONVERGED


def test_a_bound_or_a_penalty_on_the_column_stops_separation():
    X, y = overlapping(Binary())
    problem = Example(np.column_stack([X, y]), y, Binary()).problem()
    bounded = solve(problem, Penalty(upper=np.array([np.inf, np.inf, np.inf, 4.0])))
    assert (bounded.status, bounded.coefficients[3, 0]) == (Status.CONVERGED, 4.0)
    assert solve(problem, Penalty(1.0, factor=np.array([0, 0, 0, 1.0]))).status is Status.CONVERGED
    assert solve(problem, Penalty(1.0, factor=np.array([1.0, 1, 1, 0]))).status is Status.SEPARATED


def test_complete_separation_by_very_many_columns():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 300)), rng.integers(0, 2, 400)
    (found,) = solve(Example(X, y, Binary()).problem()).separation
    assert found.rows == 400


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("layout", ["C", "sparse"])
def test_later_columns_are_aliased(family, layout):
    X, y = overlapping(family)
    dummies = X[:, 2:] > 0
    extra = np.column_stack([X, 2000 + X[:, 0] - 3 * X[:, 1], dummies, ~dummies, np.full(400, 7.0)])
    problem = Example(extra, y, family, layout=layout).problem()
    solution, plain = solve(problem), solve(Example(extra[:, [0, 1, 2, 4]], y, family).problem())
    assert solution.aliased.tolist() == [3, 5, 6]
    assert_allclose(solution.coefficients[[0, 1, 2, 4]], plain.coefficients, atol=1e-7)
    unknown = np.isnan(covariance(problem, solution).diagonal()).reshape(problem.shape)
    assert np.flatnonzero(unknown[problem.lead :].all(axis=1)).tolist() == [3, 5, 6]


def test_columns_that_only_look_alike_are_kept():
    X, y = overlapping(Binary())
    years = np.resize(np.arange(2005.0, 2025), 400)
    assert not solve(Example(years[:, None] ** [1, 2, 3], y, Binary()).problem()).aliased.size
    X[0] = 99999999
    assert not solve(Example(X, y, Binary()).problem()).aliased.size
