"""What goes wrong with many files, a small disk and real worker processes."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from large_tables import SMALL_LIMIT, assert_same_fit, assert_tables_agree, awkward

import oddsmith
from oddsmith import OddsmithError
from oddsmith.solve import Problem

FORMULA = "y ~ x + year + region"


@pytest.fixture
def files(tmp_path):
    """Each with its own order of columns and type of integer. One is empty, two have one class."""
    table = awkward().select("y", "x", "year", "region")
    parts = [
        table[:1500],
        table[:0],
        table[1500:3000].select("region", "x", pl.col("year", "y").cast(pl.Int16)),
        table[3000:].select(pl.col("year").cast(pl.UInt32), "y", "region", "x"),
    ]
    for number, part in enumerate(parts):
        part.write_parquet(tmp_path / f"part-{number}.parquet")
    return sorted(tmp_path.iterdir())


@pytest.fixture(params=["streamed", "cluster"])
def where(request):
    if request.param == "streamed":
        return {"memory_limit": "100kB"}
    return {"scheduler": request.getfixturevalue("cluster_client").scheduler.address}


@contextmanager
def in_mid_fit(action):
    """Act once, after the solver's first pass over all the rows."""
    evaluate, pending = Problem.evaluate, [action]

    def interrupted(self, *arguments):
        point = evaluate(self, *arguments)
        while pending and not self.source.is_held:
            pending.pop()()
        return point

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Problem, "evaluate", interrupted)
        yield
    assert not pending


def kill_a_worker(client):
    holder = max(has := client.has_what(), key=lambda worker: len(has[worker]))
    os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)


def test_uneven_files(files, where):
    assert_same_fit(oddsmith.fit(FORMULA, files, **where), oddsmith.fit(FORMULA, awkward()))


def test_a_damaged_file_is_named(files, where):
    files[2].write_bytes(files[2].read_bytes()[:-200])
    with pytest.raises(OddsmithError, match=r"part-2\.parquet.*damaged"):
        oddsmith.fit(FORMULA, files, **where)


def test_a_damaged_file_behind_a_frame(files, client):
    files[2].write_bytes(files[0].read_bytes()[:-200])
    with pytest.raises(OddsmithError, match=r"part-2\.parquet.*damaged"):
        oddsmith.fit(FORMULA, dd.read_parquet([str(files[0]), str(files[2])]))
    with pytest.raises(OddsmithError, match="give their paths instead"):
        oddsmith.fit(FORMULA, pl.scan_parquet([files[0], files[2]]))


def test_a_file_that_changes_between_passes_is_named(files, where):
    change = in_mid_fit(lambda: pl.read_parquet(files[3])[1:].write_parquet(files[3]))
    with change, pytest.raises(OddsmithError, match=r"part-3\.parquet.*changed"):
        oddsmith.fit(FORMULA, files, **where)


def test_empty_partitions_and_lazy_predictions(client):
    frame = awkward().to_pandas()
    spread = dd.from_pandas(frame, npartitions=8)
    got = oddsmith.fit(FORMULA, spread[~spread["id"].between(400, 1700)], cluster="site")
    kept = pl.from_pandas(frame[~frame["id"].between(400, 1700)])
    assert_same_fit(got, wanted := oddsmith.fit(FORMULA, kept, cluster="site"))
    scores = got.predict(spread)
    assert dask.is_dask_collection(scores)
    expected = wanted.predict(frame)["probability"]
    np.testing.assert_allclose(scores["probability"].compute(), expected, rtol=1e-6)


def test_dasks_local_scheduler_serves_without_a_client():
    spread, wanted = dd.from_pandas(awkward().to_pandas(), 5), oddsmith.fit(FORMULA, awkward())
    assert_tables_agree(oddsmith.fit(FORMULA, spread).coefficients(), wanted.coefficients())
    assert_same_fit(oddsmith.fit(FORMULA, spread, memory_limit="50kB"), wanted)


def test_a_closed_client_is_explained(cluster_client):
    from distributed import Client

    with Client(cluster_client.scheduler.address):
        fit = oddsmith.fit(FORMULA, dd.from_pandas(awkward().to_pandas(), 2))
    assert "year" in str(fit.summary())
    with pytest.raises(OddsmithError, match="now closed"):
        fit.marginal_effects()


