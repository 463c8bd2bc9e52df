"""Labels that a loader has turned into booleans or numbers, and marks that it left as text."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import oddsmith


def fitted(labels, formula="y ~ g", **options):
    rng = np.random.default_rng(0)
    columns = {name: [labels[i] for i in rng.integers(len(labels), size=200)] for name in "gh"}
    return oddsmith.fit(formula, pl.DataFrame({**columns, "y": rng.random(200) < 0.4}), **options)


@pytest.mark.parametrize(
    ("labels", "given", "meant"),
    [
        (["No", "Yes", "Unsure"], True, "Yes"),
        (["No", "Yes", "Unsure"], "false", "No"),
        (["001", "020", "300"], 20, "020"),
        (["1.50", "2.00"], 2.0, "2.00"),
        (["a", "b", None], "NA", None),
        (["a", "b", None], "", None),
    ],
)
def test_an_alias_is_its_label_on_every_route(labels, given, meant):
    model = fitted(labels, missing="impute")
    plain, rows = ({"g": [x] * 3, "y": [True, False, False]} for x in (meant, given))
    wanted = model.predict({"g": meant}).row(0)
    assert wanted[-1] is None
    assert model.predict({"g": given}).row(0) == wanted
    assert model.predict({"g": given}, reasons=1).row(0)[:3] == wanted
    assert model.predict(pl.DataFrame(rows)).row(0) == wanted
    assert model.predict(pd.DataFrame(rows))["probability"][0] == wanted[0]
    assert model.evaluate(rows).log_loss == model.evaluate(plain).log_loss
    assert model.drift(rows).equals(model.drift(plain))


@pytest.mark.parametrize(
    ("labels", "given"),
    [
        (["01", "002", "x"], "1"),
        (["2.5", "3.50"], "3.5"),
        (["N", "no", "yes"], "false"),
        (["US", "DE"], "NA"),
    ],
)
def test_a_doubtful_one_is_unseen(labels, given):
    assert "never saw" in fitted(labels).predict({"g": given})["problem"][0]


def test_a_label_of_training_is_no_alias():
    model = fitted(["yes", "true", "NA"])
    assert model.predict({"g": ["yes", "true", "NA"]})["probability"].drop_nulls().n_unique() == 3


def test_compared_columns_go_on_matching():
    model = fitted(["01", "02"], "y ~ g + I(g == h)")
    assert "never saw" in model.predict({"g": 1, "h": 1})["problem"][0]
