"""Time and peak memory of a call or of a program. Linux only: memory is read from /proc."""

import ctypes
import gc
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Run(NamedTuple):
    """One fit: its answer, wall and CPU seconds, and peak extra memory in bytes."""

    answer: Any
    seconds: float
    cpu_seconds: float
    memory: int


def call(function, cpu_limit=0.0):
    """Measure ``function()``, unless it returns its own Run. Past ``cpu_limit`` the process dies.

    The timer's signal has no handler, so it also stops native code.
    """
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _peak_memory()
    signal.setitimer(signal.ITIMER_PROF, cpu_limit)
    cpu, start = time.thread_time(), time.perf_counter()
    try:
        answer = function()
        seconds, cpu = time.perf_counter() - start, time.thread_time() - cpu
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if isinstance(answer, Run):
        return answer
    return Run(answer, seconds, cpu, _peak_memory() - before)


def release_memory():
    """Hand freed memory back to the system, so that reusing it counts as extra."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


# A child's peak memory starts at its parent's size, so a small process launches the program.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([done.stdout, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024]))
sys.exit(done.returncode)
"""


def program(*command):
    """Measure a whole program, start-up included. The answer is its standard output."""
    return Run(*json.loads(subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command])))


def _peak_memory():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
