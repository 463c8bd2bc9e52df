"""Intervals for probabilities, against the delta method on a fit by plain Newton steps."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from scipy.stats import norm

import oddsmith


@pytest.mark.parametrize("k", [2, 3])
def test_categories_of_many_levels(k):
    rng, n = np.random.default_rng(0), 3000
    sizes = {"g": 26, "h": 25, "s": 3, "y": k}
    data = pd.DataFrame({name: rng.integers(size, size=n) for name, size in sizes.items()})
    data["x"] = rng.normal(size=n) + data["y"] / 2
    g, s, h = (np.eye(sizes[name])[data[name]] for name in "gsh")
    X = np.hstack([g, s[:, 1:], h * data[["x"]].to_numpy()])

    def chances(flat, rows):
        return softmax(np.c_[np.zeros(len(rows)), rows @ flat.reshape(k - 1, -1).T], axis=1)

    def log_odds(flat):
        return logit(chances(flat, X[:60])).ravel()

    estimates = np.zeros((k - 1) * X.shape[1])
    for _ in range(8):
        p = chances(estimates, X)[:, 1:]
        weights = p[:, :, None] * (np.eye(k - 1) - p[:, None])
        information = np.block([[X.T * w @ X for w in row] for row in weights.T])
        score = (np.eye(k)[data["y"], 1:] - p).T @ X
        estimates += np.linalg.solve(information, score.ravel())
    steps = 1e-5 * np.eye(len(estimates))
    slopes = np.array([log_odds(estimates + d) - log_odds(estimates - d) for d in steps]) / 2e-5
    margin = norm.ppf(0.975) * np.sqrt((np.linalg.solve(information, slopes) * slopes).sum(axis=0))
    found = oddsmith.fit("y ~ C(g) + C(s) + C(h):x", data).predict(data[:60], interval=True)
    for end, sign in (("conf_low", -1), ("conf_high", 1)):
        expected = expit(log_odds(estimates) + sign * margin).reshape(60, k)[:, int(k == 2) :]
        np.testing.assert_allclose(found.filter(like=end), expected, rtol=1e-6)


def test_many_classes_take_little_more_room_than_the_result():
    rng, n = np.random.default_rng(0), 10_000
    data = {"x": rng.normal(size=n), "y": rng.integers(40, size=n)}
    fit = oddsmith.fit("C(y) ~ x", data)
    tracemalloc.start()
    try:
        result = fit.predict(data, interval=True)
        assert tracemalloc.get_traced_memory()[1] < 5 * result.estimated_size()
    finally:
        tracemalloc.stop()
