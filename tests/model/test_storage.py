"""The model file: exact, free of rows, and refused clearly when it is damaged."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError

VERSION_1 = Path(__file__).with_name("version_1.json")
BIRTHS = pl.read_csv(Path(__file__).parents[2] / "examples" / "birthwt.csv")
TERMS = [
    *["x", "g", "C(k)", "flag", "day", "log(z)", "scale(x)", "spline(z, 3)", "poly(x, 2)"],
    *["I(x > 0 & g != 'b')", "g:x", "g * flag", "spline(x, 2):C(k)", "I(-x**2 / z)"],
]


def table(rng, n=300):
    frame = pl.DataFrame(
        {
            "y": rng.choice(["no", "yes"], n),
            "c": rng.integers(1, 4, n),
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 9, n),
            "g": rng.choice(["a", "b", '서울 "x"'], n),
            "k": rng.choice([1.0, 2.5], n),
            "flag": rng.random(n) < 0.5,
            "day": [date(2020, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 999, n)],
        }
    )
    return frame.with_columns(
        pl.when(pl.Series(rng.random(n) > 0.08)).then(name) for name in ("x", "g", "flag")
    )


@pytest.mark.parametrize("seed", range(24))
def test_a_loaded_model_is_the_fit(seed, tmp_path):
    rng = np.random.default_rng(seed)
    outcome, options = [("y", {}), ("c", {}), ("c", {"order": [3, 1, 2]})][seed % 3]
    options |= [{}, {"missing": "impute"}, {"C": 1, "l1_ratio": 0.5}, {"C": 1}][seed % 4]
    formula = f"{outcome} ~ {' + '.join(rng.choice(TERMS, 4, replace=False))}"
    assert_survives(oddsmith.fit(formula, table(rng, 1000), **options), table(rng), tmp_path)


@pytest.mark.parametrize("outcome", ["y", "c"])
def test_firth_s_profile_is_loaded_too(outcome, tmp_path):
    rng = np.random.default_rng(0)
    fit = oddsmith.fit(f"{outcome} ~ x + g", table(rng), method="firth")
    assert fit.state.profile is not None
    assert_survives(fit, table(rng), tmp_path)


def assert_survives(fit, new, tmp_path):
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.predict(new).equals(fit.predict(new))
    assert model.predict(new)["prediction"].count() > 150
    assert model.coefficients().equals(fit.coefficients())
    assert str(model.summary()) == str(fit.summary())


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for n in (200, 20_000):
        oddsmith.fit("y ~ spline(x, 3) + g", table(np.random.default_rng(0), n)).save(
            tmp_path / "m"
        )
        sizes.append((tmp_path / "m").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize("path", [VERSION_1, VERSION_1.with_name("version_2.json")])
def test_a_stored_file_gives_the_values_of_r(path):
    model = oddsmith.load(path)
    stored = json.loads((Path(__file__).parents[1] / "fitting/reference_fits.json").read_text())
    expected = stored["binary"][model.formula]
    np.testing.assert_allclose(model.predict(BIRTHS[:5])["probability"], expected["probability"])
    np.testing.assert_allclose(model.coefficients()["std_error"], expected["std_error"], rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:900], "damaged"),
        (lambda text: "", "not an oddsmith model"),
        (lambda text: "low,age\n0,19\n", "not an oddsmith model"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3, from a newer"),
        (lambda text: text.replace('"model": {', '"model": ' + "[" * 100_000), "damaged"),
        (
            lambda text: text.replace(
                '"type": "column"', '"type": "apply", "op": "eval", "args": []'
            ),
            "damaged",
        ),
    ],
)
def test_a_wrong_file_is_refused(change, message, tmp_path):
    (tmp_path / "m.json").write_text(change(VERSION_1.read_text()))
    with pytest.raises(OddsmithError, match=message):
        oddsmith.load(tmp_path / "m.json")


def places(node):
    for key in range(len(node)) if isinstance(node, list) else node:
        yield node, key
        if isinstance(node[key], list | dict):
            yield from places(node[key])


def test_a_changed_file_works_or_is_refused(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "m.json"
    data = table(rng)
    options = {"missing": "impute", "min_level_count": data["g"].value_counts()["count"].max()}
    oddsmith.fit("c ~ g * flag + spline(x, 2) + I(g == 'a'):log(z)", data, **options).save(path)
    text, refused = path.read_text(), 0
    for _ in range(300):
        document = json.loads(text)
        covariance = document["model"]["estimates"]["covariance"]  # would draw most of the changes
        spots = [spot for spot in places(document) if spot[0] is not covariance or spot[1] < 3]
        node, key = spots[rng.integers(len(spots))]
        node[key] = [None, -1, 0, 99, 1e308, "x", "text", [], {}, True, [1]][rng.integers(11)]
        if rng.random() < 0.2:
            del node[key]
        path.write_text(json.dumps(document))
        try:
            model = oddsmith.load(path)
            assert len(model.predict(data[:20], reasons=2, drift=True)[0]) == 20
            assert "Term" in model.summary()
            assert "Variable" in model.odds_ratios(format="text")
        except OddsmithError:
            refused += 1
    assert 150 < refused < 300


def test_the_home_folder_is_found_both_ways(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    oddsmith.fit("low ~ age", BIRTHS).save("~/m.json")
    assert oddsmith.load("~/m.json").formula == "low ~ age"


def test_saving_never_replaces_the_data(tmp_path):
    BIRTHS.write_csv(path := tmp_path / "births.csv")
    with pytest.raises(OddsmithError):
        oddsmith.fit("low ~ age", path).save(path)
    assert pl.read_csv(path).equals(BIRTHS)
