"""`evaluate` and `oddsmith evaluate`."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logsumexp, softmax
from sklearn import metrics

import oddsmith
from oddsmith import OddsmithError, cli
from oddsmith.assessment import calibration
from oddsmith.shards import Held

PATH = Path(__file__).parents[2] / "examples" / "birthwt.csv"
BIRTHS = pl.read_csv(PATH).with_columns(
    visits=pl.col("ftv").clip(0, 2),
    size=pl.col("low").replace_strict({0: "normal", 1: "small"}),
    copies=pl.col("age") % 3 + 1,
)
FAMILIES = [
    ("low ~ lwt + C(race)", {}),
    ("race ~ lwt + smoke", {"reference": {"race": 2}}),
    ("race ~ lwt + smoke", {"C": 0.1}),
    ("race ~ 0 + lwt + smoke", {}),
    ("race ~ lwt + smoke", {"event": 3}),
    ("visits ~ age + C(race)", {"order": [0, 1, 2]}),
    ("I(age < 23) ~ smoke + offset(lwt / -100)", {}),
    ("size ~ lwt + C(ptl)", {}),
]


def numbers(result):
    return result.metrics.drop("metric").fill_null(-1).to_numpy()


def simulated(seed, n, k=2):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n).round(1)
    y = (np.outer(x, np.arange(k)) + rng.gumbel(size=(n, k))).argmax(axis=1)
    return pl.DataFrame({"x": x, "y": y, "w": rng.uniform(0.1, 3, n)})


@pytest.mark.parametrize(("formula", "options"), FAMILIES)
def test_a_saved_model_knows_its_training_rows(formula, options, tmp_path):
    fit = oddsmith.fit(formula, BIRTHS, **options)
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    again = model.evaluate(BIRTHS.reverse())
    assert again.on_training_rows
    assert "training rows" in str(again)
    np.testing.assert_allclose(numbers(again), numbers(fit.evaluate()), atol=1e-8)
    others = model.evaluate(BIRTHS.with_columns(pl.col("lwt", "age") + 1))
    assert not others.on_training_rows
    assert "training rows" not in str(others)


@pytest.mark.parametrize(("formula", "options"), FAMILIES)
def test_weights_are_repeated_rows(formula, options):
    fit = oddsmith.fit(formula, BIRTHS, **options)
    weighted = fit.evaluate(BIRTHS, weights="copies")
    repeated = fit.evaluate(BIRTHS[np.repeat(np.arange(189), BIRTHS["copies"])])
    np.testing.assert_allclose(numbers(weighted), numbers(repeated), atol=1e-9)
    assert weighted.confusion_matrix.equals(repeated.confusion_matrix)
    np.testing.assert_allclose(
        *(each.calibration_curve.drop("outcome", strict=False) for each in (weighted, repeated))
    )


@pytest.mark.parametrize("seed", range(4))
def test_against_scikit_learn(seed):
    rows, fit = simulated(seed, 3000), oddsmith.fit("y ~ x", simulated(99, 100))
    result, p = fit.evaluate(rows, weights="w"), fit.predict(rows)["probability"]
    for ours, theirs in [
        (result.auc, metrics.roc_auc_score),
        (result.average_precision, metrics.average_precision_score),
        (result.log_loss, metrics.log_loss),
        (result.brier, metrics.brier_score_loss),
    ]:
        assert ours == pytest.approx(theirs(rows["y"], p, sample_weight=rows["w"]), rel=1e-10)


@pytest.mark.parametrize("order", [None, [0, 1, 2]])
def test_the_auc_interval_beyond_two_classes_matches_the_spread_of_samples(order):
    fit, rows = oddsmith.fit("y ~ x", simulated(0, 300, 3), order=order), simulated(1, 30_000, 3)
    results = [fit.evaluate(part) for part in rows.iter_slices(400)]
    errors = [np.ptp(result.auc_interval) / 3.92 for result in results]
    assert np.mean(errors) == pytest.approx(np.std([result.auc for result in results]), rel=0.2)


def test_a_long_roc_curve_is_thinned_without_losing_area():
    rows = simulated(0, 50_000).with_columns(x=pl.col("x") + pl.col("w") / 10)
    result = oddsmith.fit("y ~ x", rows).evaluate()
    _, false, true = result.roc_curve.to_numpy().T
    assert len(false) <= 2002
    assert np.trapezoid(true, false) == pytest.approx(result.auc, abs=1e-5)


def test_a_confident_mistake_has_a_finite_loss():
    fit = oddsmith.fit("y ~ x", simulated(0, 200))
    intercept, slope = fit.coefficients()["estimate"]
    result = fit.evaluate({"x": [1e4, -1e4], "y": [0, 0]})
    assert result.log_loss == pytest.approx((intercept + slope * 1e4) / 2)
    assert any("far outside" in note for note in result.notes)


def test_a_class_s_confident_mistake_costs_in_full():
    fit, rows = oddsmith.fit("y ~ x", simulated(0, 300, 3)), {"x": [1e4, 0.0, 1.0], "y": [0, 1, 2]}
    intercepts, slopes = np.c_[[0, 0], fit.coefficients()["estimate"].to_numpy().reshape(2, 2).T]
    z = intercepts + np.outer(rows["x"], slopes)
    for k, loss in enumerate(fit.evaluate(rows).by_class["log_loss"]):
        log_odds = z[:, k] - logsumexp(np.delete(z, k, axis=1), axis=1)
        expected = np.logaddexp(0, np.where(np.arange(3) == k, -log_odds, log_odds)).mean()
        assert loss == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("copies", [1, 6])
def test_every_kind_of_frame_gives_the_figures_of_the_file(copies, tmp_path):
    fit = oddsmith.fit("size ~ lwt + C(race)", BIRTHS, weights="copies")
    rows = pl.concat([BIRTHS[1:]] * copies)
    rows.write_csv(tmp_path / "new.csv")
    expected = fit.evaluate(tmp_path / "new.csv", drift=True).to_dict()
    declared = rows.cast({"size": pl.Enum(["small", "unused", "normal"])})
    for frame in (rows, declared, rows.to_pandas(), declared.to_pandas(), rows.to_arrow()):
        assert fit.evaluate(frame, drift=True).to_dict() == expected
    assert fit.evaluate(rows, missing_values=["120"]).n_rows == len(
        rows.filter(pl.col("lwt") != 120)
    )


def test_labels_are_not_weights():
    with pytest.raises(OddsmithError, match="reads 'size' as labels"):
        oddsmith.fit("smoke ~ size", BIRTHS).evaluate(BIRTHS, weights="size")


def test_rows_that_cannot_be_judged_are_counted(tmp_path):
    fit = oddsmith.fit("size ~ lwt + C(race)", BIRTHS)
    clean = BIRTHS[::2].select("race", "size", "lwt")
    text = (
        clean.write_csv().replace("small", "Small ") + "4,small,120\n1,,120\n1,small,\n1,small,x\n"
    )
    (tmp_path / "new.csv").write_text(text)
    result = fit.evaluate(tmp_path / "new.csv")
    np.testing.assert_allclose(numbers(result), numbers(fit.evaluate(clean)))
    (note,) = (note for note in result.notes if note.startswith("Left out 4 of 99 rows"))
    for cause in ("never saw", "size is missing", "lwt is missing", "unreadable"):
        assert cause in note


@pytest.mark.parametrize("values", [[0, 1], [False, True], [0.5, 1.5]])
def test_a_categorical_outcome_of_numbers(values):
    frame = BIRTHS.to_pandas().assign(low=lambda d: pd.Categorical(np.take(values, d["low"])))
    result = oddsmith.fit("low ~ lwt", frame).evaluate(frame)
    assert result.on_training_rows
    assert isinstance(result.metrics, pd.DataFrame)


@pytest.mark.parametrize(
    ("formula", "options", "rows", "absent", "why"),
    [
        ("low ~ lwt", {}, pl.col("low") == 0, "auc", "Every row has low = 0"),
        ("race ~ lwt", {}, pl.col("race") == 1, "auc", "Every row has race = 1"),
        ("visits ~ lwt", {"order": [0, 1, 2]}, pl.col("visits") == 1, "auc", "Every row has"),
        ("low ~ 1", {}, True, "calibration_slope", "all alike"),
        ("race ~ 1", {}, True, "calibration_slope", "all alike"),
        ("low ~ size", {}, True, "calibration_slope", "without error"),
        (
            "low ~ lwt",
            {},
            (pl.col("low") == 0) | (pl.int_range(189) == 188),
            "auc_interval",
            "two rows",
        ),
    ],
)
def test_what_is_undefined_is_none_with_a_reason(formula, options, rows, absent, why):
    result = oddsmith.fit(formula, BIRTHS, **options).evaluate(BIRTHS.filter(rows))
    assert getattr(result, absent) is None
    assert why in " ".join(result.notes)
    assert result.log_loss > 0
    assert "nan" not in str(result)


def test_classes_that_only_one_side_has():
    fit = oddsmith.fit("race ~ lwt + smoke", BIRTHS)
    rows = BIRTHS.with_columns(pl.col("race").replace(2, 7))
    result = fit.evaluate(rows)
    assert result.n_rows == 163
    assert "class that training never saw" in result.notes[0]
    assert "No row has '2'" in result.notes[1]
    assert result.auc == pytest.approx(fit.evaluate(rows.filter(pl.col("race") != 7)).auc)


def test_the_fit_s_weights_are_used_where_the_rows_have_them():
    fit, rows = oddsmith.fit("low ~ lwt", BIRTHS, weights="copies"), BIRTHS[::2]
    assert fit.evaluate(rows).auc == fit.evaluate(rows, weights="copies").auc
    bare = fit.evaluate(rows.drop("copies"))
    assert bare.auc != fit.evaluate(rows).auc
    assert "no column 'copies'" in bare.notes[0]


def test_libsvm(tmp_path):
    lines = (f"{y} 1:{x} 3:{w}\n" for x, y, w in simulated(0, 200).rows())
    (path := tmp_path / "rows.svm").write_text("".join(lines))
    fit = oddsmith.fit("label ~ .", path, C=1)
    assert fit.evaluate(path).on_training_rows
    with pytest.raises(OddsmithError, match="LIBSVM"):
        fit.evaluate(BIRTHS)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (BIRTHS.drop("size"), {}, "needs the outcome's column 'size'"),
        (BIRTHS.with_columns(size=pl.col("low")), {}, "has '0' and '1'.*'normal' and 'small'"),
        (BIRTHS.with_columns(copies=-1), {"weights": "copies"}, "has -1 in data row 1"),
        (BIRTHS.with_columns(lwt=None), {}, "no row to evaluate.*lwt is missing"),
        (BIRTHS[:0], {}, "no row to evaluate"),
        (BIRTHS, {"weights": "copeis"}, "copies"),
        (BIRTHS, {"weights": np.ones(189)}, "named columns"),
        (BIRTHS, {"weights": "age", "sampling_weights": "age"}, "not both"),
        (BIRTHS, {"level": 95}, "between 0 and 1"),
        (None, {"weights": "age"}, "pass it"),
    ],
)
def test_mistakes(rows, options, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit("size ~ lwt", BIRTHS).evaluate(rows, **options)


def test_names_stay_text():
    rows = BIRTHS.with_columns(
        race=pl.col("race").replace_strict({1: "<b>", 2: "a|b", 3: "\x1b[1m"})
    )
    result = oddsmith.fit("race ~ lwt", rows).evaluate()
    assert "<b>" not in result.to_html()
    assert "a|b" not in result.to_markdown()
    assert "\x1b" not in str(result)


def test_the_command(tmp_path, monkeypatch, capfd):
    fit = oddsmith.fit("low ~ lwt + smoke", PATH)
    fit.save(model := tmp_path / "model.json")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["oddsmith", "evaluate", str(model), *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or capfd.readouterr().out

    assert run(PATH).strip() == str(fit.evaluate())
    assert json.loads(run(PATH, "--format", "json"))["auc"] == pytest.approx(fit.evaluate().auc)
    table = pl.read_csv(io.StringIO(run(PATH, "--format", "csv")))
    assert table["on_training_rows"].all()
    assert "| AUC |" in run(PATH, "--format", "markdown")
    assert "no column 'who'" in run(PATH, "--cluster", "who")


def test_a_loaded_model_imports_none_of_this():
    heavy = "{'numba', 'matplotlib', 'jinja2', 'oddsmith.assessment'}"
    code = f"import sys, oddsmith, oddsmith.cli; oddsmith.load; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def multinomial_slope(products, classes, weight):
    points = Held([calibration.Points(products, classes, weight)])
    return calibration.multinomial_slope(points, np.zeros(3), np.bincount(classes, weight))


@pytest.mark.parametrize("factor", [-2.0, 0.01, 1.0, 40.0])
def test_the_multinomial_slope_undoes_a_factor(factor):
    """The rows' weights are the true probabilities, so the answer is exact."""
    z = np.random.default_rng(0).normal(size=(20, 3))
    products, classes = np.repeat(z / factor + [0, 1, 2], 3, axis=0), np.tile([0, 1, 2], 20)
    slope = multinomial_slope(products, classes, softmax(z, axis=1).ravel())
    assert slope == pytest.approx(factor, rel=1e-6)


def test_separated_classes_have_no_multinomial_slope():
    z = np.random.default_rng(0).normal(size=(30, 3))
    for sign in (1, -1):
        assert np.isnan(multinomial_slope(sign * z, z.argmax(axis=1), np.ones(30)))
