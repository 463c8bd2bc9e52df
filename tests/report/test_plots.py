"""The five plots draw the model's own numbers."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

import oddsmith
from oddsmith import OddsmithError
from oddsmith.report.canvas import east_asian_fonts
from oddsmith.report.ratios import Line, Scale

BIRTHS = pl.read_csv(Path(__file__).parents[2] / "examples" / "birthwt.csv").with_columns(
    race=pl.col("race").replace_strict({1: "white", 2: "black", 3: "other"}),
    visits=pl.col("ftv").clip(0, 2),
)


def texts(figure):
    figure.savefig(io.BytesIO(), dpi=30)  # a missing glyph warns, and bad mathematics raises
    return " | ".join(text.get_text() for text in figure.findobj(Text))


def curves(figure):
    return [line.get_xydata().T for line in figure.axes[0].lines if len(line.get_xdata()) == 101]


def saved(fit, folder):
    fit.save(folder / "model.json")
    return oddsmith.load(folder / "model.json")


def test_the_forest_has_the_odds_ratios_on_a_log_scale(tmp_path):
    fit = oddsmith.fit("low ~ lwt + race + smoke", BIRTHS)
    figure, table = (
        saved(fit, tmp_path).plot.forest(per={"lwt": 20}),
        fit.odds_ratios(per={"lwt": 20}),
    )
    (axes,) = figure.axes
    dots = [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "o"]
    np.testing.assert_allclose(dots, table["odds_ratio"])
    np.testing.assert_allclose(
        axes.lines[0].get_xdata(), table.select("conf_low", "conf_high").row(0)
    )
    assert axes.get_xscale() == "log"
    assert "lwt per 20" in texts(figure)


def test_a_long_forest_keeps_the_strongest():
    shown = texts(oddsmith.fit("low ~ ftv + age + smoke + race", BIRTHS).plot.forest(most=1))
    assert "The 1 strongest of 5 odds ratios" in shown
    assert "smoke" in shown
    assert "ftv" not in shown


@pytest.mark.parametrize("seed", range(40))
def test_a_scale_holds_ordinary_estimates_and_has_room_for_its_labels(seed):
    rng = np.random.default_rng(seed)
    logs = rng.normal(rng.normal(), 1, 5) * 10 ** rng.uniform(-2.5, 0)
    lines = [
        Line("term", "x", ratio=r, low=r**0.9 / 1.001, high=r**1.1 * 1.001) for r in np.exp(logs)
    ]
    scale = Scale.of(lines)
    assert all(scale.holds(line.ratio) for line in lines)
    assert 1 in scale.ticks
    assert len(scale.ticks) > 1
    assert np.diff([scale.place(tick) for tick in scale.ticks]).min() > 13


def test_an_effect_runs_through_every_term_with_the_band_of_predict():
    fit = oddsmith.fit("low ~ age + I(age ** 2) + race + lwt + offset(smoke / 2)", BIRTHS)
    figure = fit.plot.effect("Age", at={"race": "black"}, level=0.9)
    ((age, probability),) = curves(figure)
    rows = pl.DataFrame({"age": age}).with_columns(race=pl.lit("black"), lwt=121, smoke=0)
    expected = fit.predict(rows, interval=True, level=0.9)
    np.testing.assert_allclose(probability, expected["probability"])
    band = figure.axes[0].collections[0].get_paths()[0].vertices
    at_first = band[band[:, 0] == age[0], 1]
    np.testing.assert_allclose(np.unique(at_first), expected.select("conf_low", "conf_high").row(0))
    assert "race = black" in texts(figure)


def test_an_interaction_gets_a_curve_for_each_level():
    fit = oddsmith.fit("low ~ lwt * race", BIRTHS)
    for (lwt, probability), race in zip(
        curves(fit.plot.effect("lwt")), ["black", "other", "white"], strict=True
    ):
        rows = pl.DataFrame({"lwt": lwt}).with_columns(race=pl.lit(race))
        np.testing.assert_allclose(probability, fit.predict(rows)["probability"])


@pytest.mark.parametrize("options", [{}, {"order": [0, 1, 2]}, {"C": 0.1}])
def test_beyond_two_classes(options, tmp_path):
    fit = oddsmith.fit("visits ~ age + race", BIRTHS, **options)
    model = saved(fit, tmp_path)
    np.testing.assert_allclose(sum(y for _, y in curves(model.plot.effect("age"))), 1)
    assert "white" in texts(fit.plot.effect("race"))
    assert texts(fit.plot.roc()).count("AUC") == 3 - ("order" in options)
    assert "on 95 rows" in texts(model.plot.calibration(BIRTHS[::2]))


@pytest.mark.parametrize(
    ("formula", "column", "options"),
    [
        ("low ~ day + tall", "day", {"at": {"tall": True}}),
        ("low ~ day + tall", "tall", {"at": {"day": "2020-06-01"}}),
        ("low ~ gaps + C(ptl)", "gaps", {"by": "ptl"}),
        ("low ~ C(gaps)", "gaps", {}),
        ("low ~ I(race == 'white') + I(age > 25)", "race", {"by": "age"}),
    ],
)
def test_effects_of_every_kind_of_column(formula, column, options):
    rows = BIRTHS.with_columns(
        day=pl.date(2020, 1, 1) + pl.duration(days="lwt"),
        tall=pl.col("lwt") > 130,
        gaps=pl.when(pl.col("ftv") < 2).then("age"),
    )
    figure = oddsmith.fit(formula, rows, missing="impute").plot.effect(column, **options)
    drawn = np.hstack([line.get_xydata().ravel() for line in figure.axes[0].lines])
    assert np.isfinite(drawn).all()
    assert column in texts(figure)


def test_roc_and_calibration_say_whose_rows_they_show():
    fit = oddsmith.fit("low ~ lwt + race", BIRTHS)
    false, true = (figure := fit.plot.roc()).axes[0].lines[1].get_xydata().T
    assert np.trapezoid(true, false) == pytest.approx(fit.evaluate().auc)
    assert "189 training rows" in texts(figure)
    whole = Figure()
    assert fit.plot.calibration(BIRTHS[::2], ax=whole.subplots(2)[1]) is whole
    expected = fit.evaluate(BIRTHS[::2]).calibration_curve.select("predicted", "observed")
    np.testing.assert_allclose(whole.axes[1].lines[1].get_xydata(), expected)
    assert "training" not in texts(whole)


def test_the_smooth_curve_finds_a_bend():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 40_000)
    fit = oddsmith.fit("y ~ x", {"x": x, "y": x + x**2 / 4 + rng.logistic(size=len(x)) > 0})
    predicted, observed = fit.plot.calibration().axes[0].lines[2].get_xydata().T
    intercept, slope = fit.coefficients()["estimate"]
    at = (np.log(predicted / (1 - predicted)) - intercept) / slope
    np.testing.assert_allclose(observed, 1 / (1 + np.exp(-at - at**2 / 4)), atol=0.03)
    assert abs(observed - predicted).max() > 0.05


def test_the_path_passes_through_the_fit(tmp_path):
    fit = oddsmith.fit("low ~ age + lwt + smoke + ht", BIRTHS, method="lasso")
    paths, losses = fit.plot.path().axes
    names = [text.get_text() for text in paths.get_legend().get_texts()]
    estimates = dict(fit.coefficients().select("term", "estimate").rows())
    for name, line in zip(names, paths.lines, strict=False):
        Cs, values = line.get_xydata().T
        assert values[0] == pytest.approx(0, abs=1e-9)
        standardised = estimates[name] * BIRTHS[name].std(ddof=0)
        assert values[Cs == fit.C].item() == pytest.approx(standardised, abs=1e-4)
    Cs, loss = losses.lines[0].get_xydata().T
    assert Cs[loss.argmin()] == fit.C
    (alone,) = saved(fit, tmp_path).plot.path().axes
    np.testing.assert_allclose(alone.lines[0].get_ydata(), loss)


def test_names_are_not_mathematics():
    rows = BIRTHS.select(pl.col("race").replace("black", r"_$\frac$"), pl.col("lwt").alias("$x^$"))
    fit = oddsmith.fit("race ~ `$x^$`", rows, C=1)
    for figure in (fit.plot.forest(), fit.plot.effect("$x^$"), fit.plot.roc(), fit.plot.path()):
        assert r"_$\frac$" in texts(figure)


def test_korean_and_chinese_names_have_glyphs():
    if not {font.name for font in font_manager.fontManager.ttflist} & {*east_asian_fonts("")}:
        pytest.skip("no East Asian font is installed")
    fit = oddsmith.fit("low ~ 체중 + 吸烟", BIRTHS.rename({"lwt": "체중", "smoke": "吸烟"}))
    assert "체중" in texts(fit.plot.forest())
    assert "吸烟" in texts(fit.plot.effect("체중", by="吸烟"))


@pytest.mark.parametrize(
    ("formula", "options", "draw", "message"),
    [
        ("low ~ lwt", {}, lambda plot: plot.path(), "no penalty"),
        ("low ~ lwt", {"C": 1}, lambda plot: plot.path(), "keeps no rows"),
        ("low ~ lwt", {}, lambda plot: plot.roc(), "keeps no rows"),
        ("low ~ lwt", {}, lambda plot: plot.roc(BIRTHS.filter(low=1)), "one class"),
        ("low ~ lwt", {}, lambda plot: plot.effect("lwy"), "Did you mean 'lwt'"),
        ("low ~ lwt + race", {}, lambda plot: plot.effect("lwt", at={"race": "x"}), "no level 'x'"),
        ("low ~ lwt + race", {}, lambda plot: plot.effect("race", at={"lwt": "x"}), "a number"),
        ("race ~ lwt + age", {}, lambda plot: plot.effect("lwt", by="age"), "binary model"),
        ("low ~ spline(lwt, 3)", {}, lambda plot: plot.forest(), "plot.effect"),
    ],
)
def test_what_cannot_be_drawn_says_why(formula, options, draw, message, tmp_path):
    with pytest.raises(OddsmithError, match=message):
        draw(saved(oddsmith.fit(formula, BIRTHS, **options), tmp_path).plot)


def test_pyplot_is_left_alone_until_a_figure_is_shown():
    code = """
import sys, warnings, oddsmith
figure = oddsmith.load(sys.argv[1]).plot.forest()
assert figure._repr_png_().startswith(b"\\x89PNG") and "matplotlib.pyplot" not in sys.modules
import matplotlib; matplotlib.use("agg"); warnings.simplefilter("ignore")
figure.show()
assert sys.modules["matplotlib.pyplot"].gcf() is figure
"""
    model = Path(__file__).parents[1] / "model" / "version_2.json"
    subprocess.run([sys.executable, "-c", code, model], check=True)
