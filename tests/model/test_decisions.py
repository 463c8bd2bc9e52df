from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError

BIRTHS = pl.read_csv(Path(__file__).parents[2] / "examples/birthwt.csv")
FORMULA = "low ~ lwt + C(race) + smoke"


def test_costs_choose_the_cheaper_decision_and_leave_the_fit_alone(tmp_path):
    fit = oddsmith.fit(FORMULA, BIRTHS, costs=(2, 7))
    assert fit.coefficients().equals(oddsmith.fit(FORMULA, BIRTHS).coefficients())
    assert "0.222 or more; a false positive costs 2 and a false negative 7" in fit.summary()
    fit.save(tmp_path / "m.json")
    model = oddsmith.load(tmp_path / "m.json")
    assert (model.threshold, model.costs) == (2 / 9, (2, 7))
    scores = model.predict(BIRTHS)
    p = scores["probability"].to_numpy()
    np.testing.assert_array_equal(scores["prediction"], 2 * (1 - p) <= 7 * p)


def test_a_threshold_is_taken_outright():
    fit = oddsmith.fit(FORMULA, BIRTHS, threshold=0.3, costs=np.array([1, 1]))
    assert (fit.threshold, fit.costs) == (0.3, (1, 1))
    scores = fit.predict(BIRTHS)
    np.testing.assert_array_equal(scores["prediction"], scores["probability"] >= 0.3)


@pytest.mark.parametrize(
    "options",
    [{"costs": bad} for bad in (5, (1,), (1, 2, 3), (0, 1), (1, np.inf), "15", {1, 5}, (1, None))]
    + [{"threshold": bad} for bad in (0, 1, 30, "0.3", np.nan)],
)
def test_nonsense_is_refused_before_reading(options):
    with pytest.raises(OddsmithError, match=f"`{next(iter(options))}` is"):
        oddsmith.fit(FORMULA, "no such file.csv", **options)


@pytest.mark.parametrize("options", [{"costs": (1, 5)}, {"threshold": 0.2, "order": [1, 2, 3]}])
def test_three_classes_have_no_threshold(options):
    with pytest.raises(OddsmithError, match="for two classes, and 'race' has 3"):
        oddsmith.fit("C(race) ~ lwt", BIRTHS, **options)


def test_predict_takes_reasons_and_interval_by_position():
    rows = {"x": [1, 2, 3, 4, 5, 6], "y": [0, 1, 0, 1, 1, 0]}
    model = oddsmith.fit("y ~ x", rows)
    assert {"reason_1", "conf_low"} <= set(model.predict(rows, 1, True).columns)
    with pytest.raises(oddsmith.OddsmithError, match="`level`"):
        model.predict(rows, interval=0.9)
