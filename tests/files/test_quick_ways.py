"""The ways that large inputs take give what the plain ways do."""

import bz2
import csv
import io
import json
import os
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from files.gathering import outcome, whole

import oddsmith
from oddsmith import OddsmithError
from oddsmith.shards import Budget
from oddsmith.tables.all_rows import AllRows
from oddsmith.tables.expressions import Name
from oddsmith.tables.files import (
    ReadOptions,
    columnar,
    delimited,
    hashing,
    open_table,
    packing,
    streaming,
)
from oddsmith.tables.files.frames import to_library
from oddsmith.tables.rows import Rows, label_order, values_of

SMALL = Budget.of("20kB")
N = 2000


def table():
    rng, row = np.random.default_rng(0), pl.int_range(N)
    return pl.select(
        k=row,
        x=pl.when(row % 97 != 50).then(pl.Series(rng.normal(size=N).round(3))),
        long=pl.when(row % 89 != 60).then(2**53 + row),
        g=pl.Series(rng.choice(["north", "south"], N)),
        twice=2 * row,
    )


@pytest.mark.parametrize("case", ["plain", "fraction", "no room", "spilled", "parquet"])
def test_packed_numbers_are_the_same(save, small_blocks, monkeypatch, case):
    monkeypatch.setattr(packing, "_WORTH_PACKING", 2000)
    monkeypatch.setattr(packing, "_SPARE", 0.5 if case == "no room" else 4)
    frame = table()
    path = save(frame.write_csv() + "0.5,1,1,north,1\n" * (case == "fraction"))
    if case == "parquet":
        monkeypatch.setattr(columnar, "_BYTES_AT_ONCE", 4000)
        monkeypatch.setattr(columnar, "_ROWS_OF_PAGES", 10)
        frame.write_parquet(path)
    read = whole(open_table(path).read(budget=Budget(200_000 if case == "spilled" else None)))
    assert read.frame.head(N).rows() == frame.rows()
    assert read.place(N - 1) == (f"row {N}" if case == "parquet" else f"line {N + 1}")
    assert read.parts.is_held == (case != "spilled")
    if case in ("plain", "parquet"):
        assert read.frame["k"].n_chunks() == 1


