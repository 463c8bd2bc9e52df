"""Results are written whole or not at all, and text stays text."""

import csv
import zipfile
from datetime import date

import polars as pl
import pytest
from files.gathering import whole

from oddsmith import OddsmithError
from oddsmith.tables.files import atomic_write, open_table, write_batches, writing

SCORES = pl.DataFrame(
    {"p": [0.125, None, 1e-12], "who": ["é", "a,b", None], "day": [date(2024, 1, 31)] * 3}
)
ENDINGS = ["csv", "tsv", "CSV.gz", "jsonl", "parquet", "arrow", "xlsx"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_batches_come_back_as_one_table(tmp_path, ending):
    path = tmp_path / f"scores.{ending}"
    assert write_batches([SCORES[:2], SCORES[2:]], path) == 3
    assert whole(open_table(path).read()).frame.rows() == SCORES.rows()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failed_run_leaves_the_old_file_alone(tmp_path, save, ending):
    def failing():
        yield SCORES
        raise KeyboardInterrupt

    path = save("old", f"scores.{ending}")
    with pytest.raises(KeyboardInterrupt):
        write_batches(failing(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_an_input_is_never_overwritten(tmp_path, save):
    path = save("x\n1\n")
    (tmp_path / "link.csv").symlink_to(path)
    for name in (path, tmp_path / "link.csv"):
        with pytest.raises(OddsmithError, match="is an input"):
            write_batches([SCORES], name, [path])
    assert path.read_text() == "x\n1\n"


def test_a_private_file_stays_private(save):
    path = save("old")
    path.chmod(0o600)
    with atomic_write(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("name", "message"), [("no/s.csv", "folder does not"), ("s.doc", r"\.parquet"), (".", "folder")]
)
def test_bad_paths(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OddsmithError, match=message):
        write_batches([SCORES], name)


def test_csv_holds_no_formula(capsys):
    cells = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "-5", "+1.5", "-", "<=50K"]
    write_batches([pl.DataFrame({"=name": cells, "x": -1.5})], None)
    assert list(csv.reader(capsys.readouterr().out.splitlines())) == [
        ["'=name", "x"],
        *([f"'{cell}", "-1.5"] for cell in cells[:5]),
        *([cell, "-1.5"] for cell in cells[5:]),
    ]


def test_a_sheet_holds_no_formula_or_link(tmp_path):
    frame = pl.DataFrame({"=name": ["=1+1", "{=A1}", "mailto:a", "007"]})
    write_batches([frame], tmp_path / "s.xlsx")
    with zipfile.ZipFile(tmp_path / "s.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml").decode()
    assert sheet.count('t="inlineStr"') == 5
    assert "<f" not in sheet


def test_too_many_rows_for_a_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 3)
    with pytest.raises(OddsmithError, match="holds 2 rows"):
        write_batches([SCORES], tmp_path / "s.xlsx")
    assert not list(tmp_path.iterdir())
