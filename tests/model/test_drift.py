import json
import re
from datetime import date, timedelta
from math import log

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import oddsmith
from oddsmith import OddsmithError


def with_outcome(**columns):
    return pl.DataFrame(columns).with_columns(y=pl.int_range(pl.len()) % 7 < 3)


def psi(before, after):
    return sum((b - a) * log(b / a) for a, b in zip(before, after, strict=True))


def indices(model, data):
    return dict(model.drift(data).select("column", "psi").iter_rows())


def test_levels_with_unseen_and_missing_by_hand():
    fit = oddsmith.fit("y ~ g", with_outcome(g=["a"] * 50 + ["b"] * 30 + [None] * 20))
    new = pl.DataFrame({"g": ["a"] * 4 + ["b"] * 2 + ["new", "newer", "new"] + [None]})
    assert fit.drift(new).row(0, named=True) == {
        "column": "g",
        "psi": pytest.approx(psi([0.5, 0.3, 1e-4, 0.2], [0.4, 0.2, 0.3, 0.1])),
        "shift": "large",
        "bin": "(unseen)",
        "training_share": 0,
        "share": 0.3,
    }


def test_deciles_by_hand():
    fit = oddsmith.fit("y ~ x", with_outcome(x=np.arange(1000.0)))
    new = pl.DataFrame({"x": [*range(1000), *[-np.inf] * 250]}, strict=False)
    name, index, shift, where, *shares = fit.drift(new).row(0)
    assert index == pytest.approx(psi([0.1] * 10, [0.28] + [0.08] * 9))
    assert (name, shift, where, shares) == ("x", "moderate", "under 99.5", [0.1, 0.28])


def test_a_shifted_normal_in_a_file_of_several_batches(tmp_path):
    rng = np.random.default_rng(0)
    fit = oddsmith.fit("y ~ x + z", with_outcome(x=rng.normal(size=60_000), z=np.arange(60_000)))
    new = pl.DataFrame({"x": rng.normal(0.5, size=240_000), "z": np.arange(240_000) / 4})
    new.write_parquet(tmp_path / "new.parquet")
    found = indices(fit, tmp_path / "new.parquet")
    shares = np.diff(norm.cdf(norm.ppf(np.linspace(0, 1, 11)) - 0.5))
    assert found["x"] == pytest.approx(psi([0.1] * 10, shares), rel=0.05)
    assert found["z"] < 1e-5


def mixed(n=400):
    rng = np.random.default_rng(0)
    return with_outcome(
        x=np.where(rng.random(n) < 0.2, np.nan, rng.exponential(size=n)),
        rare=(np.arange(n) % 50 > 0).astype(int),
        code=rng.integers(4, size=n),
        town=rng.zipf(1.5, n).astype(str),
        word=rng.choice(["p", "q", "r"], n),
        flag=rng.random(n) < 0.3,
        day=[date(2024, 1, 1) + timedelta(int(k)) for k in rng.integers(300, size=n)],
        w=rng.integers(0, 4, n),
    )


@pytest.mark.parametrize(
    "options", [{}, {"missing": "impute", "min_level_count": 9}, {"weights": "w"}]
)
def test_the_training_table_has_not_drifted(options, tmp_path):
    formula = "y ~ log(x) + rare + C(code) + town + I(word == 'p') + flag + day"
    oddsmith.fit(formula, mixed(), C=1, **options).save(tmp_path / "m.json")
    model = oddsmith.load(tmp_path / "m.json")
    assert list(indices(model, mixed()).values()) == pytest.approx([0] * 7, abs=1e-12)
    scores, drift = model.predict(mixed()[:99].to_pandas(), drift=True)
    assert scores.equals(model.predict(mixed()[:99].to_pandas()))
    assert drift.equals(model.drift(mixed()[:99]).to_pandas())


def test_weights_count_as_repeated_rows_and_a_rare_value_has_a_bin():
    data = mixed()
    fit = oddsmith.fit("y ~ x + rare + town", data, weights="w", C=1)
    repeated = data[np.repeat(np.arange(len(data)), data["w"])].drop("w")
    assert max(indices(fit, repeated).values()) < 1e-12
    share = (repeated["rare"] == 0).mean()
    halves = repeated[:100].with_columns(rare=pl.int_range(100) % 2)
    assert indices(fit, halves)["rare"] == pytest.approx(psi([share, 1 - share], [0.5, 0.5]))


def test_many_levels_do_not_drift_by_chance():
    rng = np.random.default_rng(0)
    fit = oddsmith.fit("y ~ g", with_outcome(g=rng.integers(500, size=20_000).astype(str)), C=1)
    assert indices(fit, {"g": rng.integers(500, size=2000).astype(str)})["g"] < 0.1


@pytest.mark.parametrize("n", [8, 60, 1000])
def test_the_file_has_no_training_value_but_the_range(n, tmp_path):
    x = np.random.default_rng(0).uniform(10, 99, n).round(7)
    oddsmith.fit("y ~ x", with_outcome(x=x)).save(tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text()
    assert set(x) & set(map(float, re.findall(r"\d+\.\d+", text))) == {x.min(), x.max()}
    counts = json.loads(text)["model"]["population"]["histograms"]["x"]["counts"]
    assert min(counts[:-2]) >= min(20, n // 2)


def test_no_rows_are_refused():
    with pytest.raises(OddsmithError, match="no rows"):
        oddsmith.fit("y ~ x", mixed()).drift(mixed()[:0])


def test_a_bin_of_dates_starts_on_its_first_day():
    days = [date(2024, 1, 1), date(2024, 1, 2)]
    fit = oddsmith.fit("y ~ day", with_outcome(day=days * 50))
    assert fit.drift({"day": days[1:]})["bin"][0] == "under 2024-01-02"
