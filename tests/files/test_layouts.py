"""Rows and columns stay where they are: headers, what is passed over, and the options that overrule the reader."""

import gzip
import json
import warnings

import numpy as np
import openpyxl
import polars as pl
import pytest
from conftest import lazybag, new_bag
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from lazybag import read_table
from lazybag.files import delimited, text
from lazybag.files.options import Expected, Layout
from lazybag.files.reading import read_file

HEADER = "name,age,weight,class\n"
BODY = "".join(f"c{at},{20 + at},{60.5 + at * 7 % 11},{'xy'[at % 2]}\n" for at in range(24))
WORDS = "sun,hi,play\nrain,lo,stay\n" * 12


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="table"):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def read(content, **options):
    """The table, and the notes on it."""
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        return read_table(saved(content), **options), " ".join(str(note.message) for note in notes)


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("region,2022,2023,churn", "north,1.5,2,0\nsouth,2.5,3,1\n"),
        ("region,2019,2022,status", "north,1.5,2,a\nsouth,2.5,3,b\n"),
        ("2022,2023,churn", "1.5,2,0\n2.5,3,1\n"),
        ("shop,2024-01-31,2024-02-29,2024-03-31,status", "a,1,2,3,x\nb,3,1,2,y\n"),
        ("outlook,wind,play", "sun,hi,play\nrain,lo,stay\n"),
        ("size,spam", "1,spam\n2,ham\n"),
        ("4000,3996.1,3992.3,class", ".1,.2,.3,0\n.2,.1,.5,1\n"),
        ("4000,3996.1,3992.3,3988.4,class", ".1,.2,.3,.4,oil\n.2,.1,.5,.3,fat\n"),
        ("30,20,10,class", ".1,.2,.3,a\n.2,.1,.5,b\n"),
        ("^a$,*,class", "1,p,a\n2,q,b\n"),
        ("0,1,2,3", "0,1,1,0\n1,0,0,1\n"),
    ],
)
def test_ordinary_headers_are_found_and_none_is_invented(header, rows):
    table, notes = read(f"{header}\n{rows * 12}")
    assert (table.columns, table.height, notes) == (header.split(","), 24, "")
    table, notes = read(rows * 12)
    assert (table.columns[0], table.height, notes) == ("x0", 24, "")


@pytest.mark.parametrize("first", ["c,unknown,61.5,x\n", "c,,,x\n", "c,19,60.25,rare\n", "Total,1,2,x\n"])
@pytest.mark.parametrize("header", [HEADER, ""])
def test_an_odd_first_row_is_still_a_row(header, first):
    assert read_file(saved(header + first + BODY)).frame.height == 25


@pytest.mark.parametrize(
    ("top", "n_rows"),
    [
        ("Made by,sales,,draft\n" + HEADER, 1),
        ("Report\nExported on,2024-01-05,,\nYear,2024,,\n\n" + HEADER, 3),
        ("# Source: a, b, c\n# Rows: 24\n" + HEADER, 2),
        ("Person,,Measures,\n" + HEADER, 1),
        ("Person,Person,Measures,Measures\n" + HEADER, 1),
        ("Person,Measures,,class\nname,age,weight,\n", 1),
        (HEADER + ",years,kg,\n", 1),
        ("\n" * 200_000 + "Report\n" + "\n" * 200_000 + HEADER, 1),
    ],
    ids=lambda value: repr(value)[:30],
)
@pytest.mark.parametrize("target", [None, "class"])
def test_notes_groups_and_units_are_passed_over_and_counted(top, n_rows, target):
    table, notes = read(top + BODY, target=target)
    assert table.equals(read(HEADER + BODY)[0])
    assert notes.startswith(f"Passed over {n_rows} row")


def test_notes_above_narrow_tables():
    assert read("Exported,2024-01-05,\nRows,24,\nsize,n,class\n" + "1,2,a\n3,4,b\n" * 5)[0].shape == (10, 3)
    assert read("By,me,\noutlook,wind,then\n" + WORDS)[0].columns == ["outlook", "wind", "then"]


