"""Reasons against hand computations, and against Shapley values worked out by brute force."""

import itertools
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

import oddsmith
from oddsmith import OddsmithError


def table(n=600):
    rng = np.random.default_rng(0)
    x, z, g = rng.normal(size=n), rng.uniform(1, 5, n), rng.choice(list("abc"), n)
    latent = x + 0.3 * x * z + (g == "b") + rng.logistic(size=n)
    return pl.DataFrame(
        {
            "y": latent > 0.5,
            "k": np.digitize(latent, [-1, 0.5, 2]),
            "x": x,
            "z": z + 0.2 * abs(x),
            "g": g,
            "h": rng.choice(["u", "v"], n),
            "gappy": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "w": rng.integers(1, 4, n),
        }
    )


DATA = table()


def amounts(scores):
    """Each row's amount under the name of its column."""
    ranks = [name.removeprefix("reason_") for name in scores.columns if name.startswith("reason_")]
    rows = scores.iter_rows(named=True)
    return pl.DataFrame([{row[f"reason_{i}"]: row[f"amount_{i}"] for i in ranks} for row in rows])


def test_amounts_are_slopes_times_distances_from_the_weighted_mean():
    fit = oddsmith.fit("y ~ x + g + gappy + offset(log(z))", DATA, weights="w", missing="impute")
    b = dict(fit.coefficients().select("term", "estimate").iter_rows())
    gappy = DATA["gappy"].to_numpy()
    median = np.nanmedian(np.repeat(gappy, DATA["w"]))
    by_hand = {
        "x": b["x"] * DATA["x"].to_numpy(),
        "g": np.array([b.get(f"g[{level}]", 0) for level in DATA["g"]]),
        "gappy": np.where(
            np.isnan(gappy), b["gappy"] * median + b["gappy[missing]"], b["gappy"] * gappy
        ),
        "z": np.log(DATA["z"].to_numpy()),
    }
    found = amounts(fit.predict(DATA, reasons=4))
    for name, effect in by_hand.items():
        assert_allclose(found[name], effect - np.average(effect, weights=DATA["w"]), atol=1e-12)


def test_an_interaction_is_shared_by_shapley_values():
    fit, names = oddsmith.fit("y ~ x * z * h", DATA), ["x", "z", "h"]
    share = (DATA["h"] == "v").mean()

    def log_odds(present):
        rows = DATA.with_columns(pl.col(n).mean() for n in ("x", "z") if n not in present)
        sides = [rows] * 2 if "h" in present else [rows.with_columns(h=pl.lit(h)) for h in "uv"]
        u, v = (logit(fit.predict(side)["probability"].to_numpy()) for side in sides)
        return (1 - share) * u + share * v

    # What the columns' dependence adds to the average is one constant for all rows.
    found = amounts(fit.predict(DATA, reasons=3))
    for name in names:
        gains = [
            log_odds(order[: order.index(name) + 1]) - log_odds(order[: order.index(name)])
            for order in itertools.permutations(names)
        ]
        assert np.ptp(found[name].to_numpy() - np.mean(gains, axis=0)) < 1e-9


@pytest.mark.parametrize("formula", ["y ~ x * g", "y ~ g / x", "y ~ g * h + spline(x, 2) * z"])
def test_reasons_ignore_reference_levels_and_the_zero_of_a_number(formula):
    usual = amounts(oddsmith.fit(formula, DATA).predict(DATA, reasons=9))
    moved = DATA.with_columns(pl.col("x", "z") + 2000)
    other = amounts(oddsmith.fit(formula, moved, reference={"g": "c"}).predict(moved, reasons=9))
    assert_allclose(other[usual.columns], usual, atol=1e-6)
    assert_allclose(usual.mean(), 0, atol=1e-10)


