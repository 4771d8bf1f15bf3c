"""Numbers as people write them. A *style* is the decimal mark: ``"point"`` or ``"comma"``."""

import re
from collections import Counter

import numpy as np

from lazybag.tables.frames import Raw, Text, as_text, take
from lazybag.tables.words import is_number_gap


def _grammar(mark: str, separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{separator}' ]\d{{2,3}})*[{separator}' ]\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


GRAMMARS = {"point": _grammar(".", ","), "comma": _grammar(",", ".")}
TO_PLAIN = {"point": str.maketrans("", "", ",' "), "comma": str.maketrans(",", ".", ".' ")}
UNDRESS = str.maketrans("−–’\u00a0\u202f\u2009０１２３４５６７８９．，－", "--'   0123456789.,-", "$€£¥₹")
PLAIN = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
LEADING_ZERO = re.compile(r"\s*0\d+\s*")


def parse_number(spelling: str, style: str) -> float | None:
    """The number that `spelling` is in this style, or None."""
    if style == "point" and PLAIN.fullmatch(spelling):
        return float(spelling)
    text, factor = spelling.translate(UNDRESS).strip().rstrip(":*"), 1.0  # a slip, or a footnote's mark
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text, factor = text[1:-1].strip(), -1.0
    elif text.endswith("-") and text[:1].isdigit():
        text, factor = text[:-1], -1.0
    if text.endswith("%"):
        text, factor = text[:-1].rstrip(), factor * 100
    if GRAMMARS[style].fullmatch(text) or INFINITY.fullmatch(text):
        return float(text.translate(TO_PLAIN[style])) / factor
    return None


def number_styles(spellings: list[str]) -> tuple[set[str], str | None]:
    """The styles that some spelling needs, and a spelling that the two styles read differently."""
    needed: set[str] = set()
    ambiguous = None
    any_comma = "," in "".join(spellings)
    for spelling in spellings:
        if needed and not any_comma:
            break
        if "," in spelling or "." in spelling:
            point, comma = parse_number(spelling, "point"), parse_number(spelling, "comma")
            if (point is None) != (comma is None):
                needed.add("comma" if point is None else "point")
            elif point != comma and (ambiguous is None or "," in spelling):
                ambiguous = spelling
    return needed, ambiguous


def split_plain(raw: Raw, style: str) -> tuple[np.ndarray, np.ndarray, Text]:
    """Values with NaN where Python must still look; those rows; and their text.

    polars reads plain numbers a hundred times faster than `parse_number`, and agrees with it.
    """
    if isinstance(raw, Text | np.ndarray):
        text = as_text(raw)
        return np.full(len(text.codes), np.nan), np.arange(len(text.codes)), text
    plain = raw if style == "point" else raw.str.replace_many([".", ","], ["?", "."])
    values = plain.cast(float, strict=False).to_numpy()
    rows = np.flatnonzero(np.isnan(values))
    if not len(rows):
        return values, rows, Text([], rows)
    return values.copy(), rows, as_text(take(raw, rows))


def parse_numbers(raw: Raw, style: str) -> tuple[np.ndarray, Counter[str]]:
    """A column of text as numbers with NaN for gaps, and the words in it that are no numbers."""
    values, rows, rest = split_plain(raw, style)
    parsed = {spelling: parse_number(spelling, style) for spelling in rest.spellings}
    if len(rows):
        values[rows] = np.array([parsed[spelling] for spelling in rest.spellings], dtype=float)[rest.codes]
    return values, Counter({word: count for word, count in rest.counts().items() if parsed[word] is None})


def strays(words: Counter[str]) -> Counter[str]:
    """Those of a column's unread words that do not simply stand for a gap."""
    return Counter({word: count for word, count in words.items() if not is_number_gap(word)})
