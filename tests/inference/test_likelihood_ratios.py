"""Tests of terms and of nested fits, and profile intervals."""

import io
import itertools

import numpy as np
import polars as pl
import pytest
from inference_tables import by_family, fit, same, table
from scipy.optimize import brentq, minimize_scalar
from scipy.special import log_expit

import oddsmith
from oddsmith import OddsmithError, progress


@by_family
def test_tests_agree_with_differences_of_fits(family):
    rows = table().with_columns(region=pl.col("g") == "a", twin=2 * pl.col("x"))
    full = fit(family, "region + g + x + twin + z", rows)
    tests = full.term_tests()
    assert tests["test"].to_list()[::2] == ["none: aliased", "none: aliased", "likelihood ratio"]
    for term, rest in (("g", "region + x + z"), ("z", "g + x")):
        smaller = fit(family, rest, rows)
        expected = 2 * (full.log_likelihood - smaller.log_likelihood), 1 + (family == "multinomial")
        assert tests.filter(term=term)["statistic", "df"].row(0) == pytest.approx(expected)
        assert smaller.compare(full)["statistic", "df"].row(0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("small", "large", "df"),
    [
        ("k", "C(k)", 1),
        ("x", "spline(x, 3)", 2),
        ("0 + x", "x", 1),
        ("1", "0 + g", 2),
        ("I(x + z)", "x + z", 1),
    ],
)
def test_nesting_is_of_models_not_of_names(small, large, df):
    small, large = fit("binary", small, event=False), fit("binary", large)
    expected = small.deviance - large.deviance, df
    assert large.compare(small)["statistic", "df"].row(0) == pytest.approx(expected)


def test_firth_profiles_are_kept_in_the_model_file(tmp_path):
    rows = pl.DataFrame({"x": [0.0] * 20 + [1.0] * 8, "y": [0] * 12 + [1] * 16})
    model = oddsmith.fit("y ~ x", rows, method="firth")

    def loss(a, b):  # with two groups, the penalty adds a half to each cell
        return -np.dot([12.5, 8.5, 0.5, 8.5], log_expit([-a, a, -a - b, a + b]))

    def excess(b):
        least = loss(np.log(8.5 / 12.5), np.log(25))
        return 2 * (minimize_scalar(loss, args=(b,), tol=1e-12).fun - least) - 3.841458820694124

    expected = brentq(excess, -2, 3), brentq(excess, 4, 20)
    assert model.coefficients()["conf_low", "conf_high"].row(1) == pytest.approx(expected)
    model.save(tmp_path / "m.json")
    loaded = oddsmith.load(tmp_path / "m.json")
    assert loaded.odds_ratios().equals(model.odds_ratios())
    assert "profile of the penalised likelihood" in loaded.summary()
    assert "Wald's" in loaded.summary(0.9, "wald")
    with pytest.raises(OddsmithError, match="need the training rows"):
        loaded.coefficients(level=0.9)
    assert model.coefficients(level=0.9)["conf_high"][1] < expected[1]

    automatic = oddsmith.fit("y ~ x", rows)
    same(automatic.coefficients()[1:], model.coefficients()[1:])
    same(automatic.coefficients()[:1], automatic.coefficients("wald")[:1])
    robust = oddsmith.fit("y ~ x", rows, covariance="HC0")
    assert robust.coefficients()["std_error"][1] >= model.coefficients()["std_error"][1] * (
        1 - 1e-9
    )


@pytest.mark.parametrize("seed", range(8))
def test_profiles_of_all_but_separated_data_invert_their_tests(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 3))
    latent = 15 * x @ rng.normal(size=3) + rng.logistic(size=200)
    rows = pl.DataFrame(x, ["a", "b", "d"]).with_columns(
        y=latent > 0, c=np.digitize(latent, [-4, 4])
    )
    model = fit(["binary", "multinomial"][seed % 2], "a + b + d", rows)
    found = model.coefficients("profile")
    assert not any(found.null_count().row(0))
    assert ((found["conf_low"] * found["conf_high"] > 0) == (found["p_value"] < 0.05)).all()
    if model.method == "ml" and not seed % 2:
        for end in found["conf_low", "conf_high"].row(1):
            held = fit("binary", f"b + d + offset({end!r} * a)", rows, method="ml")
            assert held.deviance - model.deviance == pytest.approx(3.8414588, abs=1e-5)


def test_firth_on_many_rows_is_as_exact_as_on_few():
    rows, copies = table(100), 150
    few = fit("binary", "x + g + z", rows.with_columns(n=copies), weights="n", method="firth")
    many = fit("binary", "x + g + z", pl.concat([rows] * copies), method="firth")
    same(many.coefficients(), few.coefficients())
    same(many.term_tests(), few.term_tests())


def test_slow_work_shows_one_bar_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def shown(work):
        monkeypatch.setattr("sys.stderr", screen := Terminal())
        work()
        return screen.getvalue()

    model = fit("binary", "x + g")
    monkeypatch.setattr(progress.time, "monotonic", lambda: 0.0)
    assert not shown(model.term_tests)
    monkeypatch.setattr(progress.time, "monotonic", itertools.count().__next__)
    assert "Profiling" in shown(lambda: model.coefficients("profile"))
    assert "Cross-validating" in shown(lambda: fit("binary", "x + g", method="ridge"))


def test_multinomial_firth_on_one_category_adds_a_half_to_each_cell():
    cells = pl.DataFrame({"g": list("aaabbb"), "c": [0, 1, 2] * 2, "n": [9, 4, 6, 5, 0, 3]})
    firth = fit("multinomial", "g", cells, weights="n", method="firth")
    padded = fit("multinomial", "g", cells.with_columns(pl.col("n") + 0.5), weights="n")
    same(firth.coefficients().drop("std_error"), padded.coefficients("profile").drop("std_error"))
    same(firth.term_tests().drop("test"), padded.term_tests().drop("test"))
