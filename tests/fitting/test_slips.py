"""What people type or export by habit."""

import numpy as np
import pandas as pd
import pytest

import oddsmith

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=80), "y": RNG.integers(0, 2, 80)})


def terms(fit):
    return list(fit.coefficients()["term"])


def test_the_index_of_a_sampled_frame_is_no_predictor(tmp_path):
    DATA.sample(50, random_state=0).to_csv(tmp_path / "rows.csv")
    assert terms(oddsmith.fit("y ~ .", tmp_path / "rows.csv")) == ["Intercept", "x"]


@pytest.mark.parametrize("name", ["환자번호", "编号"], ids=ascii)
def test_korean_and_chinese_identifiers_are_no_predictors(name):
    data = DATA.assign(**{name: 7 * np.arange(80)})
    assert terms(oddsmith.fit("y ~ .", data)) == ["Intercept", "x"]


def test_a_column_of_lists_is_not_called_empty():
    fit = oddsmith.fit("y ~ .", DATA.assign(tags=[["a"]] * 80))
    assert list(fit.notes) == ["Left out as not numbers, dates or labels: 'tags'."]


def test_a_formula_in_full_width_signs():
    fit = oddsmith.fit("y\uff5ex\uff0babs\uff08x\uff09", DATA)
    assert terms(fit) == ["Intercept", "x", "abs(x)"]


def test_a_random_effect_is_pointed_to_clusters():
    with pytest.raises(oddsmith.OddsmithError, match=r"no random effects.*`cluster`"):
        oddsmith.fit("y ~ x + (1 | g)", DATA.assign(g=1))


@pytest.mark.parametrize("test", ["day > 2024", "20240131 <= day", "day > 2024-01-31"])
def test_a_date_is_not_compared_with_a_bare_number(test):
    data = DATA.assign(day=pd.date_range("2024-01-01", periods=80, freq="2D"))
    with pytest.raises(oddsmith.OddsmithError, match="'day' holds dates"):
        oddsmith.fit(f"y ~ I({test})", data)


def test_a_misspelt_argument_suggests_the_nearest():
    with pytest.raises(oddsmith.OddsmithError, match="Did you mean `weights`"):
        oddsmith.fit("y ~ x", DATA, weight="x")
