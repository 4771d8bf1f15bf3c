"""Any subset of rows is encoded as it is within the whole, whatever its dtype or file."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lazybag import read_table
from lazybag.encoding.encoder import fit_encoder
from lazybag.files.reading import read_file
from lazybag.tables.frames import as_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N_ROWS = 120
MOMENTS = [dt.datetime(2024, 1, 2), dt.datetime(2024, 2, 1, 8, 30), dt.datetime(2024, 3, 25), dt.datetime(2025, 12, 13)]
SPANS = [dt.timedelta(hours=hours) for hours in (0.5, 1, 30, -2)]
VALUES = {
    "floats": [0.1, 1.234, 3.0, -7e5],
    "whole": [1, 2, 30, 4000],
    "long": [1, 2, 2**60, 2**60 + 1],
    "decimals": [Decimal(text) for text in ("0.100", "1.234", "2.000", "15.500")],
    "long decimals": [Decimal(value) for value in (1, 2, 2**60, 2**60 + 1)],
    "booleans": [True, False, True, False],
    "dates": [moment.date() for moment in MOMENTS],
    "moments": MOMENTS,
    "zoned": [moment.replace(tzinfo=dt.timezone(dt.timedelta(hours=2))) for moment in MOMENTS],
    "times": [dt.time(0), dt.time(8, 30), dt.time(13, 0, 5), dt.time(23, 59)],
    "spans": SPANS,
    "bytes": [b"a", b"b", b"\xff", b"1"],
    "lists": [[1], [1, 2], [], [3]],
}
TEXTS = {
    "points": ["2,500", "300", "1,234.5", "1.250"],
    "commas": ["2,500", "300", "1.234,5", "1.250"],
    "day first": ["01/02/2024", "13/02/2024", "02/01/2024", "2024-05-06"],
    "month first": ["01/02/2024", "02/13/2024", "02/01/2024", "5 May 2024"],
    "bounds": ["<5", "7", "80", ">100"],
    "bands": ["<5", "5-10", "10.50", "50-"],
    "codes": ["NA", "EU", "APAC", "LATAM"],
    "zeros": ["007", "12", "0450", "x"],
    "clocks": ["09:30", "1:15 PM", "23:59:59", "00:00"],
}
MIXED = {
    "anything": [np.float32(0.1), "a", 2**60 + 1, SPANS[0]],
    "arrays": [np.array(own) for own in VALUES["lists"]],
    "series": [pd.Series([at, 1]) for at in range(4)],
    "numpy spans": [np.timedelta64(span) for span in SPANS],
}


def column(values):
    codes = np.random.default_rng(0).integers(len(values) + 1, size=N_ROWS)
    return [[*values, None][code] for code in codes]


def subsets():
    rng = np.random.default_rng(1)
    yield from ([row] for row in range(10))
    yield from (rng.choice(N_ROWS, size).tolist() for size in (2, 2, 3, 3, 16, 17, 60))


def frames(name, cells):
    objects = pd.Series(cells, dtype=object)
    yield "objects", objects.to_frame("c")
    if name in MIXED:
        return
    yield "polars", pl.DataFrame({"c": cells})
    yield "arrow", pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(pa.array(cells))})
    if name != "lists":
        yield "pandas", pd.DataFrame({"c": cells})
        yield "nullable", pd.DataFrame({"c": pd.array(cells)})
        yield "category", objects.astype("category").to_frame("c")
    if name == "floats":
        yield "float32", pd.DataFrame({"c": cells}, dtype=np.float32)
        yield "float32 category", pd.DataFrame({"c": cells}, dtype=np.float32).astype("category")
        yield "polars float32", pl.DataFrame({"c": cells}, {"c": pl.Float32})


@pytest.mark.parametrize("types", [None, {"c": "category"}], ids=["found", "category"])
@pytest.mark.parametrize("name", VALUES | TEXTS | MIXED)
def test_every_dtype(name, types):
    for dtype, X in frames(name, column((VALUES | TEXTS | MIXED)[name])):
        encoder, whole = fit_encoder(as_table(X), "robust", types)
        assert len(np.unique(whole, axis=0)) >= 3, dtype
        np.testing.assert_array_equal(encoder.transform(X), whole, dtype)
        for rows in subsets():
            part = X[rows] if isinstance(X, pl.DataFrame) else X.iloc[rows]
            np.testing.assert_array_equal(encoder.transform(part), whole[rows], f"{dtype} {rows}")


def write_arff(frame, path):
    header = "".join(f"@attribute '{name}' string\n" for name in frame.columns)
    rows = frame.write_csv(include_header=False, null_value="?", quote_style="non_numeric")
    path.write_text(f"@relation r\n{header}@data\n{rows}")


WRITERS = {
    "commas": pl.DataFrame.write_csv,
    "semicolons": lambda frame, path: frame.write_csv(path, separator=";"),
    "tabs": lambda frame, path: frame.write_csv(path, separator="\t"),
    "parquet": pl.DataFrame.write_parquet,
    "feather": pl.DataFrame.write_ipc,
    "json lines": pl.DataFrame.write_ndjson,
    "excel": pl.DataFrame.write_excel,
    "arff": lambda frame, path: write_arff(frame.cast(pl.String), path),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_format(form, tmp_path):
    typed = {name: VALUES[name] for name in ("floats", "whole", "decimals", "booleans", "dates", "moments", "times")}
    X = pl.DataFrame({name: column(values) for name, values in (typed | TEXTS).items()}).with_columns(n=1)

    def through_file(frame):
        WRITERS[form](frame, tmp_path / "table.xlsx")
        return read_file(tmp_path / "table.xlsx").table()

    encoder, whole = fit_encoder(through_file(X), "robust")
    assert len(encoder.used) == X.width - 1
    for rows in subsets():
        np.testing.assert_array_equal(encoder.transform(through_file(X[rows])), whole[rows], str(rows))


@pytest.mark.parametrize("name", ["bounds", "bands", "codes", "zeros", "clocks"])
def test_read_table_leaves_a_model_what_it_needs(name, tmp_path):
    X = pl.DataFrame({"c": column(TEXTS[name]), "n": 1, "class": "a"})

    def read(frame):
        frame.write_csv(tmp_path / "table.csv")
        return read_table(tmp_path / "table.csv", "class")

    encoder, whole = fit_encoder(as_table(read(X)), "robust")
    for rows in subsets():
        np.testing.assert_array_equal(encoder.transform(read(X[rows])), whole[rows], str(rows))
