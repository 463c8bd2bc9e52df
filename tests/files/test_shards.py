"""A table is the same however it is split, and wherever its parts lie."""

import gzip
import os
import pickle
import sys
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from files.gathering import outcome, whole
from sklearn.datasets import dump_svmlight_file

from oddsmith import OddsmithError
from oddsmith.shards import Budget
from oddsmith.tables.files import ReadOptions, inference, numbers, open_table, tally
from oddsmith.tables.files.joining import merged_order
from oddsmith.tables.files.pieces import checksum

SMALL = Budget.of("20kB")


class FewShards(Budget):
    shard_bytes = 12_000


FEW_SHARDS = FewShards(1000)
N = 1500


def plain(n=N):
    rng = np.random.default_rng(0)
    labels = rng.choice(["north", "south"], n).tolist()
    return pl.DataFrame({"x": rng.normal(size=n), "k": rng.integers(0, 99, n), "g": labels})


def spilled(data, columns=None, strict=True, budget=FEW_SHARDS, **options):
    """What reading in shards tells, once it is shown to be what reading in memory does."""
    reader = open_table(data, ReadOptions(**options))
    told = outcome(reader, columns, strict=strict, budget=budget)
    assert told == outcome(reader, columns, strict=strict)
    return told


@pytest.fixture
def in_files(save):
    """Save cells as the column x of three files."""

    def in_files(cells):
        rows = [f'{row % 7};"{cell}"\n' for row, cell in enumerate(cells)]
        pieces = np.array_split(rows, 3)
        return [save("k;x\n" + "".join(piece), f"{i}.csv") for i, piece in enumerate(pieces)]

    return in_files


@pytest.fixture
def few_are_many(monkeypatch):
    """Columns of a thousand different cells are judged as those of millions are."""
    monkeypatch.setattr(tally, "MANY_CELLS", 200)
    monkeypatch.setattr(inference, "MANY_CELLS", 200)


@pytest.mark.parametrize(
    "form", ["csv", "gzip", "parquet", "no pyarrow", "ipc", "ndjson", "scan", "filter", "frames"]
)
def test_every_source_spills_in_even_parts(tmp_path, monkeypatch, form):
    frame, data = plain(), tmp_path / "data"
    if form == "gzip":
        data.write_bytes(gzip.compress(frame.write_csv().encode()))
    else:
        getattr(frame, f"write_{form}", frame.write_parquet)(data)
    if form == "no pyarrow":
        monkeypatch.setitem(sys.modules, "pyarrow", None)
    others = {
        "scan": lambda: [pl.scan_parquet(data)],
        "filter": lambda: [pl.scan_parquet(data).filter(pl.col("k") >= 0)],
        "frames": lambda: [frame, frame.lazy(), frame.to_pandas(), frame.to_arrow()],
    }
    for source in others.get(form, lambda: [data])():
        assert spilled(source, budget=SMALL)["rows"] == frame.to_dict(as_series=False)
        parts = open_table(source).read(budget=SMALL).parts
        assert (parts.meter.passes, parts.meter.rounds) == (1, 1)
        *heights, _ = parts.each(lambda part: part.frame.height)
        assert set(heights) == {111}  # 37 bytes a row, and 4,096 a shard
        assert set(parts.each(lambda part: part.frame["x"].n_chunks())) == {1}
        assert max(parts.each(lambda part: len(pickle.dumps(part.place)))) < 700


def test_what_fits_is_one_part_in_memory(tmp_path):
    frame = plain(1000)[["x", "k"]]  # 16 kB
    frame.write_parquet(path := tmp_path / "data")
    for data, needs in ((path, 40_000), (frame.lazy(), 40_000), (frame, 16_000)):
        parts = open_table(data).read(budget=Budget(needs)).parts
        assert (parts.is_held, len(parts)) == (True, 1)
        assert not open_table(data).read(budget=Budget(needs - 1)).parts.is_held


