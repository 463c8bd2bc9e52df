"""What `method="auto"` decides, the penalties, and results that must not depend on the spelling."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import oddsmith
from oddsmith import OddsmithError, SeparationError
from oddsmith.solve import Options


def table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n), rng.choice(list("abcd"), size=n)
    score = x + (g == "b") - (g == "d") + rng.logistic(size=n)
    return pl.DataFrame(
        {
            "y": (score > 0).astype(int),
            "grade": np.array(["low", "medium", "high"])[np.digitize(score, [-1, 1])],
            "x": x,
            "income": rng.normal(5e4, 1e4, size=n),
            "g": g,
            "h": rng.choice(["u", "v"], size=n),
            "w": rng.integers(0, 4, size=n),
        }
    )


DATA = table()
ORDER = ["low", "medium", "high"]
FAMILIES = [("y", {}), ("grade", {}), ("grade", {"order": ORDER})]
# Eight rows of the lowest class, and no others, are marked.
MARKED = DATA.with_columns(
    rare=((pl.col("grade") == "low").cum_sum() <= 8) & (pl.col("grade") == "low")
)


def estimates(fit):
    return dict(fit.coefficients().select("term", "estimate").rows())


def probabilities(fit, data=DATA):
    return fit.predict(data).select(pl.col("^probability.*$")).to_numpy()


@pytest.mark.parametrize(("no", "yes"), [("no", "yes"), (False, True), (1, 2), (-1, 1)])
def test_any_two_labels_give_one_model(no, yes):
    data = DATA.with_columns(pl.col("y").replace_strict([0, 1], [no, yes]))
    fit, slope = oddsmith.fit("y ~ x", data), estimates(oddsmith.fit("y ~ x", DATA))["x"]
    assert (fit.event, estimates(fit)["x"]) == (yes, slope)
    assert set(fit.predict(data)["prediction"]) == {no, yes}
    assert estimates(oddsmith.fit("y ~ x", data, event=no))["x"] == pytest.approx(-slope)


@pytest.mark.parametrize(("outcome", "options"), FAMILIES)
@pytest.mark.parametrize("method", [{}, {"method": "ridge", "C": 0.1}])
def test_weights_are_repeated_rows(outcome, options, method):
    formula = f"{outcome} ~ spline(x, 3) + g * income"
    weighted = oddsmith.fit(formula, DATA, weights="w", **options, **method)
    repeated = oddsmith.fit(formula, DATA[np.repeat(range(400), DATA["w"])], **options, **method)
    for name in ("estimate", "std_error"):
        ours, theirs = (fit.coefficients()[name].to_numpy() for fit in (weighted, repeated))
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-9)
    assert weighted.bic == pytest.approx(repeated.bic)


@pytest.mark.parametrize("method", [{}, {"method": "ridge", "C": 0.5}])
def test_references_change_no_prediction(method):
    usual = oddsmith.fit("grade ~ x + g * h", DATA, **method)
    moved = oddsmith.fit("grade ~ x + g * h", DATA, reference={"grade": "low", "g": "c"}, **method)
    np.testing.assert_allclose(probabilities(moved), probabilities(usual), atol=1e-7)


def test_a_multinomial_reference_moves_the_errors_too():
    usual = oddsmith.fit("grade ~ x", DATA).coefficients().filter(outcome="low")
    moved = oddsmith.fit("grade ~ x", DATA, reference={"grade": "low"}).coefficients()
    moved = moved.filter(outcome="high")
    np.testing.assert_allclose(moved["estimate"], -usual["estimate"], rtol=1e-7)
    np.testing.assert_allclose(moved["std_error"], usual["std_error"], rtol=1e-7)


def test_an_ordered_categorical_is_ordinal_and_pandas_comes_back():
    frame = DATA.to_pandas().set_axis(range(1000, 1400))
    frame["grade"] = pd.Categorical(frame["grade"], ORDER, ordered=True)
    fit = oddsmith.fit("grade ~ x", frame)
    assert fit.coefficients()["term"].tolist() == ["x", "low|medium", "medium|high"]
    assert fit.coefficients()["estimate"][0] > 0.5
    assert fit.predict(frame).index.equals(frame.index)


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["0", "1"]])
def test_a_pandas_categorical_outcome_keeps_its_values(labels):
    frame = DATA.to_pandas()
    frame["y"] = pd.Categorical.from_codes(frame["y"], labels)
    fit = oddsmith.fit("y ~ x", frame)
    assert repr(fit.event) == repr(labels[1])
    assert (fit.predict(frame)["prediction"] == frame["y"]).mean() > 0.6


def test_the_later_of_two_equal_columns_is_aliased():
    fit = oddsmith.fit("y ~ x + g + twice + I(g == 'b')", DATA.with_columns(twice=2 * pl.col("x")))
    plain = oddsmith.fit("y ~ x + g", DATA)
    found = estimates(fit)
    assert (found.pop("twice"), found.pop("I(g == 'b')[true]")) == (None, None)
    assert found == pytest.approx(estimates(plain))
    assert fit.aic == pytest.approx(plain.aic)
    assert "'twice'" in fit.notes[0]


def test_separation_is_an_error_for_maximum_likelihood():
    with pytest.raises(SeparationError, match=r"rare\[true\]"):
        oddsmith.fit("y ~ x + rare", MARKED, method="ml")


@pytest.mark.parametrize("outcome", ["y", "grade"])
def test_separation_switches_to_firth_and_keeps_the_mean_risk(outcome):
    fit = oddsmith.fit(f"{outcome} ~ x + rare", MARKED)
    assert fit.method == "firth"
    assert len(fit.notes) == 1
    assert "rare[true]" in fit.notes[0]
    plain = oddsmith.fit(f"{outcome} ~ x + rare", MARKED, method="firth")
    slopes = [each.coefficients().filter(pl.col("term") != "Intercept") for each in (fit, plain)]
    np.testing.assert_allclose(slopes[0]["estimate"], slopes[1]["estimate"], rtol=1e-7)
    means = probabilities(fit, MARKED).mean(axis=0)
    observed = [(MARKED[outcome] == level).mean() for level in fit.levels[-len(means) :]]
    np.testing.assert_allclose(means, observed, rtol=1e-7)


def test_a_separated_reference_level_is_named():
    data = MARKED.with_columns(g=pl.when("rare").then(pl.lit("A0")).otherwise("g"))
    assert "g[a]" in estimates(oddsmith.fit("y ~ x + g", data, reference={"g": "A0"}))
    with pytest.raises(SeparationError, match=r"g\[A0\]"):
        oddsmith.fit("y ~ x + g", data, reference={"g": "A0"}, method="ml")


def test_a_separated_ordinal_outcome_gets_ridge():
    fit = oddsmith.fit("grade ~ x + rare", MARKED, order=ORDER)
    assert fit.method == "ridge"
    assert "rare[true]" in fit.notes[0]


def test_a_leak_is_headlined():
    fit = oddsmith.fit("y ~ x + g + hours", DATA.with_columns(hours=pl.col("y") * pl.col("income")))
    assert "leak" in fit.notes[0]
    assert "'hours'" in fit.notes[0]
    assert "'x'" not in fit.notes[0]


def test_a_fit_that_does_not_converge_is_never_returned(monkeypatch):
    monkeypatch.setattr("oddsmith.fitting.methods._Job.exact", Options(max_iter=1))
    with pytest.raises(OddsmithError, match="did not converge"):
        oddsmith.fit("y ~ x + g", DATA, method="ml")
    fit = oddsmith.fit("y ~ x + g", DATA)
    assert fit.method == "ridge"
    assert "did not converge" in fit.notes[0]


def test_cross_validation_shrinks_noise_and_spares_signal():
    rng = np.random.default_rng(1)
    groups = pl.DataFrame({"g": np.arange(200), "n": 30})
    spread = rng.normal(size=200)
    # Level effects drawn with variance 1 are best served by C = 1.
    signal = groups.with_columns(y=rng.binomial(30, 1 / (1 + np.exp(-spread))))
    assert 0.5 < oddsmith.fit("y ~ C(g)", signal, trials="n", method="ridge").C < 2
    noise = groups.with_columns(y=rng.binomial(30, 0.5, size=200))
    assert oddsmith.fit("y ~ C(g)", noise, trials="n", method="ridge").C < 0.05


def test_many_coefficients_get_cross_validated_ridge():
    data = DATA[:60].with_columns(town=pl.int_range(60) % 35)
    fit = oddsmith.fit("y ~ x + C(town)", data)
    assert fit.method == "ridge"
    assert "35 coefficients" in fit.notes[0]
    assert fit.aic is None
    assert fit.coefficients()["p_value"].null_count() == 37
    again = oddsmith.fit("y ~ x + C(town)", data, method="ridge", C=fit.C)
    np.testing.assert_allclose(probabilities(again, data), probabilities(fit, data), atol=1e-6)


@pytest.mark.parametrize("outcome", ["y", "grade"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_penalties_are_scikit_learns_on_standardised_columns(outcome, l1_ratio):
    numbers = DATA.select("x", "income").to_numpy()
    X = np.hstack([(numbers - numbers.mean(0)) / numbers.std(0), DATA["g"].to_dummies()])
    peer = LogisticRegression(
        alpha=5, l1_ratio=l1_ratio, solver="saga", tol=1e-10, max_iter=100_000, random_state=0
    ).fit(X, DATA[outcome])
    fit = oddsmith.fit(f"{outcome} ~ x + income + g", DATA, C=0.2, l1_ratio=l1_ratio)
    assert fit.method == {0: "ridge", 0.5: "elastic-net", 1: "lasso"}[l1_ratio]
    ours = probabilities(fit)
    np.testing.assert_allclose(ours, peer.predict_proba(X)[:, -ours.shape[1] :], atol=1e-6)


def test_lasso_levels_are_median_centred():
    found = estimates(oddsmith.fit("y ~ x + g + h", DATA, method="lasso", C=50))
    assert np.median([found[f"g[{level}]"] for level in "abcd"]) == pytest.approx(0, abs=1e-12)
    assert found["h[u]"] == pytest.approx(-found["h[v]"])
    assert found["h[u]"] != 0


@pytest.mark.parametrize("cells", [["au", "av", "bu", "bv"], ["au", "av", "bu", "bv", "cu", "dv"]])
def test_lasso_combinations_of_levels_are_median_centred(cells):
    data = DATA.filter(pl.concat_str(pl.col("g", "h").cast(pl.String)).is_in(cells))
    fit = oddsmith.fit("y ~ g:h", data, method="lasso", C=1e4)
    found = estimates(fit)
    assert np.median([found[f"g[{g}]:h[{h}]"] for g, h in cells]) == pytest.approx(0, abs=1e-12)
    shares = data.select(pl.col("y").mean().over("g", "h"))["y"]
    np.testing.assert_allclose(fit.predict(data)["probability"], shares, atol=1e-4)


def test_libsvm_text_is_the_same_model_as_its_table(tmp_path):
    data = DATA.select(label=2 * pl.col("y") - 1, x1="x", x2="w")
    path = tmp_path / "rows.svm"
    path.write_text("".join(f"{y:+d} 1:{a}{f' 2:{b}' * bool(b)}\n" for y, a, b in data.rows()))
    for options in ({}, {"C": 0.1}):
        sparse, dense = (oddsmith.fit("label ~ .", each, **options) for each in (path, data))
        assert estimates(sparse) == pytest.approx(estimates(dense))
        np.testing.assert_allclose(probabilities(sparse, path), probabilities(dense, data), 1e-6)


def test_a_model_with_no_terms_is_the_observed_odds():
    share = DATA["y"].mean()
    expected = {"Intercept": np.log(share / (1 - share))}
    assert estimates(oddsmith.fit("y ~ 1", DATA)) == pytest.approx(expected)


def test_a_pickled_fit_is_its_model():
    fit = oddsmith.fit("y ~ x + g", DATA)
    model = pickle.loads(pickle.dumps(fit))
    assert type(model) is oddsmith.Model
    assert model.predict(DATA).equals(fit.predict(DATA))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"method": "rige"}, "'ridge'"),
        ("y ~ x", {"missing": "mean"}, "'impute'"),
        ("y ~ x", {"method": "ml", "C": 1}, "penalised"),
        ("y ~ x", {"C": -1}, "positive"),
        ("y ~ x", {"C": np.inf}, 'method="ml"'),
        ("y ~ x", {"method": "lasso", "l1_ratio": 0.5}, "elastic-net"),
        ("y ~ x", {"l1_ratio": 2}, "between 0 and 1"),
        ("y ~ x", {"method": "ridge", "cv": 1}, "at least 2"),
        ("y ~ incom", {}, "'income'"),
        ("y ~ 0", {}, "nothing to estimate"),
        ("grade ~ x", {"order": ORDER, "method": "firth"}, "ordinal"),
        ("grade ~ x - 1", {"order": ORDER}, "cut points"),
        ("grade ~ x + offset(x)", {}, "offset"),
    ],
)
def test_a_wrong_argument_is_named(formula, options, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(formula, DATA, **options)
