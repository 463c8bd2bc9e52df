"""Hostile names, the ways in which databases store things, and models at the engines' limits."""

import itertools
import sqlite3
from datetime import datetime, timedelta
from functools import cache

import msgspec
import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError

TEXTS = ["it's", 'say "hi"', "back\\slash", "end\\", "100%", "%s", "?", ":p", "$1", "나이 é 😀"]
TEXTS += ["'; DROP TABLE data; --", "/* c */", "a\r\nb", "\x1b[2J", " WHEN ", "CASE (", "x" * 300]


def with_outcome(columns, classes=(0, 1), seed=0):
    rows = pl.DataFrame(columns)
    return rows.with_columns(y=np.resize(classes, len(rows))[_rng(seed).permutation(len(rows))])


def _rng(seed=0):
    return np.random.default_rng(seed)


def formula(names):
    return "y ~ " + " + ".join("`" + name.replace("`", "``") + "`" for name in names)


@pytest.mark.parametrize("extra", [0, 60], ids=["case", "join"])
def test_hostile_levels(engine, extra):
    levels = [*TEXTS, "a", "A", "a ", "nul\0", "None", *map(str, range(extra))]
    rows = with_outcome({"g": levels * 7})
    model = oddsmith.fit("y ~ g + I(g == \"it's\"):I(g != '100%')", rows, C=1.0)
    if engine.dialect == "postgres":
        rows = rows.filter(pl.col("g") != "nul\0")
    shares = engine.check(model, pl.concat([rows.select("g"), pl.DataFrame({"g": ["b", None]})]))
    assert len(np.unique(shares)) > 4


def test_hostile_names(engine):
    names = [text.strip() for text in TEXTS if "\n" not in text] + ["a WHEN b", "x" * 50 + "y"]
    names += ["t", "k", "c1", "inputs", "score", "sum", "probability", "prediction", "v0", "select"]
    names += ["log_u", "u", "u_safe", "u 2", "u_2", "2020", "row_number", "a.b"]
    rows = with_outcome({name: _rng(i).uniform(1, 2, 80) for i, name in enumerate(names)})
    model = oddsmith.fit(formula(names) + " + log(u)", rows, C=1.0)
    engine.check(model, rows)


def test_hostile_classes(engine):
    classes = ["it's", 'a"b', "\\", "%", "é", "A", "a", "z" * 80 + "1", "z" * 80 + "2"]
    rows = with_outcome({"x": _rng().normal(size=90)}, classes)
    model = oddsmith.fit("y ~ x", rows, exact_levels=True)
    engine.check(model, rows)
    if engine.dialect != "onnx":
        names = engine.run(model.to_sql(engine.dialect))[0]
        wanted = model.predict(rows).columns[:-1]
        if engine.dialect == "postgres":  # whose names have 63 bytes
            wanted[6:8] = [f"probability[{'z' * 48}~{k}]" for k in (7, 8)]
        assert names == wanted


def test_names_that_differ_only_by_case(engine):
    rows = with_outcome({"age": _rng(1).normal(size=50), "Age": _rng(2).normal(size=50)})
    model = oddsmith.fit("y ~ age + Age", rows)
    if engine.dialect in ("postgres", "onnx"):
        engine.check(model, rows)
    else:
        with pytest.raises(OddsmithError, match="cannot tell the columns 'age' and 'Age' apart"):
            model.to_sql(engine.dialect)


@cache
def coded():
    """A model with a join, and rows for it."""
    rows = with_outcome({"g": [f"g{i % 70}" for i in range(700)], "x": _rng().normal(size=700)})
    return oddsmith.fit("y ~ g + x", rows, C=1.0), rows.with_columns(id=pl.int_range(700))


@pytest.mark.parametrize("table", ["inputs", "Scores", "by_g", "t", 'x"; DROP TABLE y; --', "a.b"])
def test_table_names(database, table):
    model, rows = coded()
    database.load(rows, table)
    shares, _ = database.results(model.to_sql(database.dialect, [table] if "." in table else table))
    np.testing.assert_allclose(shares[:, 0], model.predict(rows)["probability"], atol=1e-9)


def test_kept_columns_a_schema_and_a_view(database):
    model, rows = coded()
    rows = rows.with_columns(row_number=-pl.col("id"), score=pl.lit("it's"))
    database.load(rows)
    schema = "main" if database.dialect == "sqlite" else database.run("SELECT current_schema()")
    table = f"{schema if isinstance(schema, str) else schema[1][0][0]}.data"
    keep = ["id", "g", "row_number", "score"]
    sql = model.to_sql(database.dialect, table, keep=keep)
    database.connection.execute(f"CREATE VIEW scored AS {sql}")
    names, found = database.run("SELECT * FROM scored")
    assert names == [*keep, "probability", "prediction"]
    assert [row[:4] for row in found] == rows.select(keep).rows()
    with pytest.raises(OddsmithError, match="'probability' cannot be kept"):
        model.to_sql(database.dialect, keep="probability")


