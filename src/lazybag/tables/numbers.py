"""Numbers as people write them. A *style* is the decimal mark: ``"point"`` or ``"comma"``."""

import re
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import polars as pl


def _grammar(mark: str, separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{separator}' ])(?:\d{{2,3}}\1)*\d{{3}}(?:[{mark}]\d*)?"
    return re.compile(rf"[+-]?(?:{grouped}|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?)", re.ASCII)


GRAMMARS = {"point": _grammar(".", ","), "comma": _grammar(",", ".")}
TO_PLAIN = {"point": str.maketrans("", "", ",' "), "comma": str.maketrans(",", ".", ".' ")}
UNDRESS = str.maketrans("−–’\u00a0\u202f\u2009０１２３４５６７８９．，－", "--'   0123456789.,-")
CURRENCIES = "$€£¥₹"
PLAIN = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
LEADING_ZERO = re.compile(r"\s*0\d+\s*")
DEBIT = re.compile(r"\d.*[.,]\d\d+-")  # but "50-" and "2.5-" are bands
BOUND = re.compile(r"([<>]=?|[≤≥]) *([^<>≤≥]+)")
WORTH_A_PASS = 500  # cells


def parse_number(spelling: str, style: str) -> float | None:
    """The number that `spelling` is in this style, or None."""
    if (plain := PLAIN.fullmatch(spelling)) and (style == "point" or len(plain[1] or "") != 4):
        return float(spelling) if style == "point" or not plain[1] else None
    text = spelling if spelling.isascii() else spelling.translate(UNDRESS)
    text, factor = text.strip().rstrip(":*").strip(CURRENCIES).strip(), 1.0  # ":" is a slip, "*" a footnote's mark
    if not (text[:1].isdigit() and text[-1].isdigit()):
        if text[:1] in "<>≤≥":
            return _beyond(text, style)
        if text[0] == "(" and text[-1] == ")":  # an accountant's minus
            text, factor = text[1:-1].strip(CURRENCIES + " "), -1.0
        elif text[0] in "+-":
            text = text[0] + text[1:].lstrip(CURRENCIES)
        elif DEBIT.fullmatch(text):
            text, factor = text[:-1], -1.0
        if text.endswith("%"):
            text, factor = text[:-1].rstrip(), factor * 100
    if GRAMMARS[style].fullmatch(text) or INFINITY.fullmatch(text):
        return float(text.translate(TO_PLAIN[style])) / factor
    return None


def _beyond(text: str, style: str) -> float | None:
    """A thousandth beyond a bound such as "<5", and never as far as the next whole number."""
    match = BOUND.fullmatch(text)
    if not match or (bound := parse_number(match[2], style)) is None:
        return None
    return bound + {"<": -1, ">": 1}.get(match[1], 0) * (min(abs(bound) / 1000, 0.5) or 1e-6)


def quick_numbers(cells: pl.Series, style: str) -> np.ndarray:
    """What `parse_number` gives for the usual spellings, a hundred times faster, and NaN for the others."""
    plain = cells if style == "point" else cells.str.replace_many([".", ","], ["?", "."])
    values = plain.cast(float, strict=False)
    if values.null_count() - cells.null_count() > WORTH_A_PASS:
        mark, separator = ".," if style == "point" else ",."
        usual = cells.str.contains(
            rf"^-?[$€£]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+)(?:[{mark}][0-9]+)?$"
        )
        bare = cells.str.replace_many([mark, separator, *"$€£"], [".", "", "", "", ""]).cast(float, strict=False)
        values = bare.zip_with(usual.fill_null(False), values)
    return values.to_numpy()
