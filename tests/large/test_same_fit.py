"""The fit in memory is held to R elsewhere. At scale it must come out the same."""

import polars as pl
import pytest
from large_tables import assert_same_fit, assert_tables_agree, awkward

import oddsmith
from oddsmith.inference import spread
from oddsmith.solve import folds

GRADES = ["low", "mid", "high"]
CASES = {
    "plain": ("y ~ x + year + group", {}),
    "dense": ("y ~ x + year + I(year**2)", {}),
    "bases": ("y ~ spline(x, 4) + poly(year, 3) + spline(spend, 3) + scale(survey)", {}),
    "interactions": ("y ~ x * group + C(code):group + offset(log(survey))", {}),
    "dropped": ("y ~ x + gappy", {}),
    "imputed": ("y ~ x + gappy + spline(year, 3)", {"missing": "impute", "weights": "count"}),
    "aliased": ("y ~ x + I(2 * x) + group", {"covariance": "HC1"}),
    "pooled": ("y ~ x + C(site)", {"min_level_count": 85}),
    "survey": ("y ~ spline(x, 3) + group", {"sampling_weights": "survey"}),
    "trials": ("events ~ x + group", {"trials": "trials", "covariance": "HC2"}),
    "HC3": ("y ~ x + group", {"covariance": "HC3", "weights": "count"}),
    "few clusters": ("y ~ x + year + group", {"cluster": "site", "covariance": "HC3"}),
    "many clusters": ("y ~ x + group", {"cluster": "patient"}),
    "multinomial": ("grade ~ x + group", {"cluster": "site"}),
    "ordinal": ("grade ~ x + group", {"order": GRADES, "covariance": "HC0"}),
    "separated": ("y ~ x + leak + region", {}),
    "firth": ("grade ~ x + group", {"method": "firth"}),
    "ridge": ("y ~ x * group + year", {"C": 0.01}),
    "lasso": ("y ~ x * C(code) + year + C(site) * group", {"method": "lasso", "C": 0.3}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_fit_is_the_one_in_memory(fit_at_scale, case):
    formula, options = CASES[case]
    wanted = oddsmith.fit(formula, awkward(), **options)
    assert_same_fit(fit_at_scale(formula, awkward(), **options), wanted)


def test_profiles_near_separation_take_few_passes(fit_at_scale):
    table = awkward().with_columns(late=pl.col("y") * pl.col("survey"))
    got = fit_at_scale("y ~ x + late", table)
    assert_same_fit(got, oddsmith.fit("y ~ x + late", table))
    assert got.passes < 200


def test_the_dot_leaves_out_the_same_columns(fit_at_scale):
    table = awkward().select("y", "x", "group", "id", pl.format("r{}", "id").alias("name"), one=1)
    table = table.with_columns(serial=pl.col("id") + 5000)
    wanted = oddsmith.fit("y ~ .", table)
    assert len(wanted.notes) == 3
    assert_same_fit(fit_at_scale("y ~ .", table), wanted)


@pytest.mark.parametrize("covariance", ["HC0", "HC3"])
def test_clusters_too_many_to_sum_are_gathered(fit_at_scale, monkeypatch, covariance):
    monkeypatch.setattr(spread, "_MOST_NUMBERS", 0)
    options = {"cluster": "patient", "covariance": covariance, "weights": "count"}
    wanted = oddsmith.fit("y ~ x + group", awkward(), **options)
    assert_same_fit(fit_at_scale("y ~ x + group", awkward(), **options), wanted)


@pytest.mark.parametrize(
    ("fit_at_scale", "options"),
    [
        ("streamed", {}),
        ("streamed", {"weights": "count"}),
        ("streamed", {"cluster": "patient"}),
        ("cluster", {"cluster": "site"}),
    ],
    indirect=["fit_at_scale"],
)
def test_cross_validation_has_the_same_folds(fit_at_scale, monkeypatch, options):
    monkeypatch.setattr(folds, "_MOST_GROUPS_TO_DEAL", 100)
    options = options | {"method": "lasso", "cv": 2}
    wanted = oddsmith.fit("y ~ x + group", awkward(), **options)
    assert_same_fit(fit_at_scale("y ~ x + group", awkward(), **options), wanted)


def test_analyses_that_are_sums(fit_at_scale, tmp_path):
    formula, options = "grade ~ x * group + I(x**2)", {"order": GRADES, "cluster": "site"}
    got, wanted = (fit(formula, awkward(), **options) for fit in (fit_at_scale, oddsmith.fit))
    for name in ("term_tests", "marginal_effects", "proportional_odds_test"):
        assert_tables_agree(getattr(got, name)(), getattr(wanted, name)())
    assert_tables_agree(got.diagnostics().vif, wanted.diagnostics().vif)
    assert "gvif" in repr(got.diagnostics())
    assert "needs the rows in memory" in got.report(tmp_path / "report.html").read_text()


def test_profiles_and_likelihood_ratios(fit_at_scale):
    got, wanted = (fit("y ~ x + year", awkward()) for fit in (fit_at_scale, oddsmith.fit))
    assert_tables_agree(got.coefficients("profile"), wanted.coefficients("profile"))
    assert_tables_agree(got.term_tests(), wanted.term_tests())
    assert got.tjur_r2 == pytest.approx(wanted.tjur_r2)
    for refused in (got.validate, lambda: got.diagnostics().rows, lambda: got.compare(wanted)):
        with pytest.raises(oddsmith.OddsmithError, match="needs the rows in memory"):
            refused()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + leak", {"method": "ml"}, "leak = 1 has only '1'"),
        ("y ~ log(spend)", {}, r"no finite value in 3,\d{3} rows, first at row"),
        ("y ~ gappy", {"missing": "error"}, r"'gappy' is missing in \d+ rows, first at row"),
        ("y ~ year", {"weights": "x"}, "cannot be negative"),
        ("x ~ year", {}, "looks continuous"),
        ("trials ~ x", {"trials": "events"}, "out of"),
    ],
)
def test_mistakes_are_named(fit_at_scale, formula, options, message):
    with pytest.raises(oddsmith.OddsmithError, match=message):
        fit_at_scale(formula, awkward(), **options)
