"""Tables at the edge of what can be fitted."""

import numpy as np
import pytest
from scipy.special import expit

import oddsmith


@pytest.mark.parametrize("options", [{}, {"method": "lasso", "C": 1}])
@pytest.mark.parametrize("n_classes", [3, 250])
def test_many_rows_and_classes_without_columns(n_classes, options):
    n = 3_000_000 // n_classes
    fit = oddsmith.fit(
        "C(g) ~ 1", {"g": np.arange(n // n_classes * n_classes) % n_classes}, **options
    )
    assert fit.log_likelihood == pytest.approx(-fit.n_rows * np.log(n_classes))


def test_a_far_row_among_few_does_not_hang_the_search_for_separation():
    rng = np.random.default_rng(65)
    n = int(10 ** rng.uniform(1, 4.3))
    x = rng.normal(size=n) * 10 ** rng.uniform(-4, 1.5) + rng.normal() * 5
    y = rng.random(n) < expit((x - x.mean()) * rng.choice([0, 1, 5, -1]) + rng.normal() * 2)
    x[0] = 1e7 * rng.choice([-1, 1])
    weight = rng.lognormal(0, rng.choice([0, 3]), n)
    grade = y * (1 + (rng.random(n) < 0.5))
    table = {"x": x, "y": y, "grade": grade, "w": weight}
    for outcome, order in (("y", None), ("grade", [0, 1, 2])):
        fit = oddsmith.fit(f"{outcome} ~ x", table, weights="w", order=order)
        assert fit.deviance < fit.null_deviance