@pytest.fixture
def scan(tmp_path):
    frame = table().with_columns(e=pl.col("g").cast(pl.Enum(["south", "north"])))
    for number, part in enumerate(frame.iter_slices(500)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    return pl.scan_parquet(tmp_path / "*.parquet")


@pytest.mark.parametrize(
    "query",
    [
        lambda scan: scan.filter(pl.col("x") > -1),
        lambda scan: scan.drop_nulls().with_row_index().with_columns(sort=pl.col("x").abs()),
        lambda scan: pl.concat([scan.filter(pl.col("k") < 900), scan.filter(pl.col("x") > 0)]),
    ],
)
def test_a_query_is_read_a_few_columns_at_a_time(scan, monkeypatch, query):
    expected, environment = outcome(open_table(query(scan).collect())), dict(os.environ)
    monkeypatch.delattr(pl.LazyFrame, "collect_batches")
    assert outcome(open_table(query(scan)), budget=SMALL) == expected
    assert dict(os.environ) == environment


@pytest.mark.parametrize(
    "query",
    [
        lambda scan: scan.filter(pl.int_range(pl.len()).shuffle() < 1500),
        lambda scan: scan.filter(
            pl.col("k").map_batches(lambda k: k.shuffle(), return_dtype=pl.Int64) < 1500
        ),
        lambda scan: scan.unique("k"),
        lambda scan: scan.sort("g"),
        lambda scan: scan.join(scan.select("k"), on="k"),
    ],
)
def test_a_query_whose_rows_may_vary_is_run_once(scan, query):
    assert not streaming._is_repeatable(query(scan))
    frame = whole(open_table(query(scan)).read(budget=SMALL)).frame
    assert frame.height >= 1500
    assert (frame["twice"] == 2 * frame["k"]).all()


def test_a_filter_that_passes_few_rows_still_reads_few_columns_at_a_time(scan, monkeypatch):
    widths, collect = [], pl.LazyFrame.collect

    def watched(frame, *arguments, **keywords):
        widths.append(len(frame.collect_schema()))
        return collect(frame, *arguments, **keywords)

    monkeypatch.setattr(pl.LazyFrame, "collect", watched)
    read = whole(open_table(scan.filter(pl.col("k") < 3)).read(budget=SMALL))
    assert (read.frame["k"].to_list(), read.parts.is_held, max(widths)) == ([0, 1, 2], True, 3)
    with pytest.raises(OddsmithError, match="no data rows"):
        open_table(scan.filter(pl.col("k") < 0)).read(budget=SMALL)


def test_a_query_without_room_on_disk(scan, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(OddsmithError, match="set TMPDIR"):
        open_table(scan.filter(pl.col("k") > 0)).read(budget=SMALL)


def test_json_values_change_their_kind_from_block_to_block(save, small_blocks):
    rows = [{"a": i, "b": None, "c": "no"} for i in range(200)]
    rows += [{"a": 0.5, "b": True, "c": 7}, {"c": "yes"}]
    text = "\n".join(map(json.dumps, rows)).replace("\n", "\n\n", 1)
    read = whole(open_table(save(text, "t.jsonl")).read())
    assert read.frame.tail(3).rows() == [(199, None, "no"), (0.5, True, "7"), (None, None, "yes")]
    assert read.place(201) == "line 203"


def test_quoted_cells_of_any_length(save):
    rng = np.random.default_rng(0)
    cells = ["a" + "".join(rng.choice([*'bc,"\n'], n)) + "z" for n in rng.integers(0, 150, 300)]
    csv.writer(text := io.StringIO()).writerows([("k", "t"), *enumerate(cells)])
    (batch,) = open_table(save(text.getvalue())).batches({}, keep=["t"])
    assert batch.kept["t"].to_list() == cells
    assert not batch.problems.count()


def test_bzip2_at_any_level(save):
    path = save(bz2.compress(b"a,b\n1,2\n3,5\n", 1), "t.csv.bz2")
    assert whole(open_table(path).read()).frame.rows() == [(1, 2), (3, 5)]


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_identifiers_are_left_out_alike_in_memory_and_on_disk(tmp_path, missing):
    rng, row = np.random.default_rng(0), pl.int_range(12_000)
    frame = pl.select(
        id=pl.format("u{}", row),
        gappy=pl.when(row % 2 == 0).then(pl.format("v{}", row)),
        same=pl.lit("a"),
        x=rng.normal(size=12_000),
        y=rng.integers(2, size=12_000),
    )
    frame.write_parquet(path := tmp_path / "t.parquet")
    held, spilled = (
        oddsmith.fit("y ~ .", path, missing=missing, memory_limit=limit) for limit in (None, "1MB")
    )
    assert held.notes == spilled.notes
    assert any("distinct: 'id'" in note for note in held.notes)
    assert held.coefficients()["term"].to_list() == ["Intercept", "x"]


@pytest.mark.parametrize("letters", ["aAbB_ 1", "aAßsSé"])
def test_many_labels_are_sorted_as_few_are(letters):
    cells = ["".join(c) for c in np.random.default_rng(0).choice([*letters], (4000, 5))]
    codes, levels = values_of(pl.Series([*cells, None]))
    assert levels == sorted(set(cells), key=label_order)
    assert [levels[code] for code in codes[:-1]] == cells
    assert codes[-1] == -1


@pytest.mark.parametrize("options", [{}, {"categories": ["k2"]}, {"missing_values": ["1"]}])
def test_short_columns_of_one_dtype_keep_their_own_values(options):
    kinds = {"x": "f8", "f": "f4", "k": "i8", "s": "i1", "b": "?", "t": "M8[s]"}
    cells = np.arange(4) + np.arange(3)[:, None]
    frame = pd.DataFrame({f"{k}{j}": cells[j].astype(kinds[k]) for j in range(3) for k in kinds})
    frame.loc[2, ["x1", "f2"]] = np.nan
    reader = open_table(frame, ReadOptions(**options))
    together = whole(reader.read(reader.columns[::-1]))
    assert together.frame.columns == reader.columns[::-1]
    for name in reader.columns:
        alone = whole(reader.read([name]))
        assert together.frame[name].equals(alone.frame[name], check_dtypes=True)
        assert together.types[name] == alone.types[name]
    assert together.frame["x1"].to_list()[1:] == [2, None, 4]


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "no", "NA"],
        ["true", "false", "false"],
        ["yes", "Yes", "no"],
        ["AA", "Aa", "aa"],
        ["US", "DE", "NA"],
        ["1", "few", "many"],
    ],
)
def test_columns_with_the_same_words_are_read_as_each_is_alone(save, cells):
    counts = {"a": [30, 1, 1], "b": [1, 30, 1], "c": [1, 1, 30]}
    frame = pl.DataFrame({name: np.repeat(cells, n) for name, n in counts.items()})
    reader = open_table(save(frame.with_row_index().write_csv()))
    together = whole(reader.read(strict=False))
    for name in counts:
        alone = whole(reader.read([name], strict=False))
        assert together.frame[name].equals(alone.frame[name], check_dtypes=True)
        assert together.types[name] == alone.types[name]
        assert together.problems.get(name) == alone.problems.get(name)
        assert sum(repr(name) in note for note in together.notes) == len(alone.notes)


