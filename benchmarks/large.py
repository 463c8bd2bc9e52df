"""Fits on data larger than memory, and on a Dask cluster beside dask-glm.

    python -m benchmarks.large [streaming] [dask]

Streaming writes 4 GB of tables to the temporary folder, and needs as much again for the spill.
"""

import json
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks import generated, measure
from benchmarks.timing import best_of

LIMIT, ROWS_A_FILE, COLUMNS = "64MB", 500_000, 30
GAP = 1e-7
FIT = """
import json, sys, time, oddsmith, oddsmith.fitting.methods
start = time.perf_counter()
fit = oddsmith.fit("y ~ .", sys.argv[1], memory_limit=sys.argv[2])
print(json.dumps([time.perf_counter() - start, fit.passes]))
"""


def table(seed):
    """Numbers, one with gaps, and two categories, one with rare levels."""
    rng, n = np.random.default_rng(seed), ROWS_A_FILE
    x, shares = rng.normal(size=(n, COLUMNS)), 1 / np.arange(1, 51) ** 2
    kind, town = rng.integers(5, size=n), rng.choice(50, n, p=shares / shares.sum())
    score = x @ np.cos(np.arange(COLUMNS)) / 3 + kind / 4 + np.sin(town) + rng.logistic(size=n)
    return pl.DataFrame(x.round(4)).with_columns(
        kind=pl.format("k{}", pl.Series(kind)), town=pl.format("t{}", pl.Series(town)), y=score > 2
    )


def streaming():
    print(f"| Files | Rows | Table | Time | Passes | Peak memory, limit {LIMIT} |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for form in ("parquet", "csv"):
        with TemporaryDirectory() as folder:
            for number in range(30):
                getattr(table(number), f"write_{form}")(Path(folder, f"{number:02}.{form}"))
            for pattern, n_files in (("0[0-2]", 3), ("*", 30)):
                command = sys.executable, "-c", FIT, f"{folder}/{pattern}.{form}", LIMIT
                runs = [measure.program(*command) for _ in range(2)]
                seconds, passes = min(json.loads(run.answer) for run in runs)
                rows = n_files * ROWS_A_FILE
                print(
                    f"| {form} | {rows / 1e6:g}M | {rows * (COLUMNS + 3) * 8 / 1e9:.1f} GB "
                    f"| {seconds:.1f} s | {passes} | {runs[-1].memory / 1e6:.0f} MB |"
                )


def dask_glm_times(X, y, gap_of):
    """Each solver at the loosest of some tolerances that reaches the gap."""
    from dask_glm import algorithms, utils
    from distributed import wait
    from scipy.optimize import fmin_l_bfgs_b

    # It passes an argument that SciPy 1.18 no longer has.
    algorithms.fmin_l_bfgs_b = lambda *given, iprint, **named: fmin_l_bfgs_b(*given, **named)
    wait(X := utils.add_intercept(X).rechunk({1: -1}).persist())
    solvers = {
        "newton": [{"tol": tol} for tol in (1e-1, 1e-2, 1e-3)],
        "lbfgs": [{"tol": tol} for tol in (1e2, 1e1, 1.0, 1e-1)],
        "admm": [{"regularizer": "l2", "lamduh": 0, "max_iter": count} for count in (2, 10)],
    }
    for name, settings in solvers.items():
        for options in settings:
            solver = getattr(algorithms, name)
            seconds, beta = best_of(lambda: np.asarray(solver(X, y, **options)), 1)  # noqa: B023
            if gap_of(beta[:-1], beta[-1]) <= GAP:
                yield min(seconds, best_of(lambda: solver(X, y, **options), 1)[0]), name  # noqa: B023
                break


def traffic(client, work):
    """The rounds that some work takes, and the bytes that come back to the client."""
    from oddsmith.shards.packing import size_of

    sizes, gather = [], client.gather
    client.gather = lambda futures: sizes.append(size_of(results := gather(futures))) or results
    work()
    del client.gather
    return sizes


def cluster_race(X, y, n_workers, gap_of):
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    from oddsmith import LogisticRegression

    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
        X, y = (da.from_array(each, (250_000, *each.shape[1:])).persist() for each in (X, y))
        wait([X, y])
        seconds, model = best_of(lambda: LogisticRegression(C=np.inf).fit(X, y), 5)
        assert gap_of(model.coef_[0], model.intercept_[0]) <= GAP
        sizes = traffic(client, lambda: model.fit(X, y))
        peer = min(dask_glm_times(X, y, gap_of)) if n_workers > 1 else None
    return seconds, sizes, peer


def on_dask():
    from sklearn.linear_model import LogisticRegression

    print("| Rows | 1 worker | 2 workers | dask-glm on 2 | Speed-up | Rounds | Bytes by round |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: | --- |")
    for rows in (1_000_000, 5_000_000):
        X, y = generated.tall(rows, 50, correlation=0.5)

        def loss(coefficients, intercept, X=X, y=y):
            return np.logaddexp(0, (1 - 2 * y) * (X @ coefficients + intercept)).sum()

        exact = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(X, y)
        least = loss(exact.coef_[0], exact.intercept_[0])
        (one, _, _), (two, sizes, (theirs, solver)) = (
            cluster_race(X, y, n, lambda *model, f=loss, least=least: f(*model) / least - 1)
            for n in (1, 2)
        )
        print(
            f"| {rows / 1e6:g}M | {one:.2f} s | {two:.2f} s | {theirs:.2f} s ({solver}) "
            f"| {theirs / two:.1f}x | {len(sizes)} | {' '.join(f'{x:,}' for x in sizes)} |"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["streaming", "dask"]:
        {"streaming": streaming, "dask": on_dask}[part]()
