"""Threads, forks, workers, signals, terminals and installs."""

import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from estimators.plain import FAMILIES, LAYOUTS, draw, estimator, parameters
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

import oddsmith
from oddsmith import FirthLogisticRegression, LogisticRegression, LogisticRegressionCV
from oddsmith.progress import share_of_digits

PATIENCE = 600  # seconds, for a busy machine that must also compile
PREAMBLE = """
import os, pickle, signal, sys, threading, time
import numpy as np
from estimators.plain import *
import oddsmith
"""

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and a terminal")


def start(script, *first_on_path, environment=None, **streams):
    path = os.pathsep.join(map(str, [*first_on_path, *sys.path]))
    return subprocess.Popen(
        [sys.executable, "-c", PREAMBLE + dedent(script)],
        env=os.environ | {"PYTHONPATH": path} | (environment or {}),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    assert not errors
    return output


@pytest.fixture(scope="module")
def jobs():
    """Fits that are large enough to be shared out among threads."""
    found = [(estimator(family), *draw(family, 120_000, 8)) for family in FAMILIES]
    X, y = draw("binary", 120_000, 8)
    return [
        *found,
        (LogisticRegression(C=0.001, l1_ratio=1), LAYOUTS["F"](X), y),
        (LogisticRegression(), LAYOUTS["sparse"](X), y),
        (LogisticRegression(), *draw("multinomial", 600, 1500)),
        (LogisticRegressionCV(Cs=2, cv=2), X, y),
        (FirthLogisticRegression(), X, y),
    ]


def fitted(job):
    model, X, y = job
    return parameters(type(model)(**model.get_params()).fit(X, y))


@pytest.fixture(scope="module")
def alone(jobs):
    return np.concatenate([fitted(job) for job in jobs])


@pytest.mark.parametrize("threads", ["1", "2", "64"])
def test_the_number_of_threads_changes_no_bit(jobs, alone, monkeypatch, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert_array_equal(np.concatenate([fitted(job) for job in jobs]), alone)


def test_several_python_threads_fit_at_once(jobs, alone):
    before = threadpool_info()
    with ThreadPoolExecutor(6) as pool:
        assert_array_equal(np.concatenate(list(pool.map(fitted, jobs * 2))), np.tile(alone, 2))
    assert threadpool_info() == before


def test_several_python_threads_predict_with_one_model(jobs):
    _, X, y = jobs[1]
    model = LogisticRegression().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict_proba, np.split(X, 4)))
    assert_allclose(np.concatenate(parts), model.predict_proba(X), rtol=1e-12)


def test_joblib_workers_and_another_process_get_the_same_bits(alone):
    script = """
        from joblib import Parallel, delayed
        X, y = draw("binary", 120_000, 8)  # joblib hands these over as read-only memory maps
        models = Parallel(2)(delayed(estimator("binary").fit)(X, y) for _ in range(2))
        pickle.dump([parameters(model) for model in models], sys.stdout.buffer)
    """
    assert_array_equal(pickle.loads(finish(start(script))), [alone[:9]] * 2)


@posix_only
def test_a_child_forked_in_the_middle_of_a_fit_can_fit():
    script = """
        X, y = draw("binary", 120_000, 8)
        expected, done = parameters(estimator("binary").fit(X, y)), threading.Event()

        def keep_fitting():
            while not done.is_set():
                estimator("binary").fit(X, y)

        threading.Thread(target=keep_fitting).start()
        for _ in range(30):
            if os.fork() == 0:
                signal.alarm(60)  # ends a child that waits for a lock
                os._exit(int((parameters(estimator("binary").fit(X, y)) != expected).any()))
            if status := os.wait()[1]:
                break
        done.set()
        print(status)
    """
    quiet = {"PYTHONWARNINGS": "ignore::DeprecationWarning"}  # Python warns of such forks
    assert finish(start(script, environment=quiet)) == b"0\n"


@posix_only
def test_ctrl_c_stops_a_long_fit_and_the_next_one_works():
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X, y = draw("multinomial", 200_000, 20)
        model = LogisticRegressionCV(Cs=2, cv=2).fit(X, y)
        before = parameters(model)
        model.set_params(Cs=20_000, cv=10, tol=0)  # hours of work
        threading.Timer(0.5, print, ["working"], {"flush": True}).start()
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            assert (parameters(model) == before).all() and len(model.Cs_) == 2
            model.set_params(Cs=2, cv=2, tol=1e-4).fit(X, y)
            print((parameters(model) == before).all())
    """
    process = start(script)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert finish(process).strip() == b"True"


def test_an_install_with_nowhere_to_cache_kernels(tmp_path):
    package = tmp_path / "oddsmith"
    shutil.copytree(Path(oddsmith.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # Permissions would not stop root. A file in the place of each cache folder stops anyone.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = """
        model = estimator("binary").fit(*draw("binary"))
        pickle.dump((oddsmith.__file__, parameters(model)), sys.stdout.buffer)
    """
    used, found = pickle.loads(finish(start(script, tmp_path, environment=environment)))
    assert Path(used).parent == package
    assert not list(tmp_path.rglob("*.nb?"))
    assert_allclose(found, parameters(estimator("binary").fit(*draw("binary"))), rtol=1e-10)


@posix_only
def test_progress_is_drawn_on_a_terminal_when_asked_for():
    script = """
        X, y = draw("binary")
        LogisticRegression().fit(X, y)
        print("quiet", file=sys.stderr)
        LogisticRegression(verbose=1, tol=0).fit(X, y)
        LogisticRegressionCV(verbose=1).fit(X, y)
        oddsmith.logistic_path(X, y, verbose=1)
    """
    screen, terminal = os.openpty()
    process = start(script, environment={"TERM": "xterm", "COLUMNS": "80"}, stderr=terminal)
    os.close(terminal)
    drawn = b""
    with suppress(OSError):  # Linux's way of saying that the other end has closed
        while chunk := os.read(screen, 4096):
            drawn += chunk
    os.close(screen)
    assert finish(process) == b""
    text = re.sub(r"\x1b\[[?\d;]*\w", "", drawn.decode())
    first, *bars = [line.rpartition("\r")[2] for line in text.strip().split("\r\n")]
    assert first == "quiet"
    labels = [re.fullmatch(r"(.*) \S+ 100% \d:\d\d:\d\d", bar)[1] for bar in bars]
    assert labels == ["Fitting", "Cross-validating", "Refitting", "Fitting the path"]


def test_nothing_is_drawn_elsewhere(capfd):
    LogisticRegressionCV(verbose=1).fit(*draw("binary"))
    assert capfd.readouterr() == ("", "")


def test_any_estimate_of_the_gap_gives_a_share():
    shares = [share_of_digits(gap) for gap in (np.nan, np.inf, 5.0, 1e-3, 1e-30, 0.0, -1e-17)]
    assert shares == pytest.approx([0, 0, 0, 1 / 3, 0.99, 0.99, 0.99])
