"""A text file gives the same table however it was saved."""

import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile

import pytest
from files.gathering import whole

from oddsmith import OddsmithError
from oddsmith.tables.files import ReadOptions, open_table

ROWS = "31,1.5,north,yes\n45,-2.25,south,no\n28,0.5,north,no\n52,10,south,yes\n"
CLEAN = "age,dose,site,y\n" + ROWS
EXPECTED = {
    "age": [31, 45, 28, 52],
    "dose": [1.5, -2.25, 0.5, 10],
    "site": ["north", "south", "north", "south"],
    "y": ["yes", "no", "no", "yes"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": " " + CLEAN.replace(",", "  \t "),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "bars": CLEAN.replace(",", " | "),
    "markdown": "| age | dose | site | y |\n|---|---|---|---|\n"
    + "".join(f"|{row.replace(',', '|')}|\n" for row in ROWS.split()),
    "european": EUROPEAN,
    "sep line": "sep=;\r\n" + EUROPEAN,
    "padded": CLEAN.replace(",", " , "),
    "padded and quoted": CLEAN.replace(",", ", ").replace("north", '"north" '),
    "windows": CLEAN.replace("\n", "\r\n"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "title": "Trial results\n\n" + CLEAN,
    "title with separators": "Trial results,,,\n,,,\n" + CLEAN,
    "title with commas": "Trial, spring, all sites, final\n" + CLEAN,
    "export details": "Exported,2024-01-01,by,Lab 2\nRows,4\n\n" + CLEAN,
    "comments": "# Source: lab, 2024\n" + CLEAN.replace("45,", "# recheck\n45,"),
    "numpy header": "# " + CLEAN,
    "group names": "Patient,,Trial,\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\n(years),mg,,\n", 1),
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": "\n" + CLEAN.replace("45,", "\n  \n,,,\n45,") + ",,,\n\n",
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in CLEAN.split()),
    "separator after data only": "age,dose,site,y\n" + ROWS.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("28,", "age,dose,site,y\n28,"),
    "total": CLEAN + "Total,9.75,,\n",
    "total without a label": CLEAN + "156,9.75,,\n",
    "total on top": "age,dose,site,y\n156,9.75,All,\n" + ROWS,
    "footnotes": CLEAN + "\nSource: a lab, 2024, wave 3, all sites, final\n* not yet checked\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_table(read, way):
    assert read(SAVED[way]).frame.to_dict(as_series=False) == EXPECTED


def test_a_clean_file_has_no_notes(read):
    assert read(CLEAN).notes == []


def test_what_was_skipped_is_noted(read):
    assert read("Trial\n" + CLEAN.replace("45,", "\n45,") + "Total,9.75,,\n").notes == [
        "The table starts on line 2; what is above it ('Trial') was skipped.",
        "Skipped empty rows: line 4.",
        "Skipped totals or footnotes: line 8 ('Total').",
    ]


@pytest.mark.parametrize(
    ("encoding", "names", "labels"),
    [
        ("cp949", "나이,성별", ["남자", "여자"]),
        ("gbk", "年龄,性别", ["男性", "女性"]),
        ("shift_jis", "年齢,性別", ["男性", "女性"]),
        ("cp1251", "возраст,пол", ["мужской", "женский"]),
        ("cp1252", "âge,catégorie", ["élève", "employé"]),
    ],
)
def test_legacy_encodings(read, encoding, names, labels):
    table = read((names + "\n" + f"1,{labels[0]}\n2,{labels[1]}\n" * 3).encode(encoding))
    assert table.frame.columns == names.split(",")
    assert table.frame.to_series(1).to_list() == labels * 3
    assert "--encoding" in table.notes[0]


def test_a_few_korean_words_among_many_digits(read):
    rows = "".join(f"{k / 7},{k / 11},{'남여'[k % 2]}\n" for k in range(100))
    table = read(f"나이,체중,성별\n{rows}".encode("cp949"))
    assert table.frame["성별"].to_list() == ["남", "여"] * 50


@pytest.mark.parametrize(
    ("encoding", "name", "cells"),
    [
        ("cp949", "sex", ["남", "여"]),
        ("gbk", "sex", ["男", "女"]),
        ("cp1252", "dose µg", ["low", "high"]),
        ("cp1252", "band", [f"£{k} a month" for k in range(20, 80)]),
        ("cp1253", "φύλο", ["άνδρας", "γυναίκα"]),
    ],
    ids=range(5),
)
def test_a_legacy_file_that_is_nearly_all_ascii(read, encoding, name, cells):
    rows = "".join(f"{k / 7},{cell}\n" for k, cell in enumerate(cells * 30))
    assert read(f"x,{name}\n{rows}".encode(encoding)).frame[name].to_list() == cells * 30


def test_pounds_as_excel_saves_them(read):
    rows = "".join(f"a,£{k}\n" for k in range(20, 80))
    assert read(f"g,x\n{rows}".encode("cp1252")).frame["x"].to_list() == list(range(20, 80))


def test_the_first_accent_may_come_late(read, small_blocks):
    text = "x,city\n" + "1,Bonn\n" * 500 + "2,Köln und Düsseldorf\n"
    assert read(text.encode("cp1252")).frame["city"][-1] == "Köln und Düsseldorf"


def test_a_wrong_encoding_names_the_flag(read):
    with pytest.raises(OddsmithError, match="--encoding"):
        read("a,b\n1,é\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("rows", [ROWS, "p,x,s\ne,x,s\ne,b,s\np,x,y\n", "1,,,\n" + ROWS])
def test_a_file_without_a_header_loses_no_row(read, rows):
    table = read(rows)
    assert table.frame.height == rows.count("\n")
    assert table.frame.columns[:2] == ["column_1", "column_2"]
    assert "--header-line 1" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0,1,2\n.5,1.5,2.5\n.1,.2,.3\n", ["0", "1", "2"]),
        ("land,2019,2020,2021\nA,1,2,3\nB,4,5,6\n", ["land", "2019", "2020", "2021"]),
        ("a,a,,a_2\n1,2,3,4\n", ["a", "a_2_", "column_3", "a_2"]),
        (",y\n0,a\n1,b\n", ["column_1", "y"]),
        ('"x" "g"\n"1" 1.5 "a b"\n"2" 2.5 "c"\n', ["column_1", "x", "g"]),
        ("Survey\n\nq1,q2\nyes,no\nno,no\nyes,yes\n", ["q1", "q2"]),
        ("full name\nNew York\nSan Jose\n", ["full name"]),
        ("land,1999,2000\nA,745,2666\nB,37,80\n", ["land", "1999", "2000"]),
        ("fill,n\n#569BBD,1\n#4C721D,2\n", ["fill", "n"]),
        ("^a$,*\n1,2\n", ["^a$", "*"]),
    ],
)
def test_column_names(read, text, names):
    assert read(text).frame.columns == names


