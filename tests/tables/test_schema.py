"""What training settles about a column, and what prediction then accepts or refuses."""

import datetime as dt
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lazybag import read_table
from lazybag.encoding.encoder import fit_encoder, warn_of_columns
from lazybag.encoding.labels import as_vector, encode_labels
from lazybag.files.reading import read_file
from lazybag.tables.frames import as_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
THOUSANDS = [f"{amount:,}" for amount in range(4268, 4868)]
DAYS = pd.date_range("2024-01-01", periods=200)
DMY, MDY = DAYS.strftime("%d/%m/%Y").tolist(), DAYS.strftime("%m/%d/%Y").tolist()
GERMAN = [f"{at},5" for at in range(200)]


@pytest.fixture
def file(tmp_path):
    def file(separator=",", **columns):
        frame = pl.DataFrame(columns, strict=False).with_columns(pl.lit("a").alias("class"))
        frame.write_csv(tmp_path / "table.csv", separator=separator)
        return tmp_path / "table.csv"

    return file


def fit(X, **types):
    encoder = fit_encoder(as_table(X) if hasattr(X, "columns") else read_file(X).table("class"), "robust", types)[0]
    warn_of_columns(encoder)
    return encoder


def values(encoder, X):
    n_rows, values_of = encoder.read(X if hasattr(X, "columns") else read_file(X).table("class"))
    return values_of(encoder.sources[:1], slice(0, n_rows))[0].tolist()


def seconds(*days):
    return [pd.Timestamp(day).timestamp() for day in days]


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        ({"c": [*THOUSANDS, "1,50"]}, 4268),
        ({"c": [*THOUSANDS[:12], "1,50"]}, 4268),
        ({"c": ["1.250"] * 200, "other": ["7"] * 199 + ["1,50"]}, 1.25),
        ({"c": ["1.250"] * 60, "picked": ["1,2", "3", "2,3"] * 20}, 1.25),
        ({"c": ["1.250"] * 200, "other": GERMAN}, 1250),
        ({"c": [DMY[1], *DMY, "12/25/2024"]}, dt.datetime(2024, 1, 2)),
        ({"c": ["01/02/2024"] * 200, "other": MDY}, dt.datetime(2024, 1, 2)),
        ({"c": ["01.02.2024"] * 200, "other": MDY}, dt.datetime(2024, 2, 1)),
        ({"c": DAYS[1:].strftime("%m.%d.%Y").tolist()}, dt.datetime(2024, 1, 2)),
        ({"c": DAYS[1:].strftime("%d/%m/%y").tolist()}, dt.datetime(2024, 1, 2)),
        ({"c": ["98-03-15", "01-02-03", "99-12-01"]}, dt.datetime(1998, 3, 15)),
        ({"c": [*map(str, range(5, 99)), "007"]}, 5),
        ({"c": [*map(str, range(10_000, 10_099)), "02134"]}, "10000"),
        ({"c": ["12345678901234567891", "12345678901234567892"]}, "12345678901234567891"),
        ({"c": ["007", "012", "450"] * 20 + ["1.5"]}, "007"),
        ({"c": ["01/02/2024"] * 199 + ["03.04.2024"], "other": MDY}, dt.datetime(2024, 1, 2)),
        ({"c": ["50-", "55-"]}, "50-"),
        ({"c": ["(1)", "(2)"]}, "(1)"),
        ({"c": ["20s", "30s"] * 20 + ["unsure"]}, "20s"),
        ({"c": ["<=50", ">50"]}, "<=50"),
        ({"c": ["<5", "8", ">100"]}, 4.995),
        ({"c": ["#DIV/0!", "8", "#REF!"]}, None),
        ({"c": ["NA", "EU"]}, "NA"),
        ({"c": ["NA", "EU", "APAC", "eu"]}, "NA"),
        ({"c": ["NA", "YES", "NO"]}, None),
        ({"c": ["1:45 PM", "09:00"]}, dt.time(13, 45)),
        ({"c": ["0 days 01:30:00", "0 days 02:00:00"]}, dt.timedelta(minutes=90)),
        ({"c": ["59:30", "1:02:10", "45:00"]}, dt.timedelta(minutes=59.5)),
    ],
)
def test_the_first_cell_is_read_right(columns, first, file):
    assert read_table(file(**columns), "class")["c"][0] == first


