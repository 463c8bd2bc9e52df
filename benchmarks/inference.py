"""Race profile intervals against R and firthmodels, and other analyses against statsmodels.

    python benchmarks/inference.py

It needs R with MASS, and the packages in requirements.txt. Times are CPU seconds over all threads,
the best of a few runs. The last column is the greatest disagreement, in standard errors: R
interpolates its profile, and firthmodels stops at 1e-4.
"""

import subprocess
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from firthmodels import FirthLogisticRegression
from threadpoolctl import threadpool_limits

import oddsmith

CONFINT = """
fit <- glm(y ~ ., binomial, read.csv(commandArgs(TRUE)))
seconds <- sum(system.time(ends <- suppressMessages(confint(fit)))[1:2])
cat(seconds, format(t(ends), digits = 15))
"""
ENDS = ["conf_low", "conf_high"]


def generated(n, p):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    latent = 2 * x @ rng.normal(size=p) / np.sqrt(p) - 0.5 + rng.logistic(size=n)
    return pl.DataFrame(x).with_columns(y=(latent > 0).astype(int))


def best(work, runs, prepare=lambda: None):
    """The least time of `work(prepare())`, and its result."""
    times = []
    for _ in range(runs):
        given, start = prepare(), time.process_time()
        result = work(given)
        times.append(time.process_time() - start)
    return min(times), result


def apart(ours, columns, theirs):
    return abs((ours[columns].to_numpy() - theirs) / ours[["std_error"]].to_numpy()).max()


def profile(n, p):
    """Ours include a likelihood-ratio test of each coefficient, and R's do not."""
    table = generated(n, p)
    with TemporaryDirectory() as folder:
        table.write_csv(data := Path(folder, "data.csv"))
        (script := Path(folder, "confint.R")).write_text(CONFINT)
        theirs, *ends = map(float, subprocess.check_output(["Rscript", script, data]).split())
    mine, ours = best(
        lambda fit: fit.coefficients("profile"), 4, lambda: oddsmith.fit("y ~ .", table)
    )
    return theirs, mine, apart(ours, ENDS, np.reshape(ends, (-1, 2)))


def firth(n, p, with_tests):
    """The fit is timed too, since ours makes its intervals, and always its tests, as it fits."""
    table = generated(n, p)
    X, y = np.ascontiguousarray(table.drop("y").to_numpy()), table["y"].to_numpy()

    def peer(_):
        model = FirthLogisticRegression().fit(X, y)
        return (model.lrt() if with_tests else model).conf_int(method="pl")

    theirs, ends = best(peer, 3)
    mine, ours = best(lambda _: oddsmith.fit("y ~ .", table, method="firth").coefficients(), 4)
    return theirs, mine, apart(ours, ENDS, np.roll(ends, 1, axis=0))


def margins(n, p):
    table = generated(n, p)
    model = sm.Logit(table["y"].to_numpy(), sm.add_constant(table.drop("y").to_numpy()))
    fitted, fit = model.fit(disp=False), oddsmith.fit("y ~ .", table)
    theirs, effects = best(lambda _: fitted.get_margeff(), 1)
    mine, ours = best(lambda _: fit.marginal_effects(), 4)
    expected = np.column_stack([effects.margeff, effects.margeff_se])
    return theirs, mine, apart(ours, ["estimate", "std_error"], expected)


def margins_by_level(n, p):
    """With a category of two levels, which both sides switch for every row."""
    table = generated(n, p).with_columns(pl.col("column_0") > 0)
    formula = f"y ~ {' + '.join(table.columns[:-1])}"
    fitted, fit = (
        smf.logit(formula, table.to_pandas()).fit(disp=False),
        oddsmith.fit(formula, table),
    )
    theirs, effects = best(lambda _: fitted.get_margeff(dummy=True), 1)
    mine, ours = best(lambda _: fit.marginal_effects(), 4)
    expected = np.column_stack([effects.margeff, effects.margeff_se])
    return theirs, mine, apart(ours, ["estimate", "std_error"], expected)


