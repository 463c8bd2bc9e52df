"""Each export gives what `predict` gives, nulls included."""

from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

import oddsmith

ODD = [0.0, -1.0, 1.0, -2.5, 1e-9, 800.0, -800.0, 1e6, -1e6, 1e-200, 1e200, -1e300, 1e308, 5e-324]
ODD += [np.inf, -np.inf, np.nan, None]
OUTCOMES = {"binary": {}, "multinomial": {}, "ordinal": {"order": ["low", "mid", "high"]}}


def table(n=400, seed=0, gaps=False):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=n), rng.normal(size=n)
    score = x - z + rng.logistic(size=n)
    rows = pl.DataFrame(
        {
            "x": x,
            "z": z,
            "u": rng.uniform(0.2, 3, n),
            "n": rng.integers(1, 9, n),
            "code": rng.choice([10, 20, 30], n),
            "g": rng.choice(["a", "b", "c"], n),
            "h": rng.choice(["a", "b"], n),
            "flag": rng.random(n) < 0.5,
            "day": [date(2024, 1, 1) + timedelta(int(k)) for k in rng.integers(0, 4, n)],
            "at": [datetime(2024, 3, 1) + timedelta(float(k)) for k in rng.uniform(0, 2, n)],
        }
    )
    if gaps:
        rows = rows.with_columns(
            rows[name].scatter(rng.choice(n, 30), None) for name in rows.columns if name != "z"
        )
    classes = np.array(["low", "mid", "high"])[np.digitize(score, [-1, 1])]
    return rows.with_columns(binary=score > 0, multinomial=classes, ordinal=classes)


@cache
def awkward():
    """Ordinary rows, and then each odd value of each column in a few of them."""
    plain = table(40, seed=1)
    odd = {"x": ODD, "z": ODD, "u": ODD, "n": [0, -3, 2**40, None], "code": [40, None]}
    odd |= {"g": ["new", "A", "a ", None], "h": ["c", "new", None], "flag": [None]}
    odd |= {"day": [date(1969, 7, 20), None], "at": [datetime(2024, 3, 2), None]}
    changed = [
        plain.sample(3, seed=i).with_columns(pl.lit(value, plain.schema[name]).alias(name))
        for name, values in odd.items()
        for i, value in enumerate(values)
    ]
    return pl.concat([plain, *changed])


@cache
def fitted(right, family="binary", gaps=False, **options):
    return oddsmith.fit(f"{family} ~ {right}", table(gaps=gaps), **OUTCOMES[family], **options)


@pytest.mark.parametrize(
    "right",
    [
        "x + n + g + C(code) + flag + day + at",
        "log(u) + log1p(u) + sqrt(u) + exp(x) + abs(z) + scale(n)",
        "spline(x, 4) + poly(z, 3) + poly(u, 2, raw=True) + spline(at, 2)",
        "x * z * h + g * flag + C(day)",
        "spline(x, 2) * g + spline(z, 2):poly(u, 2)",
        "I(n / code) + I(x / u) + I(x * z - u) + I(u**x) + I(2**z) + I(u**-1.5) + I(-x**3)",
        "I(x > 0 & z <= 1) + I(!(u >= 1) | n == 3) + I((n != 2) * x) + I(at < '2024-03-02')",
        "I(g == 'a') + I(h != 'b'):x + I(g == h) + C(I(n > 4))",
        # Infinity can turn finite again.
        "I(1 / (1 + exp(-x))) + I(log(u) > 0) + exp(-abs(z)) + I(1 / (x * u) > 1)",
        "I(1 / x**3 > 0) + I(u**z > 1) + I((-2)**n) + I(x + z + u > 0) + I(exp(1 / (-x * u)) > 9)",
        "0 + g + g:x + offset(z) + offset(log(u))",
    ],
)
def test_every_function(engine, right):
    shares = engine.check(fitted(right), awkward())
    assert 0 < np.isnan(shares).sum() < len(shares) - 40


@pytest.mark.parametrize("family", OUTCOMES)
@pytest.mark.parametrize("options", [{}, {"method": "lasso", "C": 0.1}], ids=["ml", "lasso"])
@pytest.mark.parametrize("gaps", [False, True], ids=["drop", "impute"])
def test_families_penalties_and_imputation(engine, family, options, gaps):
    right = "spline(x, 3) + log(u) * g + C(code) + flag + day + I(h == 'a')"
    right += " + z" if family == "multinomial" else " + offset(z)"
    model = fitted(right, family, gaps, missing="impute" if gaps else "drop", **options)
    engine.check(model, awkward())


def test_a_closed_form(engine):
    rows = pl.DataFrame({"g": ["a"] * 4 + ["b"] * 5, "y": [1, 0, 0, 0, 1, 1, 1, 1, 0]})
    shares, labels = engine.score(oddsmith.fit("y ~ g", rows), pl.DataFrame({"g": ["b", "a", "c"]}))
    np.testing.assert_allclose(shares[:, 0], [0.8, 0.25, np.nan], atol=1e-6)
    assert labels == [1, 0, None]


def test_a_column_that_had_no_gaps_is_imputed_too(engine):
    for options in ({}, {"C": 1.0}):
        engine.check(fitted("x + g + flag", missing="impute", **options), awkward())


