"""The estimators' exports, the command, other dialects, and absent libraries."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlglot
from sklearn.exceptions import NotFittedError

import oddsmith
from oddsmith import (
    FirthLogisticRegression,
    LogisticRegression,
    LogisticRegressionCV,
    OddsmithError,
    OrdinalLogisticRegression,
    cli,
)

BIRTHS = Path(__file__).parents[2] / "examples" / "birthwt.csv"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3))
SCORE = X @ [1.0, -1.0, 0.0] + RNG.logistic(size=90)
TWO, THREE = SCORE > 0, np.array(["low", "mid", "high"])[np.digitize(SCORE, [-1, 1])]
ESTIMATORS = {
    "binary": (LogisticRegression(), TWO),
    "no intercept": (LogisticRegression(fit_intercept=False), TWO * 2 - 1),
    "lasso": (LogisticRegression(C=0.1, l1_ratio=1.0), THREE),
    "tuned": (LogisticRegressionCV(Cs=3, cv=3, use_legacy_attributes=False), THREE),
    "firth": (FirthLogisticRegression(), TWO.astype(float)),
    "ordinal": (OrdinalLogisticRegression(["low", "mid", "high"]), THREE),
    "two ordered": (OrdinalLogisticRegression([1, 0]), TWO.astype(int)),
}


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("has_offset", [False, True], ids=["plain", "offset"])
def test_estimators(engine, name, has_offset):
    estimator, y = ESTIMATORS[name]
    width = len(estimator.fit(X, y).coef_)
    offset = np.random.default_rng(1).normal(size=(90, width)) if has_offset else None
    estimator.fit(X, y, offset=offset)
    new = np.vstack([X[:86], [[1e6, 0, 0], [-1e6, 0, 0], [0, 0, np.nan], [np.inf, 0, 0]]])
    if engine.dialect == "onnx":
        feed = {"X": new, "offset": offset} if has_offset else {"X": new}
        shares, labels = engine.session(estimator).run(["probability", "prediction"], feed)
    else:
        rows = pl.DataFrame(new, ["x0", "x1", "x2"])
        if has_offset:
            names = [f"offset[{k}]" for k in estimator.classes_] if width > 1 else ["offset"]
            rows = rows.hstack(pl.DataFrame(offset, names))
        shares, labels = engine.score(estimator, rows)
    offset = offset[:88] if has_offset else None
    wanted = estimator.predict_proba(new[:88], offset)
    if engine.dialect != "onnx" and wanted.shape[1] == 2:
        wanted = wanted[:, 1:]
    np.testing.assert_allclose(shares[:88], wanted, atol=1e-9, strict=True)
    assert list(labels[:88]) == estimator.predict(new[:88], offset).tolist()
    assert np.isnan(shares[88:]).all()


def test_feature_names(sqlite):
    rows = pl.DataFrame(X, ["b", 'a "x"', "c"])
    wanted = LogisticRegression().fit(X, TWO).predict_proba(X)[:, 1:]
    from_frame = LogisticRegression().fit(rows, TWO).sparsify()
    np.testing.assert_allclose(sqlite.score(from_frame, rows.select(rows.columns[::-1]))[0], wanted)
    from_array = LogisticRegression().fit(X, TWO)
    np.testing.assert_allclose(
        sqlite.score(from_array, rows, feature_names=rows.columns)[0], wanted
    )
    for names in (["a", "b"], ["a", "a", "b"], "abc"):
        with pytest.raises(OddsmithError, match="3 different names"):
            from_array.to_sql(feature_names=names)


def test_even_odds_give_the_first_class(sqlite):
    estimator = LogisticRegression(fit_intercept=False).fit(X, TWO)
    zeros = np.zeros((1, 3))
    assert sqlite.score(estimator, pl.DataFrame(zeros, ["x0", "x1", "x2"]))[1] == [False]
    assert not estimator.predict(zeros)[0]


def test_float32_input_and_the_levels_in_the_graph(runtime):
    estimator = LogisticRegression().fit(X, THREE)
    session, single = runtime.session(estimator, dtype=np.float32), X.astype(np.float32)
    shares = session.run(["probability"], {"X": single})[0]
    np.testing.assert_allclose(shares, estimator.predict_proba(single.astype(float)), atol=1e-9)
    assert json.loads(session.get_modelmeta().custom_metadata_map["levels"]) == sorted(set(THREE))
    with pytest.raises(OddsmithError, match="float64 or float32"):
        estimator.to_onnx(runtime.path, dtype=int)


def test_names_that_are_no_text():
    estimator = LogisticRegression().fit(X, TWO)
    assert estimator.to_sql(keep=None) == estimator.to_sql()
    for wrong in ({"table": None}, {"table": object()}, {"keep": [0]}):
        with pytest.raises(OddsmithError, match="takes a name or a list of names"):
            estimator.to_sql(**wrong)


def test_an_unfitted_estimator():
    with pytest.raises(NotFittedError):
        LogisticRegression().to_sql()


def test_none_among_strings_is_missing(runtime):
    rows = pl.DataFrame({"g": ["a", "b", None] * 30, "y": TWO})
    model = oddsmith.fit("y ~ g", rows, missing="impute")
    shares = runtime.session(model).run(None, {"g": np.array(["", None, np.nan], object)})[0]
    np.testing.assert_allclose(shares, model.predict(rows)["probability"][2], atol=1e-9)


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    monkeypatch.chdir(tmp_path)
    oddsmith.fit("low ~ log(lwt) + C(race)", BIRTHS).save("model.json")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["oddsmith", "export", "model.json", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capfd.readouterr().out

    return run


def test_the_command(run, onnxruntime):
    model = oddsmith.load("model.json")
    assert run("--to", "sql") == (0, model.to_sql("sqlite") + "\n")
    run("--to", "sql", "--dialect", "PostgreSQL", "--table", "a.b", "--keep", "id", "-o", "q.sql")
    assert Path("q.sql").read_text() == model.to_sql("postgres", "a.b", keep="id") + "\n"
    assert run("--to", "onnx", "-o", "m.onnx") == (0, "")
    feed = {"lwt": np.array([120.0]), "race": np.array([2.0])}
    shares = onnxruntime.InferenceSession("m.onnx").run(["probability"], feed)[0]
    np.testing.assert_allclose(shares, model.predict({"lwt": 120, "race": 2})["probability"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--to onnx", "-o model.onnx"),
        ("--to onnx --dialect duckdb -o m.onnx", "are for --to sql"),
        ("--to onnx -o model.json", "is an input"),
        ("--to sql -o model.json", "is an input"),
        ("--to sql --dialect postgre", "Did you mean 'postgres'"),
        ("--to sql --table a.", "cannot be a name"),
        ("--to sql -o m.onnx", "Pass --to onnx"),
        ("--to onnx -o m.SQL", "Pass --to sql"),
    ],
)
def test_mistakes(run, arguments, message):
    assert message in run(*arguments.split())[0]
    assert [path.name for path in Path().iterdir()] == ["model.json"]
    assert oddsmith.load("model.json").n_rows == 189


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "snowflake", "spark", "tsql"])
def test_other_dialects_are_marked_and_keep_their_meaning(duck, dialect):
    rows = pl.read_csv(BIRTHS).with_columns(g=pl.format("it's\\{}", pl.int_range(189) % 60))
    model = oddsmith.fit("low ~ spline(age, 3) + I(ptl / lwt) + C(race) * smoke + g", rows, C=1.0)
    sql = model.to_sql(dialect, keep="g")
    assert sql.startswith(f"-- Translated to {dialect} by sqlglot, and not run")
    (back,) = sqlglot.transpile(sql, dialect, "duckdb")
    duck.load(rows)
    found = sorted(row[1] for row in duck.run(back)[1])
    np.testing.assert_allclose(found, model.predict(rows)["probability"].sort(), atol=1e-9)


def test_only_the_extras_need_libraries(tmp_path):
    oddsmith.fit("low ~ lwt", BIRTHS).save(tmp_path / "model.json")
    code = """if True:
        import sys
        sys.modules.update(onnx=None, sqlglot=None)
        import oddsmith
        model = oddsmith.load("model.json")
        print(model.to_sql("postgres")[:4], "numba" in sys.modules)
        for export in (lambda: model.to_sql("mysql"), lambda: model.to_onnx("m.onnx")):
            try:
                export()
            except oddsmith.OddsmithError as error:
                print(error)
    """
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    first, sql, onnx = done.stdout.splitlines()
    assert first == "WITH False"
    assert 'pip install ".[sql]"' in sql
    assert 'pip install ".[onnx]"' in onnx