def test_a_row_that_holds_the_target_is_the_header():
    assert read("7,3,y\n" + "1,2,0\n3,4,1\n" * 5, target="y")[0].columns == ["7", "3", "y"]
    assert read("7,3,2024\n" + "1,2,0\n3,4,1\n" * 5, target="2024")[0].columns == ["7", "3", "2024"]
    assert read("1,2,0\n3,4,1\n" * 5, target="0")[0].height == 10
    for two_rows in ("a,b,c,d\n" + HEADER, HEADER + "text,years,kg,code\n"):
        with pytest.raises(ValueError, match="header seems to have several rows"):
            read(two_rows + BODY)
        assert read(two_rows + BODY, target="Class")[0].equals(read(HEADER + BODY)[0])


def test_a_row_of_data_is_no_part_of_the_header():
    with pytest.raises(ValueError, match="no column 'play'"):
        read("outlook,wind,then\n" + WORDS, target="play")
    assert read_file(saved(HEADER + "c,unknown,,\n" + BODY)).frame.height == 25
    sizes = Expected(["shirt", "shoe"], words={"S", "L"})
    assert read_file(saved("shirt,shoe\nS,L\n38,40\n42,44\n"), None, sizes).frame.height == 3


def test_repeated_names_are_told_apart_by_their_groups_or_by_number():
    rows = "1,2,3,4,a\n5,6,7,8,b\n" * 5
    assert read("Report,,,,\nn,n,n.1,n,class\n" + rows)[0].columns == ["n", "n.2", "n.1", "n.3", "class"]
    assert read("old,,new,,\nlo,hi,lo,hi,y\n" + rows)[0].columns == ["old lo", "old hi", "new lo", "new hi", "y"]


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize(
    ("below", "n_rows", "note"),
    [
        ("Total,756,1571,\n", 24, "Passed over 1 row of totals (line 26)."),
        ("\nGrand total,756,,\n,,,\n\n", 24, "Passed over 1 empty row (line 28), 1 row of totals (line 27)."),
        ("\n\n" + BODY + "\n", 48, "Passed over 2 blank lines (from line 26)."),
        (HEADER + BODY, 48, "Passed over 1 repeated header (line 26)."),
        ("Total,44,61.5,x\n", 25, ""),
        ("Total,44,61.5,\n" + BODY, 49, ""),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_passed_over_is_counted(below, n_rows, note, in_blocks, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 100 if in_blocks else 10**6)
    monkeypatch.setattr(delimited, "SMALL", 0 if in_blocks else 10**6)
    table, notes = read(HEADER + BODY + below)
    assert (table.height, notes) == (n_rows, note)


def test_among_numbers_a_row_is_totals_if_it_adds_up():
    rows = "firm,sales,class\nShell,1,1\nBP,3,0\nEni,5,1\n"
    assert [read(rows + last)[0].height for last in ("Total,9,2\n", "Total,4,1\n")] == [3, 4]


def test_many_blank_lines():
    table, notes = read(gzip.compress((HEADER + BODY + "\n" * 250_000 + BODY).encode()))
    assert (table.height, notes) == (48, "Passed over 250,000 blank lines (from line 26).")


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_inch_marks_do_not_swallow_rows(separator):
    content = HEADER + BODY.replace("c9,", 'screen 27",')
    assert read(content.replace(",", separator))[0]["name"][9] == 'screen 27"'
    with pytest.raises(ValueError, match="line 4 opens a quotation that runs on to line 11"):
        read(content.replace("c2,", '"big tv,').replace(",", separator))


def test_a_cell_of_several_lines_is_not_taken_for_rows():
    for cell in ("Due:\n1,000", "Hi\nAnn, Bo\nand Cy, too\nBye, all"):
        assert read_file(saved(f'class,text\na,"{cell}"\nb,c\n')).frame["text"].to_list() == [cell, "c"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(['"', " ", ", ", "\n", "a", '" ']), max_size=6), min_size=1, max_size=4))