@pytest.mark.parametrize("penalty", [{}, {"C": 1.0, "l1_ratio": 0.5}])
@pytest.mark.parametrize(
    ("outcome", "options"),
    [("y", {}), ("k", {"order": [0, 1, 2, 3]}), ("k", {"reference": {"k": 2}})],
)
@pytest.mark.parametrize("terms", ["poly(x, 2) * g + I(z / w) + gappy", "x:z + x:h + g:h:w + g"])
def test_a_row_adds_up_to_the_log_odds_of_its_probabilities(outcome, options, terms, penalty):
    fit = oddsmith.fit(f"{outcome} ~ {terms}", DATA, missing="impute", **options, **penalty)
    rows = pl.concat([DATA] * 36)  # several blocks of the ranking
    few, every = fit.predict(rows, reasons=2), fit.predict(DATA, reasons=99)
    p, place = few.select("^probability.*$").to_numpy(), np.arange(len(rows))
    if "against" in few.columns:
        assert_allclose(p[place, few["against"]], np.sort(p)[:, -2])
        expected = np.log(p[place, few["prediction"]] / p[place, few["against"]])
    else:
        expected = logit(p[:, 0]) if outcome == "y" else np.log(p[:, 1:].sum(axis=1) / p[:, 0])
        assert few["baseline"][0] == pytest.approx(expected.mean())
    total = few.select("baseline", "amount_1", "amount_2", "remainder").sum_horizontal()
    assert_allclose(total, few["log_odds"], atol=1e-12)
    assert_allclose(total, expected, atol=1e-8)
    assert (every["remainder"] == 0).all()
    assert every["reason_1", "reason_2"].equals(few[-len(DATA) :]["reason_1", "reason_2"])
    assert (np.diff(abs(every.select("^amount.*$").to_numpy())) <= 1e-14).all()


def test_seven_factors_are_split_evenly():
    rng = np.random.default_rng(0)
    data = pl.DataFrame({n: rng.uniform(1, 2, 99) for n in "abcdefg"} | {"y": np.arange(99) % 2})
    fit = oddsmith.fit("y ~ a:b:c:d:e:f:g", data)
    product = math.prod(data.drop("y")) * fit.coefficients()["estimate"][1]
    assert_allclose(amounts(fit.predict(data, reasons=7))["c"], (product - product.mean()) / 7)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_features_match_a_dense_table(n_classes, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(2, size=(200, 15)).round(3) * (
        rng.random((200, 15)) < np.linspace(0.15, 0.9, 15)
    )
    y = rng.integers(n_classes, size=200)
    lines = [
        f"{label} " + " ".join(f"{j + 1}:{x}" for j, x in enumerate(row) if x)
        for label, row in zip(y, X, strict=True)
    ]
    (path := tmp_path / "data.svm").write_text("\n".join(lines) + "\n")
    dense = pl.DataFrame(X, [f"x{j + 1}" for j in range(15)]).with_columns(label=y)
    for count in (3, 15):
        ours, expected = (
            oddsmith.fit("label ~ .", data, method="ml").predict(data, reasons=count)
            for data in (path, dense)
        )
        assert ours.select("^reason.*$").equals(expected.select("^reason.*$"))
        numbers = pl.selectors.float()
        assert_allclose(ours.select(numbers), expected.select(numbers), atol=1e-6)


def test_rows_without_a_score_have_no_reasons_and_a_dict_is_a_row():
    fit = oddsmith.fit("k ~ x + g", DATA)
    rows = [{"x": 1.0, "g": "a"}, {"x": None, "g": "a"}, {"x": 1.0, "g": "new"}]
    scores = fit.predict(rows, reasons=1)
    assert scores.drop("problem")[1:].null_count().row(0) == (2,) * (scores.width - 1)
    assert pl.concat(fit.predict(row, reasons=1) for row in rows).equals(scores)
    assert fit.predict(DATA[:0], reasons=1).schema == scores.schema


def test_a_model_without_columns_has_only_a_baseline():
    scores = oddsmith.fit("y ~ 1", DATA).predict(DATA[:2], reasons=2)
    assert scores.columns[3:] == ["remainder", "baseline", "log_odds"]
    assert_allclose(scores["baseline"], logit(DATA["y"].mean()))


@pytest.mark.parametrize("bad", [-1, 1.5, True, "3"])
def test_a_count_that_is_none_is_refused(bad):
    with pytest.raises(OddsmithError, match="`reasons` is how many"):
        oddsmith.fit("y ~ x", DATA).predict(DATA, reasons=bad)


def test_a_file_of_format_1_says_to_fit_again(tmp_path):
    model = oddsmith.load(Path(__file__).with_name("version_1.json"))
    model.save(tmp_path / "again.json")
    for each in (model, oddsmith.load(tmp_path / "again.json")):
        assert (each.costs, each.threshold) == (None, 0.5)
        with pytest.raises(OddsmithError, match=r"format 1.*cannot give reasons. Fit it again"):
            each.predict(DATA, reasons=1)
        with pytest.raises(OddsmithError, match=r"format 1.*cannot give drift. Fit it again"):
            each.drift(DATA)
