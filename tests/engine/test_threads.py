import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads the second BLAS before any test counts them)
from threadpoolctl import threadpool_info

from oddsmith.threads import ordered_sum, single_threaded_blas, thread_count


def test_parts_are_added_in_order_whichever_finishes_first():
    def slow_at_first(item):
        time.sleep(0.02 * (item == 0))
        return [item], np.array([item])

    order, total = ordered_sum(slow_at_first, range(20))
    assert (order, total[0]) == (list(range(20)), 190)


def test_an_error_on_any_thread_reaches_the_caller():
    def fail(item):
        time.sleep(0.001)
        return (1 / (item - 7),)

    with pytest.raises(ZeroDivisionError):
        ordered_sum(fail, range(20))


def test_omp_num_threads_keeps_the_work_on_the_calling_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (threads,) = ordered_sum(lambda _: ([threading.current_thread()],), range(8))
    assert (thread_count(), set(threads)) == (1, {threading.current_thread()})


def test_blas_gets_its_threads_back_when_the_last_fit_ends():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    first, second = single_threaded_blas(), single_threaded_blas()
    before = counts()
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        second.__enter__()
        other.submit(first.__exit__, None, None, None).result()
        assert set(counts()) == {1}
        second.__exit__(None, None, None)
        assert counts() == before
