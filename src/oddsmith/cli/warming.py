"""A quick start: no idle threads that spin, and the engine loaded while a large file is parsed."""

import glob
import os
import sys
import threading
from pathlib import Path

_WORTH_A_THREAD = 1 << 24  # bytes
# Their readers import nothing of SciPy's, which two threads cannot safely import at once.
_TABLES = {".csv", ".tsv", ".jsonl", ".parquet"}


def quieten_blas() -> None:
    """To be called before NumPy loads. Its and SciPy's threads would each spin for 0.1 s."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # log2 of the cycles


def load_engine_meanwhile(data: str) -> None:
    if _TABLES.isdisjoint(Path(data).suffixes):
        return
    if sum(map(os.path.getsize, filter(os.path.isfile, glob.glob(data)))) > _WORTH_A_THREAD:
        # The parser needs the interpreter often and briefly, and would wait 5 ms each time.
        sys.setswitchinterval(1e-4)
        threading.Thread(target=_fit_a_few_rows).start()


def _fit_a_few_rows() -> None:
    from oddsmith.fitting.api import fit

    fit("y ~ x", {"x": [0.0, 1.0, 2.0, 3.0], "y": [0, 1, 0, 1]}, method="ml")
