"""Dates as people write them. A *style* says what 01/02/03 means: ``"dmy"``, ``"mdy"`` or ``"ymd"``.

Dates with dots hardly ever start with the month, so ``"mdy"`` reads them day first, and ``"m.d.y"`` does not.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np

if TYPE_CHECKING:
    import polars as pl

DAY = 86_400.0
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Each cycle is (seconds + shift) mod period, in units. The first of January 1970 was a Thursday.
CYCLES = {
    "time": (0.0, DAY),
    "weekday": (3 * DAY, 7 * DAY),
    "season": (DAY, 365.2425 * DAY),
}
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NUMBERS = {name[:length]: at + 1 for at, name in enumerate(MONTHS) for length in (3, 4, 9)}
ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10}
ZONES |= {"aedt": 11, "edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
ISO = re.compile(  # `fromisoformat` takes more, and skips what it does not know
    r"(?:\d{4}-\d\d-\d\d|(?:19|20)\d{6}(?! ))"
    r"(?:[T ]\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)? ?(?:Z|[+-]\d\d(?::?\d\d){0,2})?(?: UTC)?)?"
)
CLOCK = r"(.+:\d\d(?:\.\d+)?(?: ?[AP]M)?(?<![+-]\d\d:\d\d))"  # without a zone
PLACE = re.compile(CLOCK + r" ([A-Z][A-Za-z]+(?:/[A-Z][\w-]+){1,2})")
BRACKETED = re.compile(CLOCK + r" ?[(\[](.+)[)\]]")
YEAR_LAST = re.compile(r"((?:[a-z]{3} )?[a-z]{3}) +(\d\d?) (\d\d:.*) (\d{4})")  # as C and Unix write it
MONTH_ALONE = re.compile(r"((?:19|20)\d\d)[-/](\d\d)|(\d\d?(?=/)|[a-z]{3,9})[-/ ]((?:19|20)\d\d)", re.ASCII)
WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/.]|\.? )"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.]|[.,]? )(?P<c>\d{1,4})"
    r"(?:,?(?: at | +|[t:])(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?[ \u202f]?(?P<half>[ap]m)?"
    r" ?(?P<zone>[a-z]{1,4})?(?:(?P<hours>[+-]\d\d?):?(?P<minutes>[0-5]\d)?)?(?: [a-z]{3,4}| ?[(\[].*[)\]])??)?",
    re.ASCII,
)
# What polars is asked to parse is a date, then a time, then a zone, in cells that have just these digits.
FIELDS = {"%Y": "(?:19|20)[0-9]{2}", "%y": "(?:[0-57-9][0-9]|6[0-8])", "%m": "[0-9]{1,2}", "%d": "[0-9]{1,2}"}
FIELDS |= {"%b": "[A-Za-z]{3}", "%H": "[0-9]{1,2}", "%I": "[0-9]{1,2}", "%M": "[0-5][0-9]", "%S": "[0-5][0-9]"}
FIELDS |= {"%.f": r"(?:\.[0-9]{1,6})?", "%p": "[AaPp][Mm]", "%#z": "[+-][01][0-9](?::?[0-5][0-9])?", ".": r"\."}
DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y", "%d-%b-%y")
STYLED_DAYS = {
    "dmy": ("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y", "%d/%m/%y"),
    "mdy": ("%m/%d/%Y", "%m-%d-%Y", "%d.%m.%Y", "%m/%d/%y"),
}
TIMES = (" %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M")
OFFSETS = ("%#z", " %#z", "Z", " UTC")


def parse_date(spelling: str, style: str) -> float | None:
    """Seconds since 1970, or None. A time without a zone is taken as UTC."""
    text = spelling.strip()
    if text.endswith((")", "]")) and (zoned := BRACKETED.fullmatch(text)):
        text = zoned.expand(r"\1 \2")
    try:
        if text[-1:].islower() and (place := PLACE.fullmatch(text)):
            return _in_place(parse_date(place[1], style), place[2])
        if ISO.fullmatch(text):
            with suppress(ValueError):  # such as a leap second
                moment = datetime.fromisoformat(text.removesuffix(" UTC"))
                return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH).total_seconds()
        text = text.lower()
        if month := MONTH_ALONE.fullmatch(text):  # which stands for its first day
            text = f"{month[1] or month[4]}-{month[2] or month[3]}-1"
        match = WRITTEN.fullmatch(last.expand(r"\1 \2 \4 \3") if (last := YEAR_LAST.fullmatch(text)) else text)
        return _written_date(match, style) if match else None
    except ValueError, KeyError, OverflowError, OSError:
        return None


def _in_place(seconds: float | None, zone: str) -> float | None:
    """The moment at which the clocks of a zone such as Europe/Paris showed these seconds."""
    return None if seconds is None else (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=ZoneInfo(zone)).timestamp()


def _written_date(match: re.Match[str], style: str) -> float | None:
    a, b, c = match["a"], match["b"], match["c"]
    if a.isdigit() and (len(a) == 4 or (style == "ymd" and b.isdigit())):
        year, month, day = a, b, c
    elif a.isalpha() or (b.isdigit() and (style == "m.d.y" or (style == "mdy" and match["mark"] != "."))):
        month, day, year = a, b, c
    else:
        day, month, year = a, b, c
    if len(year) != 4:
        version_like = match["mark"] == "." and len(month + day) < 4
        if len(year) != 2 or version_like:
            return None
        year = ("20" if int(year) < 69 else "19") + year
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    month_number = MONTH_NUMBERS[month] if month.isalpha() else int(month)
    moment = datetime(int(year), month_number, int(day), hour, int(match["minute"] or 0), tzinfo=UTC)
    ahead: float = ZONES[match["zone"] or "z"]
    if match["hours"]:
        ahead = int(match["hours"]) + int(match["hours"][0] + (match["minutes"] or "0")) / 60
    return (moment - EPOCH + timedelta(seconds=float(match["second"] or 0) - 3600 * ahead)).total_seconds()


def quick_dates(cells: pl.Series, style: str) -> np.ndarray:
    """What `parse_date` gives for the cells that are written as the first ones are, and NaN for the others."""
    seconds, days = np.full(len(cells), np.nan), DAYS + STYLED_DAYS.get(style, ())
    for form in filter(None, {_format(cell, days) for cell in cells.drop_nulls().gather_every(len(cells) // 8 + 1)}):
        dates = cells.str.to_datetime(form, time_unit="us", strict=False, cache=":" not in form)
        alike = cells.str.contains(f"^{_pattern(form)}$").fill_null(False).to_numpy()
        np.copyto(seconds, epoch_seconds(dates.to_numpy()), where=alike)
    return seconds


def _format(cell: str, days: tuple[str, ...]) -> str:
    form = ""
    for pieces in (days, TIMES, OFFSETS):
        form = next((form + piece for piece in pieces if re.match(_pattern(form + piece), cell)), "")
        if not form or re.fullmatch(_pattern(form), cell):
            return form
    return ""


def _pattern(form: str) -> str:
    return re.sub(r"%[.#]?\w|\.", lambda field: FIELDS[field[0]], form)


def epoch_seconds(dates: np.ndarray) -> np.ndarray:
    return (dates.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def cycle(part: str, seconds: np.ndarray) -> np.ndarray:
    """Days into the day, week or year."""
    shift, period = CYCLES[part]
    days = np.mod(seconds + shift, period) / DAY
    return days if part == "time" else np.floor(days)
