"""Each format gives the table that its specification says, and what is written comes back whole."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from compression import zstd
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from conftest import lazybag
from pyarrow import feather

from lazybag import load, read_table
from lazybag.files import text, workbook
from lazybag.files.reading import read_file
from lazybag.files.writers import write_table
from lazybag.tables.frames import spell_exactly

TABLE = pl.DataFrame({"size": [1.234, None, 3.5] * 4, "town": ["Zürich", "Oslo", None] * 4, "class": ["a", "b"] * 6})
CSV = TABLE.write_csv().encode()
ARFF = "% about\n@relation r\n@attribute a {}\n@attribute class {{x,y}}\n@data\n{}\n"


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "table"

    return save


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(*contents, litter=("data/", "__MACOSX/data/._0", "data/.DS_Store")):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in [*dict.fromkeys(litter, b"").items(), *enumerate(contents)]:
            archive.writestr(name if isinstance(name, str) else f"data/{name}", content)
    return buffer.getvalue()


def book(*rows, merged=(), **cells):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    for span in merged:
        made.active.merge_cells(span)
    for place, value in cells.items():
        made.active[place] = value
    return made


FORMATS = {
    "csv": CSV,
    "parquet": written(TABLE.write_parquet),
    "feather": written(TABLE.write_ipc),
    "json lines": TABLE.write_ndjson().encode(),
    "xlsx": written(TABLE.write_excel),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress, zipped])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_in_every_wrapper(name, pack, save):
    assert read_table(save(pack(FORMATS[name]))).equals(TABLE)
    if name != "csv" or pack is not bytes:
        with pytest.raises(ValueError, match="truncated|not one whole object"):
            read_table(save(pack(FORMATS[name])[:-12]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *[(written(lambda to, v=v: pd.DataFrame({"a": [1]}).to_stata(to, version=v)), "Stata") for v in (114, 118)],
        (b"$FL2@(#) IBM SPSS STATISTICS" + bytes(99), "SPSS"),
        ("1,3 1:0.5 2:1\n2 1:1\n", "multi-label svmlight"),
        ("2 1:1\n1,3 1:0.5 2:1\n", "multi-label svmlight"),
        (" 1:1\n1,3 1:0.5 2:1\n", "multi-label svmlight"),
        (zipped(CSV, CSV), "zip archive of 2 files"),
        ('{"a": 1}\n{"a": 2,}\n', "line 2 is not one whole object"),
        ("a,class\n" + "1,x\n" * 99 + "2,y\0\n", "NUL"),
        (TABLE.write_json(), "as JSON Lines needs"),
        ('{"a": {"0": 1}, "b": {"0": 2}}', "one nested JSON object"),
        (ARFF.format("real", "1,x\n2,y,{5}"), "line 7 has a row weight"),
        (ARFF.format("real", "{0 1}, {0.5}"), "line 6 has a row weight"),
        (ARFF.format("relational", ""), "relational"),
        (ARFF.format("real", "1,x\n2,z"), "line 7 is not valid ARFF: z is not"),
        (ARFF.format("real", "1,x\n2"), "line 7 is not valid ARFF: it has 1 values"),
        (ARFF.format("real", "{1 x, 0 1}"), "index 0 is out of order"),
        (ARFF.format("string", "'open,x"), "not closed"),
        (ARFF.format("date yyyy", "soon,x"), "soon is not"),
        (ARFF.format("date yyyy-ww", "2024-01,x"), "'ww'"),
        (ARFF.format("real", ""), "no rows"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_a_refusal_names_its_cause(content, message, save):
    with pytest.raises(ValueError, match=message):
        read_table(save(content))


@pytest.mark.parametrize(
    ("kind", "row", "value"),
    [
        ("INTEGER [0,9]", "1,x", 1),
        ("numeric % cm", "1e3 , x, % why", 1000),
        ("real", "'1.5'\tx {1}", 1.5),
        ("real", "{1 x}", 0),
        ("real", "?,x", None),
        ("{ 'b, c' , d }", "{}", "b, c"),
        ("{'50%', \"it's\"}", '"it\'s",x', "it's"),
        ("string", r"'a\'b\\ {\%}\tc',x", "a'b\\ {%}\tc"),
        ("date", "2024-03-05T06:07:08,x", datetime(2024, 3, 5, 6, 7, 8)),
        ("date yy-MM-dd", "24-03-05,x", datetime(2024, 3, 5)),
        ("DATE 'M/d/yyyy h:mm a'", "'3/5/2024 6:07 PM',x", datetime(2024, 3, 5, 18, 7)),
        ("date \"dd MMM yyyy 'at' HH\"", "'05 Mar 2024 at 06',x", datetime(2024, 3, 5, 6)),
        ("date yyyyMMddHHmmss.SSSZ", "20240305060708.250+0100,x", datetime(2024, 3, 5, 5, 7, 8, 250_000)),
    ],
)
def test_arff_as_weka_reads_it(kind, row, value, save):
    assert read_file(save(ARFF.format(kind, row).replace("\n", "\r\n"))).frame.rows() == [(value, "x")]


def test_json_lines_may_leave_out_keys_and_change_types(save, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1)
    rows = '{"a": 1}\n\n{"a": 2.5, "class": "x"}\n{"class": "y", "a": "3"}\n'
    assert read_table(save(rows)).rows() == [(1, None), (2.5, "x"), (3, "y")]
    assert read_file(save(rows)).lines.tolist() == [1, 3, 4]
    assert read_table(save('{"a": null, "class": 1}\n{"a": 1.234, "class": 2}')).rows() == [(None, 1), (1.234, 2)]


def test_json_lines_as_python_writes_them(save):
    rows = [{"a": float("nan"), "class": 'say "NaN"'}, {"a": 1.5, "class": "Infinity"}]
    assert read_file(save("\n".join(map(json.dumps, rows)))).frame.rows() == [(None, 'say "NaN"'), (1.5, "Infinity")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("word", ["É", "–", "£", "Ærø"])
def test_one_late_letter_tells_the_encoding(encoding, word, save, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 200)
    assert read_table(save(("a,class\n" + "b,x\n" * 99 + f"{word},y\n").encode(encoding)))["a"][-1] == word


@pytest.mark.parametrize("name", ["region", "label"])
def test_a_stored_index_is_never_the_default_label(name, save):
    frame = pl.DataFrame({"x": [1, 2], "paid": [0, 1], name: ["n", "s"]})
    stored = {"pandas": json.dumps({"index_columns": [name], "column_indexes": []})}
    file = read_file(save(written(lambda to: frame.write_parquet(to, metadata=stored))))
    assert (file.target(None), file.target(name)) == (1, 2)


def test_nor_is_it_as_pandas_writes_it(save):
    frame = pd.DataFrame({"a": ["n", "s"], "b": [5, 3], "x": [1, 2], "paid": [0, 1]}).set_index(["a", "b"])
    for write in (frame.to_parquet, lambda to: feather.write_feather(frame, to)):
        assert read_file(save(written(write))).target(None) == 1


def test_merged_cells_and_durations(save):
    hours = [timedelta(hours=6), timedelta(hours=30, seconds=1), "n/a", timedelta(days=9)]
    rows = [[None, took, 1, 2, kind] for took, kind in zip(hours, "x_y_", strict=True)]
    top = [[None, "Report"], [None, "took", "size", None, "class"], [None, None, "lo", "hi"]]
    made = book(*top, *rows, merged=["B1:E1", "B2:B3", "C2:D2", "E2:E3", "E4:E5", "E6:E7", "C7:D7"])
    table = read_table(save(written(made.save))).to_dict(as_series=False)
    hours[2] = None
    assert table == {"took": hours, "lo": [1] * 4, "hi": [2, 2, 2, 1], "class": list("xxyy")}


def test_a_sheet_can_be_chosen(save):
    made = book(["a", "class"], [1, "x"])
    for row in [[], [5, 5], ["b", "class"], [2, "y"]]:
        (made["Later"] if "Later" in made else made.create_sheet("Later")).append(row)
    path = save(written(made.save))
    assert read_table(path, sheet="later", skip=2).rows() == read_table(path, sheet=1, skip=2).rows() == [(2, "y")]
    with pytest.raises(ValueError, match="no sheet 'x'. The sheets are 'Sheet', 'Later'"):
        read_table(path, sheet="x")


@pytest.mark.parametrize("place", ["Z1048576", "XFD1048576", "XFD900"])
def test_a_far_stray_cell_is_refused_before_the_sheet_is_loaded(place, save):
    with pytest.raises(ValueError, match=f"cell {place}. Clear the stray"):
        read_table(save(written(book(["a", "class"], [1, "x"], **{place: "oops"}).save)))


def test_a_near_stray_cell_or_a_far_format_does_no_harm(save):
    made = book(["a", "b"], *[[at, "xy"[at % 2]] for at in range(9)], F4="checked")
    made.active["Z1048576"].number_format = "0.0"
    file = read_file(save(written(made.save)))
    assert (file.frame.height, file.target(None)) == (9, 1)


def test_the_shortcut_spells_a_workbook_s_numbers_as_the_rule_does():
    values = np.random.default_rng(0).normal(size=40) * 10.0 ** np.arange(-20, 20)
    for value in [*values.tolist(), *values.round(3).tolist(), 5.0, -0.0]:
        assert workbook._exact(value) == spell_exactly(value)


KEY = UUID("e81c53ec-3b89-41e3-a5fb-103ac8b1d2c2")
KEPT = pl.DataFrame(
    {
        "long": pl.Series([Decimal("1234567890123456789.25"), Decimal("1.50")], dtype=pl.Decimal(38, 2)),
        "took": [timedelta(hours=30, seconds=1), timedelta(seconds=-90.5)],
        "key": [KEY.bytes, b"sixteen letters!"],
        "at": [time(6, 7), None],
        "day": [date(2024, 3, 5), date(1850, 1, 2)],
    }
)


def test_long_decimals_durations_and_uuids_come_out_whole(tmp_path):
    for name in ("out.csv", "out.xlsx", "out.parquet", "out.feather"):
        write_table(iter([KEPT[:1], KEPT[1:]]), tmp_path / name)
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:] == [
        ("1234567890123456789.25", KEPT["took"][0], str(KEY), time(6, 7), datetime(2024, 3, 5)),
        (1.5, "-0:01:30.5", "sixteen letters!", None, "1850-01-02"),
    ]
    out = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert (out["long"][0], out["key"][0]) == ("1234567890123456789.25", str(KEY))
    assert pd.to_timedelta(out["took"]).tolist() == KEPT["took"].to_list()
    assert pl.read_parquet(tmp_path / "out.parquet").equals(KEPT) and pl.read_ipc(tmp_path / "out.feather").equals(KEPT)


@pytest.mark.parametrize(
    "name", ["a.jsonl", "a.tsv.xz", "a.csv.bz2", "a.csv.zst", "a.jsonl.gz", "a.parquet.gz", "a.feather"]
)
def test_what_is_written_is_read_back(name, tmp_path):
    write_table(iter([TABLE[:5], TABLE[5:]]), tmp_path / name)
    assert read_table(tmp_path / name).equals(TABLE)
    assert (tmp_path / name).read_bytes()[:4] != CSV[:4]


def test_zstd_in_frames_as_pzstd_writes_it_and_damaged(save):
    frames = [zstd.compress(part) for part in (CSV[:30], CSV[30:])]
    packed = b"".join(b"P*M\x18\4\0\0\0" + len(frame).to_bytes(4, "little") + frame for frame in frames)
    assert read_table(save(packed)).equals(TABLE)
    with pytest.raises(ValueError, match="truncated or damaged"):
        read_table(save(frames[0][:4] + b"\xff" * 40))


def test_zstd_with_the_longest_window(save):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    assert read_table(save(packer.compress(CSV) + packer.flush())).equals(TABLE)


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst"])
def test_a_changed_bit_in_a_packed_answer_never_gives_another_table(ending, tmp_path, save):
    write_table(iter([TABLE]), path := tmp_path / f"answers.csv.{ending}")
    packed = path.read_bytes()
    for at in range(len(packed) // 3, len(packed), 3):
        with suppress(ValueError):
            assert read_table(save(packed[:at] + bytes([packed[at] ^ 1]) + packed[at + 1 :])).equals(TABLE)


def test_json_values_of_no_one_type(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"a": true, "b": [1, "x"], "c": 1.5, "y": "p"}\n{"a": 0.5, "b": {"k": 1}, "y": "q"}\n')
    assert read_table(path).rows() == [("true", '[1, "x"]', 1.5, "p"), ("0.5", '{"k": 1}', None, "q")]


def test_arff_keeps_a_space_that_does_not_break(tmp_path):
    path = tmp_path / "rows.arff"
    path.write_text("@relation r\n@attribute a string\n@attribute y {p,q}\n@data\nten\u00a0kg,p\nsix,q\n", "utf-8")
    assert read_table(path).shape == (2, 2)


def test_periods_and_intervals_as_pandas_stores_them(tmp_path):
    months = pl.Series([600, 601, None, 603] * 10).ext.to(pl.Extension("pandas.period", pl.Int64, '{"freq": "M"}'))
    bands = pl.Series([{"left": 0, "right": 1}, {"left": 1, "right": 2}] * 20)
    bands = bands.ext.to(pl.Extension("pandas.interval", bands.dtype))
    pl.DataFrame({"month": months, "band": bands, "y": ["p", "q"] * 20}).write_parquet(tmp_path / "rows.parquet")
    assert lazybag("fit", tmp_path / "rows.parquet", "-o", tmp_path / "model").code == 0
    bag = load(tmp_path / "model")
    assert bag.column_types_ == {"month": "date", "band": "category"}
    assert bag._fit.model.period == ("2020-01-01", "2020-04-01")


def test_days_written_as_numbers_stay_numbers_in_a_frame(tmp_path):
    (tmp_path / "rows.csv").write_text("day,y\n" + "".join(f"{20240101 + at},{at % 2}\n" for at in range(20)))
    assert read_table(tmp_path / "rows.csv")["day"].to_list() == list(range(20240101, 20240121))
