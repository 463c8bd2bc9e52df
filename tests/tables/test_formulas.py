"""The formula language: its arithmetic, its refusals and its limits."""

import math
from datetime import date

import numpy as np
import polars as pl
import pytest
from tables.designs import dense, learn

from oddsmith import OddsmithError

RNG = np.random.default_rng(0)
DATA = {
    "y": [0, 1] * 15,
    "x": RNG.normal(size=30),
    "z": RNG.uniform(0.5, 2, size=30),
    "g": ["a", "b", "c"] * 10,
}


def column(formula, data=DATA, **roles):
    return dense(learn(formula, data, **roles).encoding, data)[:, 0]


def random_expression(rng, depth):
    """Text that means the same in Python, with few brackets so that precedence matters."""
    if depth == 0:
        return str(rng.choice(["x", "z", "z", "2", "0.5"]))
    left, right = random_expression(rng, depth - 1), random_expression(rng, rng.integers(depth))
    forms = [f"{left} {op} {right}" for op in "+-*/"]
    forms += [f"({left})", f"-{left}", f"z ** -({left})", f"sqrt(abs({left}))", f"({left}) ** 2"]
    return str(rng.choice([*forms, f"1.0 * ({left} < {right})", f"log1p(abs({left})) / -z"]))


def test_arithmetic_is_that_of_python():
    rng, compared = np.random.default_rng(1), 0
    for _ in range(200):
        text = f"x + {random_expression(rng, 4)}"
        try:
            rows = zip(DATA["x"].tolist(), DATA["z"].tolist(), strict=True)
            expected = [eval(text, vars(math) | {"x": x, "z": z}) for x, z in rows]
        except ArithmeticError:
            continue
        np.testing.assert_allclose(column(f"y ~ I({text})"), expected, rtol=1e-9, atol=1e-12)
        compared += 1
    assert compared > 150


def test_small_integers_do_not_wrap_around():
    data = {"y": [0, 1], "age": pl.Series([45, 127], dtype=pl.Int8)}
    assert column("y ~ I(age**2)", data).tolist() == [2025, 16129]
    assert column("y ~ I(age * age + age)", data).tolist() == [2070, 16256]


def test_names_with_dots_spaces_and_other_scripts():
    names = ["emp.var.rate", "나이", "年龄", "उम्र", "2nd", "blood type", "a`b", "log"]
    data = {"y": DATA["y"]} | dict.fromkeys(names, DATA["z"])
    formula = "y~log(emp.var.rate)+나이+年龄+उम्र+2nd+`blood type`+`a``b`+log"
    assert learn(formula, data).encoding.column_names == ["log(emp.var.rate)", *names[1:]]


def test_a_nested_scale_keeps_its_training_centre():
    encoding = learn("y ~ I(scale(x)**2)", DATA).encoding
    expected = ((10 - DATA["x"].mean()) / DATA["x"].std(ddof=1)) ** 2
    assert dense(encoding, {"x": [10.0]})[0, 0] == pytest.approx(expected)


def test_a_spline_has_full_rank_and_is_linear_beyond_its_knots():
    encoding = learn("y ~ spline(x, 5)", DATA).encoding
    assert np.linalg.cond(np.column_stack([np.ones(30), dense(encoding, DATA)])) < 100
    for far in ([10.0, 20.0, 30.0], [-1e3, -2e3, -3e3]):
        np.testing.assert_allclose(np.diff(dense(encoding, {"x": far}), 2, axis=0), 0, atol=1e-9)


def test_a_spline_of_a_mostly_zero_column_keeps_its_degrees_of_freedom():
    data = DATA | {"x": [0.0] * 22 + list(range(1, 9))}
    training = learn("y ~ spline(x, 4)", data)
    assert np.linalg.matrix_rank(dense(training.encoding, data)) == 4
    assert "ties" in training.notes[0]


def test_weights_learn_what_repeated_rows_would():
    weights = np.random.default_rng(2).integers(0, 5, size=30)
    data = pl.DataFrame(DATA | {"w": weights}).with_columns(
        z=pl.when(pl.int_range(30) % 7 > 0).then("z")
    )
    formula = "y ~ spline(x, 4) + poly(z, 3) + scale(exp(x))"
    weighted = learn(formula, data, weights="w", missing="impute").encoding
    repeated = learn(formula, data[np.repeat(range(30), weights)], missing="impute").encoding
    np.testing.assert_allclose(dense(weighted, data), dense(repeated, data), atol=1e-12)


