"""One pool of threads for the process, and the rule that BLAS does not compete with it."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from operator import iadd
from typing import Any


def thread_count() -> int:
    """The cores that this process may use. joblib sets OMP_NUM_THREADS in its workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return max(1, min(cores or 1, int(limit))) if limit.isdecimal() else cores or 1


class _Shared:
    """Made anew after a fork, which copies locks but not the threads that hold them."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="oddsmith")
        self.lock = threading.Lock()
        self.fits_running = 0
        self.blas_limit = ExitStack()
        # threadpoolctl lets only the thread that set a limit lift it, so one thread does both.
        self._keeper = ThreadPoolExecutor(1, thread_name_prefix="oddsmith-blas")

    def on_keeper(self, action: Callable[[], object]) -> None:
        try:
            done = self._keeper.submit(action)
        except RuntimeError:  # no new work while the interpreter shuts down
            action()
        else:
            done.result()

    def after_fork(self) -> None:
        self.blas_limit.close()
        _Shared.__init__(self)


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.after_fork)


def ordered_sum[Item](
    function: Callable[[Item], Any], items: Sequence[Item], most_threads: int | None = None
) -> Any:
    """Sum `function`'s tuples in the order of `items`, whichever thread gets to each.

    The calling thread works too, so Ctrl-C is noticed after the item in hand.
    """
    waiting = list(enumerate(items))[::-1]
    finished: dict[int, Any] = {}
    lock = threading.Lock()
    total: Any = None
    added = 0

    def work() -> None:
        nonlocal total, added
        try:
            while True:
                with lock:
                    if not waiting:
                        return
                    place, item = waiting.pop()
                finished[place] = function(item)
                with lock:
                    while added in finished:
                        part = finished.pop(added)
                        total = tuple(map(iadd, total, part, strict=True)) if added else part
                        added += 1
        finally:
            with lock:
                waiting.clear()

    helpers, count = [], min(thread_count(), len(items), most_threads or len(items))
    with suppress(RuntimeError):  # no new threads while the interpreter shuts down
        helpers = [_shared.pool.submit(work) for _ in range(count - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return total


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS's threads spin for a while after each call, which halves the speed of our own.

    The setting is the whole process's, so the last fit to finish restores it.
    """
    shared, blas, is_counted = _shared, _blas(), False
    try:
        with shared.lock:
            shared.fits_running, is_counted = shared.fits_running + 1, True
            if shared.fits_running == 1:
                shared.on_keeper(lambda: shared.blas_limit.enter_context(blas.limit(limits=1)))
        yield
    finally:
        with shared.lock:
            shared.fits_running -= is_counted
            if not shared.fits_running:
                shared.on_keeper(shared.blas_limit.close)
