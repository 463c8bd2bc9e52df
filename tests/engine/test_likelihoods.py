"""Losses against plain NumPy, and their derivatives against finite differences."""

import numpy as np
import pytest
from engine_reference import Example
from numpy.testing import assert_allclose

from oddsmith.design import as_design
from oddsmith.families import Binary, Multinomial, Ordinal
from oddsmith.solve import Problem
from oddsmith.solve.firth import Jeffreys
from oddsmith.sources import Block, MemorySource

MODELS = [
    (Binary(), True),
    (Binary(), False),
    (Multinomial(4), True),
    (Multinomial(4), False),
    (Ordinal(4), True),
]


@pytest.fixture(params=[(*model, seed) for model in MODELS for seed in range(3)])
def case(request):
    family, intercept, seed = request.param
    rng = np.random.default_rng(seed)
    X, y = rng.normal(1, 1, (300, 3)), rng.integers(0, family.n_classes, 300)
    weight, offset = rng.integers(0, 4, 300) * 0.7, rng.normal(size=(300, family.width))
    example = Example(X, y, family, weight, offset, intercept, layout=["C", "F", "sparse"][seed])
    parameters = rng.normal(0, 0.5, (example.lead + 3, family.width))
    parameters[: example.lead] = -np.sort(-parameters[: example.lead], axis=0)
    return example, parameters


def differences(function, at, size=1e-5):
    steps = size * np.eye(at.size).reshape(-1, *at.shape)
    return np.array([(function(at + step) - function(at - step)) / (2 * size) for step in steps])


def test_loss_and_gradient_match_numpy(case):
    example, parameters = case
    point, (loss, gradient) = example.problem().evaluate(parameters), example.loss(parameters)
    assert point.loss == pytest.approx(loss, rel=1e-13)
    assert_allclose(point.gradient, gradient, atol=1e-10)


def test_gradient_matches_finite_differences(case):
    example, parameters = case
    problem = example.problem()
    expected = differences(lambda at: problem.evaluate(at).loss, parameters)
    assert_allclose(problem.evaluate(parameters).gradient.ravel(), expected, rtol=1e-5, atol=1e-6)


def test_hessian_is_that_of_the_centred_design(case):
    example, parameters = case
    problem, lead = example.problem(), example.lead
    shifted = parameters.copy()
    shifted[:lead] += problem.centre @ parameters[lead:]
    expected = differences(
        lambda at: example.loss(at, example.X - problem.centre)[1].ravel(), shifted
    )
    assert_allclose(problem.hessian(parameters), expected, rtol=1e-5, atol=1e-6)


def test_firths_gradient_matches_finite_differences(case):
    example, parameters = case
    if isinstance(example.family, Ordinal):
        example.family, example.y, parameters = Binary(), example.y % 2, parameters[2:]
    problem = Jeffreys(example.problem())
    gradient = problem.evaluate(parameters).gradient.ravel()
    expected = differences(lambda at: problem.evaluate(at).loss, parameters)
    assert_allclose(gradient, expected, rtol=1e-5, atol=1e-6)


def test_probabilities_give_the_loss(case):
    example, parameters = case
    lead, family = example.lead, example.family
    intercepts = parameters[:lead] if lead else np.zeros((1, family.width))
    probabilities = family.probabilities(example.X @ parameters[lead:] + example.offset, intercepts)
    assert_allclose(probabilities.sum(axis=1), 1)
    own = probabilities[np.arange(300), example.y]
    assert -example.weight @ np.log(own) == pytest.approx(example.loss(parameters)[0])


def test_a_sampled_hessian_keeps_a_rare_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 4))
    X[:, 3] = rng.random(len(X)) < 1e-4
    problem = Example(X, rng.integers(0, 2, len(X)), Binary()).problem()
    at = np.zeros(problem.shape)
    assert_allclose(problem.hessian(at, 8000).diagonal(), problem.hessian(at).diagonal(), rtol=0.08)


def test_the_hessian_of_many_classes_is_the_textbook_sum():
    rng, n, k = np.random.default_rng(0), 700, 12
    X, weight, parameters = rng.normal(size=(n, 2)), rng.integers(0, 3, n), rng.normal(size=(3, k))
    source = MemorySource(Block(as_design(X), np.arange(n) % k, weight))
    problem = Problem(source, Multinomial(k))
    odds = np.exp(parameters[0] + X @ parameters[1:])
    p, rows = odds / odds.sum(axis=1, keepdims=True), np.c_[np.ones(n), X - problem.centre]
    by_class = p[:, :, None] * (np.eye(k) - p[:, None, :])
    wanted = np.einsum("n,ni,nj,nkl->ikjl", weight, rows, rows, by_class).reshape(3 * k, -1)
    np.testing.assert_allclose(problem.hessian(parameters), wanted, atol=1e-10)
