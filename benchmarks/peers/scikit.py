"""scikit-learn and scikit-learn-intelex."""

import os

from benchmarks import inputs
from benchmarks.cases import CV_CS, cv_folds

SETTINGS = {"max_iter": 100_000, "random_state": 0}


def scikit_learn(case, X, y, **options):
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

    if case.task == "cv":
        return _cross_validation(LogisticRegressionCV, X, y, options)
    options |= SETTINGS | {"C": case.C, "l1_ratio": float(case.task == "lasso")}
    if case.task == "categories":
        encoder = _encoder(X)
        return lambda tolerance, threads: _fit(
            LogisticRegression(tol=tolerance, **options), encoder.fit_transform(X), y
        )
    X = inputs.by_column(X) if options["solver"] == "newton-cd" else inputs.by_row(X)
    return lambda tolerance, threads: _fit(LogisticRegression(tol=tolerance, **options), X, y)


def intelex(case, X, y, solver):
    """Its tolerance is on the summed loss, so it is scaled to mean what scikit-learn's does."""
    os.environ["SKLEARNEX_PREVIEW"] = "1"  # without it newton-cg falls back to scikit-learn
    from joblib import parallel_config
    from sklearnex.linear_model import LogisticRegression
    from sklearnex.preview.linear_model import LogisticRegressionCV

    X = inputs.by_row(X)

    def fit(tolerance, threads):
        options = {"C": case.C, "solver": solver, "tol": tolerance, "n_jobs": threads}
        return _fit(LogisticRegression(**options, **SETTINGS), X, y)

    if case.task == "cv":
        parallel_config("sequential")  # folds sent to other processes run plain scikit-learn
        fit = _cross_validation(LogisticRegressionCV, X, y, {"solver": solver})
    return lambda tolerance, threads: fit(tolerance * len(y), threads)


def _fit(model, X, y):
    model.fit(X, y)
    return model.coef_, model.intercept_


def _encoder(frame):
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = list(frame.select_dtypes("number"))
    return make_column_transformer((StandardScaler(), numbers), remainder=OneHotEncoder())


def _cross_validation(estimator, X, y, options):
    options |= SETTINGS | {"Cs": CV_CS, "cv": cv_folds(y), "scoring": "neg_log_loss"}

    def fit(tolerance, threads):
        model = estimator(tol=tolerance, n_jobs=threads, use_legacy_attributes=False, **options)
        paths = model.fit(X, y).coefs_paths_[:, 0, :, 0]
        return paths[..., :-1], paths[..., -1]

    return fit
