"""glum, statsmodels and firthmodels."""

import numpy as np

from benchmarks import inputs
from benchmarks.cases import CV_CS, cv_folds

GLUM_SETTINGS = {"family": "binomial", "max_iter": 10_000, "robust": False}


def glum(case, X, y, solver):
    from glum import GeneralizedLinearRegressor

    if case.task == "cv":
        return _glum_cross_validation(inputs.by_column(X), y)
    if case.task != "categories":
        X = inputs.frame(X) if case.task == "table" else inputs.by_column(X)
    options = {"alpha": 1 / (case.C * len(y)), "l1_ratio": float(case.task == "lasso")}

    def fit(tolerance, threads):
        data = _scaled_and_categorical(X) if case.task == "categories" else X
        model = GeneralizedLinearRegressor(
            solver=solver, gradient_tol=tolerance, **options, **GLUM_SETTINGS
        ).fit(data, y, store_covariance_matrix=case.task == "table")
        return model.coef_, model.intercept_

    return fit


def _scaled_and_categorical(frame):
    numbers = frame.select_dtypes("number")
    levels = frame.drop(columns=numbers.columns).astype("category")
    return ((numbers - numbers.mean()) / numbers.std(ddof=0)).join(levels)


def _glum_cross_validation(X, y):
    from glum import GeneralizedLinearRegressorCV

    folds = cv_folds(y)
    alphas = 1 / (CV_CS * len(folds[0][0]))

    def fit(tolerance, threads):
        model = GeneralizedLinearRegressorCV(
            alphas=alphas, cv=folds, gradient_tol=tolerance, **GLUM_SETTINGS
        ).fit(X, y)
        return model.coef_path_[:, 0], model.intercept_path_.reshape(len(folds), -1)

    return fit


def logit(case, X, y, solver):
    """statsmodels fits no penalty here: on tall data its answer is within the gap all the same."""
    from statsmodels.discrete.discrete_model import Logit

    design, wants_errors = np.c_[X, np.ones(len(y))], case.task == "table"
    design = inputs.frame(design) if wants_errors else design

    def fit(tolerance, threads):
        result = Logit(y, design, check_rank=False).fit(
            skip_hessian=not wants_errors, **_statsmodels_options(solver, tolerance)
        )
        estimates = np.asarray(result.params)
        return estimates[:-1], estimates[-1]

    return fit


def ordered_model(case, X, y, solver):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    def fit(tolerance, threads):
        model = OrderedModel(y, X, distr="logit")
        estimates = model.fit(skip_hessian=True, **_statsmodels_options(solver, tolerance)).params
        return estimates[: X.shape[1]], model.transform_threshold_params(estimates)[1:-1]

    return fit


def _statsmodels_options(solver, tolerance):
    stopping = {
        "newton": {"tol": tolerance},
        "bfgs": {"gtol": tolerance},
        "lbfgs": {"pgtol": tolerance, "factr": 10},
    }
    return {"method": solver, "maxiter": 1000, "disp": False, **stopping[solver]}


def firthmodels(case, X, y):
    from firthmodels import FirthLogisticRegression

    def fit(tolerance, threads):
        model = FirthLogisticRegression(gtol=tolerance, xtol=tolerance).fit(X, y)
        return model.coef_, model.intercept_

    return fit
