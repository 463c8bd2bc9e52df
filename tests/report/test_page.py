"""`report()` and `--report`."""

import base64
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError, cli
from oddsmith.report import budget

PATH = Path(__file__).parents[2] / "examples" / "birthwt.csv"
BIRTHS = pl.read_csv(PATH).with_columns(
    visits=pl.col("ftv").clip(0, 2), n=2, ward=pl.col("age") % 9
)


class Page(HTMLParser):
    """`words` has what a reader sees, with a bar between the cells of a table."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.pieces = set(), [], []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.words = " ".join("".join(self.pieces).split())
        images = (link.partition("base64,")[2] for link in self.links if link.startswith("data:"))
        self.plots = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
        self.labels = [text.text for plot in self.plots for text in plot.iterfind(".//{*}text")]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.pieces.append("|" * (tag in ("td", "th")))

    def handle_data(self, data):
        self.pieces.append(data * (self.lasttag != "style"))


@pytest.fixture
def page(tmp_path):
    def page(fit, *data, resamples=0, **options):
        return Page(fit.report(tmp_path / "report.html", *data, resamples=resamples, **options))

    return page


def test_the_page_has_the_fit_s_figures_in_reading_order(page):
    fit = oddsmith.fit("low ~ lwt + C(race) + smoke", PATH)
    made = page(fit, resamples=None)
    expected = [
        "What was modelled",
        "Where smoke is 1 rather than 0, the odds of low = 1 are 2.89 times as high",
        "What to watch out for",
        "lwt per 10||0.88|0.77 to 0.99||0.036",
        "|2|11 / 26|3.63|1.33 to 9.89||0.012",
        f"|AUC|0.686|0.608 to 0.763|{fit.validate().corrected['auc']:.3f}|0.500",
        "|race|9.33|2|0.009",
        "|AIC|225.01",
        "|race|1.41|2|1.09",
        "|Intercept|-0.1092|0.8821|0.901",
    ]
    places = [made.words.index(text) for text in expected]
    assert places == sorted(places)
    assert len(made.plots) == 6
    assert all(link.startswith(("#", "data:image/svg+xml")) for link in made.links)
    assert not made.tags & {"script", "link", "iframe"}


@pytest.mark.parametrize(
    ("formula", "options", "said", "unsaid"),
    [
        ("low ~ C(ptl)", {}, ["ptl[3] has only '0'", "penalised likelihood-ratio"], "Wald"),
        (
            "low ~ lwt",
            {"method": "lasso"},
            ["no valid tests", "Cross-validation chose"],
            "|95% CI||p",
        ),
        ("low ~ lwt", {"method": "lasso", "C": 1e-4}, ["The penalty removed lwt"], "times as high"),
        (
            "race ~ smoke",
            {},
            ["race = 3 (against 1)", "Each class against the rest"],
            "Sensitivity",
        ),
        ("visits ~ age", {"order": [0, 1, 2]}, ["Are the odds proportional?", "above 1"], "Events"),
        ("low ~ smoke", {"cluster": "ward"}, ["9 clusters", "Wald tests"], "likelihood-ratio"),
        ("low ~ smoke", {"sampling_weights": "age"}, ["survey weights in age"], "AIC"),
        ("low ~ smoke", {"trials": "n"}, ["378 trials"], "low = 1"),
        ("low ~ spline(lwt, 2) * ht", {}, ["a curve", "Some terms interact"], "Some terms overlap"),
        ("low ~ lwt + I(age + 0 * lwt)", {}, ["No rows were held out"], "times as high"),
        ("low ~ 1", {}, ["There is no calibration slope"], "Odds ratio"),
    ],
)
def test_each_kind_of_fit(page, formula, options, said, unsaid):
    words = page(oddsmith.fit(formula, BIRTHS, **options)).words
    assert [text for text in said if text not in words] == []
    assert unsaid not in words
    assert "None" not in words
    assert "|nan" not in words


def test_faults_in_the_data_head_the_page(page):
    rng = np.random.default_rng(0)
    rows = BIRTHS.select("low", "lwt", "age", kg=pl.col("lwt") * 0.45 + rng.normal(size=189))
    rows = rows.with_columns(rows["age"].scatter(188, 90))
    head = page(oddsmith.fit("low ~ .", rows)).words.partition("These are associations")[0]
    assert "Other terms largely repeat" in head
    assert "Cook's distance is over 0.5 for data row 189" in head
    leak = oddsmith.fit("low ~ lwt + copy", BIRTHS.with_columns(copy=pl.col("low")))
    assert "What to watch out for Probable leak of the outcome." in page(leak).words


def test_held_out_rows_replace_the_training_rows(page):
    fit = oddsmith.fit("low ~ lwt", BIRTHS[::2])
    words = page(fit, BIRTHS[1::2], resamples=None, title="Birth weight", level=0.9).words
    assert f"|AUC|{fit.evaluate(BIRTHS[1::2]).auc:.3f}|" in words
    assert "No rows were held out" not in words
    assert "Birth weight" in words
    assert "95%" not in words


def test_users_text_stays_text(page):
    name, level = "<script>$x^$</script>", '"><b>&서울\x1b'
    rows = BIRTHS.select("low", pl.col("smoke").replace_strict({0: "北京", 1: level}).alias(name))
    made = page(oddsmith.fit(f"low ~ `{name}`", rows), title="</title><iframe>")
    assert not made.tags & {"script", "iframe"}
    for shown in (name, '"><b>&서울\\x1b', "北京"):
        assert shown in made.words
        assert shown in made.labels


def test_many_terms_and_many_rows_stay_small(page, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "_SECONDS_EACH", 0.3)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 300))
    rows = pl.DataFrame(x).with_columns(y=x[:, 299] + rng.logistic(size=len(x)) > 0)
    words = page(oddsmith.fit("y ~ .", rows), resamples=None).words
    assert (tmp_path / "report.html").stat().st_size < 1e6
    assert "Where column_299 is higher by 1" in words
    assert "25 strongest of 300" in words
    assert all(f"|column_{j}|" in words.partition("full table of odds")[2] for j in range(300))
    for way_out in ("term_tests() runs them", "validate() does that"):
        assert way_out in words


def test_the_same_fit_gives_the_same_file(tmp_path):
    fit = oddsmith.fit("low ~ lwt", BIRTHS)
    first, second = (fit.report(tmp_path / name, resamples=10) for name in ("a.html", "b.html"))
    assert first.read_bytes() == second.read_bytes()


def test_a_failure_loses_nothing(tmp_path):
    fit = oddsmith.fit("low ~ lwt", BIRTHS)
    for name, options, message in [
        ("old.html", {"per": {"lwt": -1}}, "positive number"),
        ("old.html", {"resamples": -1}, "whole number"),
        ("data.csv", {}, "should end in .html"),
    ]:
        (tmp_path / name).write_text("kept")
        with pytest.raises(OddsmithError, match=message):
            fit.report(tmp_path / name, **options)
        assert (tmp_path / name).read_text() == "kept"
    assert len(list(tmp_path.iterdir())) == 2


def test_the_flag(tmp_path, monkeypatch, capfd):
    def run(data, *flags):
        monkeypatch.setattr(
            sys, "argv", ["oddsmith", "fit", *map(str, [data, "low ~ lwt", *flags])]
        )
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or capfd.readouterr().out

    assert "Odds ratio" in run(PATH, "--report", tmp_path / "r.html", "--per", "lwt=25")
    assert "lwt per 25" in Page(tmp_path / "r.html").words
    assert "no folder" in run("absent.csv", "--report", tmp_path / "absent" / "r.html")
    assert "both" in run(PATH, "--report", tmp_path / "same", "-o", tmp_path / "same")


def test_an_unsuitable_offset_is_not_called_overfitting(page):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 2000))
    rows = pl.DataFrame({"x": x, "noise": noise, "y": x > rng.logistic(size=2000)})
    words = page(oddsmith.fit("y ~ x + offset(noise)", rows), resamples=5).words
    assert "The offset does not suit the data." in words
    assert "overfitted" not in words


def test_terms_that_share_a_column_are_flagged(page):
    words = page(oddsmith.fit("low ~ age + I(age**2)", BIRTHS)).words
    assert "Some terms move together. Several terms change with age," in words
