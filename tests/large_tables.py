"""An awkward table, and the check that a fit at scale equals the fit in memory."""

from functools import cache

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

SMALL_LIMIT = "200kB"


@cache
def awkward(n=4000):
    """Sorted by outcome, with gaps, ties, clusters all over, and a level in the last rows only."""
    rng = np.random.default_rng(7)
    x, year = rng.normal(size=n), rng.integers(2005, 2025, n)
    group = rng.choice(["b", "A", "c"], n).astype("U4")
    score = 0.8 * x + 0.05 * (year - 2015) + 0.5 * (group == "c") + rng.logistic(size=n)
    trials = rng.integers(1, 6, n)
    table = pl.DataFrame(
        {
            "y": (score > 0.5).astype(np.int8),
            "grade": np.array(["low", "mid", "high"])[np.digitize(score, [-0.5, 1.2])],
            "x": x,
            "year": year,
            "group": group,
            "spend": np.where(rng.random(n) < 0.8, 0.0, rng.lognormal(size=n)),
            "gappy": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "code": rng.integers(1, 5, n),
            "count": rng.integers(0, 4, n),
            "survey": rng.lognormal(size=n),
            "site": rng.integers(0, 45, n),
            "patient": [f"p{i}" for i in rng.integers(0, n // 3, n)],
            "trials": trials,
            "events": rng.binomial(trials, 1 / (1 + np.exp(-x))),
            "leak": ((score > 0.5) & (rng.random(n) < 0.03)).astype(np.int8),
        }
    ).sort("y", maintain_order=True)
    last = pl.int_range(n) >= n - 300
    return table.with_columns(
        pl.col("gappy").fill_nan(None),
        id=pl.int_range(1, n + 1),
        region=pl.when(last & (pl.col("code") == 1)).then(pl.lit("late")).otherwise("group"),
    )


def assert_tables_agree(got, wanted, tolerance=1e-6):
    assert got.columns == wanted.columns
    for name in wanted.columns:
        if wanted[name].dtype.is_float():
            assert_allclose(got[name], wanted[name], rtol=tolerance, atol=1e-8, err_msg=name)
        else:
            assert got[name].to_list() == wanted[name].to_list()


def assert_same_fit(got, wanted):
    assert got.passes
    assert wanted.passes is None
    assert (got.method, got.n_rows, got.notes) == (wanted.method, wanted.n_rows, wanted.notes)
    assert_allclose(got.log_likelihood, wanted.log_likelihood, rtol=1e-8)
    assert_allclose(got.C or 0, wanted.C or 0, rtol=1e-6)
    assert_tables_agree(got.coefficients(), wanted.coefficients())
    assert_tables_agree(got.odds_ratios(), wanted.odds_ratios())
    ours, theirs = got.state.population, wanted.state.population
    assert_allclose(ours.means, theirs.means, rtol=1e-9, atol=1e-12)
    for name, histogram in theirs.histograms.items():
        assert_allclose(ours.histograms[name].counts, histogram.counts, rtol=1e-9)
