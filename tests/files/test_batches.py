"""New rows are read by a model's types, and none is lost."""

from datetime import datetime

import pandas as pd
import polars as pl
import pytest

from oddsmith import OddsmithError
from oddsmith.tables.files import ColumnType, frames, open_table

NUMBER, TEXT = ColumnType("number"), ColumnType("text")


def gather(data, types, levels=None, keep=()):
    batches = open_table(data).batches(types, levels, keep)
    return pl.concat(
        pl.DataFrame([*batch.frame, batch.problems, *batch.kept.rename(lambda n: f"kept {n}")])
        for batch in batches
    ).rows()


def test_columns_are_matched_by_name_and_read_by_type(save):
    path = save("ID,Zip,X\n007,01234,1.50\n008,90210,oops\n009,10001,\n")
    assert gather(path, {"x": NUMBER, "zip": TEXT}, keep=["id", "x"]) == [
        (1.5, "01234", None, "007", "1.50"),
        (None, "90210", "x is 'oops', not a number", "008", "oops"),
        (None, "10001", None, "009", None),
    ]


def test_every_row_of_many_blocks_comes_in_order(save, small_blocks):
    cells = ["oops" if row == 700 else str(row) for row in range(1000)]
    path = save("x,y\n" + "".join(f"{cell},0\n" for cell in cells))
    batches = list(open_table(path).batches({"x": NUMBER}))
    assert max(batch.frame.height for batch in batches) < 200
    assert pl.concat(b.frame for b in batches)["x"].to_list() == [
        *range(700),
        None,
        *range(701, 1000),
    ]


@pytest.mark.parametrize("frame", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_frames_come_in_batches(monkeypatch, frame):
    monkeypatch.setattr(frames, "BATCH_ROWS", 2)
    data = frame({"x": [1.0, 2.0, float("nan")], "code": [1.0, 2.0, 3.0]})
    assert [row[:2] for row in gather(data, {"x": NUMBER, "code": TEXT})] == [
        (1, "1"),
        (2, "2"),
        (None, "3"),
    ]


def test_a_long_row_spoils_only_itself(save):
    assert gather(save("who,x\nAl,1\nBo,3,2\nCy,3\n"), {"x": NUMBER}) == [
        (1, None),
        (None, "line 3 has 3 cells, but the table has 2 columns"),
        (3, None),
    ]


def test_a_missing_column_raises_before_any_batch(save):
    with pytest.raises(OddsmithError, match="no column 'dose'"):
        open_table(save("x,y\n1,2\n")).batches({"dose": NUMBER})


def test_no_rows_give_one_empty_batch(save):
    (batch,) = open_table(save("x,g\n")).batches({"x": NUMBER, "g": TEXT}, keep=["g"])
    assert batch.frame.schema == {"x": pl.Float64, "g": pl.String}
    assert batch.kept.shape == (0, 1)


def test_a_model_without_columns_still_counts_rows(save):
    assert gather(save("x,y\n1,2\n3,4\n"), {}) == [(None,), (None,)]


def test_spellings_follow_the_model(save):
    cells, levels = ["No", "YES", "maybe", "NA"], {"g": ["no", "yes"]}
    types, path = {"g": ColumnType("text", {"No": "no"})}, save("g\n" + "\n".join(cells))
    assert [row[0] for row in gather(path, types, levels)] == ["no", "yes", "maybe", None]
    assert [row[0] for row in gather({"g": cells}, types, levels)] == ["no", "YES", "maybe", "NA"]


def test_known_labels_are_never_respelt(save):
    types = {"g": ColumnType("text", fold_case=False), "land": TEXT}
    levels = {"g": ["AA", "Aa"], "land": ["NA", "other"]}
    assert gather(save("g,land\naa,NA\n"), types, levels) == [("aa", "NA", None)]


def test_the_training_file_settles_what_one_row_cannot(read, save):
    training = "when;x;rate;age\n13/01/2024;2,5;5%;-9\n14/01/2024;1;6%;40\n"
    types = read(training, missing_values="-9").types
    path = save("when;x;rate;age\n01/02/2024;1.234;7%;-9\n")
    assert gather(path, types) == [(datetime(2024, 2, 1), 1234, 7, None, None)]
    with pytest.raises(OddsmithError, match="--date-order"):
        gather(path, {"when": ColumnType("time")})


def test_a_unit_that_training_lacked_is_a_problem(save):
    assert gather(save("x,y\n5%,1\n$5,1\n"), {"x": NUMBER}) == [
        (None, "x is '5%', not a number"),
        (5, None),
    ]


def test_booleans_and_dates_from_any_source():
    types = {"b": ColumnType("boolean"), "t": ColumnType("time")}
    assert gather({"b": [1, 0, 2], "t": ["2024-01-31", "soon", None]}, types) == [
        (True, datetime(2024, 1, 31), None),
        (False, None, "t is 'soon', not a date"),
        (None, None, "b is '2', not true or false"),
    ]
