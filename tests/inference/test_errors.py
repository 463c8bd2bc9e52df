"""Sandwich errors, weights and diagnostics: what must hold whatever the data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inference_tables import by_family, fit, same, table

import oddsmith
from oddsmith.inference import spread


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


@by_family
@pytest.mark.parametrize(
    "options", [{"covariance": "HC0"}, {"cluster": "id"}, {"cluster": "k"}, {"cluster": "block"}]
)
def test_many_levels_have_the_errors_of_their_indicator_columns(family, options):
    rows = table(3000).with_columns(level=pl.int_range(3000) % 60, block=pl.int_range(3000) // 9)
    dummies = " + ".join(f"I(1 * (level == {level}))" for level in range(1, 60))
    coded, dense = (
        fit(family, f"x + I(2 * x) + {terms}", rows, weights="w", **options).coefficients()
        for terms in ("C(level)", dummies)
    )
    same(coded.drop("term"), dense.drop("term"))


@pytest.mark.parametrize("most_numbers", [0, 10**6])
def test_many_levels_have_the_same_errors_when_streamed(most_numbers, monkeypatch, tmp_path):
    monkeypatch.setattr(spread, "_MOST_NUMBERS", most_numbers)
    rows = table(6000).with_columns(level=pl.int_range(6000) % 60)
    rows.write_parquet(path := tmp_path / "rows.parquet")
    streamed = fit("binary", "x + C(level)", path, cluster="id", memory_limit="100kB")
    assert streamed.passes
    same(streamed.coefficients(), fit("binary", "x + C(level)", rows, cluster="id").coefficients())