DAYS = [date(1990 + i // 144, 1 + i // 12 % 12, 1 + i % 12) for i in range(N)]
COLUMNS = {
    "numbers": [str(100 + i) for i in range(N)],
    "thousands": [f"{1 + i // 1000}.{i % 1000:03}" for i in range(N)],
    "money": [f"${i * 7.25:,.2f}" for i in range(N)],
    "weights": [f"{i} kg" for i in range(N)],
    "days": [f"{day:%d/%m/%Y}" for day in DAYS],
    "iso": [str(day) for day in DAYS],
    "compact": [f"{day:%Y%m%d}" for day in DAYS],
    "ids": [f"id{i}" for i in range(N)],
    "names": [f"McName {i}" for i in range(N)],
    "labels": ["yes", "no", "no"] * (N // 3),
    "blank": [""] * N,
}


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("numbers", "2.5", 100, 2.5),
        ("numbers", "NA", 100, None),
        ("numbers", "0123", "100", "0123"),
        ("thousands", "2,5", 1000, 2.5),
        ("thousands", "2.5", 1, 2.5),
        ("money", "(3)", 0, -3),
        ("money", " n/a", 0, None),
        ("days", "13/01/2024", date(1990, 1, 1), date(2024, 1, 13)),
        ("days", "01/13/2024", date(1990, 1, 1), date(2024, 1, 13)),
        ("iso", "2024-01-31 12:00:00", datetime(1990, 1, 1), datetime(2024, 1, 31, 12)),
        ("iso", "31 Jan 2024", date(1990, 1, 1), date(2024, 1, 31)),
        ("compact", "20240131", date(1990, 1, 1), date(2024, 1, 31)),
        ("compact", "19950231", 19900101, 19950231),
        ("ids", "?", "id0", None),
        ("ids", "ID999", "id0", "ID999"),
        ("names", "mcname 999", "McName 0", "McName 999"),
        ("labels", "YES", "yes", "yes"),
        ("blank", "7", None, 7),
        ("blank", "word", None, "word"),
    ],
)
def test_the_last_cell_of_the_last_file_counts(in_files, few_are_many, early, late, first, last):
    values = spilled(in_files([*COLUMNS[early], late]), ["x"])["rows"]["x"]
    assert (values[0], values[-1], len(values)) == (first, last, N + 1)


@pytest.mark.parametrize(
    ("early", "late"),
    [("numbers", "oops"), ("money", "3 €"), ("weights", "9 lb"), ("iso", "1995-02-30")],
)
def test_a_late_stray_is_named_by_its_line(in_files, few_are_many, early, late):
    paths = in_files([*COLUMNS[early], late])
    assert f"line 501 of {paths[2]} has {late!r}" in spilled(paths)
    assert spilled(paths, strict=False)["rows"]["x"][-1] == late
    assert spilled(paths, missing_values=[late])["rows"]["x"][-1] is None


def test_doubts_about_many_cells_are_raised(in_files, few_are_many):
    assert "'12/01/1990' on line 2 of" in spilled(in_files(COLUMNS["days"][11:]))
    assert "--decimal" in spilled(in_files(COLUMNS["thousands"]))


def test_options_apply_to_every_shard(in_files, few_are_many):
    paths = in_files([*COLUMNS["numbers"][::-1], "-999.0", "oops"])
    assert spilled(paths, numbers="x", missing_values=-999)["rows"]["x"][-3:] == [100, None, None]
    told = spilled(paths, categories=["k", "x"])
    assert told["schema"] == {"k": pl.Enum(list("0123456")), "x": pl.String}


def test_a_cell_that_the_tally_missed_is_still_named(in_files, few_are_many, monkeypatch):
    monkeypatch.setattr(numbers, "_UNIT_GROUPS", 1)
    table = open_table(in_files([*COLUMNS["weights"], "999 lb"])).read(budget=SMALL)
    with pytest.raises(OddsmithError, match=r"holds numbers, but line 501 of .* has '999 lb'"):
        whole(table)


def test_a_tally_is_bounded_and_blind_to_the_split():
    cells = pl.Series([f"${i * 7.25:,.2f}" for i in range(30_000)] + ["oops", "NA"] * 2)

    def tallied(order, size):
        total = tally.Tally.of(order.clear())
        for start in range(0, len(order), size):
            total = total.plus(tally.Tally.of(order.slice(start, size)), ()).thinned(())
        return total.cells.sort("raw")

    found = tallied(cells, 40_000)
    assert found.equals(tallied(cells.shuffle(1), 7000))
    assert found.height < 500
    assert found["count"].sum() == len(cells)
    assert found.filter(raw="oops")["count"].item() == 2


@pytest.mark.parametrize("where", ["first", "last"])
def test_a_row_of_sums_is_skipped(save, where):
    rows = [f"site {i % 5},{i},${i % 9}.50\n" for i in range(600)]
    sums = f"World,{sum(range(600))},${sum(i % 9 + 0.5 for i in range(600)):.2f}\n"
    told = spilled(
        save("g,n,cost\n" + "".join([sums, *rows] if where == "first" else [*rows, sums]))
    )
    assert told["rows"]["n"] == list(range(600))
    assert f"Skipped totals or footnotes: line {2 if where == 'first' else 602}." in told["notes"]


def test_files_differ_in_order_and_types_or_are_empty(tmp_path):
    big = 2**53 + 1
    files = [
        {"x": pl.Series([1] * 500, dtype=pl.Int8), "code": big, "late": None, "mixed": 1},
        pl.DataFrame(schema=dict.fromkeys(["x", "code", "late", "mixed"], pl.String)),
        {"mixed": "a", "late": date(2024, 1, 2), "code": float("nan"), "x": [2.5] * 500},
    ]
    for index, columns in enumerate(files):
        pl.DataFrame(columns).write_parquet(tmp_path / f"{index}.parquet")
    told = spilled(tmp_path / "*.parquet")
    assert {name: values[::999] for name, values in told["rows"].items()} == {
        "x": [1, 2.5],
        "code": [big, None],
        "late": [None, date(2024, 1, 2)],
        "mixed": ["1", "a"],
    }


def test_empty_text_files_are_skipped(save):
    text = plain().write_csv()
    paths = [save("", "0.csv"), save("x,k,g\n", "1.csv"), save(text, "2.csv"), save("", "3.csv")]
    told = spilled(paths)
    assert told["rows"] == plain().to_dict(as_series=False)
    assert told["notes"] == [f"Skipped empty files: {paths[0]} and {paths[3]}."]
    assert "4.parquet is empty" in outcome(open_table([paths[2], save("", "4.parquet")]))


def test_declared_levels_are_those_of_every_part(tmp_path):
    grades = pd.Categorical(["hi"] * N + ["lo"], ["lo", "mid", "hi"], ordered=True)
    data = pd.DataFrame({"grade": grades, "span": timedelta(days=2), "tags": [[1]] * (N + 1)})
    data.to_parquet(path := tmp_path / "data", row_group_size=400)
    for source in (data, pa.table(data), path):
        told = spilled(source, strict=False)
        assert told["schema"]["grade"] == pl.Enum(["lo", "mid", "hi"])
        assert (told["ordered"], list(told["problems"])) == ({"grade"}, ["tags"])


@pytest.mark.parametrize(
    ("orders", "unordered", "ordered"),
    [
        (["lh", "lmh"], "lmh", "lmh"),
        (["bc", "ab"], "abc", "abc"),
        (["c", "a"], "ac", None),
        (["za", "m"], "zam", None),
        (["ab", "ba"], "ab", None),
        ([["10"], ["2", "9"]], ["2", "9", "10"], ["2", "9", "10"]),
    ],
)
def test_orders_of_levels_are_merged(orders, unordered, ordered):
    assert merged_order(orders, must_follow=False) == list(unordered)
    assert merged_order(orders, must_follow=True) == (ordered and list(ordered))


def test_libsvm_in_shards(tmp_path, small_blocks):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(600, 30)).round(6) * (rng.random((600, 30)) < 0.1)
    dense[:-1, [0, -1]], dense[-1] = 0, 1
    labels = np.append(rng.integers(0, 2, 599), 0.5)
    dump_svmlight_file(dense, labels, str(tmp_path / "data"))
    read = open_table(tmp_path / "data").read(SMALL)
    parts = read.parts.each(lambda part: part)
    assert (read.n_features, read.first_index, len(parts) > 3) == (30, 0, True)
    np.testing.assert_array_equal(scipy.sparse.vstack([p.matrix for p in parts]).toarray(), dense)
    assert pl.concat(part.label for part in parts).to_list() == labels.tolist()
    assert parts[-1].place(len(parts[-1].label) - 1) == "line 600"


