"""Reading text as numbers, dates or times in a given style, and counting what its cells say about their style."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lazybag.tables.dates import parse_date, quick_dates
from lazybag.tables.frames import Raw, Table, Text, as_text, height, matching, sample_text, take
from lazybag.tables.numbers import parse_number, quick_numbers
from lazybag.tables.times import parse_time
from lazybag.tables.words import few, is_number_gap

WORTH_POLARS = 50  # rows
GLANCE = 50  # cells, which settle most columns
TYPOS = 2  # different spellings that may all be slips


class Notation(NamedTuple):
    """The patterns, which polars must understand too, only narrow a search: each may match more cells than it says."""

    styles: tuple[str, ...]  # the first is the custom for cells that `open` does not match
    parse: Callable[[str, str], float | None]
    quick: Callable[[Any, str], np.ndarray] | None = None  # the same for a polars column, or NaN
    marked: str = ""  # cells whose reading depends on the style
    twofold: str = ""  # those of them that have two readings
    open: str = ""  # those of them for which there is no custom

    def readings(self, spelling: str) -> set[float]:
        return {value for style in self.styles if (value := self.parse(spelling, style)) is not None}

    def census_style(self, style: str) -> str:
        """The one of `styles` that stands for a column's."""
        return "m.d.y" if style == "mdy" else style or self.styles[0]

    def find_twofold(self, raw: Raw, pattern: str) -> str | None:
        spellings = as_text(matching(raw, pattern)).spellings if pattern else []
        return next((spelling for spelling in spellings if len(self.readings(spelling)) > 1), None)


def _epoch(spelling: str, style: str) -> float | None:
    value = parse_number(spelling, "point")
    return next(iter(dates)) if value is None and len(dates := DATE.readings(spelling)) == 1 else value


THREE_DIGITS = r"^[^\d.,]*\d{1,3}[%s]\d{3}[^\d.,]*$"
TWO_FIELDS = r"^\D*\d\d?[a-zA-Z]{0,2}[%s] ?\d\d?\D"
NUMBER = Notation(
    ("point", "comma"), parse_number, quick_numbers, "[.,．，]", THREE_DIGITS % ".,．，", THREE_DIGITS % ",，"
)
DATE = Notation(
    ("dmy", "m.d.y", "ymd"), parse_date, quick_dates, *(TWO_FIELDS % own for own in ("-/. ", "-/. ", "-/ "))
)
TIME = Notation(("hours", "minutes"), parse_time)
EPOCH = Notation(("seconds",), _epoch)  # numbers that the user calls dates


class Cells(NamedTuple):
    values: np.ndarray  # NaN for the cells that have no reading
    rows: np.ndarray  # those cells
    words: Text  # and their text
    foreign: str  # a spelling that only another style reads, if there is one

    def strays(self) -> Counter[str]:
        """The words that do not simply stand for a gap."""
        return Counter({word: count for word, count in self.words.counts().items() if not is_number_gap(word)})

    def row_of(self, word: str) -> int:
        return int(self.rows[(self.words.codes == self.words.spellings.index(word)).argmax()])


def read_cells(raw: Raw, notation: Notation, style: str) -> Cells:
    """Each cell by itself: in this style, or else in its only reading."""
    if notation.quick and not isinstance(raw, Text | np.ndarray) and len(raw) > WORTH_POLARS:
        values = notation.quick(raw, style)
        rows = np.flatnonzero(np.isnan(values))
        if not len(rows):
            return Cells(values, rows, Text([], rows), "")
        values, text = values.copy(), as_text(take(raw, rows))
    else:
        text = as_text(raw)
        values, rows = np.empty(len(text.codes)), np.arange(len(text.codes))
    parsed, foreign = [notation.parse(spelling, style) for spelling in text.spellings], ""
    for at, spelling in enumerate(text.spellings) if None in parsed else ():
        if parsed[at] is None and len(readings := notation.readings(spelling)) == 1:
            parsed[at], foreign = readings.pop(), foreign or spelling
    values[rows] = found = np.array(parsed, dtype=float)[text.codes]
    unread = np.isnan(found)
    return Cells(values, rows[unread], text._replace(codes=text.codes[unread]), foreign)


class Census:
    """Which styles the cells of a column speak against, from a sample of those that can."""

    def __init__(self, raw: Raw, notation: Notation) -> None:
        glance = sample_text(raw, GLANCE)
        self._count(notation, glance if re.search(notation.marked, next(iter(glance), "")) else Counter(), 0)
        if len(self.possible) != 1 or self.against[self.possible[0]] or len(max(self.against.values(), key=len)) < 10:
            counts = sample_text(marked := matching(raw, notation.marked))
            self._count(notation, counts, height(raw) * counts.total() // max(height(marked), 1))

    def _count(self, notation: Notation, counts: Counter[str], n_rows: int) -> None:
        self.counts, self._n_rows = counts, n_rows
        unread = {style: [word for word in counts if notation.parse(word, style) is None] for style in notation.styles}
        strays = set(counts).intersection(*unread.values())
        self.against = {style: [word for word in words if word not in strays] for style, words in unread.items()}
        self.possible = [style for style in notation.styles if not self._rules_out(self.against[style])]

    def _rules_out(self, spellings: list[str]) -> bool:
        count = sum(map(self.counts.__getitem__, spellings))
        return not few(count, self.counts.total()) and (len(spellings) > TYPOS or not few(count, self._n_rows))

    def many(self, pattern: str) -> bool:
        """Whether more than strays start like this."""
        return not few(
            sum(count for word, count in self.counts.items() if re.match(pattern, word)), self.counts.total()
        )

    def confirms(self, style: str) -> bool:
        """Whether cells show this style rather than its usual rival, which is one of the first two."""
        rivals = [set(self.against[other]) for other in list(self.against)[:2] if other != style]
        return all(rival - set(self.against[style]) for rival in rivals)

    def doubts(self, style: str) -> bool:
        """Whether more than slips speak against it, even if they are too few to rule it out."""
        return style not in self.possible or (len(self.against[style]) > TYPOS and not self.confirms(style))


def twofold_error(
    table: Table, name: str, notation: Notation, raw: Raw, cell: str, cause: str, ask: bool
) -> ValueError:
    """With `ask`, a type given at the fit would settle it."""
    text = as_text(raw)
    where = table.where(int((text.codes == text.spellings.index(cell)).argmax()))
    kind, plainly = ("date", "as year-month-day") if notation is DATE else ("number", "as in 1234 or 1.2340")
    types = [
        f"'{kind}-{style.replace('.', '')}'" for style in notation.styles if notation.parse(cell, style) is not None
    ]
    other_way = f"give the column the type {' or '.join(types)} when you fit" if ask else "as they were in training"
    return ValueError(
        f"Column {name!r} holds {cell!r}, which can be read in two ways ({where}). {cause + ' ' if cause else ''}"
        f"Write its {kind}s {plainly}, or {other_way}."
    )
