"""Files as people save them give the same table as a clean one, or a message that names the cause."""

import csv
import gzip
import io
import json
from datetime import datetime

import openpyxl
import polars as pl
import pytest
from conftest import lazybag
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.data import FOLDER
from lazybag import read_table
from lazybag.files import delimited, text
from lazybag.files.reading import read_file
from lazybag.tables.dates import parse_date
from lazybag.tables.numbers import parse_number

NAMES = ["price", "weight", "town", "day", "class"]
ROWS = [
    (
        1234.5 + 1000.25 * at,
        None if at % 7 == 0 else at % 9,
        ["Zürich", "Oslo, N"][at % 2],
        datetime(2024, 1 + at % 12, 1 + at % 28),
        ["yes", "no", "no"][at % 3],
    )
    for at in range(40)
]
CLEAN = pl.DataFrame(ROWS, schema=NAMES, orient="row")
fuzz = settings(max_examples=150, deadline=None, derandomize=True)


def written(separator=",", price=str, day="%Y-%m-%d", gap="", cell=lambda text: text, **dialect):
    out = io.StringIO()
    rows = [[price(a), gap if b is None else str(b), c, d.strftime(day), e] for a, b, c, d, e in ROWS]
    csv.writer(out, delimiter=separator, **{"lineterminator": "\n"} | dialect).writerows(
        [NAMES, *(map(cell, row) for row in rows)]
    )
    return out.getvalue()


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "clean": written(),
    "tabs": written("\t"),
    "bars": written("|"),
    "decimal commas": written(";", lambda value: str(value).replace(".", ",")),
    "german": written(";", german, "%d.%m.%Y"),
    "thousands": written(price="{:,}".format),
    "money": written(price="${:,.2f}".format),
    "french": written(";", lambda value: german(value).replace(".", "\u202f"), "%d/%m/%Y"),
    "american dates": written(day="%m/%d/%y"),
    "written dates": written(day="%B %d, %Y"),
    "short dates": written(day="%d-%b-%Y"),
    "zoned dates": written(day="%Y-%m-%dT01:00:00+01:00"),
    "all quoted": written(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "old mac": written(lineterminator="\r"),
    "padded": written(cell=" {} ".format),
    "title": "Sales report\nExported on 2 January, by hand\n\n" + written(),
    "spreadsheet title": "Sales report,,,,\n,,,,\n" + written() + ",,,,\n",
    "separator line": "sep=;\n" + written(";"),
    "blank rows": written().replace("yes\n", "yes\n\n"),
    "trailing commas": written().replace("\n", ",\n"),
    "no last newline": written().rstrip(),
    "other cases": written().replace("yes\n", "YES \n", 2).replace("Zürich", "ZÜRICH", 3),
    **{f"gap {gap}": written(gap=gap) for gap in ("?", "NA", "n/a", "NULL", "-")},
    **{encoding: written().encode(encoding) for encoding in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le")},
    "gzip": gzip.compress(written().encode()),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="table"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("name", SAVED)
def test_same_table_however_saved(name, in_blocks, save, monkeypatch):
    if in_blocks:
        monkeypatch.setattr(text, "BLOCK", 900)
        monkeypatch.setattr(delimited, "SMALL", 0)
    assert read_table(save(SAVED[name])).to_dict(as_series=False) == CLEAN.to_dict(as_series=False)


def test_excel_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Only a note"])
    hidden = book.create_sheet("look-up")
    hidden.sheet_state, hidden["A1"], hidden["B2"] = "hidden", 1, 2
    sheet = book.create_sheet("data")
    for row in [["A title"], [], NAMES, *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "table.xlsx")
    CLEAN.with_columns(__index_level_0__=1).write_parquet(tmp_path / "odd [name].parquet")
    assert read_table(tmp_path / "table.xlsx").equals(CLEAN)
    assert read_table(tmp_path / "odd [name].parquet").equals(CLEAN)
    assert read_file(tmp_path / "table.xlsx").lines[0] == 4


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "@RELATION r\n@attribute 'a b' real\n@attribute c {x,y}\n@data\n% note\n1.5,y\n?,x\n",
            {"a b": [1.5, None], "c": ["y", "x"]},
        ),
        ("@relation r\n@attribute a real\n@attribute c {x,y}\n@data\n{0 2}\n{1 y}\n", {"a": [2, 0], "c": ["x", "y"]}),
        ("+1 1:0.5 3:2\n-1 2:1\n", {"label": [1, -1], "x1": [0.5, 0], "x2": [0, 1], "x3": [2, 0]}),
        ("1.5   2  a\n 3    4  b\n", {"x0": [1.5, 3], "x1": [2, 4], "x2": ["a", "b"]}),
        ("1\t2\ta\n3\t\t4\tb\n5\t6\ta\n", {"x0": [1, 3, 5], "x1": [2, 4, 6], "x2": ["a", "b", "a"]}),
        ("1\t2\ta\n3\t\tb\n5\t6\ta\n", {"x0": [1, 3, 5], "x1": [2, None, 6], "x2": ["a", "b", "a"]}),
        ("y, n, a\nn, ?, b\ny, n, a\n", {"x0": ["y", "n", "y"], "x1": ["n", None, "n"], "x2": ["a", "b", "a"]}),
        ("0,1,2,class\n5,6,7,a\n8,1,2,b\n", {"0": [5, 8], "1": [6, 1], "2": [7, 2], "class": ["a", "b"]}),
        ('"a" "b"\n"1" 5 "x y"\n"2" 6 "z"\n', {"unnamed: 0": [1, 2], "a": [5, 6], "b": ["x y", "z"]}),
        ("code,class\n007,None\n12,NA\n007,?\n", {"code": ["007", "12", "007"], "class": ["None", "NA", None]}),
        ("x,class\n1,NA\nNA,a\n2,b\n", {"x": [1, None, 2], "class": [None, "a", "b"]}),
        ("region,class\nNA,1\nEU,01\nAPAC,1\n", {"region": ["NA", "EU", "APAC"], "class": ["1", "01", "1"]}),
        ("gene,class\nAa,a\nAA,A\naa,b\n", {"gene": ["Aa", "AA", "aa"], "class": ["a", "A", "b"]}),
        (
            'note,class\n"two\nlines",a\nit is 5" long,b\n',
            {"note": ["two lines", 'it is 5" long'], "class": ["a", "b"]},
        ),
        ("@relation r\n@attribute a integer\n@attribute c {x}\n@data\n1.7,x\n", {"a": [1.7], "c": ["x"]}),
        ("a,class\n,x\n１２,y\n3,y\n", {"a": [None, 12, 3], "class": ["x", "y", "y"]}),
        ("a,class\n1,x\na,class\n2,y\n", {"a": [1, 2], "class": ["x", "y"]}),
    ],
)
def test_small_files(content, expected, save):
    assert read_table(save(content)).to_dict(as_series=False) == expected