@pytest.mark.parametrize(
    "late", ["NA,1.5,7", "1,NaN,?", "2.5,null,7", "1, 1.5,7 ", "x,NA,7", "1,NA,007", "a,b,c"]
)
def test_a_late_surprise_is_mended_as_text_would_be_read(save, monkeypatch, late):
    rows = [f"{i},{i / 8},{i % 20}" for i in range(600)]
    path = save("\n".join(["a,b,c", *rows[:400], late, "NA,,3", *rows[400:]]))
    mended = outcome(open_table(path), strict=False)
    monkeypatch.setattr(delimited._Parser, "_parse_and_mend", lambda *_: None)
    assert mended == outcome(open_table(path), strict=False)


@pytest.mark.parametrize("collides", [False, True])
@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "$%s", "u%s"])
def test_many_different_cells_are_read_as_few_are(save, monkeypatch, form, collides):
    seconds = np.random.default_rng(0).integers(10**9, 2 * 10**9, 500)
    cells = pl.from_epoch(pl.Series([*seconds, *seconds[:40]])).dt.to_string(form).to_list()
    path = save(pl.DataFrame({"t": [*cells, None, "NA", *cells[:3]]}).with_row_index().write_csv())
    expected, exact = outcome(open_table(path)), pl.Series.hash
    monkeypatch.setattr(hashing, "_WORTH_HASHING", 100)
    if collides:
        monkeypatch.setattr(pl.Series, "hash", lambda cells: exact(cells) % 4096)
    assert outcome(open_table(path)) == expected
    if not form.endswith("%s"):
        assert expected["rows"]["t"][:500] == pl.from_epoch(pl.Series(seconds)).to_list()


def test_the_medians_of_many_columns():
    x = np.random.default_rng(0).normal(size=(101, 150))
    x[x > 1] = np.nan
    rows = AllRows.held(Rows({str(j): column for j, column in enumerate(x.T)}, len(x), str))
    found = rows.quantiles(list(map(Name, rows.names)), np.array([0.5]))
    np.testing.assert_allclose(found[:, 0], np.nanmedian(x, axis=0), rtol=0, atol=1e-15)


def test_a_fit_leaves_the_frame_whole():
    frame = pl.DataFrame({"y": [0, 1, 0, 1, 1], "x": [1.0, 2.0, 3.0, 2.5, 0.5]})
    oddsmith.fit("y ~ x", frame)
    assert frame.shape == (5, 2)


def test_a_dict_of_arrays():
    columns = {
        "x": np.array([0.5, np.nan]),
        "t": np.array(["2024-01-31", "NaT"], "datetime64[ns]"),
        "g": np.array(["a", "b"]),
        "k": pd.Series([1, 2]),
    }
    frame = whole(open_table(columns).read()).frame
    assert frame.rows() == [(0.5, pd.Timestamp("2024-01-31"), "a", 1), (None, None, "b", 2)]


def test_long_text_reaches_pandas_as_short_text_does():
    cells = ["a", None, "b"] * 2000
    result = to_library(pl.DataFrame({"t": cells}), pd.DataFrame(), by_row=False)
    pd.testing.assert_frame_equal(result, pd.DataFrame({"t": cells}))


def test_one_stray_zero_byte_is_no_encoding(save):
    frame = whole(open_table(save(b"a,b\n1,x\0y\n3,z\n")).read()).frame
    assert frame.rows() == [(1, "x y"), (3, "z")]
