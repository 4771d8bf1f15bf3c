"""Single cells, against values worked by hand, Python's own parsers, and polars."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lazybag.tables import numbers
from lazybag.tables.dates import parse_date, quick_dates
from lazybag.tables.numbers import parse_number, quick_numbers
from lazybag.tables.times import parse_time

fuzz = settings(max_examples=100, deadline=None, derandomize=True)
FORMS = {
    "dmy": ["%d/%m/%Y", "%d.%m.%Y %H:%M", "%d/%m/%y %I:%M %p", "%d-%b-%y", "%d %b %Y %H:%M:%S %z", "%Y-%m-%d"],
    "mdy": ["%m/%d/%Y %I:%M:%S %p", "%m-%d-%Y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%S.%f%z", "%Y/%m/%d %H:%M:%S UTC"],
}


@pytest.mark.parametrize(
    ("spelling", "value"),
    {
        "<5": 4.995,
        "> 100": 100.1,
        "<=5": 5,
        "≥ 1,000": 1000,
        ">2020": 2020.5,
        "<-10": -10.01,
        "<0": -1e-6,
        "1,234.50-": -1234.5,
        "($1,200)": -1200,
        "-$5": -5,
        "$-5": -5,
        "5 €": 5,
        "1,23,456": 123456,
        "12%": 0.12,
        **dict.fromkeys(["50-", "2.5-", "1$2", "<", "<<5", "<5>", "1,234 567", "1,234e5", "5-10", "$", ""]),
    }.items(),
)
def test_numbers(spelling, value):
    assert parse_number(spelling, "point") == (value and pytest.approx(value, rel=1e-12))


@pytest.mark.parametrize(
    ("spelling", "seconds"),
    {
        "13:45": 49_500,
        "13h45": 49_500,
        "13:45:00+01:00": 49_500,
        "1:45 PM": 49_500,
        "12:05 a.m.": 300,
        "9am": 32_400,
        "30:00:00": 108_000,
        "1:23.5": 83.5,
        "-1:30:00.5": -5400.5,
        "PT1H30M": 5400,
        "P1DT2S": 86_402,
        "1h 30m": 5400,
        "2.5 hours": 9000,
        "1 week": 604_800,
        **dict.fromkeys(["5", "3:1", "12:60", "13:00 PM", "P1M", "1 month", "p", ""]),
    }.items(),
)
def test_times(spelling, seconds):
    assert parse_time(spelling, "hours") == seconds


@fuzz
@given(st.timedeltas(timedelta(-999), timedelta(999)))
def test_durations_as_python_and_pandas_write_them(span):
    for spelling in (str(span), str(pd.Timedelta(span))):
        assert parse_time(spelling, "hours") == pytest.approx(span.total_seconds(), abs=1e-7)


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024/03/01 15:00:00+00", "03/01/2024 20:30 +0530", "03/01/2024 11:30 -03:30", "2024-03-01 10:00 AM EST"),
        *("Fri, 01 Mar 2024 15:00:00 GMT", "Fri Mar  1 16:00:00 CET 2024", "Fri Mar 01 15:00:00 +0000 2024"),
        *("01/Mar/2024:07:00:00 -0800", "Fri Mar 01 2024 16:00:00 GMT+0100 (Central European Standard Time)"),
        *("2024-03-01 16:00:00 +0100 CET", "2024-03-01T16:00:00+01:00[Europe/Paris]", "20240301T150000Z"),
        *("2024-03-01 04:00:00.000000 PM +01:00", "2024-03-01 16:00:00[Europe/Paris]", "1 Mar 2024 07:00:00 (PST)"),
        *("2024-03-01 10:00 America/New_York", "1 March 2024 at 16:00 Europe/Paris"),
    ],
)
def test_zones(spelling):
    assert parse_date(spelling, "mdy") == datetime(2024, 3, 1, 15, tzinfo=UTC).timestamp()


def test_an_unknown_zone_is_no_date():
    assert parse_date("2024-03-01 10:00 IST", "dmy") is parse_date("2024-03-01 10:00 Mars/Olympus", "dmy") is None
    assert parse_date("2024-03-01 10:00 (IST)", "dmy") is None


def test_an_hour_with_a_point_is_not_taken_for_a_fraction_of_a_second():
    assert parse_date("2024-03-01 09.30", "dmy") is None


@pytest.mark.parametrize("style", ["point", "comma"])
def test_polars_and_python_read_the_same_numbers(style, monkeypatch):
    monkeypatch.setattr(numbers, "WORTH_A_PASS", 0)
    rng = np.random.default_rng(0)
    pieces = [*"0179.,,.+-eE _x$€", "123", "000", "inf", "nan"]
    cells = ["".join(rng.choice(pieces, rng.integers(1, 6))) for _ in range(20_000)]
    found = quick_numbers(pl.Series(cells), style)
    read = {cell: value for cell, value in zip(cells, found.tolist(), strict=True) if value == value}
    assert read == {cell: parse_number(cell, style) for cell in read}
    assert quick_numbers(pl.Series(["$1,234.5" if style == "point" else "€1.234,5", None]), style)[0] == 1234.5


@pytest.mark.parametrize(("style", "form"), [(style, form) for style, forms in FORMS.items() for form in forms])
def test_polars_and_python_read_the_same_dates(style, form):
    """The first cells show the format. Each of the others has one character changed, or lost."""
    rng = np.random.default_rng(0)
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (0, 330, -210)]
    clean = [datetime.fromtimestamp(at, zones[int(at) % 3]).strftime(form) for at in rng.uniform(-1e9, 3.1e9, 1500)]
    spoilt = [
        cell[:at] + rng.choice([*"0123456789 -", ""]) + cell[at + 1 :]
        for cell in clean
        for at in [rng.integers(len(cell))]
    ]
    cells = clean + spoilt
    found, wanted = quick_dates(pl.Series(cells), style), np.array([parse_date(cell, style) for cell in cells], float)
    assert np.isnan(found[: len(clean)]).mean() < 0.03
    np.testing.assert_array_equal(found[~np.isnan(found)], wanted[~np.isnan(found)])
