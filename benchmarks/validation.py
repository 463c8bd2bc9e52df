"""Race `validate()` against rms's, on 200 bootstrap resamples.

    python benchmarks/validation.py

It needs R with rms (Debian's r-cran-rms). Each side times the validation alone, after its fit.
Times are CPU seconds over all threads, the best of a few runs. The two draw different resamples,
so their corrected calibration slopes, which are printed, agree only to about 0.03 on small tables.
"""

import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import oddsmith

RMS = """
suppressMessages(library(rms))
given <- commandArgs(TRUE)
fit <- lrm(y ~ ., read.csv(given[1]), x = TRUE, y = TRUE)
times <- replicate(as.integer(given[2]), sum(system.time(result <<- validate(fit, B = 200))[1:2]))
cat("\n", min(times), result["Slope", "index.corrected"])
"""


def generated(n, p, n_classes=2):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    latent = x @ rng.normal(size=p) / np.sqrt(p) + rng.logistic(size=n)
    cuts = np.quantile(latent, np.arange(1, n_classes) / n_classes)
    return pl.DataFrame(x).with_columns(y=np.searchsorted(cuts, latent))


def cases():
    """Name, table and number of runs."""
    births = pl.read_csv(Path(__file__).parents[1] / "examples" / "birthwt.csv")
    births = births.select("age", "lwt", "race", "smoke", "ptl", "ht", "ui", "ftv", y="low")
    yield "birthwt", births.to_dummies("race", drop_first=True), 5
    yield "binary", generated(2_000, 10), 3
    yield "binary", generated(20_000, 30), 1
    yield "ordinal, 4 classes", generated(300, 6, 4), 3
    yield "ordinal, 5 classes", generated(2_000, 10, 5), 3


def ours(table, runs):
    fit = oddsmith.fit("y ~ .", table, order=table["y"].unique().sort().to_list())
    times = []
    for _ in range(runs + 1):  # the first pays for imports
        start = time.process_time()
        result = fit.validate(200)
        times.append(time.process_time() - start)
    return min(times), result.corrected["calibration_slope"]


def rms(table, runs):
    with TemporaryDirectory() as folder:
        table.write_csv(data := Path(folder, "data.csv"))
        (script := Path(folder, "validate.R")).write_text(RMS)
        output = subprocess.check_output(["Rscript", script, data, str(runs)], text=True)
    return tuple(map(float, output.split()[-2:]))


def main():
    print("| Case | Rows | Columns | rms | oddsmith | Speed-up | Corrected slopes |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | --- |")
    for name, table, runs in cases():
        (theirs, their_slope), (mine, my_slope) = rms(table, runs), ours(table, runs)
        print(
            f"| {name} | {table.height:,} | {table.width - 1} | {theirs:.2f} s | {mine:.3f} s "
            f"| {theirs / mine:.1f}x | {their_slope:.3f}, {my_slope:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