def test_quoted_text_is_left_alone(tmp_path_factory, pieces):
    cells = [f"<{''.join(some)}>" for some in pieces]
    path = tmp_path_factory.getbasetemp() / "quoted"
    path.write_text("text,n\n" + "".join('"' + cell.replace('"', '""') + '" ,1\n' for cell in cells))
    assert read_file(path, Layout(header=True, separator=",")).frame["text"].to_list() == cells


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("7,3\n1,2\n", {"header": True}, {"7": [1], "3": [2]}),
        ("a,b\nc,d\n", {"header": False}, {"x0": ["a", "c"], "x1": ["b", "d"]}),
        ("a:b\n1:x,y\n", {"separator": ":"}, {"a": [1], "b": ["x,y"]}),
        ("a§b\n1§x\n", {"separator": "§"}, {"a": [1], "b": ["x"]}),
        ("a\tb\n1\tx\n", {"separator": r"\t"}, {"a": [1], "b": ["x"]}),
        ("my town\nNew York\n", {"separator": ","}, {"my town": ["New York"]}),
        ('x;"y\n\n1,2,3\na,b\n1,x\n', {"skip": 3}, {"a": [1], "b": ["x"]}),
        (",,,b\n1,2,3,x\n", {"skip": 0, "header": True}, {f"unnamed: {n}": [n + 1] for n in range(3)} | {"b": ["x"]}),
        ("имя,b\nпёс,x\n".encode("cp1251"), {"encoding": "cp1251"}, {"имя": ["пёс"], "b": ["x"]}),
        ("a,b\né,x\n".encode("utf-32"), {"encoding": "utf-32"}, {"a": ["é"], "b": ["x"]}),
    ],
)
def test_options_overrule_the_reader(content, options, expected):
    assert read(content, **options)[0].to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": 0}, "header must be True or False"),
        ({"separator": ",,"}, "one character"),
        ({"encoding": "hex"}, "encoding must be"),
        ({"encoding": "ascii"}, "is not all ascii"),
        ({"skip": -1}, "skip must be"),
        ({"skip": 10**30}, "empty below"),
        ({"sheet": "data"}, "--sheet does not apply"),
    ],
)
def test_an_option_is_obeyed_or_refused(options, message):
    with pytest.raises(ValueError, match=message):
        read("é" + HEADER + BODY, **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It answers 1 where a is positive."""
    folder = tmp_path_factory.mktemp("model")
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 2)).round(2), schema=["a", "b"])
    X.with_columns(y=(X["a"] > 0).cast(int)).write_csv(folder / "train.csv")
    assert lazybag("fit", folder / "train.csv", "-o", folder / "model").code == 0
    return folder / "model"


def test_every_command_that_reads_a_table_takes_the_options(model):
    for command in ("fit", "predict", "evaluate", "select", "distill"):
        page = lazybag(command, "--help").out
        assert all(f"--{flag}" in page for flag in ("header", "no-header", "separator", "encoding", "skip", "sheet"))
    rows = (model.parent / "train.csv").read_text().replace(",", "!").replace("a!b!y", "題名")
    flags = [saved(rows.encode("cp932")), "--skip", 1, "--no-header", "--separator", "!", "--encoding", "cp932"]
    assert json.loads(lazybag("fit", *flags, "--json").out)["rows"] == 200
    assert json.loads(lazybag("evaluate", model, *flags, "--json").out)["accuracy"] > 0.95
    assert lazybag("predict", model, *flags).out == lazybag("predict", model, model.parent / "train.csv").out


@pytest.mark.filterwarnings("always::UserWarning")
@pytest.mark.parametrize("block", [1, 12, 10**6])
def test_answers_stay_beside_their_rows(model, block, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", block)
    run = lazybag("predict", model, saved("a,b\n,\n2,0\n,\n,\n\n-2,0\na,b\n2,0\n,\nTotal,0\n,\n"))
    assert run.out.split() == ["prediction", '""', "1", '""', '""', "0", '""', "1"]
    for part in ("5 empty rows", "1 blank line", "1 repeated header", "1 row of totals"):
        assert part in run.err


def test_an_empty_row_has_an_empty_answer_in_every_format(model):
    rows = pl.DataFrame({"a": [2.0, None, -2.0], "b": [0.0, None, 0.0]})
    rows.write_csv("rows.csv"), rows.write_parquet("rows.parquet"), rows.write_ndjson("rows.jsonl")
    rows.write_excel("rows.xlsx")
    for ending in ("csv", "parquet", "jsonl", "xlsx"):
        lazybag("predict", model, f"rows.{ending}", "--proba", "--keep", "b", "-o", "out.parquet")
        out = pl.read_parquet("out.parquet")
        assert (out["prediction"].to_list(), out.row(1)) == ([1, None, 0], (None,) * 4)
    rows[:2].write_parquet("rows.parquet")
    lazybag("predict", model, "rows.parquet", "--proba", "-o", "out.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["A"]][:2] == ["prediction", 1]
    assert lazybag("predict", model, "rows.parquet").out.split() == ["prediction", "1", '""']


def test_without_a_header_an_extra_column_must_hold_labels(model):
    for rows in ("2,0\n-2,0.5\n", "2,0,1\n-2,0.5,0\n", "2,0,\n-2,0.5,?\n", "2,0,1,\n-2,0.5,0,\n"):
        assert lazybag("predict", model, saved(rows)).out.split() == ["prediction", "1", "0"]
    assert lazybag("predict", model, saved(",\n2,0\n")).out.split() == ["prediction", '""', "1"]
    assert "no header" in lazybag("predict", model, saved("101,2,0.3\n102,-2,0.5\n")).err


def test_names_that_look_like_patterns():
    saved("^a$,*,^y$\n" + "p,1,u\nq,2,v\n,,\n" * 10)
    assert lazybag("fit", "table", "-o", "model").code == 0
    for name in ("out.parquet", "out.jsonl", "out.xlsx"):
        lazybag("predict", "model", "table", "--keep", "*", "--keep", "^a$", "-o", name)
        assert lazybag("predict", "model", name).out.split()[:5] == ["prediction", "u", "v", '""', "u"]
    assert lazybag("predict", "model", "table", "--keep", "*", "--keep", "^a$").out.split()[:2] == [
        "*,^a$,prediction",
        "1,p,u",
    ]


def test_svmlight_columns_are_matched_for_certain_or_refused():
    X = np.random.default_rng(0).normal(size=(120, 3)).round(2)
    y = (X[:, 1] > 0).astype(int)
    dump_svmlight_file(X, y, "zero", zero_based=True), dump_svmlight_file(X, y, "one", zero_based=False)
    new_bag().fit(*load_svmlight_file("one")).save("array.model")
    lazybag("fit", "zero", "-o", "zero.model"), lazybag("fit", "one", "-o", "one.model")
    for model, file in [("array", "zero"), ("zero", "zero"), ("one", "one")]:
        assert json.loads(lazybag("evaluate", f"{model}.model", file, "--json").out)["accuracy"] > 0.95
    for model, file in [("array", "one"), ("zero", "one"), ("one", "zero"), ("array", saved("0 1:2\n"))]:
        assert "columns" in lazybag("predict", f"{model}.model", file).err
    for model, rows in [("array", "0 0:0 1:2\n0 1:-2\n"), ("zero", "0 1:2\n0 1:-2\n"), ("one", "0 2:2\n0 2:-2\n")]:
        assert [float(n) for n in lazybag("predict", f"{model}.model", saved(rows)).out.split()[1:]] == [1, 0]
