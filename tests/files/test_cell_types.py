"""What typed cells mean: numbers, dates, labels and missing values."""

from datetime import date, datetime

import polars as pl
import pytest
from files.gathering import whole

from oddsmith import OddsmithError
from oddsmith.tables.files import open_table


@pytest.fixture
def column(read):
    """Read cells as the column x of a file."""

    def column(cells, sep="\t", **options):
        rows = "".join(f'{row}{sep}"{cell}"\n' for row, cell in enumerate(cells))
        return read(f"id{sep}x\n{rows}", ["x"], **options)

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1\xa0234,5", "1'000", ",5"], [1234.5, 1000, 0.5]),
        (["1,23,456", "1,000"], [123456, 1000]),
        (["12.5", "12,5"], [12.5, 12.5]),
        (["1.234", "5.000"], [1.234, 5]),
        (["\u22123", "(4)", "5-", "+6", "1e-3", "\uff11\uff12"], [-3, -4, -5, 6, 0.001, 12]),
        (["$1,200.50", "-$3", "($12)", "7"], [1200.5, -3, -12, 7]),
        (["1,5 €", "2 €"], [1.5, 2]),
        (["5%", "12.5 %", "0"], [5, 12.5, 0]),
        (["1 year", "2 years"], [1, 2]),
        (["70kg", "80 kg", "90"], [70, 80, 90]),
        (["1", "?", "", " ", "NA", "n/a", "None", ".", "#DIV/0!", "NaN"], [1] + [None] * 9),
        (["1.5", "inf"], [1.5, float("inf")]),
        (["07", "12"], [7, 12]),
        ([f"{hour}:15" for hour in range(12)], [hour + 0.25 for hour in range(12)]),
        (["20240101", "20240102"], [20240101, 20240102]),
        (["20240131", "20240231"], [20240131, 20240231]),
        (["12345678901234567", "12345678901234568"], [12345678901234567, 12345678901234568]),
    ],
    ids=ascii,
)
def test_numbers(column, cells, values):
    assert column(cells).frame["x"].to_list() == values


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "90210"],
        ["1st", "2nd", "3rd"],
        ["3G", "4G", "5G"],
        ["A11", "A12"],
        ["1 Yes", "2 No"],
        ["0", "1", "2", "3+"],
        ["2011-12", "2012-13"],
        ["1.2.10", "1.3.11"],
        ["18-25", "26-35"],
        ["1:10", "1:20", "1:40"],
        ["None", "Mild", "Severe"],
        ["US", "NA", "DE"],
        ["+", "-"],
        ["AA", "Aa", "aa", "unknown"],
        ["x", "X"],
        ["1" * 25, "1" * 24 + "2"],
    ],
    ids=str,
)
def test_labels_stay_as_they_are(column, cells):
    assert column(cells).frame["x"].to_list() == cells


@pytest.mark.parametrize(("cell", "sep"), [("1.234", ";"), ("1,234", ";"), ("1,234", "\t")])
def test_a_mark_that_could_be_either_is_asked_for(column, cell, sep):
    with pytest.raises(OddsmithError, match=f"'{cell}' on line 3.*--decimal"):
        column(["7", cell], sep)
    assert column(["7", cell], sep, decimal=cell[1]).frame["x"][1] == 1.234
    assert column(["7", cell], sep, decimal=",.".replace(cell[1], "")).frame["x"][1] == 1234


@pytest.mark.parametrize("sep", [",", "\t"])
def test_points_that_may_group_thousands_are_asked_about(column, sep):
    cells = ["850", "12.340", "1.234"]
    with pytest.raises(OddsmithError, match=r"'12\.340' on line 3.*--decimal"):
        column(cells, sep)
    assert column(cells, sep, decimal=",").frame["x"].to_list() == [850, 12340, 1234]
    assert column(["850", "12.34", "1.234"], sep).frame["x"].to_list() == [850, 12.34, 1.234]


def test_another_column_settles_the_mark(read):
    assert read("a;b\n1.234;0,5\n2.500;1\n", ["a"]).frame["a"].to_list() == [1234, 2500]
    assert read("a;b\n1.234;0.5\n2.500;1\n", ["a"]).frame["a"].to_list() == [1.234, 2.5]


@pytest.mark.parametrize("stray", ["approx 40k", "40k", "<5", "5%", "unknown"])
def test_a_stray_word_is_named_with_its_line(column, stray):
    cells = [*map(str, range(20)), stray, "7"]
    with pytest.raises(OddsmithError, match=f"'x' holds numbers, but line 22 has '{stray}'"):
        column(cells)
    for way_out in ({"missing_values": stray}, {"numbers": "x"}):
        table = column(cells, **way_out)
        assert table.frame["x"].to_list() == [*range(20), None, 7]
        assert stray in table.notes[0]
    assert column(cells, categories="X").frame["x"].to_list() == cells


def test_two_units_are_not_mixed(column):
    with pytest.raises(OddsmithError, match="line 4 has '150 lb'"):
        column(["70 kg", "80 kg", "150 lb"])