@pytest.mark.parametrize(
    ("separator", "cells", "named"),
    [
        (";", [*THOUSANDS, "1,50"], "1,50"),
        (",", [*THOUSANDS[:200], "1,50", "2,75", "3,5"], "1,50"),
        (",", [*DMY[:12] * 9, "12/25/2024"], "12/25/2024"),
        (",", DMY + MDY, "line 3"),
        (",", DAYS.strftime("%y-%m-%d").tolist(), "date-ymd"),
        (",", DAYS.strftime("%y/%m/%d").tolist(), "date-ymd"),
    ],
)
def test_training_asks_where_two_readings_remain(separator, cells, named, file):
    with pytest.raises(ValueError, match=f"'c' holds .* two ways.*{named}|'c' holds .*{named}"):
        read_table(file(separator, c=cells), "class")


@pytest.mark.parametrize("library", [pd, pl])
def test_a_spelling_with_one_reading_is_accepted_and_changes_no_other(library):
    encoder = fit(library.DataFrame({"c": DMY}))
    cells = ["01/02/2024", "12/25/2024", "13/02/2024", "14/02/2024", "2024-03-04"]
    wanted = seconds("2024-02-01", "2024-12-25", "2024-02-13", "2024-02-14", "2024-03-04")
    assert values(encoder, library.DataFrame({"c": cells})) == wanted
    assert values(encoder, library.DataFrame({"c": MDY[12:30]})) == seconds(*DAYS[12:30])


def test_a_schema_survives_pickling():
    X = pd.DataFrame({"n": GERMAN, "typed": np.arange(200) % 7, "day": DMY, "took": DAYS - DAYS[0]})
    encoder = fit(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encoder)).transform(X), encoder.transform(X))
    with pytest.raises(ValueError, match="another locale"):
        pickle.loads(pickle.dumps(encoder)).transform(X.assign(day=MDY))


def test_a_stray_in_training_does_not_settle_the_style(file):
    encoder = fit(file(c=[*map(str, range(100))] * 2 + ["1,50"]))
    assert values(encoder, file(c=["2,500"])) == [2500]


@pytest.mark.parametrize(
    ("training", "later", "cause"),
    [
        ({"c": DMY}, {"c": MDY}, "has '01/13/2024'"),
        ({"c": THOUSANDS[:9] * 2}, {"c": ["2,500", "300", "1,50"]}, "has '1,50'"),
        ({"c": THOUSANDS[:9] * 2}, {"c": ["2.500", "300"], "separator": ";"}, "separated by ';'"),
        ({"c": GERMAN, "separator": ";"}, {"c": ["2,500", "300"]}, "separated by ','"),
        ({"c": ["1.5", "2.5"], "d": ["1.5", "2.5"]}, {"c": ["2.500"], "d": ["1,5"]}, "'d' has '1,5'"),
        ({"c": DAYS.strftime("%F").tolist()}, {"c": DMY}, "Training did not show"),
    ],
)
def test_another_locale_is_named(training, later, cause, file):
    encoder = fit(file(**training))
    with pytest.raises(ValueError, match=rf"'c' holds .* two ways \(line \d\).*{cause}"):
        values(encoder, file(**later))


def test_a_stray_at_prediction_is_named_with_its_place(file):
    encoder, cells = fit(pl.DataFrame({"c": [1.5, 2.5]})), ["1"] * 70 + ["oops", "2"]
    with pytest.raises(ValueError, match="'c' held numbers.*'oops' in line 72"):
        values(encoder, file(c=cells))
    with pytest.raises(ValueError, match="'oops' in row 70"):
        values(encoder, pd.DataFrame({"c": cells}))
    with pytest.raises(ValueError, match="'True' in row 1"):
        values(encoder, pd.DataFrame({"c": ["7", "True"]}))
    with pytest.warns(UserWarning, match="'c': 1 cells such as 'oops' in line 72 are read as gaps"):
        lenient = fit(file(c=cells))
    with pytest.warns(UserWarning, match="'other'"):
        assert np.isnan(values(lenient, file(c=["other", "1"]))[0])


def test_a_rare_spelling_is_coded_in_training_as_it_is_later():
    X = pd.DataFrame({"c": ["plus", "basic", "1.5"] * 5 + ["plus.", "1.50", "other"]})
    encoder, features = fit_encoder(as_table(X), "robust")
    assert features[-3:, 0].tolist() == values(encoder, X)[-3:] == [2, 0, -1]