def test_the_header_line_can_be_given(read):
    assert read("5,7\n1,2\n3,4\n", header_line=1).frame.to_dict(as_series=False)["7"] == [2, 4]
    assert read("a,b\nc,d\n", header_line=0).frame.height == 2
    assert read("a,b\nc,d\ne,f\n", header_line=2).frame.columns == ["c", "d"]


def test_names_are_found_in_any_case_and_misses_suggest(save):
    reader = open_table(save("Birth Weight ,y\n1,0\n"))
    assert whole(reader.read(["birth_weight"])).frame.columns == ["birth_weight"]
    with pytest.raises(OddsmithError, match="Did you mean 'Birth Weight'"):
        reader.find("birthwieght")


def test_signs_that_add_up_by_chance_are_no_total(read):
    assert read("g,y\n" + "a,1\n" + "a,1\nb,-1\n" * 20 + "b,1\n").frame.height == 42


def test_lines_keep_their_numbers_below_a_total(read):
    assert read(SAVED["total on top"]).place(0) == "line 3"


def test_late_cells_without_a_name_are_noted(read):
    table = read("a,b,\n" + "1,2,\n" * 300 + "3,4,5\n")
    assert table.frame.shape == (301, 2)
    assert table.notes == ["Ignored cells in columns without a name: line 302."]


def test_total_may_be_a_label(read):
    assert read("knee,age,y\nPartial,60,0\nPartial,50,0\nTotal,70,1\n").frame.height == 3


def test_subtotals_go_with_their_total(read):
    text = "r,who,n\nE,a,1\nE,b,2\nE Total,,3\nW,c,3\nW,d,4\nW Total,,7\nGrand Total,,10\n"
    assert read(text).frame["n"].to_list() == [1, 2, 3, 4]


def test_a_last_row_with_gaps_is_data(read):
    assert read("who,b,c,d\nAl,x,3,4\nBo,y,4,5\nCy,,,\n").frame["who"][-1] == "Cy"


