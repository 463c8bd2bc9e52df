"""Random problems, each held to the promised gap by an independent optimiser."""

import numpy as np
import pytest
from engine_reference import Example, awkward_example, best_objective

from oddsmith.families import Binary, Multinomial
from oddsmith.solve import Options, Penalty, Status, solve

SMALL, TALL, WIDE = ((20, 1500), (1, 60)), ((2000, 150_000), (3, 300)), ((40, 1500), (100, 4000))

# The listed seeds have an extreme row or a flat coefficient, which can fool a stopping test.
CASES = [
    *(
        (seed, SMALL)
        for seed in [*range(120), 254, 581, 659, 750, 944, 1012, 1397, 1903, 1996, 2002]
    ),
    *((seed, TALL) for seed in [38, 42, 75, 101, 126, 144, 155, 495]),
    *((seed, WIDE) for seed in [1, 2, 3, 53]),
    *((seed, ((200, 3000), (800, 4000))) for seed in [5042, 5111]),
    *((seed, ((70, 1200), (70, 1500))) for seed in [167, 1745]),
]


def assert_optimal(example, solution):
    parameters = solution.parameters(example.lead)
    ours = example.objective(parameters)
    tight = solve(example.problem(), example.penalty, Options(1e-14), parameters)
    best = min(
        best_objective(example, parameters), example.objective(tight.parameters(example.lead))
    )
    assert solution.status is Status.CONVERGED
    assert ours - best < 1e-8 * ours
    assert solution.loss == pytest.approx(example.loss(parameters)[0], abs=1e-7 * ours)


@pytest.mark.parametrize(("seed", "size"), CASES)
def test_the_default_fit_reaches_the_optimum(seed, size):
    example = awkward_example(seed, *size)
    solution = solve(example.problem(), example.penalty)
    if solution.status is Status.SEPARATED:
        assert np.inf == example.penalty.C
        assert solution.separation
    else:
        assert_optimal(example, solution)


@pytest.mark.parametrize("family", [Binary(), Multinomial(3)])
@pytest.mark.parametrize("size", [50.0, 1e4])
def test_a_hopeless_guess_does_no_harm(family, size):
    rng = np.random.default_rng(0)
    example = Example(rng.normal(size=(200, 3)), rng.integers(0, family.n_classes, 200), family)
    guess = size * rng.normal(size=(4, family.width))
    assert_optimal(example, solve(example.problem(), guess=guess))


def test_offsets_that_saturate_every_row_are_overcome():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.repeat([-1.0, 1.0], 100), rng.normal(size=200)])
    example = Example(X, rng.integers(0, 2, 200), Binary(), offset=300 * X[:, :1])
    assert_optimal(example, solve(example.problem()))


def test_a_near_repeat_among_independent_columns_is_resolved():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 150))
    y = (rng.logistic(size=6000) < X[:, 0] + X[:, 149]).astype(int)
    X[:, 149] = X[:, 100] + 1e-4 * X[:, 149]
    solution = solve(Example(X, y, Binary(), penalty=Penalty(1e12)).problem(), Penalty(1e12))
    assert solution.coefficients[149, 0] * 1e-4 == pytest.approx(1, abs=0.15)


def test_running_out_of_iterations_is_reported():
    example = awkward_example(1, *SMALL)
    assert (
        solve(example.problem(), example.penalty, Options(max_iter=0)).status
        is Status.ITERATION_LIMIT
    )


@pytest.mark.parametrize("C", [1.0, 1e3, 1e7])
def test_rare_columns_of_one_class_on_tall_data(C):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400_000, 12))
    y = (rng.logistic(size=len(X)) < X[:, 0]).astype(int)
    for column, count in [(9, 3), (10, 30), (11, 300)]:
        X[:, column] = np.isin(np.arange(len(X)), rng.choice(np.flatnonzero(y == 0), count))
    example = Example(X, y, Binary(), penalty=Penalty(C))
    ours, tight = (solve(example.problem(), example.penalty, Options(gap)) for gap in (1, 1e-24))
    assert abs(example.loss(tight.parameters(1))[1][1:] + tight.coefficients / C).max() < 1e-6
    objective = example.objective(tight.parameters(1))
    assert example.objective(ours.parameters(1)) - objective < 1e-8 * objective
