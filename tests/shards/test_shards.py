import gc
import os
from pathlib import Path

import dask
import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget, Least, Most, from_dask, spool
from oddsmith.shards.budget import available_memory

PIECES = [np.arange(start, start + 500.0) for start in range(0, 10_000, 500)]


@pytest.fixture(params=["held", "spilled", "local dask", "remote"])
def shards(request):
    if request.param == "remote":
        request.getfixturevalue("client")
    budget = Budget.of("1GB" if request.param == "held" else "2kB")
    if request.param in ("held", "spilled"):
        made = spool(iter(PIECES), budget)
    else:
        made = from_dask([dask.delayed(np.copy)(piece) for piece in PIECES], budget, len)
    assert (made.is_held, made.is_remote) == (request.param == "held", request.param == "remote")
    return made


def test_sums_maps_and_order(shards):
    shifted = shards.map(np.add, range(20)).keep().map(np.negative)
    for _ in range(2):  # the second visit finds the shards stored
        total, least, most = shifted.sum(lambda x: (x.sum(), Least(x.min()), Most(x.max())))
        assert (total, least.value, most.value) == (-9999 * 5000 - 500 * 190, -10018, 0)
        assert shifted.each(lambda x: -x[0]) == [501 * i for i in range(20)]


def test_regrouping_brings_equal_keys_together(shards):
    groups = shards.regroup(lambda x: [x[x % 3 == j] for j in range(3)], 3).map(np.concatenate)
    assert groups.each(lambda x: (len(x), set(x % 3))) == [(3334, {0}), (3333, {1}), (3333, {2})]


def test_a_mistake_in_a_shard_reaches_the_caller(shards):
    def check(x):
        if x[0] == 1500:
            raise OddsmithError("not 1500")
        return x

    with pytest.raises(OddsmithError, match="not 1500"):
        shards.map(check).keep().sum(lambda x: (1,))


def test_frames_come_back_from_disk_as_they_were():
    n = 400
    frame = pl.DataFrame(
        {
            "float": np.linspace(0, 1, n),
            "small": np.arange(n, dtype=np.int16),
            "gaps": [None, 1.5] * (n // 2),
            "text": ["é", None] * (n // 2),
            "enum": pl.Series(["b", "a"] * (n // 2), dtype=pl.Enum(["b", "a", "c"])),
            "coded": pl.Series(["b", "a"] * (n // 2), dtype=pl.Categorical),
            "flag": [True, False] * (n // 2),
            "day": pl.Series(range(n)).cast(pl.Date),
        }
    )
    pieces = [frame, frame[:0], frame[7:]]
    back = spool(pieces, Budget.of("1kB")).keep().each(lambda piece: piece)
    for piece, restored in zip(pieces, back, strict=True):
        assert_frame_equal(piece, restored)


def spilled_bytes():
    links = [Path(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
    return sum(x.stat().st_size for x in links if x.exists() and "(deleted)" in os.readlink(x))


@pytest.mark.skipif(not psutil.LINUX, reason="looks into /proc")
def test_arrays_are_written_once_and_the_room_is_given_back():
    gc.collect()
    before = spilled_bytes()
    shards = spool([np.ones(100_000)] * 4, Budget.of("1kB"))
    kept = shards.map(lambda x: {"same": x, "part": x[10:]}).keep()
    assert kept.sum(lambda x: (x["same"].sum() + x["part"].sum(),)) == (799_960,)
    assert 3.2e6 < spilled_bytes() - before < 3.3e6
    del shards, kept
    assert spilled_bytes() == before


@pytest.mark.parametrize(
    ("text", "size"),
    [("2GB", 2e9), ("600 mb", 6e8), ("1.5GiB", 1.5 * 2**30), ("4g", 4e9), (10**6, 1e6)],
)
def test_sizes(text, size):
    assert Budget.of(text).limit == size


@pytest.mark.parametrize("text", ["600", 600, "lots", "-1GB", "2 GB of RAM", float("nan")])
def test_sizes_that_are_not(text):
    with pytest.raises(OddsmithError, match="600MB"):
        Budget.of(text)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/pod/box", {"pod/box/memory.max": "max", "pod/memory.max": "300000000"}),
        ("0::/elsewhere", {"memory.max": "300000000"}),
        ("5:cpu:/\n4:memory:/box", {"memory/box/memory.limit_in_bytes": "300000000"}),
    ],
)
def test_a_containers_limit_counts(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert available_memory(tmp_path) == 3e8
