"""Solvers built for penalised fits. All but liblinear penalise the mean loss, by 1 / (C * rows)."""

import numpy as np
from scipy import sparse

from benchmarks import inputs
from benchmarks.cases import path_Cs


def lasso_path(case, X, y):
    """Penalties for a path solver, and which of its fits are wanted.

    One fit gets a short path that leads up to it, as these solvers' manuals advise.
    """
    Cs = path_Cs(X, y)
    if case.task == "path":
        return 1 / (Cs * len(y)), slice(None)
    return 1 / (np.geomspace(Cs[0], case.C, 5) * len(y)), slice(-1, None)


def skglm(case, X, y):
    from skglm import SparseLogisticRegression

    X, Cs = inputs.by_column(X), path_Cs(X, y) if case.task == "path" else [case.C]

    def fit(tolerance, threads):
        model = SparseLogisticRegression(tol=tolerance, max_iter=1000, warm_start=True)
        coefs, intercepts = [], []
        for C in Cs:
            model.alpha = 1 / (C * len(y))
            coefs.append(model.fit(X, y).coef_.copy())
            intercepts.append(model.intercept_)
        return coefs, intercepts

    return fit


def adelie(case, X, y):
    import adelie

    penalties, wanted = lasso_path(case, X, y)
    X, y = inputs.by_column(X), y.astype(float)
    matrix = adelie.matrix.sparse if sparse.issparse(X) else adelie.matrix.dense

    def fit(tolerance, threads):
        state = adelie.grpnet(
            matrix(X, n_threads=threads),
            adelie.glm.binomial(y),
            lmda_path=penalties,
            tol=tolerance,
            irls_tol=tolerance,
            early_exit=False,
            n_threads=threads,
            progress_bar=False,
        )
        return lambda: (state.betas[wanted].toarray(), state.intercepts[wanted])

    return fit


def cyanure(case, X, y, solver):
    from cyanure.estimators import LogisticRegression

    X, penalty = inputs.by_row(X), "l1" if case.task == "lasso" else "l2"
    options = {"lambda_1": 1 / (case.C * len(y)), "solver": solver, "max_iter": 5000}

    def fit(tolerance, threads):
        model = LogisticRegression(penalty, tol=tolerance, n_threads=threads, **options).fit(X, y)
        return model.coef_.T, model.intercept_

    return fit


def liblinear(case, X, y):
    """The authors' own package: unlike scikit-learn's copy, it can leave the intercept free."""
    from liblinear.liblinearutil import train

    X, signs = sparse.csr_matrix(X, dtype=float), 2.0 * y - 1
    options = f"-s {6 if case.task == 'lasso' else 0} -c {case.C} -B 1 -R -q"

    def fit(tolerance, threads):
        model = train(signs, X, f"{options} -e {tolerance}")
        weights = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,)) * model.get_labels()[0]
        return weights[:-1], weights[-1]

    return fit