@pytest.mark.parametrize("options", [{}, {"C": 1.0}], ids=["ml", "ridge"])
def test_empty_cells(engine, options):
    rows = table().filter((pl.col("g") != "c") | (pl.col("h") != "b"))
    model = oddsmith.fit("binary ~ g * h + g:x:h", rows, **options)
    new = pl.DataFrame({"g": ["c", "c"], "h": ["b", "a"], "x": [1.0, 1.0]})
    assert np.isnan(engine.check(model, new)[:, 0]).tolist() == [not options, False]
    engine.check(model, awkward())


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_pooled_levels_take_unseen_ones(engine, missing):
    rare = pl.int_range(pl.len()) < 30
    rows = table().with_columns(
        g=pl.when(rare).then(pl.format("rare{}", "n")).otherwise("g"),
        code=pl.when(rare).then("n").otherwise("code"),
    )
    model = oddsmith.fit("binary ~ g * h + C(code)", rows, min_level_count=20, missing=missing)
    engine.check(model, pl.concat([rows.head(40), awkward()]))
    assert np.isfinite(engine.check(model, rows.head(1).with_columns(g=pl.lit("new"), code=77)))


def test_the_threshold_and_a_pooled_outcome(engine):
    engine.check(fitted("x + z", costs=(1, 9)), awkward())
    engine.check(oddsmith.fit("multinomial ~ x", table(), event="mid", threshold=0.3), awkward())
    engine.check(oddsmith.fit("C(code) ~ x", table(), reference={"code": 20}), awkward())


def test_terms_with_no_effect_still_need_their_values(engine):
    rows = table().with_columns(twice=2 * pl.col("x"), h=pl.lit("a"))
    new = awkward().with_columns(twice=pl.col("u"))
    engine.check(oddsmith.fit("binary ~ x + twice + h + x:h", rows), new)
    engine.check(fitted("x + z + g", method="lasso", C=1e-4), awkward())


def test_no_predictors_and_no_rows(engine):
    if engine.dialect != "onnx":
        engine.check(fitted("1"), awkward())
        engine.check(fitted("1", "multinomial"), awkward())
    shares, _ = engine.score(fitted("x * g", "ordinal"), awkward().head(0))
    assert shares.shape == (0, 3)


def test_tiny_units_keep_their_digits(engine):
    rows = table().with_columns(pl.col("u") * 1e-12)
    engine.check(oddsmith.fit("binary ~ log1p(u) + x", rows), rows)


def test_small_probabilities_keep_their_digits(engine):
    rows = pl.DataFrame({"x": [-200.0, -30.0, 30.0, 200.0]})
    for family in OUTCOMES:
        model = fitted("x", family)
        wanted = model.predict(rows).select(pl.selectors.starts_with("probability"))
        np.testing.assert_allclose(engine.score(model, rows)[0], wanted, rtol=1e-9)


def test_recorded_spellings_and_declared_missing_values(engine, tmp_path):
    rows = table().with_columns(
        g=pl.when(pl.col("n") == 1).then(pl.lit("YES")).otherwise(pl.col("g").replace("a", "Yes")),
        h=pl.when(pl.col("n") == 2).then(pl.lit("yes")).otherwise(pl.col("h").replace("a", "Yes")),
        x=pl.when(pl.col("n") == 3).then(-999.0).otherwise("x"),
    )
    rows = rows.with_columns(
        g=pl.when(pl.col("u") < 0.4).then(pl.lit("refused")).otherwise("g"),
    )
    rows.write_csv(tmp_path / "typed.csv")
    for options in ({}, {"missing": "impute"}, {"C": 1.0}):
        model = oddsmith.fit(
            "binary ~ x + g + I(g == h) + I(h == 'Yes'):z",
            tmp_path / "typed.csv",
            missing_values=["-999", "refused"],
            **options,
        )
        assert model.state.encoding.inputs[1].type.spellings == {"YES": "Yes"}
        engine.check(model, pl.concat([rows, awkward()]))


def _arithmetic(rng, depth):
    """An expression that is finite in the training rows."""
    if depth == 0:
        return rng.choice(["x", "z", "u", "n", "flag"])
    a, b = _arithmetic(rng, depth - 1), _arithmetic(rng, rng.integers(depth))
    forms = [f"({a} + {b})", f"({a} - {b})", f"({a} * {b})", f"({a} / (1 + abs({b})))", f"(-{a})"]
    forms += [f"({a} / u)", f"({a} * 2.5)", f"({a} / 3)", f"({a}**2)", f"(u**({a} / 50))"]
    forms += [f"log(u + abs({a}))", f"log1p(abs({a}))", f"sqrt(u * abs({a}))", f"exp(-abs({a}))"]
    forms += [f"scale({a} + x)", f"({a} > {b})", f"({a} < 1 | {b} >= 2)", f"({a} * (g == 'b'))"]
    return rng.choice(forms)


def _factor(rng):
    if rng.random() < 0.35:
        return rng.choice(["g", "h", "flag", "C(code)", "C(day)", "at", "I(x > z)"])
    inner = _arithmetic(rng, rng.integers(3))
    return rng.choice([f"I({inner} + 0)", f"spline({inner} + u, 3)", f"poly({inner} + u, 2)"])


@cache
def random_model(seed):
    rng = np.random.default_rng(seed)
    family, gaps = rng.choice(list(OUTCOMES)), bool(rng.random() < 0.4)
    terms = [
        rng.choice([":", " * "]).join(_factor(rng) for _ in range(rng.integers(1, 3)))
        for _ in range(rng.integers(1, 4))
    ]
    terms += ["offset(z / 2)"] * (family != "multinomial" and rng.random() < 0.3)
    options = [{}, {"C": 0.5}, {"C": 0.3, "l1_ratio": 0.5}][rng.integers(3)]
    return fitted(" + ".join(terms), family, gaps, missing="impute" if gaps else "drop", **options)


def test_random_formulas(engine):
    # Within a few powers of ten of the largest double, the order of multiplying decides overflow.
    rows = awkward().filter(~pl.any_horizontal(pl.col("x", "z", "u").eq_missing(1e308)))
    for seed in range(40):
        engine.check(random_model(seed), rows)
