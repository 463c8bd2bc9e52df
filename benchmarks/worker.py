"""Runs one contender on one case, in a process of its own, and reports each fit as a JSON line."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import measure, objective, ours, peers
from benchmarks.cases import CASES

OURS = "oddsmith"
# Inherited values of these would hold every contender's BLAS to another processor's kernels.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Threads(NamedTuple):
    """The threads that a contender may start, and those of the BLAS under it."""

    own: int
    blas: int


@dataclass(frozen=True)
class Job:
    """Try ``tolerances`` in turn until the objective is within ``target`` of ``best``.

    Without ``best``, fit once in float64 to find it. A ``cpu_limit``, in seconds a fit, makes
    this a search, which runs on one thread so that CPU time ranks peers even on a busy machine.
    A fit that takes over ``repeat_within`` seconds is not repeated. ``one_thread_seconds`` is what
    the search measured.
    """

    case: str
    contender: str
    tolerances: list
    best: list | None
    target: float
    cpu_limit: float = 0.0
    repeat_within: float = float("inf")
    one_thread_seconds: float = 0.0


def run(job):
    """Return the fits that ``job`` made and, if it ended early, why."""
    python = sys.executable if job.contender == OURS else peers.BY_NAME[job.contender].python
    if not os.path.exists(python):
        return [], f"missing: {python}"
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    done = subprocess.run(
        [python, "-m", "benchmarks.worker"],
        input=json.dumps(asdict(job)),
        env=environment | (ONE_THREAD if job.cpu_limit else {}),
        capture_output=True,
        text=True,
    )
    fits = [json.loads(line) for line in done.stdout.splitlines()]
    if done.returncode == 0:
        return fits, None
    if done.returncode == -signal.SIGPROF:
        return fits, f"over {job.cpu_limit:.2g} s"
    reason = (done.stderr.strip().splitlines() or [f"exit code {done.returncode}"])[-1]
    return fits, (reason if reason.startswith("missing") else f"failed: {reason}")[:160]


def _work(job, report):
    case = CASES[job.case]
    X, y = case.load()
    if job.best is None and getattr(X, "dtype", None) == np.float32:
        X = X.astype(float)
    prepare = ours.prepare if job.contender == OURS else peers.BY_NAME[job.contender].prepare
    fit = prepare(case, X, y)
    _warm_up(job, prepare, X, y)
    objectives = {}

    def attempt(tolerance, threads):
        """Fit and report. Return the gap, and the seconds spent, a peer's start-up included."""
        start = time.perf_counter()
        run = measure.call(partial(fit, tolerance, threads.own), job.cpu_limit)
        spent = time.perf_counter() - start
        if (tolerance, threads) not in objectives:
            answer = run.answer() if callable(run.answer) else run.answer
            objectives[tolerance, threads] = objective.evaluate(case, X, y, answer)
        reached = objectives[tolerance, threads]
        report(run._replace(answer=None)._asdict() | {"tolerance": tolerance, "objective": reached})
        if 0 < job.cpu_limit < run.cpu_seconds:  # the timer does not see other programs
            signal.raise_signal(signal.SIGPROF)
        return objective.gap(reached, job.best), spent

    settings, gaps = _thread_settings(job), []
    for tolerance in job.tolerances:
        measure.release_memory()
        gap, spent = attempt(tolerance, settings[0])
        if gap <= job.target:
            break
        gaps.append(gap)
        if tolerance < 1e-6 and len(gaps) > 3 and not gap < 0.99 * gaps[-4]:
            return  # tighter tolerances have stopped helping
    if spent > job.repeat_within:
        return
    for threads, repeats in zip(settings, _repeats(job, spent), strict=True):
        with threadpool_limits(threads.blas, "blas"), threadpool_limits(threads.own, "openmp"):
            for _ in range(repeats):
                attempt(tolerance, threads)


def _thread_settings(job):
    """A peer is raced with each of these, since none is best for all peers on all data."""
    cores = len(os.sched_getaffinity(0))
    if job.cpu_limit:
        return [Threads(1, 1)]
    if job.contender == OURS:
        return [Threads(cores, cores)]
    return [Threads(cores, cores), Threads(1, 1), Threads(cores, 1)]


def _repeats(job, seconds):
    """How often to repeat a fit that took ``seconds``, for each thread setting.

    Slow fits vary little, so they are repeated only if threads seem to have slowed them.
    """
    if job.cpu_limit:
        return [4 if seconds < 0.05 else 0]
    if job.contender == OURS:  # its first fit may have compiled
        return [int(np.clip(0.7 / seconds, 3 if seconds < 1 else 1, 300))]
    count = int(np.clip(0.3 / seconds, 1, 100))
    try_one_thread = seconds < 3 or seconds > 1.2 * job.one_thread_seconds
    return [count * (seconds < 0.5), count * try_one_thread, count * (seconds < 1.5)]


def _warm_up(job, prepare, X, y):
    """Fit a sample, so that imports and compiling count as neither time nor memory."""
    case = CASES[job.case]
    if case.task in ("command", "help") or job.contender.startswith("R "):
        return
    rows = np.union1d(np.arange(0, len(y), 1 + len(y) // 2000), np.unique(y, return_index=True)[1])
    sample = X.iloc[rows] if hasattr(X, "iloc") else X[rows]
    if job.contender != OURS and X.shape[1] > 50:
        sample = sample[:, :50].copy()  # a slow peer has no limit on its time here
    with contextlib.suppress(np.linalg.LinAlgError):  # a sample can be singular
        prepare(case, sample, y[rows])(1e-3, _thread_settings(job)[0].own)


def _main():
    results = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # some peers print
    warnings.simplefilter("ignore")
    try:
        _work(Job(**json.load(sys.stdin)), lambda record: print(json.dumps(record), file=results))
    except (ImportError, FileNotFoundError) as error:
        sys.exit(f"missing: {error}")


if __name__ == "__main__":
    _main()