def test_python_tells_each_note():
    X = pd.DataFrame(
        {"same": 1, "empty": np.nan, "rare": ["a", "b"] * 10 + ["c"], "plain": np.arange(21) % 4, "out": 1}
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit(X, out="ignored")
    assert [str(warning.message) for warning in caught] == [
        "Categories: 'rare' (1 of 3 categories count as rare).",
        "Ignored: 'same' (has only one value), 'empty' (empty).",
    ]


@pytest.mark.parametrize(
    ("kind", "cells", "wanted"),
    [
        ("date-mdy", ["01.02.2024", "03.04.2024"], seconds("2024-01-02", "2024-03-04")),
        ("date-ymd", ["24-03-15", "24-03-16"], seconds("2024-03-15", "2024-03-16")),
        ("date", [20240315, 20240316], seconds("2024-03-15", "2024-03-16")),
        ("date", ["1700000000", "1700000500"], [1.7e9, 1.7e9 + 500]),
        ("date", [1.7e9, 1.8e9], [1.7e9, 1.8e9]),
        ("number-comma", ["1.250", "1.5", "2.5"], [1250, 1.5, 2.5]),
        ("number-comma", [1.234, "1.234"], [1.234, 1234]),
        ("number", ["007", "012"], [7, 12]),
        ("number", ["20s", "5m"], [20, 300]),
        ("number", [True, False], [1, 0]),
        ("number", [np.nan, np.nan], [np.nan, np.nan]),
    ],
)
def test_a_given_type_is_obeyed(kind, cells, wanted):
    X = pd.DataFrame({"c": cells})
    np.testing.assert_array_equal(values(fit(X, c=kind), X), wanted)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("date", [f"week {at}" for at in range(20)]),
        ("date-dmy", ["12", "13"]),
        ("number", ["12 kg", "13 kg", "14"] * 9),
        ("number", DAYS),
        ("number-comma", ["09:30", "10:30"]),
        ("category", [f"row {at}" for at in range(20)]),
    ],
)
def test_or_else_refused(kind, cells):
    with pytest.raises(ValueError, match=f"'c' cannot have the type '{kind}'"):
        fit(pd.DataFrame({"c": cells}), c=kind)


def test_two_types_for_one_column_are_refused():
    with pytest.raises(ValueError, match="'c' is given two types"):
        fit(pd.DataFrame({"c": [1, 2]}), c="number", C="category")


def test_durations_of_training_may_come_as_text():
    encoder = fit(pd.DataFrame({"c": pd.to_timedelta([1, 2, 30], "h")}))
    assert values(encoder, pd.DataFrame({"c": ["1 days 06:00:00", "0:30:00"]})) == [108_000, 1800]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["N", "V", "F", "f"], ["N", "V", "F", "f"]),
        (["Y", "N", "y", "n"], ["Y", "N", "Y", "N"]),
        (["a", "A", "Both", "both"], ["a", "A", "Both", "Both"]),
        ([*map(str, range(25)), "other"], [*map(str, range(25)), "other"]),
        ([*map(str, range(25)), ">24"], [*map(str, range(25)), ">24"]),
        ([*map(str, range(25)), "NA"], [*range(25), None]),
        (["p", "q", "#DIV/0!"], ["p", "q", None]),
    ],
)
def test_labels(labels, classes, file):
    assert read_table(file(c=labels * 2), "c")["c"].to_list() == classes * 2


def test_labels_of_numpy_strings_and_of_lists():
    y = np.array(["b", "a", "b"], np.dtypes.StringDType())
    assert [own.tolist() for own in encode_labels(as_vector(y, "y", 3))] == [["a", "b"], [1, 0, 1]]
    for lists in ([[1], [1, 2]], pd.Series([[1], [2]])):
        with pytest.raises(ValueError, match="y holds lists"):
            encode_labels(as_vector(lists, "y", 2))


@pytest.mark.parametrize("name", ["patient_id", "n"])
def test_gaps_do_not_hide_an_identifier(name):
    X = pd.DataFrame({name: np.where(np.arange(300) % 50, np.arange(300), np.nan)})
    assert fit(X).columns[0].note == "only identifies the row"
    assert fit_encoder(as_table(X), "robust", keep=[0])[0].columns[0].type == "number"