def test_dates_are_days_and_compare_with_quoted_dates():
    data = {"y": [0, 1], "day": [date(1970, 1, 11), date(2024, 3, 1)]}
    assert column("y ~ day", data).tolist() == [10, 19783]
    assert column("y ~ I(day > '2024-02-29')", data).tolist() == [0, 1]
    assert learn("y ~ C(day)", data).encoding.column_names == ["day[2024-03-01]"]


def test_two_columns_of_labels_compare_by_label():
    data = {"y": [0, 1, 0], "a": ["p", "q", "r"], "b": ["r", "q", "s"]}
    assert column("y ~ I(a == b)", data).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y + x", "has no '~'"),
        ("y ~", "at its end"),
        ("~ x", "a column, a number"),
        ("y ~ x ~ z", "should end here"),
        ("y ~ (x + z", r"'\)' should come here"),
        ("y ~ x z", "back-quote"),
        ("y ~ `x", "never closed"),
        ("y ~ x**2", r"Write I\(x\*\*2\)"),
        ("y ~ x / 10", r"I\(x / 10\)"),
        ("y ~ x + 5", "no number but 0 and 1"),
        ("y ~ x > 0", r"I\(x > 5\)"),
        ("y ~ I(0 < x < 1)", "join two comparisons"),
        ("y ~ I(x = 1)", "write =="),
        ("y ~ I(x < 1e999)", "too large"),
        ("y ~ I(3)", "uses no column"),
        ("y ~ log(g)", "'g' holds labels"),
        ("y ~ log(x)", r"log\(x\) has no finite value in \d+ rows, first at row 2, where x is -0"),
        ("y ~ I(g > 'a')", "compares text"),
        ("y ~ I(g == 'd')", "no level 'd'"),
        ("y ~ factor(g)", r"Write C\(x\)"),
        ("y ~ log(C(g))", "predictor of its own"),
        ("y ~ spline(x)", "its df"),
        ("y ~ poly(x, z, 2)", "its degree"),
        ("y ~ spline(x, 40)", "needs 41 distinct values"),
        ("y ~ x:offset(z)", "interaction"),
        ("y ~ x + y", "both sides"),
        ("y + x ~ z", "one outcome"),
        ("1 ~ x", "names no column"),
        ("y ~ __import__('os')", "no function __import__"),
        ("y ~ I(x.__class__)", "x.__class__"),
        ("y ~ I(eval('x'))", "no function eval"),
    ],
)
def test_a_mistake_is_named(formula, message):
    with pytest.raises(OddsmithError, match=message):
        learn(formula, DATA)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("(" * 5000 + "v0" + ")" * 5000, "nests more than 50"),
        ("I(" + "-" * 5000 + "v0)", "nests more than 50"),
        ("I(" + "*".join(["v0"] * 5000) + ")", "nests more than 50"),
        ("(.)**1000000000", "more than 100,000 terms"),
        ("*".join(f"v{j}" for j in range(40)), "more than 12 variables"),
        ("C(v0):C(v1):C(v2):C(v3):C(v4)", "the limit is 2,000,000"),
        ("spline(v0, 1000000)", "from 1 to 100"),
    ],
    ids=range(7),
)
def test_limits(right, message):
    data = {"y": DATA["y"]} | {f"v{j}": DATA["x"] for j in range(100)}
    with pytest.raises(OddsmithError, match=message):
        learn(f"y ~ {right}", data)


def test_a_long_sum_is_not_nesting():
    names = [f"v{j}" for j in range(2000)]
    data = {"y": [0, 1]} | {name: [0.5, 1.5] for name in names}
    assert learn("y ~ " + " + ".join(names), data).encoding.column_names == names


def test_any_text_parses_or_is_refused():
    rng = np.random.default_rng(3)
    pieces = [*"xzg.01()+-*/:,<!&=`'", "**", "I(", "C(", "log(", "poly(", "offset(", "'a'", " "]
    accepted = 0
    for _ in range(3000):
        try:
            learn("y ~ " + "".join(rng.choice(pieces, size=rng.integers(1, 7))), DATA)
            accepted += 1
        except OddsmithError:
            pass
    assert 30 < accepted < 1000
