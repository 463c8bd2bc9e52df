"""The summary: its figures, its width, and that users' text stays text."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

import oddsmith

BIRTHS = pl.read_csv(Path(__file__).parents[2] / "examples" / "birthwt.csv")


def line(summary, term):
    return next(each for each in summary.to_text().splitlines() if each.startswith(term)).split()


def test_a_two_by_two_table_has_its_closed_form():
    # 30 of 74 smokers and 29 of 115 others: the odds ratio is 30 * 86 / (44 * 29).
    summary = oddsmith.fit("low ~ smoke", BIRTHS).summary()
    assert " ".join(line(summary, "smoke")) == "smoke 0.7041 0.3196 2.02 1.08 to 3.78 0.028"
    assert line(summary, "Event")[1:4] == ["low", "=", "1"]


def test_an_odds_ratio_near_one_keeps_its_digits():
    per_pound = line(oddsmith.fit("low ~ lwt", BIRTHS).summary(), "lwt")[3:7]
    assert per_pound == ["0.986", "0.974", "to", "0.998"]
    summary = oddsmith.fit("low ~ x", BIRTHS.with_columns(x=pl.col("lwt") * 1000)).summary()
    assert line(summary, "x *")[2:5] == ["-1.41e-5", "6.17e-6", "0.87"]  # 0.986 ** 10
    assert "* The odds ratio is for 10,000 of x." in summary


def test_penalised_odds_ratios_are_against_the_reference():
    formula, reference = "C(ftv > 0) ~ C(race) * C(smoke) + C(race):age + age", {"race": 2}
    plain, ridge = (
        oddsmith.fit(formula, BIRTHS, reference=reference, C=C).odds_ratios() for C in (None, 1e7)
    )
    assert ridge["term"].equals(plain["term"])
    np.testing.assert_allclose(ridge["odds_ratio"], plain["odds_ratio"], rtol=1e-3)


def test_wide_characters_line_up_within_the_width():
    data = BIRTHS.select(
        저체중="low",
        母亲的年龄="age",
        거주지역=pl.col("race").replace_strict(
            [1, 2, 3], ["서울특별시", "부산", "경기도 성남시 " * 9]
        ),
    )
    lines = oddsmith.fit("저체중 ~ .", data).summary().to_text(80).splitlines()
    assert max(map(cell_len, lines)) <= 80
    assert len({cell_len(each) for each in lines if re.search(r"\.\d{3}$", each)}) == 1


def test_a_long_table_is_cut_and_says_so():
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"y": rng.integers(0, 2, 3000), "g": np.arange(3000) % 600})
    text = oddsmith.fit("y ~ C(g)", data, C=1).summary().to_text()
    assert len(text.splitlines()) < 70
    assert "50 strongest of 600" in text


@pytest.mark.parametrize(
    ("layout", "raw", "escaped"),
    [
        ("to_text", "\x1b[2J", r"\x1b[2J"),
        ("to_html", "<script>", "&lt;script&gt;"),
        ("to_markdown", "a|b<i>[x](y)", r"a\|b\<i\>[x]\(y)"),
        ("to_latex", r"\input{x}&5%", r"\textbackslash{}input\{x\}\&5\%"),
    ],
)
def test_names_stay_text(layout, raw, escaped):
    data = BIRTHS.with_columns(pl.col("age").alias(raw), g=pl.format("{}{}", "race", pl.lit(raw)))
    text = getattr(oddsmith.fit(f"low ~ g + `{raw}`", data).summary(), layout)()
    assert raw not in text
    assert text.count(escaped) == 5  # the formula, three terms and the reference level
