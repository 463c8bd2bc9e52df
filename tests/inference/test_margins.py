"""Marginal effects are changes in mean predictions."""

import re

import numpy as np
import polars as pl
import pytest
from inference_tables import by_family, fit, same, table
from polars.testing import assert_frame_equal
from scipy.special import expit

import oddsmith


def mean_risks(model, rows):
    return model.predict(rows).select("^probability.*$").mean().to_numpy()[0]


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
def test_many_levels_agree_with_the_general_way(family):
    rows = table(4000).with_columns(level=pl.int_range(4000) % 70, none=0.0)
    rows = rows.with_columns(pl.col("x") + pl.col("level") / 20)
    # An aliased interaction leaves the model as it is, but a level is then more than a shift.
    shifts, general = (
        fit(family, f"x + C(level){more}", rows, reference={"level": 9}).marginal_effects("level")
        for more in ("", " + C(level):none")
    )
    assert shifts["std_error"].null_count() == 0
    assert_frame_equal(shifts, general, rel_tol=1e-7, abs_tol=1e-10)
