"""Timing calls in this process, and printing the times as Markdown."""

import time

import numpy as np


def best_of(work, count):
    """The least time of so many runs, and the last one's result."""
    times = []
    for _ in range(count):
        start, answer = time.perf_counter(), work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def best(works, seconds=0.15):
    """Each one's least time. The pause lets BLAS's threads stop spinning."""
    least = [np.inf] * len(works)
    for _ in range(2):
        for side, work in enumerate(works):
            time.sleep(0.12)
            stop, runs = time.perf_counter() + seconds, 0
            while (start := time.perf_counter()) < stop or runs < 2:
                work()
                least[side], runs = min(least[side], time.perf_counter() - start), runs + 1
    return least


def shown(seconds):
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.3g} {unit}"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
