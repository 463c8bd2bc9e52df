"""New rows: matched by name, kept in order, and never scored in silence when something is off."""

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError

RNG = np.random.default_rng(0)
DATA = pl.DataFrame(
    {
        "y": RNG.integers(0, 2, 300),
        "k": RNG.integers(0, 3, 300),
        "rate": RNG.uniform(2, 12, 300),
        "x": RNG.normal(size=300),
        "country": RNG.choice(["NA", "None", "ZA"], 300),
        "zip": RNG.choice(["01234", "10001"], 300),
        "member": RNG.random(300) < 0.5,
    }
)
FORMULA = "y ~ log(rate) + x + country + zip + member"
ROW = {"rate": 5.0, "x": 0, "country": "NA", "zip": "01234", "member": True}


@pytest.fixture(scope="module")
def fit():
    return oddsmith.fit(FORMULA, DATA)


def score(model, **changes):
    return model.predict(ROW | changes).row(0, named=True)


def test_columns_are_matched_by_name(fit):
    assert fit.predict(DATA.select(reversed(DATA.columns))).equals(fit.predict(DATA))
    with pytest.raises(OddsmithError, match="'rate'"):
        fit.predict(DATA.drop("rate"))


def test_a_file_is_read_by_the_models_types(fit, tmp_path):
    rows = DATA.filter(country="NA", zip="01234")
    rows.write_csv(tmp_path / "new.csv")
    assert fit.predict(tmp_path / "new.csv").equals(fit.predict(rows))
    assert fit.predict(rows)["probability"].null_count() == 0


def test_merged_spellings_are_merged_again(tmp_path):
    path = tmp_path / "typed.csv"
    path.write_text("y,g\n" + "No,a\nno,A\nyes,a\nyes,b\nno,b\nyes,b\n" * 3)
    oddsmith.fit("y ~ g", path).save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.event == "yes"
    assert "'No'" in " ".join(model.notes)
    scores = model.predict(pl.DataFrame({"g": ["a", "A", "b"]}))["probability"]
    np.testing.assert_allclose(scores, [1 / 3, 1 / 3, 2 / 3], rtol=1e-7)


def test_dicts_are_scored_as_their_table(fit):
    rows = DATA[:5].to_dicts()
    assert pl.concat(map(fit.predict, rows)).equals(fit.predict(DATA[:5]))
    assert fit.predict(rows).equals(fit.predict(DATA[:5]))
    assert fit.predict(DATA[:5].to_dict(as_series=False)).equals(fit.predict(DATA[:5]))
    assert score(fit, rate="5") == score(fit)


def test_no_rows_give_no_rows(fit):
    assert fit.predict(DATA[:0]).schema == fit.predict(DATA).schema


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"country": "BW"}, "country is 'BW', which training never saw"),
        ({"country": None}, "country is missing"),
        ({"x": float("nan"), "member": None}, "x is missing; member is missing"),
        ({"rate": 0}, "log(rate) has no finite value"),
        ({"x": float("inf")}, "x has no finite value"),
        ({"x": "many"}, "'many'"),
    ],
)
def test_a_row_that_cannot_be_scored_says_why(fit, changes, problem):
    row = score(fit, **changes)
    assert (row["probability"], row["prediction"]) == (None, None)
    assert problem in row["problem"]


def test_a_bad_row_keeps_its_place(fit):
    scores = fit.predict([ROW, ROW | {"zip": "9"}, ROW | {"x": None}, ROW], keep="zip")
    assert scores["zip"].to_list() == ["01234", "9", "01234", "01234"]
    assert scores["probability"].is_null().to_list() == [False, True, True, False]
    assert scores["problem"].is_null().to_list() == [True, False, False, True]


@pytest.mark.parametrize("rate", [0.05, 500])
def test_a_far_value_is_scored_and_reported(fit, rate):
    row = score(fit, rate=rate)
    assert 0 < row["probability"] < 1
    assert row["problem"].startswith("rate is far outside its training range, 2.0")
    assert score(fit, rate=13)["problem"] is None
    assert score(oddsmith.fit("y ~ rate", DATA), rate=0)["problem"] is None


def test_an_unseen_level_adds_nothing_under_a_penalty():
    fit = oddsmith.fit("y ~ x + country", DATA, method="ridge", C=1)
    row = score(fit, country="BW")
    assert row["probability"] == pytest.approx(1 / (1 + np.exp(-fit.coefficients()["estimate"][0])))
    assert "adds nothing" in row["problem"]
    assert score(fit, country=None)["probability"] is None


@pytest.mark.parametrize("country", ["NA", "ZA"])
def test_a_combination_that_no_row_had_is_not_scored(country):
    fit = oddsmith.fit("y ~ country * zip", DATA.remove(country=country, zip="01234"))
    assert "country:zip" in score(fit, country=country)["problem"]
    assert score(fit, country=country)["probability"] is None
    share = DATA.filter(country=country, zip="10001")["y"].mean()
    assert score(fit, country=country, zip="10001")["probability"] == pytest.approx(share)


def test_an_offset_is_used_and_required():
    fit = oddsmith.fit("y ~ member + offset(x)", DATA)
    low, high = (score(fit, x=x)["probability"] for x in (0, 1))
    assert np.log(high / (1 - high) * (1 - low) / low) == pytest.approx(1)
    with pytest.raises(OddsmithError, match="'x'"):
        fit.predict(DATA.drop("x"))


def test_an_imputing_model_scores_missing_values():
    gaps = DATA.with_columns(
        x=pl.when(pl.int_range(300) % 5 > 0).then("x"),
        country=pl.when(pl.int_range(300) % 7 > 0).then("country"),
    )
    fit = oddsmith.fit(FORMULA, gaps, missing="impute")
    scores = fit.predict(gaps)
    # At the maximum, each indicator's rows are predicted right on average.
    for rows in (gaps["x"].is_null(), gaps["country"].is_null()):
        assert scores.filter(rows)["probability"].mean() == pytest.approx(
            gaps.filter(rows)["y"].mean()
        )
    assert score(fit, rate=None) == score(fit, rate=DATA["rate"].median())


@pytest.mark.parametrize("options", [{}, {"order": [0, 1, 2]}])
def test_extreme_rows_still_sum_to_one(options):
    scores = oddsmith.fit("k ~ x", DATA, **options).predict({"x": [-1e6, 0, 1e6]})
    np.testing.assert_allclose(scores[:, :3].sum_horizontal(), 1)
    assert scores["prediction"][0] != scores["prediction"][2]