def with_levels(n, p, n_levels):
    """A pandas frame with a category, and clusters of four rows. Also the formula."""
    rng = np.random.default_rng(1)
    table = generated(n, p).to_pandas()
    terms = " + ".join([*table.columns[:-1], "C(level)"])
    more = {"level": rng.integers(n_levels, size=n), "id": rng.permutation(n) // 4}
    return table.assign(**more), f"y ~ {terms}"


def summary(n, p):
    """From the frame and the formula to the printed summary."""
    table, formula = with_levels(n, p, 4)

    def printed(fit):
        str(fit.summary())
        return fit

    theirs, fitted = best(lambda _: printed(smf.logit(formula, table).fit(disp=False)), 20)
    mine, fit = best(lambda _: printed(oddsmith.fit(formula, table)), 20)
    return theirs, mine, errors_apart(fit, fitted.bse)


def clustered(n, p, n_levels):
    """The fit is timed too. statsmodels' errors carry the factors of our HC1."""
    table, formula = with_levels(n, p, n_levels)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": table["id"]}}
    theirs, fitted = best(lambda _: smf.logit(formula, table).fit(disp=False, **errors), 2)
    mine, fit = best(lambda _: oddsmith.fit(formula, table, cluster="id", covariance="HC1"), 4)
    return theirs, mine, errors_apart(fit, fitted.bse)


def errors_apart(fit, theirs):
    """Sorted, since the two order their terms differently."""
    return abs(np.sort(theirs) / np.sort(fit.coefficients()["std_error"]) - 1).max()


def multinomial_margins(n, p, n_classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    utility = x @ rng.normal(size=(p, n_classes)) / np.sqrt(p) + rng.gumbel(size=(n, n_classes))
    y = utility.argmax(axis=1)
    fitted = sm.MNLogit(y, sm.add_constant(x)).fit(disp=False)
    fit = oddsmith.fit("C(y) ~ .", pl.DataFrame(x).with_columns(y=y))
    theirs, effects = best(lambda _: fitted.get_margeff(), 1)
    mine, ours = best(lambda _: fit.marginal_effects(), 4)
    expected = np.column_stack([effects.margeff.T.ravel(), effects.margeff_se.T.ravel()])
    return theirs, mine, apart(ours, ["estimate", "std_error"], expected)


CASES = [
    ("Fit and summary", "statsmodels", summary, 250, 6),
    ("Fit and clustered errors", "statsmodels", partial(clustered, n_levels=4), 250_000, 10),
    ("The same, with 200 levels", "statsmodels", partial(clustered, n_levels=200), 20_000, 6),
    ("Profile intervals", "R's confint", profile, 200, 10),
    ("Profile intervals", "R's confint", profile, 20_000, 30),
    ("Firth: fit, intervals", "firthmodels", lambda *size: firth(*size, False), 20_000, 30),
    ("Firth: fit, intervals, tests", "firthmodels", lambda *size: firth(*size, True), 20_000, 30),
    ("Marginal effects", "statsmodels", margins, 1_000_000, 10),
    ("Marginal effects, with a category", "statsmodels", margins_by_level, 1_000_000, 10),
    ("Effects, 8 classes", "statsmodels", partial(multinomial_margins, n_classes=8), 10_000, 6),
]


def main():
    print("| Work | Rows | Columns | Peer | Peer's time | oddsmith | Speed-up | Apart |")
    print("| --- | ---: | ---: | --- | ---: | ---: | ---: | ---: |")
    for name, peer, race, n, p in CASES:
        with threadpool_limits(1, "blas"):  # its idle threads spin, which CPU time would count
            theirs, mine, gap = race(n, p)
        print(
            f"| {name} | {n:,} | {p} | {peer} | {theirs:.3g} s | {mine:.3g} s "
            f"| {theirs / mine:.1f}x | {gap:.0e} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
