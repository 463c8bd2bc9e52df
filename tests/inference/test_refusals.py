"""What is not defined is refused, with the way out."""

import pytest
from inference_tables import fit, table

from oddsmith import OddsmithError

LASSO = {"method": "lasso", "C": 1}


@pytest.mark.parametrize(
    ("options", "ask", "message"),
    [
        (LASSO, lambda f: f.term_tests(), "lasso fit has no valid tests"),
        (LASSO, lambda f: f.coefficients("profile"), "no valid profile"),
        (LASSO, lambda f: f.predict(table(), interval=True), "no valid intervals"),
        (LASSO, lambda f: f.compare(fit("binary", "x")), "no valid tests"),
        (LASSO | {"covariance": "HC3"}, None, "takes no `covariance`"),
        ({"cluster": "id"}, lambda f: f.coefficients("profile"), 'Use interval="wald"'),
        ({"cluster": "id"}, lambda f: f.compare(fit("binary", "x")), "same `cluster`"),
        ({"cluster": "id", "covariance": "model"}, None, "wrong for clusters"),
        ({"weights": "w", "sampling_weights": "z"}, None, "not both"),
        ({"covariance": "HC4"}, None, "The choices are"),
        ({}, lambda f: f.compare(fit("binary", "z")), "cannot reproduce 'z'"),
        ({}, lambda f: f.compare(fit("binary", "x", table(seed=1))), "not on the same rows"),
        ({}, lambda f: f.compare(fit("binary", "g * x")), "the same model"),
        ({}, lambda f: f.compare(fit("ordinal", "x")), "binary and the other ordinal|ordinal and"),
        ({}, lambda f: f.proportional_odds_test(), "Only an ordinal fit"),
        ({}, lambda f: f.odds_ratios(per={"g": 2}), "not a plain number"),
        ({}, lambda f: f.odds_ratios(per={"x": 0}), "positive number"),
        ({}, lambda f: f.contrast({"g": "b"}), "depends on 'x'"),
        ({}, lambda f: f.contrast({"x": 1}), "Only one names 'x'"),
        ({}, lambda f: f.contrast({"g": "d"}, at={"x": 0}), "no level 'd'"),
        ({}, lambda f: f.contrast({"x": "lots"}, {"x": 0}), "cannot be read"),
        ({}, lambda f: f.contrast({"x": None}, {"x": 0}), "no value for x"),
        ({}, lambda f: f.marginal_effects("xx"), "no column 'xx'"),
    ],
)
def test_what_is_not_defined_is_refused(options, ask, message):
    with pytest.raises(OddsmithError, match=message):
        ask(fit("binary", "x * g", **options))
