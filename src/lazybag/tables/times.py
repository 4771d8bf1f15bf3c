"""Times of day and durations, as seconds. A *style* says what 12:30 starts with: ``"hours"`` or ``"minutes"``."""

import re
from collections import Counter

from lazybag.tables.words import few

CLOCK = re.compile(r"(\d{1,6})(?:[:h]([0-5]\d))?(?::([0-5]\d))?([.,]\d+)? ?(?:([ap])\.?m\.?)?", re.ASCII)
ZONE = re.compile(r"(?<=:\d\d:\d\d)(\.\d+)? ?(?:z|utc|gmt|[+-][01]\d(?::?\d\d)?)$")  # the clock on the wall is kept
LONGEST = 9e12  # seconds, as many as a frame's durations can hold
UNITS = {604_800: "w|weeks?", 86_400: "d|days?", 3_600: "h|hrs?|hours?", 60: "m|mins?|minutes?", 1: "s|secs?|seconds?"}
SPAN = re.compile(
    "".join(rf"(?:(\d{{1,12}}(?:\.\d+)?) ?(?:{names}),? ?)?" for names in UNITS.values()) + r"\+?(\d+:.+)?", re.ASCII
)
ISO = re.compile(r"p(\d+[wd])?(?:t([\d.hms]+))?")
SHORT = re.compile(r"\s*[\d.]+ ?[wdhms]\s*", re.IGNORECASE)  # by themselves, "20s" and "5m" could be anything


def parse_time(spelling: str, style: str) -> float | None:
    """Seconds since midnight, or the length of a duration, or None."""
    text = spelling.strip().lower().replace("\u202f", " ")
    sign, text = (-1, text[1:]) if text.startswith("-") else (1, text)
    if (seconds := _clock(text, style)) is not None:
        return sign * seconds
    if zone := ZONE.search(text):
        return _clock(text[: zone.start()] + (zone[1] or ""), style)
    span = SPAN.fullmatch("".join(iso.groups("")) if (iso := ISO.fullmatch(text)) else text)
    if not span or not any(amounts := span.groups()[:-1]):
        return None
    whole = sum(float(amount or 0) * unit for amount, unit in zip(amounts, UNITS, strict=True))
    rest = _clock(span[6], "hours") if span[6] else 0.0
    # Python and pandas write "-1 day, 23:00:00" for minus an hour.
    return None if rest is None or whole > LONGEST else sign * whole + rest


def _clock(text: str, style: str) -> float | None:
    if not (match := CLOCK.fullmatch(text)) or not (match[2] or match[5]):
        return None
    first, second, third = (int(field or 0) for field in match.group(1, 2, 3))
    fraction = float("0." + match[4][1:]) if match[4] else 0.0
    if match[5]:
        if first > 12 or (match[4] and not match[3]):
            return None
        first = first % 12 + 12 * (match[5] == "p")
    elif not match[3] and "h" not in text and (match[4] or style == "minutes"):
        return 60 * first + second + fraction
    return 3_600 * first + 60 * second + third + fraction


def time_style(counts: Counter[str]) -> str:
    """Minutes if pairs such as 45:10 run past a day's hours but stay within an hour's minutes, or have fractions."""
    pairs = [(pair, n) for word, n in counts.items() if (pair := re.fullmatch(r"\s*(\d{1,6}):\d\d([.,]\d+)?\s*", word))]
    n_long = sum(n for pair, n in pairs if int(pair[1]) >= 60)
    n_minutes = sum(n for pair, n in pairs if pair[2] or int(pair[1]) > 24)
    total = sum(n for _, n in pairs)
    return "minutes" if few(n_long, total) and not few(n_minutes, total) else "hours"