def test_an_absent_column_is_an_error(sqlite):
    model, rows = coded()
    sqlite.load(rows.drop("g"))
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        sqlite.run(model.to_sql("sqlite"))


@pytest.mark.parametrize("dtype", [pl.Int16, pl.Int64, pl.Float32, pl.Float64, pl.String])
def test_codes_and_counts_in_any_type(database, dtype):
    codes = {name: _rng(i).choice([1, 20, 300], 90) for i, name in enumerate("abcd")}
    rows = with_outcome(codes)
    model = oddsmith.fit("y ~ a + C(b) + I(c / d) + I(c * d)", rows, categories=["a"])
    assert np.isfinite(database.check(model, rows.cast(dtype))).all()


def test_decimals_and_enums(database):
    rows = with_outcome({name: _rng(i).choice([1, 20], 90) for i, name in enumerate("abcd")})
    model = oddsmith.fit("y ~ a + b + C(c) + d", rows, categories=["a", "b"])
    if database.dialect != "sqlite":
        database.connection.execute("CREATE TYPE label AS ENUM ('1', '20')")
    database.connection.execute(
        "CREATE TABLE data (a DECIMAL(5, 2), b label, c DECIMAL(5, 2), d DECIMAL(5, 2))"
    )
    database.connection.execute("INSERT INTO data VALUES (20, '1', 20, 2.55)")
    shares, _ = database.results(model.to_sql(database.dialect))
    wanted = model.predict({"a": "20", "b": "1", "c": 20, "d": 2.55})["probability"][0]
    assert shares[0, 0] == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("stored", [[1, 0, 7, None], ["t", "No", "maybe", ""]])
def test_booleans_as_numbers_or_words(database, stored):
    rows = with_outcome({"flag": [True, False, None] * 30})
    model = oddsmith.fit("y ~ flag", rows, missing="impute")
    shares = database.check(model, pl.DataFrame({"flag": stored}))
    assert np.isnan(shares[:, 0]).tolist() == [False, False, True, False]


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_text_among_numbers(database, missing):
    rows = with_outcome({"x": [*_rng().normal(size=40), *[None] * 10]})
    model = oddsmith.fit("y ~ x", rows, missing=missing, missing_values=["refused"])
    cells = ["1.5", " 2", "1e-1", "", "NA", "refused", "12abc", "many", None]
    shares = database.check(model, pl.DataFrame({"x": cells}))
    assert np.isnan(shares).sum() == (6 if missing == "drop" else 2)


def test_a_column_that_ignores_case(sqlite, duck):
    model = oddsmith.fit("y ~ g", with_outcome({"g": ["a", "b"] * 20}))
    for database in (sqlite, duck):
        database.connection.execute("CREATE TABLE data (g TEXT COLLATE NOCASE)")
        database.connection.execute("INSERT INTO data VALUES ('a'), ('A')")
        shares, _ = database.results(model.to_sql(database.dialect))
        assert np.isnan(shares[:, 0]).tolist() == [False, True]


NOON = datetime(2024, 3, 1, 12)
WRITTEN_TIMES = ["'2024-03-01 12:00:00'", "'2024-03-01T12:00:00Z'", "'2024-03-01T12:00Z'"]
WRITTEN_TIMES += ["'2024-03-01T21:00:00.000+09:00'", "'2024-03-01 07:00:00-05:00'"]
STORED_TIMES = {
    "sqlite": ["1709294400", "julianday('2024-03-01 12:00')"],
    "duckdb": ["TIMESTAMPTZ '2024-03-01 21:00:00+09'", "TIMESTAMP_NS '2024-03-01 12:00:00'"],
    "postgres": ["TIMESTAMPTZ '2024-03-01 21:00:00+09'", "TIMESTAMP '2024-03-01 12:00'"],
}


def test_times_as_each_engine_stores_them(database):
    rows = with_outcome({"at": [NOON + timedelta(hours=i - 30) for i in range(60)]})
    model = oddsmith.fit("y ~ at + I(at >= '2024-03-01 12:00')", rows)
    wanted = model.predict(pl.DataFrame({"at": [NOON]}))["probability"][0]
    if database.dialect != "sqlite":
        database.connection.execute("SET TimeZone = 'America/New_York'")
    unclear = ["'now'", "'01/03/2024'", "''"]
    unclear += ["20240301", "19783"] * (database.dialect != "postgres")
    for stored in WRITTEN_TIMES + STORED_TIMES[database.dialect] + unclear:
        database.connection.execute("DROP TABLE IF EXISTS data")
        database.connection.execute(f'CREATE TABLE data AS SELECT {stored} AS "at"')
        shares, _ = database.results(model.to_sql(database.dialect))
        np.testing.assert_allclose(shares, np.nan if stored in unclear else wanted, atol=1e-9)


