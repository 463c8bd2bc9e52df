"""Fits against R's glm, multinom, polr and brglm2. See reference_fits.R."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddsmith

R = json.loads(Path(__file__).with_name("reference_fits.json").read_text())
PATH = Path(__file__).parents[2] / "examples" / "birthwt.csv"
BIRTHS = pl.read_csv(PATH).with_columns(visits=pl.col("ftv").clip(0, 2))


def assert_agrees(fit, expected, rtol=1e-6):
    table = fit.coefficients()
    for name in set(table.columns) & set(expected):
        np.testing.assert_allclose(table[name], expected[name], rtol=rtol, err_msg=name)
    for name in ("log_likelihood", "aic", "bic"):
        assert getattr(fit, name) == pytest.approx(expected[name], rel=1e-8)


@pytest.mark.parametrize("formula", R["binary"])
def test_binary(formula):
    fit = oddsmith.fit(formula, PATH)
    assert (fit.method, fit.event, fit.n_rows, fit.notes) == ("ml", 1, 189, [])
    assert_agrees(fit, R["binary"][formula])
    probability = fit.predict(BIRTHS)["probability"][:5]
    np.testing.assert_allclose(probability, R["binary"][formula]["probability"], rtol=1e-7)


def test_trials():
    grouped = BIRTHS.group_by("race", "smoke").agg(pl.col("low").sum(), n=pl.len())
    assert_agrees(oddsmith.fit("low ~ C(race) + smoke", grouped, trials="n"), R["trials"])


def test_multinomial():
    fit = oddsmith.fit("race ~ scale(lwt) + smoke", BIRTHS)
    assert fit.coefficients()["outcome"].to_list() == [2, 2, 2, 3, 3, 3]
    assert_agrees(fit, R["multinomial"])
    first = fit.predict(BIRTHS).select(f"probability[{k}]" for k in (1, 2, 3)).row(0)
    np.testing.assert_allclose(first, R["multinomial"]["probability"], rtol=1e-6)


def test_ordinal():
    fit = oddsmith.fit("visits ~ scale(age) + C(race)", BIRTHS, order=[0, 1, 2])
    assert fit.coefficients()["term"].to_list()[-3:] == ["race[3]", "0|1", "1|2"]
    assert_agrees(fit, R["ordinal"], rtol=1e-5)  # polr's Hessian is by finite differences
    first = fit.predict(BIRTHS).select(f"probability[{k}]" for k in range(3)).row(0)
    np.testing.assert_allclose(first, R["ordinal"]["probability"], rtol=1e-6)


def test_firth():
    assert_agrees(oddsmith.fit("low ~ lwt + C(ptl)", BIRTHS, method="firth"), R["firth"])
