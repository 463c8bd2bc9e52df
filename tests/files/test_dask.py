"""Dask frames, and files that a cluster's workers read."""

import gc
import gzip
import socket
import sys
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from files.gathering import outcome

from oddsmith import OddsmithError
from oddsmith.shards import Budget
from oddsmith.tables.files import ColumnType, ReadOptions, columnar, open_table, scheduling

N = 900
TYPES = {"x": ColumnType("number"), "g": ColumnType("text")}


@pytest.fixture(params=["held", "spilled", "cluster"])
def budget(request):
    if request.param == "cluster":
        request.getfixturevalue("client")
    return Budget.of("20kB" if request.param == "spilled" else None)


def partitions(*frames):
    return dd.from_map(
        frames.__getitem__, range(len(frames)), meta=frames[0][:0], enforce_metadata=False
    )


def test_a_dask_frame_is_read_as_the_frame_is(budget):
    rows = np.arange(N)
    data = pd.DataFrame(
        {
            7: np.where(rows < 600, np.nan, rows),
            "code": pd.array([None] * 400 + [2**53 + 1] * 500, "Int64"),
            "grade": pd.Categorical(["hi"] * N, ["lo", "mid", "hi"], ordered=True),
            "word": pd.array(["a", None, "b"] * (N // 3), "string[pyarrow]"),
            "day": ["01/02/2024"] * (N - 1) + ["13/02/2024"],
            "stray": [*map(str, rows[1:]), "oops"],
        },
        index=rows * 2,
    )
    frame = dd.from_pandas(data, npartitions=9)

    def thinned(table):
        return table[(table.index < 200) | (table.index > 700)]

    frame, data = frame.map_partitions(thinned), thinned(data)
    told = outcome(open_table(frame), strict=False, budget=budget)
    assert told == outcome(open_table(data), strict=False)
    assert "row 649 (index 1798) has 'oops'" in told["problems"]["stray"]
    assert isinstance(open_table(frame).to_native(pl.DataFrame({"p": [1]})), pl.DataFrame)


def test_categories_that_dask_does_not_know(budget):
    data = pd.DataFrame({"g": np.repeat(["m", "z", "a"], N), "k": np.repeat([10, 2, 9], N)})
    frame = dd.from_pandas(data, npartitions=4).astype("category")
    told = outcome(open_table(frame), budget=budget)
    assert told == outcome(open_table(data.astype("category")))
    assert told["schema"] == {"g": pl.Enum(["a", "m", "z"]), "k": pl.Enum(["2", "9", "10"])}


def test_ordered_categories_must_settle_their_order(budget):
    def graded(*levels):
        return pd.DataFrame({"g": pd.Categorical([levels[0]] * N, levels, ordered=True)})

    told = outcome(
        open_table(partitions(graded("lo", "hi"), graded("lo", "mid", "hi"))), budget=budget
    )
    assert (told["schema"]["g"], told["ordered"]) == (pl.Enum(["lo", "mid", "hi"]), {"g"})
    unsettled = partitions(graded("lo", "mid"), graded("hi"))
    assert "do not settle the order" in outcome(open_table(unsettled), budget=budget)


def test_a_damaged_file_behind_a_dask_frame(tmp_path, budget):
    for name in ("a", "b"):
        pd.DataFrame({"x": np.arange(N)}).to_parquet(tmp_path / f"{name}.parquet")
    frame = dd.read_parquet(tmp_path)
    (tmp_path / "b.parquet").unlink()
    told = outcome(open_table(frame), budget=budget)
    assert told.startswith("The Dask frame cannot be computed")
    assert "b.parquet" in told


def test_only_the_wanted_columns_are_computed_in_one_round(client):
    def load(index, columns=None):
        assert columns == ["x"]
        return pd.DataFrame({"x": [index + 0.5] * 50})

    meta = pd.DataFrame({"x": [0.5], "other": [1]})[:0]
    parts = open_table(dd.from_map(load, range(3), meta=meta)).read(["x"]).parts
    assert (parts.is_remote, parts.meter.rounds) == (True, 1)
    assert parts.each(lambda part: part.frame["x"].sum()) == [25, 75, 125]


def test_large_partitions_are_split_when_spilled():
    frame = dd.from_pandas(pd.DataFrame({"x": np.arange(4096.0)}), npartitions=2)
    parts = open_table(frame).read(budget=Budget.of("20kB")).parts
    assert parts.each(lambda part: part.frame.height) == [512] * 8
    assert parts.each(lambda part: part.place(1))[5] == "row 2562 (index 2561)"


def test_other_dask_collections_are_refused():
    with pytest.raises(OddsmithError, match="not a Dask Series"):
        open_table(dd.from_pandas(pd.Series([1]), npartitions=1))


def rows_of(batches):
    return [row for batch in batches for row in pl.DataFrame([*batch.frame, batch.problems]).rows()]


def test_batches_of_a_dask_frame(request):
    frame = dd.from_pandas(pd.DataFrame({"x": ["1", "oops", "3"], "g": [1, 2, 3]}), npartitions=2)
    expected = [(1, "1", None), (None, "2", "x is 'oops', not a number"), (3, "3", None)]
    assert rows_of(open_table(frame).batches(TYPES)) == expected
    assert open_table(frame).conformed(TYPES) is None
    request.getfixturevalue("client")
    assert rows_of(open_table(frame).conformed(TYPES).each(lambda batch: batch)) == expected


@pytest.fixture
def messy_files(save):
    rows = "".join(f"{i};yes;ID{i}\n" + "\n" * (i % 3000 == 5) for i in range(1000, 13_000))
    return [
        save("Trial\nx;g;id\n" + rows, "1.csv"),
        save("x;g;id\n", "2.csv"),
        save(gzip.compress(b"id;g;x\n" + b"id9999;YES;2,5\n\n" * 9), "3.csv.gz"),
        save("g,x,id\nno,$5,NA\nno,oops,a\n", "4.csv"),
    ]


@pytest.mark.parametrize("options", [{}, {"missing_values": "oops"}], ids=str)
def test_workers_read_files_as_they_are_read_here(cluster_client, messy_files, options):
    here, there = (
        open_table(messy_files, ReadOptions(**options), s) for s in (None, cluster_client)
    )
    told = outcome(there)
    assert told == outcome(here)
    if options:
        assert told["types"]["id"].spellings == {"ID9999": "id9999"}
    else:
        assert f"line 3 of {messy_files[3]} has 'oops'" in told
    assert rows_of(there.conformed(TYPES).each(lambda b: b)) == rows_of(here.batches(TYPES))
    assert there.notes == here.notes
    assert here.conformed(TYPES) is None


def test_parquet_is_shared_by_row_ranges(cluster_client, tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "_BYTES_A_TASK", 4000)
    monkeypatch.chdir(tmp_path)
    data = pd.DataFrame({"x": np.arange(N), "g": pd.Categorical(["a"] * N, ["z", "a"])})
    data.to_parquet("data.parquet", row_group_size=400)
    reader = open_table("data.parquet", scheduler=cluster_client)
    assert len(reader.read().parts) == 4
    assert outcome(reader) == outcome(open_table("data.parquet"))


def test_workers_name_a_damaged_file(cluster_client, tmp_path, save):
    pl.DataFrame({"x": range(N)}).write_parquet(sound := tmp_path / "a.parquet")
    paths = [sound, save(sound.read_bytes()[:-30], "b.parquet")]
    assert "b.parquet cannot be read" in outcome(open_table(paths, scheduler=cluster_client))


def test_workers_read_libsvm(cluster_client, save):
    paths = [save("1 1:2 3:4\n0 2:1\n", "a.svm"), save("0.5 0:7 4:1\n", "b.svm")]
    read = open_table(paths, scheduler=cluster_client).read()
    assert (read.parts.is_remote, read.n_features, read.first_index) == (True, 5, 0)
    assert read.parts.each(lambda part: (part.label.to_list(), part.matrix.toarray().tolist())) == [
        ([1, 0], [[0, 2, 0, 4, 0], [0, 0, 1, 0, 0]]),
        ([0.5], [[7, 0, 0, 0, 1]]),
    ]


def test_a_client_that_was_opened_is_closed_with_the_shards(cluster_client, save):
    def clients():
        return len(cluster_client.cluster.scheduler.clients)

    before = clients()
    reader = open_table(save("x,y\n1,2\n3,4\n"), scheduler=cluster_client.scheduler.address)
    parts = reader.read().parts.map(lambda part: part.frame.height).keep()
    gc.collect()
    assert parts.each(int) == [2]
    del parts
    for _ in range(200):
        time.sleep(0.01 * (clients() > before))
    assert clients() == before


def test_schedulers_that_cannot_be_used(save, monkeypatch):
    path = save("x,y\n1,2\n")
    monkeypatch.setattr(scheduling, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(OddsmithError, match="No Dask scheduler answers at"):
            open_table(path, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(OddsmithError, match="leave the scheduler out"):
            open_table({"x": [1]}, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(OddsmithError, match=r'pip install "\.\[dask\]"'):
        open_table(path, scheduler="anywhere")
