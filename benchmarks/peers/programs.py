"""Peers that run as programs of their own: R's, and a pandas and statsmodels script."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

from benchmarks import inputs, measure
from benchmarks.cases import CACHE
from benchmarks.peers.penalised import lasso_path

PANDAS_SCRIPT = """
import sys
import pandas as pd
from statsmodels.discrete.discrete_model import Logit
frame = pd.read_csv(sys.argv[1])
y = frame.pop("y")
result = Logit(y, frame.assign(intercept=1.0)).fit(tol=float(sys.argv[2]), disp=False)
print(result.summary(), result.params.tolist(), sep="\\n")
"""


def pandas_script(case, X, y):
    file = inputs.csv_file(case, X, y)

    def fit(tolerance, threads):
        run = measure.program(sys.executable, "-c", PANDAS_SCRIPT, file, str(tolerance))
        estimates = json.loads(run.answer.splitlines()[-1])
        return run._replace(answer=(estimates[:-1], estimates[-1]))

    return fit


def glmnet(case, X, y):
    penalties, wanted = lasso_path(case, X, y)

    def fit(tolerance, threads):
        run = _run_r("glmnet", tolerance, X, y, penalties=penalties)
        path = run.answer.reshape(len(penalties), -1)[wanted]
        return run._replace(answer=(path[:, 1:], path[:, 0]))

    return fit


def polr(case, X, y):
    def fit(tolerance, threads):
        run = _run_r("MASS", tolerance, X, y)
        return run._replace(answer=np.split(run.answer, [X.shape[1]]))

    return fit


def _run_r(package, tolerance, X, y, **vectors):
    """Hand the data to fit.R as files of doubles. It measures the fit alone."""
    if not shutil.which("Rscript"):
        raise FileNotFoundError("R is not installed")
    X = inputs.by_column(X)
    if sparse.issparse(X):
        vectors |= {"values": X.data, "rows": X.indices, "starts": X.indptr}
    else:
        vectors |= {"values": X.ravel(order="F")}
    with TemporaryDirectory(dir=CACHE) as folder:
        for name, vector in (vectors | {"y": y}).items():
            vector.astype(float).tofile(Path(folder, name))
        script = Path(__file__).with_name("fit.R")
        subprocess.run(["Rscript", script, package, str(tolerance)], cwd=folder, check=True)
        result = np.fromfile(Path(folder, "result"))
    return measure.Run(result[3:], *result[:3])
