"""How near a fit comes to the speed of memory: python -m benchmarks.bandwidth"""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.cases import CASES
from benchmarks.timing import best_of
from oddsmith import LogisticRegression


def read_seconds(X):
    """The least time in which all cores read every byte. NumPy's maximum is vectorised."""
    parts = np.array_split(X.ravel("K").view(np.uint8), len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(len(parts)) as pool:
        return best_of(lambda: list(pool.map(np.max, parts)), 30)[0]


if __name__ == "__main__":
    print("| Work | Size | One read | Bandwidth | The fit | In reads |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name in ("tall", "tall-correlated", "tall-float32", "narrow", "medium"):
        X, y = CASES[name].load()
        time.sleep(0.2)  # lets BLAS's threads stop spinning
        read = read_seconds(X)
        fit = best_of(lambda X=X, y=y: LogisticRegression().fit(X, y), 15)[0]
        print(
            f"| {CASES[name].title} | {X.nbytes / 1e6:.0f} MB | {read * 1e3:.1f} ms "
            f"| {X.nbytes / read / 1e9:.0f} GB/s | {fit * 1e3:.0f} ms | {fit / read:.1f} |"
        )