def test_one_column_keeps_its_blanks(read):
    assert read("x\n1,5\n\n2,5\n").frame["x"].to_list() == [1.5, None, 2.5]


def test_a_long_row_is_refused_even_beyond_the_wanted_columns(read):
    with pytest.raises(OddsmithError, match="line 3 has 4 cells"):
        read("who,x,y\nAl,1,0\nBo, Jr,2,1\nCy,3,0\n", ["x"])
    with pytest.raises(OddsmithError, match="line 2 has 4 cells"):
        read("a,b\n1,5,2,5\n3,5,4,5\n")


def test_a_short_row_is_noted_unless_spaces_hide_its_gap(read):
    table = read("a,b,c\n1,x,2\n2,y\n3,x,4\n")
    assert table.frame["c"].to_list() == [2, None, 4]
    assert "line 3" in table.notes[0]
    with pytest.raises(OddsmithError, match="line 3 has 2 cells"):
        read("a b c\n1 x 2\n2 3\n3 x 4\n4 x 5\n")


def test_stray_quotes_swallow_no_rows(read):
    table = read('a,b\n1,5" disk\n2,"x, y"\n3,"oops\n4,"Hi" she said\n5,6" disk\n')
    assert table.frame["b"].to_list() == ['5" disk', "x, y", '"oops', '"Hi" she said', '6" disk']


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_survive_any_dialect_and_block_size(read, small_blocks, seed):
    rng = random.Random(seed)
    words = ["a", "b,c", 'd"e', "f\ng", "h;i", "ü"]
    rows = [
        [rng.randint(-99, 99), rng.choice([rng.gauss(0, 1e3), None]), rng.choice(words)]
        for _ in range(150)
    ]
    out = io.StringIO()
    writer = csv.writer(
        out,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerow(["k", "x", "word"])
    lines = []
    for row in rows:
        out.write("\n" * (rng.random() < 0.02))
        lines.append(out.getvalue().count("\n") + 1)
        writer.writerow(row)
    table = read(out.getvalue().encode(rng.choice(["utf-8", "utf-16"])))
    assert table.frame.rows() == [(k, x, word.replace("\n", " ")) for k, x, word in rows]
    assert [table.place(row) for row in range(150)] == [f"line {line}" for line in lines]


def test_stray_quotes_and_long_cells_across_blocks(read, small_blocks):
    table = read("a,b\n" + '1,5" disk\n2,"x\ny"\n' * 800)
    assert table.frame["b"].to_list() == ['5" disk', "x y"] * 800
    assert table.place(1599) == "line 2400"


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    reader = open_table("-")
    assert whole(reader.read()).frame.to_dict(as_series=False) == EXPECTED
    assert reader.paths == ()


def test_a_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("data/t.csv", CLEAN)
    assert whole(open_table(tmp_path / "t.zip").read()).frame.to_dict(as_series=False) == EXPECTED


def test_several_files_are_matched_by_name(save, tmp_path):
    save("x,g\n1,a\n2,b\n", "part-2.csv")
    save("G;X\nA;3,5\na;4\n", "part-10.csv")
    table = whole(open_table(tmp_path / "part-*.csv").read())
    assert table.frame.rows() == [(1, "a"), (2, "b"), (3.5, "a"), (4, "a")]
    assert table.place(3) == f"line 3 of {tmp_path / 'part-10.csv'}"
    with pytest.raises(OddsmithError, match=r"no column 'g' in .*other\.csv"):
        whole(open_table([tmp_path / "part-2.csv", save("x,h\n1,2\n", "other.csv")]).read())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no data rows"),
        (bytes(range(4)) * 99, "is not text"),
        ("<!DOCTYPE html>\n<html>", "web page"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged"),
        (b"PAR1\x15\x04 cut short", "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
    ids=range(7),
)
def test_files_that_hold_no_table(read, content, message):
    with pytest.raises(OddsmithError, match=message):
        read(content)


def test_a_missing_file_suggests_its_neighbour(save):
    with pytest.raises(OddsmithError, match=r"Did you mean table\.csv"):
        open_table(save(CLEAN).with_name("tabel.csv"))


@pytest.mark.parametrize(
    "option",
    [{"separator": ";;"}, {"decimal": "x"}, {"encoding": "none"}, {"date_order": "dym"}],
    ids=str,
)
def test_bad_options_name_their_flag(option):
    with pytest.raises(OddsmithError, match="--" + next(iter(option)).replace("_", "-")):
        ReadOptions(**option)
