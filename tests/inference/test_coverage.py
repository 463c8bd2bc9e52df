"""Seeded simulations: 95% intervals cover about 95% of the time, and tests hold their size."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith

RUNS = 200


def assert_near(hits, rate=0.95):
    """Within three standard errors of the simulation, as if all of a run's hits were one."""
    assert np.mean(hits) == pytest.approx(rate, abs=3 * np.sqrt(rate * (1 - rate) / len(hits)))


def covers(table, truth):
    low, high = table["conf_low"].to_numpy(), table["conf_high"].to_numpy()
    return (low < truth) & (truth < high)


def test_wald_profile_and_derived_intervals():
    rng, hits = np.random.default_rng(0), []
    x = rng.normal(size=200)
    risk = expit(-0.5 + x - 0.3 * x**2)
    effect = np.mean(risk * (1 - risk) * (1 - 0.6 * x))
    for _ in range(RUNS):
        fit = oddsmith.fit("y ~ x + I(x**2)", pl.DataFrame({"x": x, "y": rng.random(200) < risk}))
        found = [covers(fit.coefficients(kind), [-0.5, 1, -0.3])[1] for kind in ("wald", "profile")]
        found += [*covers(fit.marginal_effects(), effect)]
        found += [*covers(fit.predict({"x": 1.0}, interval=True), expit(0.2))]
        hits.append(found)
    for each in np.transpose(hits):
        assert_near(each)


def test_firth_on_data_that_are_often_separated():
    @cache
    def is_covered(exposed, others):
        """Of the 8 exposed rows and the 32 others, so many have the event."""
        rows = {"x": np.arange(40) < 8, "y": np.r_[np.arange(8) < exposed, np.arange(32) < others]}
        fit = oddsmith.fit("y ~ x", pl.DataFrame(rows), method="firth")
        return covers(fit.coefficients(), 2.5)[1]

    events = np.random.default_rng(1).binomial([8, 32], expit([2.0, -0.5]), (RUNS, 2))
    separated, hits = np.sum(events[:, 0] == 8), [is_covered(*pair) for pair in events.tolist()]
    assert separated > RUNS / 4
    assert_near(hits)


def test_clustered_errors_cover_where_the_models_do_not():
    rng, hits = np.random.default_rng(2), []
    for _ in range(RUNS):
        x, shared = np.repeat(rng.normal(size=(2, 80)), 6, axis=1)
        y = 2 * shared + rng.logistic(size=480) > 0
        rows = pl.DataFrame({"x": x, "y": y, "id": np.arange(480) // 6})
        fits = oddsmith.fit("y ~ x", rows, cluster="id"), oddsmith.fit("y ~ x", rows)
        hits.append([covers(fit.coefficients(), 0)[1] for fit in fits])
    assert_near(np.array(hits)[:, 0])
    assert np.mean(hits, axis=0)[1] < 0.85


def test_survey_errors_where_events_are_oversampled():
    rng, hits = np.random.default_rng(3), []
    for _ in range(RUNS):
        x = rng.normal(size=3000)
        y = rng.random(3000) < expit(x - 2)
        chance = np.where(y, 0.5, 0.1)
        rows = pl.DataFrame({"x": x, "y": y, "w": 1 / chance}).filter(rng.random(3000) < chance)
        hits.append(
            covers(oddsmith.fit("y ~ x", rows, sampling_weights="w").coefficients(), [-2, 1])
        )
    for each in np.transpose(hits):
        assert_near(each)


def test_ordinal_intervals_and_the_size_of_its_tests():
    rng, hits = np.random.default_rng(4), []
    for _ in range(RUNS):
        x, noise = rng.normal(size=(2, 250))
        y = np.searchsorted([-1, 1], x + rng.logistic(size=250))
        fit = oddsmith.fit(
            "y ~ x + noise", pl.DataFrame([x, noise, y], ["x", "noise", "y"]), order=[0, 1, 2]
        )
        p_values = fit.term_tests()["p_value"][1], fit.proportional_odds_test()["p_value"][0]
        hits.append([covers(fit.coefficients(), [1, 0, -1, 1])[0], *np.greater(p_values, 0.05)])
    for each in np.transpose(hits):
        assert_near(each)
