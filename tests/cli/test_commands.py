"""`oddsmith fit` and `oddsmith predict`."""

import dataclasses
import inspect
import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import oddsmith
from oddsmith import cli
from oddsmith.tables.files import ReadOptions

BIRTHS = Path(__file__).parents[2] / "examples" / "birthwt.csv"
FORMULA = "low ~ lwt + C(race)"


@pytest.fixture
def run(monkeypatch, capfd):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["oddsmith", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capfd.readouterr()

    return run


@pytest.fixture
def model(tmp_path):
    oddsmith.fit(FORMULA, BIRTHS).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_every_argument_is_a_flag():
    wanted = {*inspect.signature(oddsmith.fit).parameters} - {"reading"}
    wanted |= {field.name for field in dataclasses.fields(ReadOptions)}
    assert wanted <= set(inspect.signature(cli.fit).parameters)


def test_json_has_the_fit(run, tmp_path):
    flags = ["--format", "json", "--event", "0", "--reference", "race=3", "-o", tmp_path / "m.json"]
    code, out, err = run("fit", BIRTHS, FORMULA, *flags)
    assert (code, err) == (0, "")
    result, fit = json.loads(out), oddsmith.fit(FORMULA, BIRTHS, event=0, reference={"race": 3})
    assert [result[key] for key in ("method", "event", "n_rows", "notes")] == ["ml", 0, 189, []]
    expected = fit.coefficients()
    assert pl.DataFrame(result["coefficients"]).select(expected.columns).equals(expected)
    assert oddsmith.load(tmp_path / "m.json").coefficients().equals(expected)


def test_csv_is_a_table_alone_and_the_event_is_still_said(run):
    _, out, err = run("fit", BIRTHS, "low ~ smoke", "--format", "csv")
    assert pl.read_csv(io.StringIO(out))["odds_ratio"][1] == pytest.approx(30 * 86 / (44 * 29))
    assert "low = 1" in err


@pytest.mark.parametrize(
    ("format", "row"),
    [("text", "\nsmoke  "), ("markdown", "| smoke | 0.7041 |"), ("latex", "smoke & 0.7041 &")],
)
def test_other_formats(run, format, row):
    assert row in run("fit", BIRTHS, "low ~ smoke", "--format", format)[1]


def test_model_and_reading_flags_arrive(run):
    flags = ["--order", "3,1,2", "--C", "0.5", "--categories", "smoke", "--missing-values", "182"]
    _, out, _ = run("fit", BIRTHS, "race ~ lwt + smoke", *flags)
    for text in ("3 (67) < 1 (96) < 2 (25)", "ridge, C = 0.5", "smoke[1]", "Dropped 1 of 189"):
        assert text in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([BIRTHS, "low ~ smok"], "'smoke'"),
        ([BIRTHS, "lwt ~ age"], "looks continuous"),
        ([FORMULA, BIRTHS], "has no '~'"),
        (["absent.csv", FORMULA], "absent.csv"),
        ([BIRTHS, FORMULA, "--reference", "white"], "COLUMN=LEVEL"),
        ([BIRTHS, FORMULA, "--level", "95"], "0.95"),
        ([BIRTHS, FORMULA, "-o", "absent/m.json"], "no folder"),
    ],
)
def test_a_mistake_is_one_message(run, arguments, message):
    code, out, _ = run("fit", *arguments)
    assert message in code
    assert not out


def test_predict_keeps_every_row_and_counts_the_problems(run, model, tmp_path):
    (tmp_path / "new.csv").write_text("id,race,lwt\n007,1,120\n=1+1,4,120\nc,2,\nd,3,9000\n")
    code, out, err = run("predict", model, tmp_path / "new.csv", "--keep", "id")
    scores = pl.read_csv(io.StringIO(out))
    assert code == 0
    assert scores["id"].to_list() == ["007", "'=1+1", "c", "d"]
    assert scores["probability"].is_null().to_list() == [False, True, True, False]
    for text in ("2 of 4 rows could not be scored", "race has a level", "lwt is far outside"):
        assert text in err


def test_predict_spares_its_inputs_and_leaves_nothing_after_a_failure(run, model, tmp_path):
    (data := tmp_path / "new.csv").write_text("race,weight\n1,120\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "'lwt'" in run("predict", model, data, "-o", tmp_path / "scores.csv")[0]
    assert run("predict", model, BIRTHS, "-o", model)[0]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    data.write_text("race,lwt\n1,120\n")
    assert run("predict", model, data, "-o", data)[0]
    assert data.read_text() == "race,lwt\n1,120\n"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["fit", "--help"], ["numpy", "polars"]),
        (["fit", "-", FORMULA], ["pandas", "sklearn", "scipy.stats", "matplotlib"]),
        (["predict", "MODEL", "-"], ["pandas", "sklearn", "scipy", "numba"]),
    ],
)
def test_a_command_imports_only_what_it_needs(model, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-c", "from oddsmith.cli import main; main()"]
    command += [str(model) if each == "MODEL" else each for each in arguments]
    done = subprocess.run(command, input=BIRTHS.read_bytes(), capture_output=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "typer" in imported
    assert not imported.intersection(unwanted)


def test_odds_ratios_with_errors_of_choice(run):
    flags = ["--per", "lwt=10", "--cluster", "age", "--covariance", "hc3"]
    fit = oddsmith.fit(FORMULA, BIRTHS, cluster="age", covariance="HC3")
    for format in ("text", "csv", "html"):
        code, out, _ = run("fit", BIRTHS, FORMULA, *flags, "--format", format)
        assert (code, out.strip()) == (0, fit.odds_ratios(per={"lwt": 10}, format=format).strip())
    assert "sandwich (HC3), clustered by age (24 clusters)" in out


def test_profile_intervals(run):
    result = json.loads(run("fit", BIRTHS, FORMULA, "--interval", "profile", "--format", "json")[1])
    expected = oddsmith.fit(FORMULA, BIRTHS).coefficients("profile")["conf_low"]
    assert [row["conf_low"] for row in result["coefficients"]] == expected.to_list()
    assert (result["interval"], result["errors"]) == ("profile", "model")


def test_intervals_on_predictions(run, model):
    scores = pl.read_csv(
        io.StringIO(run("predict", model, BIRTHS, "--interval", "--level", "0.8")[1])
    )
    expected = oddsmith.load(model).predict(BIRTHS, interval=True, level=0.8)
    assert scores.drop("problem").equals(expected.drop("problem"))


def test_costs_pooling_reasons_and_drift(run, tmp_path):
    flags = ["--costs", "1,3", "--min-level-count", "30", "-o", model := tmp_path / "m.json"]
    code, out, _ = run("fit", BIRTHS, FORMULA, *flags)
    assert (code, "race[(other)]" in out, "probability of 0.25 or more" in out) == (0, True, True)
    new = pl.read_csv(BIRTHS).with_columns(pl.col("lwt") * 0.4536)
    new.write_csv(tmp_path / "kg.csv")
    code, out, err = run("predict", model, tmp_path / "kg.csv", "--reasons", "1", "--drift")
    expected = oddsmith.load(model).predict(new, reasons=1)
    assert pl.read_csv(io.StringIO(out), schema=expected.schema).equals(expected)
    lines = [line.split() for line in err.splitlines()]
    assert [cells[2] for cells in lines if cells[:1] in (["lwt"], ["race"])] == ["large", "small"]
    assert "such as 1,5, not '3'" in run("fit", BIRTHS, FORMULA, "--costs", "3")[0]
