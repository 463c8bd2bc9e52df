"""A dict, a frame, a file and a Dask frame take different routes, to the very same scores."""

import pickle
from datetime import date

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith import OddsmithError
from oddsmith.tables.files import TableReader


def table(n, seed, is_messy):
    rng = np.random.default_rng(seed)

    def drawn(usual, odd):
        chosen = rng.choice(len(odd), n)
        rows = enumerate(usual.tolist())
        return [odd[chosen[i]] if is_messy and rng.random() < 0.1 else x for i, x in rows]

    return pl.DataFrame(
        {
            "y": rng.random(n) < 0.4,
            "k": rng.integers(3, size=n),
            "x": drawn(rng.normal(size=n), [None, np.nan, 50.0, np.inf]),
            "z": drawn(rng.uniform(1, 2, n), [None, 0.0, 2.1]),
            "g": drawn(rng.choice(list("abcd"), n, p=[0.5, 0.3, 0.17, 0.03]), [None, "new", ""]),
            "code": drawn(rng.integers(3, size=n), [None, 9]),
            "flag": drawn(rng.random(n) < 0.5, [None]),
        }
    )


TRAINING = table(500, 0, False).remove(g="c", code=2)
NEW = table(150, 1, True)
MODELS = [
    ("y ~ x + z + g * C(code) + flag", {}),
    ("y ~ x * g + offset(log(z)) + I(x > 0)", {"missing": "impute", "min_level_count": 30}),
    ("k ~ spline(x, 3):flag + I(g == 'a') + C(code)", {"order": [0, 1, 2]}),
    ("g ~ x:z + C(code) + flag - 1", {"C": 1.0, "missing": "impute", "min_level_count": 160}),
]


def fitted(formula, options):
    gaps = pl.when(pl.int_range(pl.len()) % 11 > 0).then(pl.col("x", "flag")).name.keep()
    return oddsmith.fit(formula, TRAINING.with_columns(gaps), **options)


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_every_route_agrees_with_the_reader(formula, options):
    fit = fitted(formula, options)
    expected = fit.predict(NEW.to_arrow())
    assert 0 < expected["problem"].null_count < len(NEW)
    read = pl.from_arrow(expected)
    assert pl.concat(map(fit.predict, NEW.to_dicts())).equals(read)
    assert fit.predict(NEW.lazy()).equals(read)
    for copies in (1, 10, 300):
        rows, scores = pl.concat([NEW] * copies), pl.concat([read] * copies)
        assert fit.predict(rows).equals(scores)
        assert fit.predict(rows.cast({"g": pl.Categorical})).equals(scores)
    for rows in (NEW.to_pandas(), pl.concat([NEW] * 300).to_pandas()):
        rows = rows.astype({"flag": "boolean", "code": "Int64"}).set_axis(rows.index[::-1])
        for labels in (object, "category", "string"):
            kept = fit.predict(rows.astype({"g": labels}), keep="k").drop(columns="k")
            pd.testing.assert_frame_equal(fit.predict(rows.astype({"g": labels})), kept)


@pytest.mark.parametrize("labels", [object, "category", "string", "string[python]"])
def test_a_frame_of_the_right_types_needs_no_reader(labels, monkeypatch):
    fit, rows = fitted(*MODELS[0]), NEW.to_pandas().astype({"g": labels, "flag": "boolean"})
    monkeypatch.delattr(TableReader, "batches")
    for use in (fit.predict, fit.drift, fit.evaluate):
        use(rows), use(NEW)


@pytest.mark.parametrize("n", [300, 41_000])
def test_a_wide_frame_of_mixed_types(n):
    x = np.random.default_rng(0).integers(5, size=(n, 18))
    dtypes = ["float64", "float32", "int8", "Int64", "Float64", "bool"] * 3
    rows = pd.DataFrame(x).astype(dict(enumerate(dtypes))).add_prefix("x")
    fit = oddsmith.fit("y ~ .", rows[:300].assign(y=np.arange(300) % 2), C=1.0)
    rows.loc[7, "x0"] = rows.loc[8, "x3"] = None
    for given in (rows[rows.columns[::-1]], pd.DataFrame(x * 1.0, copy=False).add_prefix("x")):
        expected = pl.from_arrow(fit.predict(pl.from_pandas(given).to_arrow()))
        assert pl.from_pandas(fit.predict(given)).equals(expected)


def test_a_pooled_level_reports_only_what_is_new():
    fit = fitted("y ~ g", {"min_level_count": 30})
    problems = fit.predict({"g": ["d", "e"]})["problem"].to_list()
    assert problems == [None, "g is 'e', which training never saw, and counts as (other)"]


def test_declared_missing_values_and_dates_take_every_route():
    data = TRAINING.with_columns(day=pl.date(2024, 1, pl.col("code") + 1))
    fit = oddsmith.fit("y ~ x + day", data, missing_values=["-99"])
    row = {"x": -99.0, "day": date(2024, 1, 2)}
    for given in (row, pl.DataFrame([row]), pd.DataFrame([row])):
        assert fit.predict(given)["problem"][0] == "x is missing"
    fit = oddsmith.fit("y ~ x + day", data)
    assert fit.predict(data[:1]).equals(fit.predict(data.row(0, named=True)))


def test_a_used_model_still_pickles_and_its_results_are_the_callers_own():
    model = pickle.loads(pickle.dumps(fitted(*MODELS[0])))
    row = TRAINING.row(0, named=True)
    first = model.predict(row)
    expected = first.to_dicts()
    first[0, "problem"], first[0, "prediction"] = "changed", None
    assert model.predict(row).to_dicts() == expected
    assert pickle.loads(pickle.dumps(model)).predict(row).to_dicts() == expected


def without_second_part(frame):
    return frame[(frame.index < 1050) | (frame.index > 1099)]


def refuse_to_compute(*_, **__):
    raise AssertionError("computed too early")


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_a_dask_frame_is_scored_lazily(formula, options):
    fit = fitted(formula, options)
    rows = pl.concat([NEW, TRAINING[:150]]).to_pandas().astype({"flag": "boolean"})
    rows = rows.set_axis(pd.RangeIndex(1000, 1300, name="id"))
    parted = dd.from_pandas(rows, npartitions=6)
    parted = parted.map_partitions(without_second_part)
    rows = without_second_part(rows)
    with dask.config.set(scheduler=refuse_to_compute):
        lazy = fit.predict(parted, reasons=2, keep="K")
        with pytest.raises(OddsmithError, match="no column 'x'"):
            fit.predict(parted.drop(columns="x"))
    assert lazy.divisions == parted.divisions
    for part in dask.compute(*lazy.to_delayed()):
        assert part.dtypes.equals(lazy.dtypes)
    scores = lazy.compute()
    assert scores.index.equals(rows.index)
    expected = fit.predict(pl.from_pandas(rows), reasons=2, keep="k")
    assert_frame_equal(pl.from_pandas(scores), expected)
    assert_frame_equal(fit.drift(parted), fit.drift(pl.from_pandas(rows)))


def test_a_row_of_a_pandas_frame():
    fit, rows = fitted(*MODELS[1]), TRAINING.to_pandas()
    pd.testing.assert_frame_equal(fit.predict(rows.iloc[7]), fit.predict(rows.iloc[[7]]))
    with pytest.raises(OddsmithError, match="not Series"):
        fit.predict(rows["x"])