@pytest.mark.parametrize("text", ["x,y\n1,2\n3,4\n", "1 1:2 2:3\n0 1:1\n"])
@pytest.mark.parametrize("fate", ["grew", "touched", "replaced", "vanished"])
def test_a_file_that_changes_is_named(save, text, fate):
    reader = open_table([save(text, "a.txt"), path := save(text, "b.txt")])
    reader.read()
    reader.check_unchanged()
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    if fate == "replaced":
        save(text, "c.txt").replace(path)
    save(text * (1 + (fate == "grew")), "b.txt")
    os.utime(path, ns=(times[0], times[1] + 10**9 * (fate == "touched")))
    if fate == "vanished":
        path.unlink()
    for action in (reader.check_unchanged, reader.read):
        with pytest.raises(
            OddsmithError, match=r"b\.txt " + ("van" if fate == "vanished" else "cha")
        ):
            action()


@pytest.mark.parametrize("budget", [Budget(), SMALL])
def test_a_file_that_is_damaged_within_is_named(tmp_path, budget):
    plain(5000).write_parquet(path := tmp_path / "b.parquet")
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(3000) + content[3004:])
    assert "b.parquet cannot be read" in outcome(open_table(path), budget=budget)


def test_a_checksum_sees_any_cell_and_the_order():
    frame = plain().cast({"g": pl.Categorical})
    changed = frame.with_columns(frame["k"].clone().scatter(700, -1))
    recoded = frame.cast({"g": pl.String}).cast({"g": pl.Categorical(pl.Categories.random())})
    assert checksum([frame]) == checksum([recoded])
    assert len({checksum([each]) for each in (frame, changed, frame.reverse())}) == 3
