import os
import sys
from contextlib import contextmanager

import pytest

# Idle threads that spin would take the cores from the other workers.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture
def onnxruntime():
    if sys.version_info >= (3, 15):
        return pytest.importorskip("onnxruntime", reason="onnxruntime has no build for this Python")
    import onnxruntime

    return onnxruntime


@contextmanager
def worker_processes():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="session")
def cluster_client():
    with worker_processes() as client:
        yield client


@pytest.fixture
def client(cluster_client):
    """Two worker processes on loopback, as Dask's current client for one test."""
    with cluster_client.as_current():
        yield cluster_client
