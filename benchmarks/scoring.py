"""Race prediction against scikit-learn, and the scoring of a file against only copying it.

    python -m benchmarks.scoring [arrays] [tables] [files]

Times are wall-clock, the best of many runs, with the two sides taking turns. "Apart" is the
greatest disagreement between them. The files need about 2 GB in the temporary folder.
"""

import copy
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import oddsmith
from benchmarks.timing import best, header, row, shown

METHODS = ["predict_proba", "predict", "decision_function", "predict_log_proba"]
NUMBERS, CATEGORIES = [f"x{j}" for j in range(8)], {"grade": 7, "purpose": 14, "region": 200}
FILE_ROWS = 10_000_000
COPY = """
import sys, polars as pl
source, target = sys.argv[1:]
if source.endswith(".csv"):
    pl.scan_csv(source).sink_csv(target)
else:
    pl.scan_parquet(source).sink_parquet(target)
"""
# Linux counts a parent's memory in its child's peak, so a small parent comes between.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def laid_out(layout, n, p, rng):
    if layout == "sparse":
        entries = rng.random(50 * n), rng.integers(p, size=50 * n, dtype=np.int32)
        return sparse.csr_matrix((*entries, np.arange(0, 50 * n + 1, 50)), (n, p))
    X = rng.standard_normal((n, p), np.float32 if layout == "float32" else np.float64)
    if layout == "pandas":
        return pd.DataFrame(X, columns=[f"x{j}" for j in range(p)])
    return np.asfortranarray(X) if layout == "column-major" else X


def arrays():
    """Both sides hold the same coefficients."""
    header("Input", "Rows", "Columns", "Classes", *METHODS, "Apart")
    cases = [("row-major", n, 50, 2) for n in (1, 100, 10_000, 1_000_000)]
    cases += [(layout, 1_000_000, 50, 2) for layout in ("float32", "column-major")]
    cases += [("pandas", n, 50, 2) for n in (1, 100, 10_000, 1_000_000)]
    cases += [("sparse", n, 80_000, k) for k in (2, 20) for n in (1, 100, 100_000)]
    cases += [("row-major", n, 16, 26) for n in (1, 100, 20_000)]
    cases += [("row-major", 1_000_000, 50, 5), ("float32", 30_000, 384, 20)]
    for layout, n, p, k in cases:
        rng = np.random.default_rng(0)
        ours = oddsmith.LogisticRegression(C=0.1)
        ours.fit(laid_out(layout, 2000, p, rng), rng.integers(k, size=2000))
        theirs = linear_model.LogisticRegression()
        vars(theirs).update({a: copy.copy(x) for a, x in vars(ours).items() if a.endswith("_")})
        X, cells = laid_out(layout, n, p, rng), []
        for method in METHODS:
            mine, peer = getattr(ours, method), getattr(theirs, method)
            fast, slow = best([lambda f=mine, X=X: f(X), lambda f=peer, X=X: f(X)])
            cells.append(f"{shown(fast)}, {slow / fast:.1f}x")
        apart = abs(ours.predict_proba(X) - theirs.predict_proba(X)).max()
        row(layout, f"{n:,}", f"{p:,}", k, *cells, f"{apart:.0e}")


def loans(n, seed=0):
    """Eight numbers, of which one has gaps, and three categories."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(size=n).round(3) for name in NUMBERS}
    latent = columns["x0"] - columns["x1"] + rng.logistic(size=n)
    columns["x0"][rng.random(n) < 0.05] = np.nan
    for name, size in CATEGORIES.items():
        codes = rng.integers(size, size=n)
        columns[name] = pl.Series([f"{name} {k}" for k in range(size)]).gather(codes)
        latent += np.sin(codes) / 2
    return pl.DataFrame(columns | {"y": latent > 1}).fill_nan(None)


def fitted():
    return oddsmith.fit("y ~ .", loans(20_000), missing="impute", C=1.0)


def tables():
    """The peer is a pipeline of the same model. It needs a dict to be made a frame first."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore")
    pipeline = make_pipeline(
        make_column_transformer((numbers, NUMBERS), (levels, list(CATEGORIES))),
        linear_model.LogisticRegression(tol=1e-8, max_iter=1000),
    )
    training, model = loans(20_000).to_pandas(), fitted()
    pipeline.fit(training.drop(columns="y"), training["y"])
    new = loans(1_000_000, seed=1).drop("y")
    one = new.drop_nulls().row(0, named=True)
    cases = [
        ("A dict", one),
        ("A dict with a missing value", one | {"x0": None}),
        ("A dict with an unseen level", one | {"region": "Atlantis"}),
    ]
    for n in (100, 10_000, 1_000_000):
        cases += [(f"pandas, {n:,} rows", new[:n].to_pandas()), (f"Polars, {n:,} rows", new[:n])]
    header("Input", "Pipeline", "oddsmith", "Speed-up", "With 3 reasons", "Apart")
    for name, data in cases:

        def peer(data=data):
            frame = pd.DataFrame([data]) if isinstance(data, dict) else data
            return pipeline.predict_proba(frame)[:, 1]

        works = [lambda d=data: model.predict(d), lambda d=data: model.predict(d, reasons=3), peer]
        fast, explained, slow = best(works)
        apart = abs(model.predict(data)["probability"].to_numpy() - peer()).max()
        row(name, shown(slow), shown(fast), f"{slow / fast:.1f}x", shown(explained), f"{apart:.0e}")


def run(*arguments):
    """The least seconds, CPU seconds and peak megabytes of a whole Python process."""
    results = []
    for _ in range(2):
        start = time.perf_counter()
        command = [sys.executable, "-S", "-c", MEASURE, sys.executable, *arguments]
        usage = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        results.append((time.perf_counter() - start, *map(float, usage.split())))
    return np.min(results, axis=0)


def files():
    """The yardstick is Polars streaming the file into a copy of it."""
    header("File", "Rows", "Options", "Copy", "oddsmith", "Ratio", "CPU ratio", "Peak memory")
    command = Path(sys.executable).with_name("oddsmith")
    with TemporaryDirectory() as folder:
        fitted().save(model := Path(folder, "model.json"))
        for form in ("csv", "parquet"):
            source, target = (Path(folder, f"{name}.{form}") for name in ("new", "scores"))
            for n in (FILE_ROWS // 5, FILE_ROWS):
                parts = [loans(1_000_000, seed).lazy() for seed in range(n // 1_000_000)]
                getattr(pl.concat(parts), f"sink_{form}")(source)
                del parts
                copied, copy_cpu, _ = run("-c", COPY, source, target)
                for options in ([], ["--reasons", "3"]):
                    os.remove(target)
                    took, cpu, peak = run(command, "predict", model, source, "-o", target, *options)
                    ratios = f"{took / copied:.2f}", f"{cpu / copy_cpu:.2f}"
                    cells = shown(copied), shown(took), *ratios, f"{peak:.0f} MB"
                    row(form, f"{n:,}", " ".join(options), *cells)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["arrays", "tables", "files"]:
        {"arrays": arrays, "tables": tables, "files": files}[part]()