def test_a_stray_word_matters_only_where_it_is_wanted(save):
    reader = open_table(save("a,b\n1,2\n2,oops\n3,4\n"))
    assert whole(reader.read(["a"])).frame["a"].to_list() == [1, 2, 3]
    table = whole(reader.read(strict=False))
    assert list(table.problems) == ["b"]
    assert table.frame["b"].to_list() == ["2", "oops", "4"]


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("90210", "01234", "90210", "01234"),
        ("3", "2.5", 3, 2.5),
        ("3", "NA", 3, None),
        ("1.250", "1.234,5", 1250, 1234.5),
        ("2,5", "1.234", 2.5, 1234),
        ("", "word", None, "word"),
    ],
)
def test_a_column_is_judged_whole(read, small_blocks, early, late, first, last):
    values = read("k;x\n" + f"1;{early}\n" * 400 + f"1;{late}\n", ["x"]).frame["x"]
    assert (len(values), values[0], values[-1]) == (401, first, last)


def test_declared_missing_numbers(column):
    table = column(["1.5", "-999.0", "-999"], missing_values=[-999])
    assert table.frame["x"].to_list() == [1.5, None, None]
    assert table.notes == ["'-999' was read as missing in 'x'."]


def test_forced_categories_sort_as_numbers(column):
    assert column(["10", "9", "2"], categories=["x"]).frame["x"].dtype == pl.Enum(["2", "9", "10"])


def test_spellings_of_one_label_are_merged(column):
    table = column(["No", "no", "no", "NO", "yes", "yes", "yes.", "\uff59es"])
    assert table.frame["x"].to_list() == ["no"] * 4 + ["yes"] * 4
    assert table.types["x"].spellings == {"NO": "no", "No": "no", "yes.": "yes", "\uff59es": "yes"}
    assert "'NO' as 'no', 'No' as 'no'" in table.notes[0]
    assert column(["café", "cafe\u0301", "a\xa0b", "a b"]).frame["x"].n_unique() == 2


def test_case_that_carries_meaning_is_noted(column):
    assert "kept apart in 'x'" in column(["AA", "Aa", "aa"]).notes[0]
    assert column(["ok", "ok", "ok."]).frame["x"].to_list() == ["ok"] * 3


def test_exact_levels(column):
    table = column(["No", "no", "yes", "NA"], exact_levels=True)
    assert table.frame["x"].to_list() == ["No", "no", "yes", "NA"]
    assert not table.types["x"].fold_case


@pytest.mark.parametrize("labels", [["M", "F"], ["YES", "NO"], ["AG", "GG"], ["None", "Mild"]])
def test_na_among_words_is_missing_and_noted(column, labels):
    table = column([*labels, "NA"])
    assert table.frame["x"].to_list() == [*labels, None]
    assert table.notes == ["'NA' was read as missing in 'x'."]


def test_booleans(column):
    assert column(["TRUE", "false", "NA"]).frame["x"].to_list() == [True, False, None]


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31/01/24"),
        *("31 Jan 2024", "31-Jan-24", "January 31, 2024", "Wed, 31st Jan 2024", "31JAN2024"),
        *("2024年1月31日", "2024년 1월 31일", "2024. 1. 31.", "2024-01-31 00:00:00"),
        *("20240131 00:00", "2024/1/31 오전 12:00:00"),
    ],
    ids=ascii,
)
def test_dates(column, spelling):
    assert column([spelling, "NA"]).frame["x"].to_list() == [date(2024, 1, 31), None]


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-01-31 15:04:00", "2024-01-31T17:04:00+02:00", "2024-01-31T15:04Z"),
        *("1/31/24 3:04 PM", "Wed Jan 31 15:04:00 2024", "Wed Jan 31 15:04:00 EST 2024"),
        *("20240131T150400Z", "2024-01-31 오후 3:04:00", "2024/1/31 下午3:04"),
    ],
    ids=ascii,
)
def test_times(column, spelling):
    assert column([spelling]).frame["x"].to_list() == [datetime(2024, 1, 31, 15, 4)]


def test_months_as_excel_shows_them(column):
    months = column(["Dec-99", "Jan-24"]).frame["x"]
    assert months.to_list() == [date(1999, 12, 1), date(2024, 1, 1)]


def test_dates_without_separators(column):
    cells = ["20231231", "20240101", ""]
    assert column(cells).frame["x"].to_list() == [date(2023, 12, 31), date(2024, 1, 1), None]
    assert column(cells, numbers="x").frame["x"].to_list() == [20231231, 20240101, None]


@pytest.mark.parametrize(
    ("cells", "new", "value"),
    [
        (["20231231", "20240101"], "20240301", datetime(2024, 3, 1)),
        ([f"{hour}:15" for hour in range(12)], "13:30", 13.5),
    ],
)
def test_new_rows_are_read_as_the_old_ones_were(column, save, cells, new, value):
    types = column(cells).types
    (batch,) = open_table(save(f"id,x\n1,{new}\n")).batches(types)
    assert batch.frame["x"].to_list() == [value]


def test_the_order_of_day_and_month_is_never_guessed(column, read):
    with pytest.raises(OddsmithError, match=r"'01/02/2024' on line 2.*--date-order"):
        column(["01/02/2024", "03/04/2024"])
    assert column(["01/02/2024"], date_order="mdy").frame["x"][0] == date(2024, 1, 2)
    assert column(["01/02/03"], date_order="ymd").frame["x"][0] == date(2001, 2, 3)
    assert column(["01/02/2024", "13/02/2024"]).frame["x"][0] == date(2024, 2, 1)
    assert read("a,b\n01/02/2024,01/13/2024\n").frame["a"][0] == date(2024, 1, 2)


def test_an_impossible_date_is_named(column):
    with pytest.raises(OddsmithError, match="holds dates, but line 3 has '2024-02-30'"):
        column(["2024-01-05", "2024-02-30", "2024-03-01"])
