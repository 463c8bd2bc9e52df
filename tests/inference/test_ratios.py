"""Odds ratios and contrasts."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from inference_tables import by_family, fit, same, table
from polars.testing import assert_frame_equal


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


def test_the_summary_steps_through_a_tiny_column():
    tiny = fit("binary", "x", table().with_columns(pl.col("x") * 1e-7)).summary()
    ratio = np.exp(fit("binary", "x").coefficients()["estimate"][1])
    assert f" {ratio:.2f} " in tiny
    assert "is for 1e-07 of x" in tiny
