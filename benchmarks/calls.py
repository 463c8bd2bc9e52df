"""Calls whose time is mostly Python's own, beside their peers: python -m benchmarks.calls"""

import warnings

import numpy as np
import polars as pl
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import oddsmith
from benchmarks import generated, inputs
from benchmarks.timing import best, shown


def races():
    X, y = generated.tall(300, 8)
    wide, labels = generated.wide(200, 5000)
    table, wide_frame = inputs.frame(X).assign(y=y), inputs.frame(wide)
    wide_table = wide_frame.assign(y=labels)
    wide_polars = pl.from_pandas(wide_table)
    return {
        ("Firth, 300 x 8, with profile intervals and tests", "firthmodels"): (
            lambda: oddsmith.fit("y ~ .", table, method="firth").odds_ratios(),
            lambda: FirthLogisticRegression().fit(X, y).lrt().conf_int(method="pl"),
        ),
        ("The Firth estimator, 300 x 8", "firthmodels"): (
            lambda: oddsmith.FirthLogisticRegression().fit(X, y),
            lambda: FirthLogisticRegression().fit(X, y),
        ),
        ("An estimator and its `inference`, 300 x 8", "statsmodels, on arrays"): (
            lambda: oddsmith.LogisticRegression(C=np.inf).fit(X, y).inference(X, y).coefficients(),
            lambda: sm.Logit(y, sm.add_constant(X)).fit(disp=0).conf_int(),
        ),
        ("A ridge `fit` on a 200 x 5,000 frame", "scikit-learn lbfgs"): (
            lambda: oddsmith.fit("y ~ .", wide_table, C=1.0),
            lambda: LogisticRegression(tol=1e-6).fit(scale(wide_frame), labels),
        ),
        ("The same, in Polars", "scikit-learn lbfgs"): (
            lambda: oddsmith.fit("y ~ .", wide_polars, C=1.0),
            lambda: LogisticRegression(tol=1e-6).fit(scale(wide_polars.drop("y")), labels),
        ),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Work | oddsmith | Peer | Its time | Speed-up |\n| --- | --: | --- | --: | --: |")
    for (work, peer), sides in races().items():
        ours, theirs = best(sides, seconds=0.5)
        print(f"| {work} | {shown(ours)} | {peer} | {shown(theirs)} | {theirs / ours:.2f}x |")
