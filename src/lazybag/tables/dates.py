"""Dates as people write them. A *style* says what 01/02/2024 means: ``"dmy"`` or ``"mdy"``."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import numpy as np

from lazybag.tables.frames import Raw, as_text

DAY = 86_400.0
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Each cycle is (seconds + shift) mod period, in units. The first of January 1970 was a Thursday.
CYCLES = {
    "time": (0.0, DAY),
    "weekday": (3 * DAY, 7 * DAY),
    "season": (DAY, 365.2425 * DAY),
}
MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
MONTH_NUMBERS = {name[:length]: at + 1 for at, name in enumerate(MONTHS) for length in (3, 4, 9)}
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d|$)")
WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/.]|\.? )"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.]|[.,]? )(?P<c>\d{1,4})"
    r"(?:,?[ t](?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?)?",
    re.ASCII,
)


def parse_date(spelling: str, style: str) -> float | None:
    """Seconds since 1970, or None. A time without a zone is taken as UTC."""
    text = spelling.strip()
    try:
        if ISO.match(text):
            try:
                moment = datetime.fromisoformat(text.removesuffix(" UTC"))
                return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH).total_seconds()
            except ValueError:
                pass  # an ISO date with a written time, such as 9:30 PM
        match = WRITTEN.fullmatch(text.lower())
        return _written_date(match, style) if match else None
    except (ValueError, KeyError, OverflowError):
        return None


def _written_date(match: re.Match[str], style: str) -> float | None:
    a, b, c = match["a"], match["b"], match["c"]
    if a.isdigit() and len(a) == 4:
        year, month, day = a, b, c
    elif a.isalpha() or (b.isdigit() and style == "mdy" and match["mark"] != "."):
        month, day, year = a, b, c
    else:
        day, month, year = a, b, c
    if len(year) != 4:
        version_like = match["mark"] == "." and len(a + b) < 4
        if len(year) != 2 or version_like:
            return None
        year = ("20" if int(year) < 69 else "19") + year
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    month_number = MONTH_NUMBERS[month] if month.isalpha() else int(month)
    moment = datetime(int(year), month_number, int(day), hour, int(match["minute"] or 0), tzinfo=UTC)
    return (moment - EPOCH + timedelta(seconds=float(match["second"] or 0))).total_seconds()


def date_styles(spellings: Iterable[str]) -> tuple[set[str], str | None]:
    """The styles that some spelling needs, and a spelling that the two styles read differently."""
    needed, ambiguous = set(), None
    for spelling in spellings:
        if spelling[4:5] != "-" or not ISO.match(spelling):
            dmy, mdy = parse_date(spelling, "dmy"), parse_date(spelling, "mdy")
            if (dmy is None) != (mdy is None):
                needed.add("mdy" if dmy is None else "dmy")
            elif dmy != mdy:
                ambiguous = spelling
    return needed, ambiguous


def parse_dates(raw: Raw, style: str) -> tuple[np.ndarray, Counter[str]]:
    """A column of text as seconds with NaN for gaps, and the words in it that are no dates."""
    text = as_text(raw)
    seconds = np.array([parse_date(spelling, style) for spelling in text.spellings], dtype=float)
    values = seconds[text.codes]
    return values, text._replace(codes=text.codes[np.isnan(values)]).counts()


def epoch_seconds(dates: np.ndarray) -> np.ndarray:
    return (dates.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def cycle(part: str, seconds: np.ndarray) -> np.ndarray:
    """Days into the day, week or year."""
    shift, period = CYCLES[part]
    days = np.mod(seconds + shift, period) / DAY
    return days if part == "time" else np.floor(days)
