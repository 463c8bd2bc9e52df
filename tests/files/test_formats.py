"""Workbooks, typed formats, LIBSVM text and frames."""

import gzip
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import scipy.sparse
import xlsxwriter
from files.gathering import whole
from sklearn.datasets import dump_svmlight_file

from oddsmith import OddsmithError
from oddsmith.tables.files import ColumnType, ReadOptions, labelled, open_table


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        with xlsxwriter.Workbook(tmp_path / "b.xlsx", {"default_date_format": "d/m/yy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for line, row in enumerate(rows):
                    sheet.write_row(line, 1, row)
        return tmp_path / "b.xlsx"

    return workbook


def test_a_sheet_as_people_lay_it_out(workbook):
    rows = [
        [],
        ["Trial results"],
        ["tiny", "mixed", "zip", "when", "ok"],
        [1.234e-12, 1.5, "01234", date(2024, 1, 2), True],
        [],
        [1 / 3, "2,5", 90210, "31/01/2024", False],
        ["NA", " 3 ", "01234", date(2024, 3, 4), True],
        ["Total", 7],
    ]
    table = whole(open_table(workbook(notes=[["Read me"]], data=rows)).read())
    assert table.frame.rows() == [
        (1.234e-12, 1.5, "01234", date(2024, 1, 2), True),
        (1 / 3, 2.5, "90210", date(2024, 1, 31), False),
        (None, 3, "01234", date(2024, 3, 4), True),
    ]
    assert table.place(1) == "row 6 of sheet 'data'"


def test_stored_numbers_ignore_the_decimal_mark(workbook):
    path = workbook(data=[["stored", "typed"], [1.234, "1.200"], [5.678, "2,5"]])
    assert whole(open_table(path, ReadOptions(decimal=",")).read()).frame.row(0) == (1.234, 1200)


def test_one_of_two_tables_must_be_chosen(workbook):
    path = workbook(a=[["x", "y"], [1, 2]], b=[["x", "y"], [3, 4]])
    with pytest.raises(OddsmithError, match=r"'a' and 'b'.*--sheet"):
        open_table(path)
    for sheet in ("B", 2, "2"):
        assert whole(open_table(path, ReadOptions(sheet=sheet)).read()).frame.rows() == [(3, 4)]
    with pytest.raises(OddsmithError, match="no sheet 'c'"):
        open_table(path, ReadOptions(sheet="c"))


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_typed_formats_are_known_by_content_and_taken_as_they_are(tmp_path, save, write):
    frame = pl.DataFrame({"g": ["No", "no", "NA"], "x": [1.5, float("nan"), None]})
    getattr(frame, write)(tmp_path / "data[1]")
    packed = save(gzip.compress((tmp_path / "data[1]").read_bytes()), "data.gz")
    for path in (tmp_path / "data[1]", packed):
        assert whole(open_table(path).read()).frame.rows() == [
            ("No", 1.5),
            ("no", None),
            ("NA", None),
        ]


def test_files_may_differ_in_column_order_and_types(tmp_path):
    pl.DataFrame({"x": pl.Series([1], dtype=pl.Int8), "g": ["a"]}).write_parquet(tmp_path / "1.pq")
    pl.DataFrame({"g": [None], "x": [2.5]}).write_parquet(tmp_path / "2.pq")
    assert whole(open_table(tmp_path / "*.pq").read()).frame.rows() == [(1, "a"), (2.5, None)]


@pytest.mark.parametrize("form", ["frame", "arrow", "to_parquet", "to_feather"])
def test_declared_levels_keep_their_order(tmp_path, form):
    data = pd.DataFrame(
        {
            "grade": pd.Categorical(["hi", "lo", None], ["lo", "mid", "hi"], ordered=True),
            "site": pd.Categorical(["z", "a", "a"], ["z", "a"]),
        }
    )
    if form.startswith("to_"):
        getattr(data, form)(tmp_path / "data")
    table = whole(
        open_table({"frame": data, "arrow": pa.table(data)}.get(form, tmp_path / "data")).read()
    )
    assert table.frame.dtypes == [pl.Enum(["lo", "mid", "hi"]), pl.Enum(["z", "a"])]
    assert table.frame["grade"].to_list() == ["hi", "lo", None]
    assert table.ordered == {"grade"}


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels(tmp_path, monkeypatch, write):
    data = pd.DataFrame(
        {"race": [2, 1, None, 2], "age": [30, 99, 41, 52], "who": ["a", "", "b", "c"]}
    )
    labels = {"race": {1: "white", 2: "black"}, "age": {99: "refused"}}
    write(data, tmp_path / "data", variable_value_labels=labels)
    reader = open_table(tmp_path / "data")
    table = whole(reader.read())
    assert table.frame["race"].dtype == pl.Enum(["white", "black"])
    assert table.frame.rows()[:3] == [("black", 30, "a"), ("white", 99, None), (None, 41, "b")]
    assert any("99 is 'refused'" in note for note in table.notes)

    monkeypatch.setattr(labelled, "_BATCH_CELLS", 2)
    for kind, values in (("text", ["black", "white", None, "black"]), ("number", [2, 1, None, 2])):
        batches = reader.batches({"race": ColumnType(kind)})
        assert pl.concat(batch.frame for batch in batches)["race"].to_list() == values


def test_a_missing_extra_names_its_install_command(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(OddsmithError, match=r'pip install "\.\[stata\]"'):
        open_table(save("<stata_dta>"))


def test_categories_that_need_pyarrow_name_its_install_command(tmp_path, monkeypatch):
    pd.DataFrame({"site": pd.Categorical(["a", None])}).to_feather(tmp_path / "table.arrow")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(OddsmithError, match="pip install pyarrow"):
        open_table(tmp_path / "table.arrow").read()


@pytest.mark.parametrize(
    "text",
    [
        '{"x": 1, "g": "a"}\n\n{"g": "b", "x": 2.5}\n{"x": null}\n',
        '{"x": "1", "g": "a"}\r\n{"x": 2.5, "g": "b"}\r\n{"x": NaN}',
        '[{"x": 1, "g": "a"},\n {"x": 2.5, "g": "b"}, {}]',
    ],
)
def test_json(read, text):
    assert read(text).frame.rows() == [(1, "a"), (2.5, "b"), (None, None)]


def test_faulty_json_names_its_line(read):
    with pytest.raises(OddsmithError, match=r"Line 2 .* is not JSON"):
        read('{"x": 1}\n{"x": 2,\n')


@pytest.mark.parametrize("first_index", [0, 1])
def test_libsvm_as_scikit_learn_writes_it(tmp_path, small_blocks, first_index):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(80, 30)).round(6) * (rng.random((80, 30)) < 0.1)
    labels, path = rng.choice([-1, 1], 80), tmp_path / "data"
    dump_svmlight_file(
        dense, labels, str(path), zero_based=not first_index, comment="c", query_id=np.arange(80)
    )
    reader = open_table(path)
    table = reader.read().parts.whole("A test")
    assert (table.first_index, table.label.to_list()) == (first_index, labels.tolist())
    np.testing.assert_array_equal(table.matrix.toarray(), dense)

    narrow = scipy.sparse.vstack([batch.matrix for batch in reader.batches(20, first_index)])
    np.testing.assert_array_equal(narrow.toarray(), dense[:, :20])
    assert reader.notes[0].startswith(f"{np.count_nonzero(dense[:, 20:])} values")


@pytest.mark.parametrize("line", ["-1 2:x", "-1 2:", "-1 2:1 7", "-1 2:1 2:3", "-1 1.5:1"])
def test_faulty_libsvm_names_its_line(save, line):
    with pytest.raises(OddsmithError, match=r"(?i)line 2"):
        whole(open_table(save(f"1 1:2 3:4\n{line}\n1 1:1\n")).read())


def test_libsvm_refuses_a_huge_index(save):
    with pytest.raises(OddsmithError, match="above 100,000,000"):
        whole(open_table(save("1 99999999999:1\n")).read())


def test_pandas_types():
    data = pd.DataFrame(
        {
            7: pd.array([1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "mixed": ["a", 1],
            "numbers": [Decimal("1.5"), None],
            "objects": np.array([1, 2.5], dtype=object),
            "zoned": pd.to_datetime(["2024-01-01 01:00+01:00", None]),
            "span": pd.to_timedelta(["36h", None]),
            "day": ["2024-01-31", None],
        },
        index=["p", "q"],
    )
    table = whole(open_table(data).read())
    assert table.frame.rows() == [
        (1, True, "a", 1.5, 1, datetime(2024, 1, 1), 1.5, date(2024, 1, 31)),
        (None, None, "1", None, 2.5, None, None, None),
    ]
    assert table.place(1) == "row 2 (index q)"


def test_categories_of_numbers_remember_their_values():
    data = pd.DataFrame({"y": [1, 0], "ok": [True, False], "g": ["a", "b"]}).astype("category")
    originals = {"y": {"0": 0, "1": 1}, "ok": {"false": False, "true": True}}
    assert whole(open_table(data).read()).originals == originals


def test_numbers_that_a_blank_turned_into_text():
    cells = [str(number + 0.5) for number in range(30)]
    assert whole(open_table({"x": [*cells, " "]}).read()).frame["x"][-2:].to_list() == [29.5, None]
    assert whole(open_table({"x": cells}).read()).frame["x"].to_list() == cells
    with pytest.raises(OddsmithError, match="row 31 has 'oops'"):
        whole(open_table({"x": [*cells, "oops"]}).read())


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_lists_in_cells_are_refused_only_if_wanted(frame):
    reader = open_table(frame({"x": [1, 2], "tags": [[1], [2]]}))
    assert list(whole(reader.read(strict=False)).problems) == ["tags"]
    with pytest.raises(OddsmithError, match="Column 'tags' holds"):
        whole(reader.read())


def test_other_data_is_refused():
    with pytest.raises(OddsmithError, match="not ndarray"):
        open_table(np.ones((2, 2)))
    with pytest.raises(OddsmithError, match="several columns named 'x'"):
        whole(open_table(pd.DataFrame([[1, 2]], columns=["x", "x"])).read())


def test_results_return_in_the_library_that_came():
    result, data = pl.DataFrame({"p": [0.5, None]}), pd.DataFrame({"x": [1, 2]}, index=[7, 9])
    expected = pd.DataFrame({"p": [0.5, np.nan]}, index=[7, 9])
    pd.testing.assert_frame_equal(open_table(data).to_native(result, by_row=True), expected)
    assert open_table(pa.table(data)).to_native(result).to_pydict() == {"p": [0.5, None]}


def test_pandas_needs_no_pyarrow_and_importing_is_light():
    script = """
import sys
sys.modules["pyarrow"] = None
from oddsmith.tables.files import open_table
assert not {"chardet", "fastexcel", "pandas", "pyreadstat", "scipy"} & set(sys.modules)
import pandas as pd
reader = open_table(pd.DataFrame({"g": ["a", None], "c": pd.Categorical([2, 1])}))
frame = reader.read().parts.whole("A test").frame
assert frame.rows() == [("a", "2"), (None, "1")]
assert reader.to_native(frame)["c"].tolist() == ["2", "1"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
