"""Gains, cost and drift, against figures worked by hand."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith import OddsmithError, cli

BIRTHS = pl.read_csv(Path(__file__).parents[2] / "examples" / "birthwt.csv")


@pytest.fixture(scope="module")
def rising():
    """The risk is 1/4 at x = 0 and 3/4 at x = 1, so 1 / (1 + 3^(1 - 2x)) anywhere."""
    rows = {"x": [0] * 4 + [1] * 4, "y": [0, 0, 0, 1, 0, 1, 1, 1]}
    return oddsmith.fit("y ~ x", rows, costs=(2, 6))


def test_gains(rising):
    x = np.arange(20) / 19
    gains = rising.evaluate({"x": x, "y": np.isin(np.arange(20), [19, 18, 16, 11, 2]) * 1}).gains
    events, risk = np.array([2, 1, 0, 0, 1, 0, 0, 0, 1, 0]), 1 / (1 + 3 ** (1 - 2 * x[::-1]))
    expected = {
        "decile": range(1, 11),
        "rows": [2] * 10,
        "events": events,
        "rate": events / 2,
        "lift": events * 2,
        "cumulative_rows": np.arange(1, 11) / 10,
        "cumulative_events": events.cumsum() / 5,
        "probability_low": risk[1::2],
        "probability_high": risk[::2],
    }
    assert_frame_equal(gains, pl.DataFrame(expected), check_dtypes=False)


def test_tied_rows_share_the_decile_of_their_middle(rising):
    rows = {"x": [1, 1, 0.5, 0, 0], "y": [1, 0, 1, 1, 0], "n": [20, 10, 4, 6, 60]}
    gains = rising.evaluate(rows, weights="n").gains
    assert gains["decile", "rows", "events"].rows() == [(2, 30, 20), (4, 4, 4), (7, 66, 6)]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_cannot_matter(rising, seed):
    """With 15 distinct scores of equal weight, every third one lies just on a decile's edge."""
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame({"x": np.arange(45) % 15, "y": rng.integers(2, size=45), "w": 0.1})
    shuffled = rising.evaluate(rows[rng.permutation(45)], weights="w").gains
    assert_frame_equal(
        shuffled.drop("rows", "events"), rising.evaluate(rows).gains.drop("rows", "events")
    )


def test_gains_without_events_or_beyond_two_classes(rising):
    result = rising.evaluate({"x": [0, 1], "y": [0, 0]})
    assert result.gains["lift"].to_list() == [None, None]
    assert "nan" not in str(result)
    gains = oddsmith.fit("race ~ lwt", BIRTHS).evaluate().gains
    found = gains.group_by("outcome", maintain_order=True).agg(pl.sum("rows", "events"))
    assert found.rows() == [("1", 189, 96), ("2", 189, 26), ("3", 189, 67)]


def test_cost(rising):
    """Costs of 2 and 6 put the threshold at 1/4, which is x = 0."""
    rows = {"x": [-1, -1, 0.2, 0.2], "y": [0, 1, 0, 1], "n": [50, 3, 7, 20]}
    result = rising.evaluate(rows, weights="n")
    assert result.confusion_matrix.drop("observed").rows() == [(50, 7), (3, 20)]
    assert (result.threshold, result.cost, result.cost_per_row) == (0.25, 32, 0.4)
    assert result.cost_table.rows() == [
        ("model", 7, 3, 32, 32 / 80),
        ("always no", 0, 23, 138, 138 / 80),
        ("always yes", 57, 0, 114, 114 / 80),
    ]
    assert "Cost at the threshold of 0.25" in str(result)


def test_the_confusion_matrix_is_that_of_predict():
    fit = oddsmith.fit("low ~ lwt + smoke", BIRTHS, threshold=0.3)
    result, predicted = fit.evaluate(), fit.predict(BIRTHS)["prediction"]
    assert result.confusion_matrix["predicted[1]"].sum() == predicted.sum()
    assert (result.cost, result.cost_table, result.drift) == (None, None, None)
    assert "Cost" not in str(result)


def test_drift_counts_rows_that_cannot_be_judged():
    training = {"g": ["a", "b"] * 50, "y": [0, 0, 1, 0, 1] * 20}
    fit = oddsmith.fit("y ~ g", training)
    rows = {"g": ["a", "a", "b"], "y": [1, None, 0], "n": [5, 3, 2]}
    result = fit.evaluate(rows, weights="n", drift=True)
    psi = 0.3 * np.log(0.8 / 0.5) - 0.3 * np.log(0.2 / 0.5)
    assert result.drift.row(0) == ("g", pytest.approx(psi), "large", "b", 0.5, 0.2)
    assert fit.evaluate(training, drift=True).drift["psi"].to_list() == [0]
    with pytest.raises(OddsmithError, match=r"drift.*pass it"):
        fit.evaluate(drift=True)


def test_the_command_and_the_report(tmp_path, monkeypatch, capfd):
    fit = oddsmith.fit("low ~ lwt + smoke", BIRTHS, costs=(1, 3))
    fit.save(model := tmp_path / "model.json")
    BIRTHS.with_columns(pl.col("lwt") + 20).write_csv(data := tmp_path / "new.csv")
    result = fit.evaluate(data, drift=True)

    def run(format):
        flags = ["--drift", "--memory-limit", "1kB", "--format", format]
        monkeypatch.setattr(sys, "argv", ["oddsmith", "evaluate", str(model), str(data), *flags])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or capfd.readouterr().out

    assert run("text").strip() == str(result)
    found = json.loads(run("json"))
    assert (found["cost"], found["drift"]) == (result.cost, result.drift.to_dicts())
    assert sum(row["events"] for row in found["gains"]) == 59
    figures = dict(pl.read_csv(io.StringIO(run("csv")))["metric", "estimate"].rows())
    assert (figures["cost"], figures["psi[lwt]"]) == (result.cost, result.drift["psi"][0])
    page = fit.report(tmp_path / "report.html", data).read_text(encoding="utf-8")
    for title in ("Gains, from", "Cost at the threshold", "Drift since training"):
        assert title in page
        assert title in run("html")
