"""A CSV file, loaded into each engine in the usual ways, scores as `predict` scores the file."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import oddsmith

RNG = np.random.default_rng(0)
TRAINING = pl.DataFrame(
    {
        "y": RNG.random(400) < 0.4,
        "income": RNG.normal(100, 20, 400),
        "opened": [date(2020, 1, 1) + timedelta(i) for i in range(400)],
        "records": RNG.choice(["No", "Yes"], 400),
        "owner": RNG.choice(["no", "yes"], 400),
        "sex": RNG.choice(["F", "M"], 400),
        "zip": RNG.choice(["01234", "02139", "94110"], 400),
        "rate": RNG.choice(["1.50", "2.00", "2.25"], 400),
        "home": [None] * 30 + ["boat"] * 10 + ["rent", "own"] * 180,
    }
)
FILE = """\
income,opened,records,owner,sex,zip,rate,home
90.5,2020-03-01,Yes,yes,F,01234,1.50,rent
110,2020-04-01,No,no,F,94110,2.00,own
NA,2020-05-01,No,yes,F,02139,2.25,own
95,NA,Yes,no,F,01234,2.00,rent
95,2020-06-01,Yes,no,F,01234,2.00,NA
 ,2020-06-01,Yes,no,F,01234,2.00,
95,2020-06-01,No,no,F,01234,2.00,?
lots,2020-06-01,No,no,F,01234,2.00,own
95,soon,No,no,F,01234,2.00,own
95,2020-06-01,No,no,F,01234,2.00,tent
"""
OPTIONS = {
    "plain": ({}, 2),
    "penalised": ({"C": 1.0}, 3),
    "imputed and pooled": ({"missing": "impute", "min_level_count": 20}, 8),
}


@cache
def fitted(name):
    right = "income + opened + records + I(owner == 'yes') + sex + zip + rate + home"
    return oddsmith.fit(f"y ~ {right}", TRAINING, **OPTIONS[name][0])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "new.csv").write_text(FILE)
    return tmp_path / "new.csv"


@pytest.fixture(params=OPTIONS)
def scored(request, path):
    """A model, and its scores for the file."""
    model = fitted(request.param)
    wanted = model.predict(path)["probability"]
    assert wanted.count() == OPTIONS[request.param][1]
    return model, wanted.to_numpy()


def test_duckdb_guesses_the_types(duck, path, scored):
    model, wanted = scored
    duck.connection.execute("CREATE TABLE data AS FROM read_csv(?)", [str(path)])
    assert duck.run("SELECT DISTINCT typeof(records), typeof(sex) FROM data")[1] == [
        ("BOOLEAN", "BOOLEAN")
    ]
    np.testing.assert_allclose(duck.results(model.to_sql("duckdb"))[0][:, 0], wanted, atol=1e-9)
    rows = duck.connection.sql("FROM data").pl()
    np.testing.assert_allclose(model.predict(rows)["probability"], wanted, atol=1e-9)


def test_pandas_guesses_the_types(database, path, scored):
    model, wanted = scored
    rows = pl.from_pandas(pd.read_csv(path))
    assert rows["zip"][0] == 1234
    np.testing.assert_allclose(database.check(model, rows)[:, 0], wanted, atol=1e-9)


def test_every_column_is_text(database, path, scored):
    """As SQLite's `.import` leaves it."""
    model, wanted = scored
    rows = pl.read_csv(path, infer_schema=False).fill_null("")
    np.testing.assert_allclose(database.check(model, rows)[:, 0], wanted, atol=1e-9)


def test_onnx_takes_the_same_labels(runtime):
    rows = TRAINING.head(3).with_columns(
        home=pl.Series(["NA", "?", "tent"]), zip=pl.lit("1234"), records=pl.lit("true")
    )
    assert np.isfinite(runtime.check(fitted("imputed and pooled"), rows)).all()


def test_duckdb_keeps_the_order_of_a_long_table(duck):
    rows = TRAINING.sample(300_000, with_replacement=True, seed=0).rechunk()
    model = fitted("imputed and pooled")
    duck.load(rows)
    found = duck.connection.sql(model.to_sql("duckdb")).pl()["probability"]
    np.testing.assert_allclose(found, model.predict(rows)["probability"], atol=1e-9)