def test_deep_nesting(engine):
    rows = with_outcome({"x": _rng().normal(size=60), "z": _rng(1).normal(size=60)})
    nested = "x"
    for _ in range(12):
        nested = f"sqrt(abs({nested} * z + x))"
    engine.check(oddsmith.fit(f"y ~ {nested} + {'abs(' * 45}z{')' * 45}", rows), rows)


def scrambled(right, rows):
    """A model with large, distinct coefficients, so that a term out of place would show."""
    state = oddsmith.fit(right, rows, C=1e-3).state
    shape = state.estimates.coefficients.shape
    coefficients = _rng().normal(size=shape) / np.sqrt(len(state.encoding.terms))
    estimates = msgspec.structs.replace(state.estimates, coefficients=coefficients)
    return oddsmith.Model(msgspec.structs.replace(state, estimates=estimates))


def numbers(n_columns, n_rows=20):
    return {f"x{j}": _rng(j).uniform(0.5, 1.5, n_rows) for j in range(n_columns)}


@cache
def large(name):
    ids = np.arange(10_000)
    match name:
        case "levels":
            rows = with_outcome({"g": [f"level {i}" for i in ids], "v": _rng().random(10_000)})
            rows = rows.with_columns(h=pl.Series(ids % 2 == 0))
            model = scrambled("y ~ g * h + C(v) + g:v", rows)
            gaps = pl.DataFrame({"g": ["new", None, "level 1"], "v": [0.5, 0.5, None]})
            rows = pl.concat([rows, gaps.with_columns(h=True)], how="diagonal")
            return model, rows.sample(fraction=1, shuffle=True, seed=0)
        case "interactions":
            rows = with_outcome(numbers(63))
            return scrambled(f"y ~ ({' + '.join(numbers(63))})**2", rows), rows
        case "columns":
            rows = with_outcome(numbers(1590)).cast({pl.Float64: pl.Float32})  # to fit a page
            logs = "".join(f" + log(x{j})" for j in range(1180, 1590))
            return scrambled(formula(numbers(1590)) + logs, rows), rows
        case "categories":
            rows = with_outcome({f"g{j}": _rng(j).permutation(60).astype(str) for j in range(70)})
            return scrambled(formula(rows.columns[:-1]), rows), rows
    columns = {**numbers(2, 600), "g": (ids[:600] % 60).astype(str), "h": ids[:600] % 2 == 0}
    rows = with_outcome(columns, range(200))
    return scrambled("C(y) ~ spline(x0, 2) + x1 + g + h", rows), rows.head(50)


@pytest.mark.parametrize("name", ["levels", "interactions", "columns", "categories", "classes"])
def test_large_models(engine, name):
    shares = engine.check(*large(name))
    assert np.nanstd(shares) > 1e-3


def test_many_levels_are_not_searched_one_by_one(sqlite):
    model, rows = large("levels")
    sqlite.load(rows)
    thousands = itertools.count()
    sqlite.connection.set_progress_handler(lambda: next(thousands) < 0, 1000)
    sqlite.run(model.to_sql("sqlite"))
    assert next(thousands) < len(rows)  # under a thousand instructions a row


def test_postgresql_does_not_compile_a_long_query(postgres):
    """That takes minutes, and cannot be interrupted."""
    rows = with_outcome(numbers(30))
    model = scrambled(f"y ~ ({' + '.join(numbers(30))})**2", rows)
    postgres.load(rows.sample(5000, with_replacement=True, seed=0))
    postgres.connection.execute("ANALYZE data; SET jit = on")
    _, [[[plan]]] = postgres.run(f"EXPLAIN (FORMAT JSON) {model.to_sql('postgres')}")
    assert plan["Plan"]["Total Cost"] < 100_000  # the default of jit_above_cost


def test_as_many_columns_as_sqlite_allows(sqlite):
    rows = with_outcome(numbers(2000))
    model = scrambled(formula(numbers(2000)), rows)
    sqlite.check(model, rows.drop("y"))
    with pytest.raises(OddsmithError, match="2,000 columns at once, and PostgreSQL allows 1,664"):
        model.to_sql("postgres")


def test_libsvm(engine, tmp_path):
    x = _rng().normal(size=(40, 3)).round(3)
    lines = (f"{i % 3} 1:{a} 2:{b} 4:{c}\n" for i, (a, b, c) in enumerate(x))
    (tmp_path / "data.svm").write_text("".join(lines))
    model = oddsmith.fit("label ~ .", tmp_path / "data.svm", C=1.0)
    dense = np.insert(x, 2, 0.0, axis=1)
    if engine.dialect == "onnx":
        shares = engine.session(model).run(None, {"features": dense})[0]
    else:
        shares = engine.score(model, pl.DataFrame(dense, ["x1", "x2", "x3", "x4"]))[0]
    np.testing.assert_allclose(shares, model.predict(tmp_path / "data.svm")[:, :3], atol=1e-9)