def test_a_killed_worker_changes_nothing(client):
    spread = dd.from_pandas(awkward().to_pandas(), npartitions=6)
    with in_mid_fit(lambda: kill_a_worker(client)):
        got = oddsmith.fit(FORMULA, spread, cluster="patient")
    assert_same_fit(got, oddsmith.fit(FORMULA, awkward(), cluster="patient"))
    client.wait_for_workers(2, timeout=40)


def test_a_partition_that_is_read_again_must_be_the_same(client, files):
    def change_and_kill():
        for path in files:
            pl.read_parquet(path).with_columns(-pl.col("x")).write_parquet(path)
        kill_a_worker(client)

    def read(path):
        return pd.read_parquet(path)[["y", "x"]].astype(float)

    spread = dd.from_map(read, [files[0], *files[2:]])
    with in_mid_fit(change_and_kill), pytest.raises(OddsmithError, match="had changed"):
        oddsmith.fit("y ~ x", spread)
    client.wait_for_workers(2, timeout=40)


def test_only_sums_come_back_from_the_workers(client, monkeypatch):
    from oddsmith.shards.packing import size_of

    def partition(seed, n):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("x")
        return frame.assign(y=rng.integers(0, 2, n), g=rng.integers(0, 50, n))

    def received(n_rows):
        spread, sizes, gather = dd.from_map(partition, range(4), n=n_rows // 4), [], client.gather
        with monkeypatch.context() as patch:
            patch.setattr(client, "gather", lambda x: sizes.append(size_of(y := gather(x))) or y)
            assert oddsmith.fit("y ~ .", spread, cluster="g").passes
        return sum(sizes)

    assert received(500_000) < 1.1 * received(50_000) < 2.5e6


def test_a_full_disk_is_explained(files):
    """A limit on the size of files stands in for the disk's."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))
    try:
        with pytest.raises(OddsmithError) as error:
            oddsmith.fit(FORMULA, files, memory_limit="100kB")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert tempfile.gettempdir() in str(error.value)
    assert "TMPDIR" in str(error.value)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_on_disk(files, tmp_path, ending):
    (folder := tmp_path / "spill").mkdir()
    script = f"""
import os, sys, oddsmith
from oddsmith.solve import Problem
Problem.evaluate = lambda *_: os.kill(os.getpid(), {int(ending)})
oddsmith.fit({FORMULA!r}, sys.argv[1:], memory_limit="100kB")
"""
    environment = os.environ | {"TMPDIR": str(folder)}
    done = subprocess.run(
        [sys.executable, "-c", script, *files], env=environment, capture_output=True
    )
    assert done.returncode == -ending
    assert not list(folder.iterdir())


def test_a_usual_fit_takes_eight_passes_at_most(tmp_path):
    rng, n = np.random.default_rng(0), 300_000
    table = pl.DataFrame(rng.normal(size=(n, 8))).with_columns(
        group=rng.choice(list("abcde"), n, p=[0.5, 0.3, 0.15, 0.0495, 0.0005])
    )
    table.with_columns(y=pl.col("column_0") + rng.logistic(size=n) > 2).write_csv(
        tmp_path / "t.csv"
    )
    assert 3 < oddsmith.fit("y ~ .", tmp_path / "t.csv", memory_limit="5MB").passes <= 8


def test_a_design_that_outgrows_its_table_is_streamed():
    table, formula = awkward().select("y", "x", "survey"), "y ~ spline(x, 6) * spline(survey, 3)"
    got = oddsmith.fit(formula, table, memory_limit=SMALL_LIMIT)
    assert table.estimated_size() < 100_000
    assert_same_fit(got, oddsmith.fit(formula, table))


def test_libsvm_files_stream(tmp_path):
    rng = np.random.default_rng(0)
    words = np.sort((rng.random((2000, 8)) ** 3 * 3000).astype(int) * 8 + np.arange(1, 9))
    lines = (f"{row[0] % 3 > 0:d} " + " ".join(f"{word}:1" for word in row) for row in words)
    (path := tmp_path / "words.svm").write_text("\n".join(lines))
    got, wanted = (oddsmith.fit("label ~ .", path, C=0.01, memory_limit=x) for x in ("100kB", None))
    assert got.passes
    np.testing.assert_allclose(got.predict(path)[:, 0], wanted.predict(path)[:, 0], atol=1e-6)
