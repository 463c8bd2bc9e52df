"""What must hold whatever the data: identities, invariances and refusals."""

import io
import itertools
import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, log_expit

import oddsmith
from oddsmith import OddsmithError, progress

FAMILIES = {"binary": ("y", None), "multinomial": ("C(c)", None), "ordinal": ("c", [0, 1, 2])}
by_family = pytest.mark.parametrize("family", FAMILIES)


def table(n=300, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    latent = x + (g == "b") + rng.logistic(size=n)
    columns = {"x": x, "z": rng.uniform(1, 9, n), "g": g, "k": rng.choice([1, 2, 5], n)}
    columns |= {"w": rng.integers(1, 4, n), "id": rng.integers(0, n // 5, n)}
    return pl.DataFrame(columns).with_columns(y=latent > 0, c=np.searchsorted([-0.5, 1], latent))


def fit(family, terms, rows=None, **options):
    outcome, order = FAMILIES[family]
    rows = table() if rows is None else rows
    return oddsmith.fit(f"{outcome} ~ {terms}", rows, order=order, **options)


def same(one, other):
    assert_frame_equal(one, other, rel_tol=1e-6, abs_tol=1e-8)


def mean_risks(model, rows):
    return model.predict(rows).select("^probability.*$").mean().to_numpy()[0]


@by_family
@pytest.mark.parametrize(
    "options", [{}, {"covariance": "HC1"}, {"covariance": "HC3"}, {"cluster": "id"}]
)
def test_frequency_weights_are_repeated_rows(family, options):
    rows = table()
    weighted = fit(family, "x * g + z", rows, weights="w", **options)
    repeated = fit(family, "x * g + z", rows[np.repeat(np.arange(300), rows["w"])], **options)
    for name in ("coefficients", "term_tests", "marginal_effects", "odds_ratios"):
        same(getattr(weighted, name)(), getattr(repeated, name)())
    if family == "ordinal":
        same(weighted.proportional_odds_test(), repeated.proportional_odds_test())


@by_family
def test_the_scale_of_survey_weights_and_the_order_of_rows_do_not_matter(family):
    rows, options = table(), {"sampling_weights": "z", "cluster": "id"}
    other = rows.with_columns(pl.col("z") * 1e4, pl.col("id").cast(pl.String)).reverse()
    one, other = (fit(family, "x + g", each, **options) for each in (rows, other))
    same(one.odds_ratios(), other.odds_ratios())
    assert one.odds_ratios()["n"][0] == 300


@by_family
@pytest.mark.parametrize("kind", ["HC2", "HC3"])
def test_clusters_of_one_row_are_rows(family, kind):
    rows = table().with_row_index()
    clustered = fit(family, "x + g", rows, covariance=kind, cluster="index")
    same(clustered.coefficients(), fit(family, "x + g", rows, covariance=kind).coefficients())


@by_family
def test_many_blocks_and_large_clusters(family):
    rows, copies = table(400), 150
    many = pl.concat([rows] * copies)
    for options in ({"covariance": "HC2"}, {"cluster": "k", "covariance": "HC3"}):
        small = fit(family, "x * g + z", rows.with_columns(n=copies), weights="n", **options)
        large = fit(family, "x * g + z", many, **options)
        same(large.marginal_effects(), small.marginal_effects())
    leverage = large.diagnostics().rows["leverage"][-400:] * copies
    np.testing.assert_allclose(leverage, small.diagnostics().rows["leverage"], rtol=1e-6)


@by_family
@pytest.mark.parametrize("options", [{}, {"covariance": "HC3"}])
def test_units_do_not_matter(family, options):
    moved = table().with_columns(x=1.7e9 + 1e6 * pl.col("x"), z=1e-7 * pl.col("z"))
    one, other = (fit(family, "x + z + g", rows, **options) for rows in (table(), moved))
    same(one.term_tests(), other.term_tests())
    same(one.diagnostics().rows, other.diagnostics().rows)
    same(one.diagnostics().vif, other.diagnostics().vif)
    same(one.predict(table(), interval=True), other.predict(moved, interval=True))
    interval = "wald" if options else "profile"
    ratios = other.odds_ratios(per={"x": 1e6, "z": 1e-7}, interval=interval)
    same(one.odds_ratios(interval=interval).drop("level"), ratios.drop("level"))


@by_family
@pytest.mark.parametrize(
    "terms",
    [
        "x + I(x**2) + z",
        "spline(x, 3) * g + poly(z, 2):x",
        "I(abs(x) / z - exp(-x)) + sqrt(z) + log1p(z):g + I(2**z) + scale(x)",
        "C(k) + k:x + g + I(z * (g == 'a'))",
    ],
)
@pytest.mark.parametrize("options", [{}, {"C": 1.0}])
def test_marginal_effects_are_changes_in_mean_predictions(family, terms, options):
    offset = " + offset(z / 5 + k / 9)" * (family != "multinomial")
    rows, model = table(), fit(family, terms + offset, **options)
    effects = model.marginal_effects()
    for term in effects["term"].unique():
        if level := re.fullmatch(r"(\w)\[(\w)]", term):
            name, values = level[1], {"g": [level[2], "a"], "k": [level[2], "1"]}[level[1]]
            high, low = (pl.lit(x).cast(rows[name].dtype).alias(name) for x in values)
        else:
            high, low = pl.col(term) + 1e-5, pl.col(term) - 1e-5
        change = mean_risks(model, rows.with_columns(high)) - mean_risks(
            model, rows.with_columns(low)
        )
        np.testing.assert_allclose(
            effects.filter(term=term)["estimate"], change / (1 if level else 2e-5), atol=1e-8
        )
    assert {"x", "z"} <= set(effects["term"])
    assert effects["std_error"].null_count() == (effects.height if options else 0)


@by_family
def test_lone_columns_agree_with_the_general_way(family):
    plain, wrapped = fit(family, "x + g + z"), fit(family, "I(2 * x) + g + scale(z)")
    same(plain.marginal_effects(["x", "z"]), wrapped.marginal_effects(["X", "z"]))


def test_a_square_does_not_fool_the_marginal_effect():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 5000)
    rows = pl.DataFrame({"age": age, "y": rng.random(5000) < expit(1 - ((age - 50) / 17) ** 2)})
    model = oddsmith.fit("y ~ age + I(age**2)", rows)
    a, b, c = model.coefficients()["estimate"]
    density = expit(a + b * age + c * age**2) * expit(-a - b * age - c * age**2)
    (effect,) = model.marginal_effects()["estimate"]
    assert effect == pytest.approx(np.mean(density * (b + 2 * c * age)))
    assert abs(effect) < 0.001 < 0.05 < np.mean(density * b)
    assert "Several terms move together with age" in model.summary()


def test_a_threshold_has_a_change_and_no_slope():
    effects = fit("binary", "I(z > 5) + I(1 * (x > 0))").marginal_effects()
    assert effects["term"].to_list() == ["I(z > 5)[true]", "x"]
    assert effects["estimate"].is_null().to_list() == [False, True]


@by_family
@pytest.mark.parametrize("options", [{}, {"cluster": "id"}, {"method": "firth"}])
def test_a_contrast_of_one_coefficient_is_its_odds_ratio(family, options):
    if family == "ordinal" and "method" in options:
        options = {"covariance": "HC2"}
    model = fit(family, "x + g", reference={"g": "b"}, **options)
    shared = ["odds_ratio", "conf_low", "conf_high", "p_value"]
    ratios = model.odds_ratios(per={"x": 3})
    same(model.contrast({"x": 4}, {"x": 1})[shared], ratios.filter(term="x")[shared])
    same(model.contrast({"g": "C"})[shared], ratios.filter(term="g[c]")[shared])


@pytest.mark.parametrize("options", [{}, {"C": 0.5}])
def test_a_contrast_is_a_ratio_of_predicted_odds(options):
    rows = table().with_columns(day=pl.lit(date(2020, 1, 1)) + pl.duration(days="id"))
    model = fit("binary", "spline(x, 3) * g + day + offset(z / 4)", rows, **options)
    first, second = {"x": 1, "z": 3, "day": "2020-02-01"}, {"x": -1, "z": 2, "day": "2020-01-01"}
    result = model.contrast(first, second)
    assert result["at"].to_list() == ["g = a", "g = b", "g = c"]
    risks = [
        model.predict([side | {"g": g} for g in "abc"])["probability"] for side in (first, second)
    ]
    np.testing.assert_allclose(result["odds_ratio"], risks[0] / (1 - risks[0]) * (1 / risks[1] - 1))
    days = [date(2020, 1, 1) + timedelta(k) for k in (0, 31)]
    same(
        model.contrast({"day": days[1]}, {"day": days[0]}),
        model.contrast({"day": "2020-02-01"}, {"day": "2020-01-01"}),
    )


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


def test_the_table_for_a_paper():
    rows = table().with_columns(pl.col("g").replace({"c": "=<b>&_$"}))
    model = fit("binary", "z + g + spline(x, 2)", rows, reference={"g": "b"})
    ratios, counts = model.odds_ratios(per={"z": 10}), rows.group_by("g").agg(pl.len(), pl.sum("y"))
    assert set(ratios.filter(variable="g")["level", "n", "events"].rows()) == set(counts.rows())
    assert ratios.filter("reference")["term", "odds_ratio", "conf_low"].rows() == [
        ("g[b]", 1, None)
    ]
    assert ratios["odds_ratio"][0] == pytest.approx(
        np.exp(10 * model.coefficients()["estimate"][1])
    )
    assert ratios.row(-1)[:2] + ratios.row(-1)[5:7] == ("spline(x, 2)", "spline(x, 2)", None, None)
    shown = {
        "text": "\n  =<b>&_$ ",
        "markdown": r"| &emsp;=\<b\>\&\_\$ |",
        "latex": r"\quad =\textless{}b\textgreater{}\&\_\$ &",
        "html": "<td>&emsp;=&lt;b&gt;&amp;_$</td>",
        "csv": ",'=<b>&_$,",
    }
    for format, level in shown.items():
        text = model.odds_ratios(per={"z": 10}, format=format)
        assert level in text
        assert "per 10" in text


@by_family
def test_a_slight_penalty_gives_the_same_odds_ratios(family):
    options = {"reference": {"g": "b"}}
    plain, ridge = (
        fit(family, "x * g + C(k) / z", **options, **more).odds_ratios()
        for more in ({}, {"C": 1e6})
    )
    uncertain = ["conf_low", "conf_high", "p_value"]
    assert_frame_equal(plain.drop(uncertain), ridge.drop(uncertain), rel_tol=1e-3)
    assert ridge["p_value"].count() == 0


def test_tables_keep_a_pandas_index():
    rows = table().to_pandas().set_index(pd.RangeIndex(1000, 1300))
    rows.loc[1001, "x"] = np.nan
    found = fit("binary", "x + g", rows).diagnostics()
    assert found.rows.index.equals(rows.index)
    assert found.rows["leverage"].isna().to_list()[:3] == [False, True, False]
    assert found.rows["leverage"].sum() == pytest.approx(4)
    assert isinstance(found.vif, pd.DataFrame)
    assert "cooks_distance" in repr(found)


def test_too_few_clusters_give_no_test():
    model = fit("binary", "C(k) * x", cluster="g")
    assert "With only 3 clusters" in model.summary()
    tests = model.term_tests()  # three clusters span two dimensions
    assert tests["test"].to_list() == [*["none: too few clusters or rows"] * 2, "Wald"]
    assert tests["p_value"].null_count() == 2


def test_folds_keep_clusters_whole():
    rng = np.random.default_rng(0)
    people = pl.DataFrame(rng.normal(size=(60, 25))).with_columns(y=rng.random(60) < 0.5)
    rows = pl.concat([people.with_row_index("id")] * 5)
    grouped, leaky = (
        oddsmith.fit("y ~ . - id", rows, method="ridge", cluster=c) for c in ("id", None)
    )
    assert grouped.C < 0.01 < 0.1 < leaky.C


LASSO = {"method": "lasso", "C": 1}


@pytest.mark.parametrize(
    ("options", "ask", "message"),
    [
        (LASSO, lambda f: f.term_tests(), "lasso fit has no valid tests"),
        (LASSO, lambda f: f.coefficients("profile"), "no valid profile"),
        (LASSO, lambda f: f.predict(table(), interval=True), "no valid intervals"),
        (LASSO, lambda f: f.compare(fit("binary", "x")), "no valid tests"),
        (LASSO | {"covariance": "HC3"}, None, "takes no `covariance`"),
        ({"cluster": "id"}, lambda f: f.coefficients("profile"), 'Use interval="wald"'),
        ({"cluster": "id"}, lambda f: f.compare(fit("binary", "x")), "same `cluster`"),
        ({"cluster": "id", "covariance": "model"}, None, "wrong for clusters"),
        ({"weights": "w", "sampling_weights": "z"}, None, "not both"),
        ({"covariance": "HC4"}, None, "The choices are"),
        ({}, lambda f: f.compare(fit("binary", "z")), "cannot reproduce 'z'"),
        ({}, lambda f: f.compare(fit("binary", "x", table(seed=1))), "not on the same rows"),
        ({}, lambda f: f.compare(fit("binary", "g * x")), "the same model"),
        ({}, lambda f: f.compare(fit("ordinal", "x")), "binary and the other ordinal|ordinal and"),
        ({}, lambda f: f.proportional_odds_test(), "Only an ordinal fit"),
        ({}, lambda f: f.odds_ratios(per={"g": 2}), "not a plain number"),
        ({}, lambda f: f.odds_ratios(per={"x": 0}), "positive number"),
        ({}, lambda f: f.contrast({"g": "b"}), "depends on 'x'"),
        ({}, lambda f: f.contrast({"x": 1}), "Only one names 'x'"),
        ({}, lambda f: f.contrast({"g": "d"}, at={"x": 0}), "no level 'd'"),
        ({}, lambda f: f.contrast({"x": "lots"}, {"x": 0}), "cannot be read"),
        ({}, lambda f: f.contrast({"x": None}, {"x": 0}), "no value for x"),
        ({}, lambda f: f.marginal_effects("xx"), "no column 'xx'"),
    ],
)
def test_what_is_not_defined_is_refused(options, ask, message):
    with pytest.raises(OddsmithError, match=message):
        ask(fit("binary", "x * g", **options))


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


def test_the_summary_steps_through_a_tiny_column():
    tiny = fit("binary", "x", table().with_columns(pl.col("x") * 1e-7)).summary()
    ratio = np.exp(fit("binary", "x").coefficients()["estimate"][1])
    assert f" {ratio:.2f} " in tiny
    assert "is for 1e-07 of x" in tiny


def test_a_term_that_rests_on_one_cluster_is_headlined():
    rows = table(3000).with_columns(site=pl.col("id") % 60)
    assert fit("binary", "x + g", rows, cluster="site").notes == []
    (warning,) = fit("binary", "x + I(site == 7)", rows, cluster="site").notes
    assert warning.startswith("The sandwich errors of 'I(site == 7)[true]' are under")


def test_fractional_frequencies():
    rows = table().with_columns(w=pl.when(pl.col("c") == 2).then(0.3).otherwise(1))
    model = fit("multinomial", "g", rows, weights="w")
    assert "belong in `sampling_weights`" in model.notes[-1]
    assert model.odds_ratios()["events"].sum() == pytest.approx(
        rows.filter(pl.col("c") > 0)["w"].sum()
    )


def test_multinomial_firth_on_one_category_adds_a_half_to_each_cell():
    cells = pl.DataFrame({"g": list("aaabbb"), "c": [0, 1, 2] * 2, "n": [9, 4, 6, 5, 0, 3]})
    firth = fit("multinomial", "g", cells, weights="n", method="firth")
    padded = fit("multinomial", "g", cells.with_columns(pl.col("n") + 0.5), weights="n")
    same(firth.coefficients().drop("std_error"), padded.coefficients("profile").drop("std_error"))
    same(firth.term_tests().drop("test"), padded.term_tests().drop("test"))
