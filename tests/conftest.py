import warnings
from contextlib import contextmanager

import pytest


@contextmanager
def worker_processes():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Port 8787 is already in use")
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
