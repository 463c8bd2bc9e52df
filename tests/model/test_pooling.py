"""`min_level_count` against the same fit on a column that was pooled by hand."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import oddsmith
from oddsmith import OddsmithError

SIZES = {"Ayr": 4, "Bath": 120, "Cork": 90, "Derby": 20, "Ely": 19, "NA": 7}
RARE = ["Ayr", "Ely", "NA"]


def towns():
    rng = np.random.default_rng(0)
    town = rng.permutation(np.repeat(list(SIZES), list(SIZES.values())))
    x = rng.normal(size=len(town))
    y = x + (town == "Cork") + rng.logistic(size=len(town)) > 0
    return pl.DataFrame({"y": y, "x": x, "town": town})


TOWNS = towns()
BY_HAND = TOWNS.with_columns(pl.col("town").replace(RARE, ["zz"] * 3))


@pytest.mark.parametrize("options", [{}, {"C": 0.5}, {"reference": {"town": "Cork"}}])
def test_pooling_is_recoding_by_hand(options, tmp_path):
    fit = oddsmith.fit("y ~ x * town", TOWNS, min_level_count=20, **options)
    plain = oddsmith.fit("y ~ x * town", BY_HAND, **options)
    terms = plain.coefficients()["term"].str.replace("zz", "(other)", literal=True)
    assert fit.coefficients()["term"].to_list() == terms.to_list()
    assert_allclose(fit.coefficients()["estimate"], plain.coefficients()["estimate"])
    assert_allclose(fit.marginal_effects()["estimate"], plain.marginal_effects()["estimate"])
    assert "3 levels with under 20 observations ('Ayr', 'Ely' and 'NA')" in fit.notes[0]

    fit.save(tmp_path / "m.json")
    scores = oddsmith.load(tmp_path / "m.json").predict({"x": [1.0] * 2, "town": ["Ely", "Rye"]})
    expected = plain.predict({"x": 1.0, "town": "zz"})["probability"][0]
    assert_allclose(scores["probability"], [expected] * 2)


def test_the_analyses_name_the_pooled_level():
    fit = oddsmith.fit("y ~ x + town", TOWNS, min_level_count=20)
    plain = oddsmith.fit("y ~ x + town", BY_HAND)
    assert fit.odds_ratios()["level"].to_list()[-1] == "(other)"
    assert fit.odds_ratios()["n"].to_list() == plain.odds_ratios()["n"].to_list()
    for level in ("(other)", "Ely"):
        ratio = fit.contrast({"town": level})["odds_ratio"]
        assert_allclose(ratio, plain.contrast({"town": "zz"})["odds_ratio"])
    assert str(fit.validate(resamples=10)) == str(plain.validate(resamples=10))
    labels = fit.plot.effect("town").axes[0]
    assert "(other)" in {t.get_text() for t in labels.get_xticklabels() + labels.get_yticklabels()}


def test_the_pooled_level_as_a_reference_and_a_modifier():
    fit = oddsmith.fit("y ~ x * town", TOWNS, min_level_count=20, reference={"town": "(other)"})
    plain = oddsmith.fit("y ~ x * town", BY_HAND, reference={"town": "zz"})
    ours, theirs = (each.contrast({"x": 1}, {"x": 0}) for each in (fit, plain))
    assert_allclose(ours["odds_ratio"], theirs["odds_ratio"])
    with pytest.raises(OddsmithError, match="'Ely' of 'town' is so rare that it is pooled"):
        oddsmith.fit("y ~ town", TOWNS, min_level_count=20, reference={"town": "Ely"})


@pytest.mark.parametrize("as_dates", [False, True])
def test_numbers_and_dates_are_pooled(as_dates):
    def code(k):
        return date(2024, 1, 1) + timedelta(k) if as_dates else k

    data = TOWNS.with_columns(pl.col("town").replace_strict(list(SIZES), list(map(code, range(6)))))
    fit = oddsmith.fit("y ~ C(town)", data, min_level_count=20)
    rate = TOWNS.filter(pl.col("town").is_in(RARE))["y"].mean()
    assert_allclose(fit.predict({"town": [code(4), code(50)]})["probability"], [rate] * 2)
    base = TOWNS.filter(town="Bath")["y"].mean()
    ratio = fit.contrast({"town": "(other)"})["odds_ratio"]
    assert_allclose(ratio, rate / (1 - rate) * (1 - base) / base)


def test_the_name_avoids_a_real_level():
    data = TOWNS.with_columns(pl.col("town").replace("Cork", "(other)"))
    terms = oddsmith.fit("y ~ town", data, min_level_count=20).coefficients()["term"]
    assert terms.to_list()[1:] == ["town[Bath]", "town[Derby]", "town[((other))]"]


def test_frequencies_and_trials_count_and_survey_weights_do_not():
    def terms(formula, data, **roles):
        fit = oddsmith.fit(formula, data, min_level_count=20, **roles)
        return fit.coefficients()["term"].to_list()

    expected = terms("y ~ town", TOWNS)
    assert terms("y ~ town", TOWNS.group_by("y", "town").len(), weights="len") == expected
    totals = TOWNS.group_by("town").agg(pl.col("y").sum(), n=pl.len())
    assert terms("y ~ town", totals, trials="n") == expected
    survey = TOWNS.with_columns(w=pl.when(pl.col("town").is_in(RARE)).then(70.0).otherwise(0.3))
    assert terms("y ~ town", survey, sampling_weights="w") == expected


@pytest.mark.parametrize("bad", [0, -3, 0.01, "ten", True, float("nan")])
def test_nonsense_is_refused_before_reading(bad):
    with pytest.raises(OddsmithError, match="`min_level_count` is the fewest"):
        oddsmith.fit("y ~ town", "no such file.csv", min_level_count=bad)
