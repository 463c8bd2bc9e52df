"""oddsmith's entry for each task, with default settings and the data as the case gives it."""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks import inputs, measure
from benchmarks.cases import CV_CS, cv_folds, path_Cs

COMMAND = str(Path(sys.executable).with_name("oddsmith"))


def prepare(case, X, y):
    """Like a peer's, but the tolerance and the number of threads are ignored."""
    fit = ENTRIES[case.task](case, X, y)
    return lambda tolerance, threads: fit()


def _penalised(case, X, y):
    from oddsmith import LogisticRegression

    def fit():
        model = LogisticRegression(C=case.C, l1_ratio=float(case.task == "lasso")).fit(X, y)
        return model.coef_, model.intercept_

    return fit


def _path(case, X, y):
    from oddsmith import logistic_path

    Cs = path_Cs(X, y)

    def fit():
        path = logistic_path(X, y, Cs=Cs)
        return path.coefs, path.intercepts

    return fit


def _cv(case, X, y):
    from oddsmith import LogisticRegressionCV

    folds = cv_folds(y)

    def fit():
        model = LogisticRegressionCV(Cs=CV_CS, cv=folds, use_legacy_attributes=False).fit(X, y)
        paths = model.coefs_paths_[:, 0, :, 0]
        return paths[..., :-1], paths[..., -1]

    return fit


def _ordinal(case, X, y):
    from oddsmith import OrdinalLogisticRegression

    order = np.unique(y).tolist()

    def fit():
        model = OrdinalLogisticRegression(order=order).fit(X, y)
        return model.coef_, model.thresholds_

    return fit


def _firth(case, X, y):
    from oddsmith import FirthLogisticRegression

    def fit():
        model = FirthLogisticRegression().fit(X, y)
        return model.coef_, model.intercept_

    return fit


def _table(case, X, y):
    from oddsmith import fit as fit_table

    frame = inputs.frame(X).assign(y=y)

    def fit():
        estimates = fit_table("y ~ .", frame).coefficients()["estimate"].to_numpy()
        return estimates[1:], estimates[0]

    return fit


def _categories(case, X, y):
    from oddsmith import fit as fit_table

    frame, formula = X.assign(y=y), "y ~ " + " + ".join(X.columns)

    def fit():
        table = fit_table(formula, frame, method="ridge", C=case.C).coefficients()
        return lambda: _as_encoded(table.set_index("term")["estimate"], X)

    return fit


def _as_encoded(estimates, frame):
    """Estimates by term, in the columns and units of ``objective.encode``."""
    numbers = frame.select_dtypes("number")
    slopes = estimates[numbers.columns]
    levels = [
        f"{column}[{level}]"
        for column in frame.columns.drop(numbers.columns)
        for level in sorted(frame[column].unique())
    ]
    coef = np.r_[slopes * numbers.std(ddof=0), estimates[levels]]
    return coef, estimates["Intercept"] + slopes @ numbers.mean()


def _command(case, X, y):
    file = inputs.csv_file(case, X, y)

    def fit():
        run = measure.program(COMMAND, "fit", file, "y ~ .", "--format", "json")
        estimates = [row["estimate"] for row in json.loads(run.answer)["coefficients"]]
        return run._replace(answer=(estimates[1:], estimates[0]))

    return fit


def _help(case, X, y):
    return lambda: measure.program(COMMAND, "--help")


ENTRIES = {
    "ridge": _penalised,
    "lasso": _penalised,
    "path": _path,
    "cv": _cv,
    "ordinal": _ordinal,
    "firth": _firth,
    "categories": _categories,
    "table": _table,
    "command": _command,
    "help": _help,
}