def test_a_workbook_of_one_column(tmp_path):
    CLEAN.select("class").write_excel(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx").equals(CLEAN.select("class"))


def test_a_hard_first_row_loses_no_others(save):
    for cell in ("u\rv", "long " * 30_000):
        assert read_file(save(f"a,b,class\n1,{cell},a\n" + "1,u,a\n" * 45_000)).frame.height == 45_001


def test_stray_words_leave_a_column_of_numbers(save):
    with pytest.warns(UserWarning, match="'price'.*'unknown'"):
        table = read_table(save(written().replace("1234.5", "unknown")))
    assert table["price"].to_list() == [None, *CLEAN["price"][1:]]


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (written() + "1,2,3\n" + written().split("\n", 1)[1], "line 42 has 3 cells"),
        ("Title\n\n" + written() + "1,2,3,4,5,6\n", "line 44 has 6 cells"),
        (written() + '1,2,3,4,"open\n1,2,3,4,5\n', "line 42 cannot be read"),
        ("day,class\n01/02/2024,a\n03/04/2024,b\n", "'day' holds '0./0./2024', which can be read in two ways"),
        ("size;class\n1,234;a\n5,678;b\n", "'size' holds '.,...', which can be read in two ways"),
        ("@relation r\n@attribute a real\n@data\n5d\n", "line 4 is not valid ARFF"),
        ("a,b,class\n", "no rows"),
        ("", "empty"),
        (gzip.compress(written().encode(), mtime=0)[:-30], "truncated"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "workbook"),
        (bytes(range(256)) * 4, "not text"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_refusals(content, message, in_blocks, save, monkeypatch):
    monkeypatch.setattr(delimited, "SMALL", 0 if in_blocks else 10**6)
    with pytest.raises(ValueError, match=message):
        read_table(save(content))


@pytest.mark.skipif(not (FOLDER / "formats").is_dir(), reason="the public files are not here")
def test_published_files():
    for name, expected in json.loads((FOLDER / "formats/expected.json").read_text()).items():
        found = json.loads(
            lazybag("fit", FOLDER / "formats" / name, "--target", expected["label_position"], "--json").out
        )
        assert all(found[fact] == expected[fact] for fact in ("rows", "class_counts", "missing_cells")), name


@fuzz
@given(st.floats(-1e12, 1e12).map(lambda value: round(value, 4)))
def test_numbers_survive_their_spellings(value):
    assert parse_number(f"{value:,.4f}", "point") == parse_number(german(value), "comma") == value


@fuzz
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)),
    st.sampled_from(["%d/%m/%y %H:%M", "%a, %d %b %Y %I:%M %p", "%Y/%m/%d %H:%M", "%Y-%m-%d %I:%M%p"]),
)
def test_dates_agree_with_strptime(moment, form):
    spelling = moment.strftime(form)
    assert parse_date(spelling, "dmy") == (datetime.strptime(spelling, form) - datetime(1970, 1, 1)).total_seconds()


PIECES = st.sampled_from(
    [*'01,;\t "\n\r.:-a?é\0', "\n", ",", "NA", "1/2/2020", "@relation r\n", "@attribute a real\n", "@data\n", "1 2:3\n"]
)


@settings(fuzz, max_examples=400)
@given(st.lists(PIECES, max_size=30).map("".join))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_text_gives_a_table_or_a_value_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(content.encode())
    try:
        table = read_table(path)
    except ValueError as error:
        assert str(error).startswith(("Cannot read", "Column", "The table"))
    else:
        assert 1 <= table.height <= content.count("\n") + content.count("\r") + 1
