"""How one column was read in training, and reading it that way again, cell by cell."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from unicodedata import normalize

import numpy as np

from lazybag.tables.dates import epoch_seconds
from lazybag.tables.frames import Raw, Seconds, Text, shortest, spell
from lazybag.tables.notations import DATE, EPOCH, NUMBER, TIME, Cells, Notation, read_cells
from lazybag.tables.numbers import BOUND, parse_number
from lazybag.tables.words import GAP_WORDS, tidy

RARE = -1  # the code of a category that is too rare for a feature, or was never seen
BOOLEANS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    style: str = ""  # how text is read as numbers or dates, if training showed it
    lenient: bool = False  # training met words here, so others are gaps and no errors
    codes: dict[str, int] = field(default_factory=dict)  # by spelling: of categories, or of words among numbers
    gaps: int = 0
    note: str = ""
    mixed: bool = False  # training met many cells in another style, so they are no sign of another locale
    legacy: bool = False  # fitted before format 3, when "50-" was a number and "<5" was not

    @property
    def n_categories(self) -> int:
        return max(self.codes.values(), default=RARE) + 1

    @property
    def notation(self) -> Notation:
        if self.type == "date":
            return EPOCH if self.style in EPOCH.styles else DATE
        return TIME if self.style in TIME.styles else NUMBER

    def typed_values(self, raw: Raw) -> np.ndarray | None:
        """The values of cells that already have this column's type."""
        if not isinstance(raw, np.ndarray):
            return None
        if raw.dtype.kind == "M":
            return epoch_seconds(raw) if self.type == "date" else None
        fits = self.notation in (NUMBER, EPOCH) or (self.notation is TIME and isinstance(raw, Seconds))
        return np.asarray(raw) if fits or (self.legacy and self.lenient) else None

    def cells(self, raw: Raw) -> Cells:
        """Its text as values. Where it holds nothing else, True and False are one and zero."""
        notation = self.notation
        if self.legacy and notation is NUMBER:
            notation = NUMBER._replace(parse=partial(_as_in_format_2, self.lenient))
        cells = read_cells(raw, notation, self.style or notation.styles[0])
        if len(cells.rows) and self.notation is NUMBER and not self.lenient:
            truths = {word: BOOLEANS.get(word.strip().casefold()) for word in cells.strays()}
            if truths and all(truths.values()) and np.isin(np.nan_to_num(cells.values), (0, 1)).all():
                cells.values[cells.rows] = cells.words.map(lambda word: float(truths.get(word) or "nan"))
                return cells._replace(rows=cells.rows[:0], words=Text([], cells.rows[:0]))
        return cells

    def word_codes(self, cells: Cells) -> np.ndarray:
        """For each row the code of its word, or zero."""
        codes = np.zeros(len(cells.values), dtype=np.int16)
        words = {word: max(self.code(word), 0) for word in cells.strays()}
        codes[cells.rows] = cells.words.map(lambda word: words.get(word, 0))
        return codes

    def code(self, spelling: str) -> int:
        if spelling in self.codes:
            return self.codes[spelling]
        word = tidy(spelling)
        folded = word.casefold()
        aliases = self._aliases
        for form in (word, folded, "") if folded in GAP_WORDS else (word, folded, _loosely(folded), _plainly(folded)):
            if form in aliases:
                return aliases[form]
        return self._by_value.get(_value(word), RARE) if self._by_value else RARE

    @cached_property
    def _aliases(self) -> dict[str, int]:
        """Codes by tidy spellings, and by looser ones wherever only one category has them."""
        exact = {tidy(spelling): code for spelling, code in self.codes.items()}
        folded = [(word.casefold(), code) for word, code in exact.items()]
        loose = _unshared([*folded, *((_loosely(word), code) for word, code in folded)])
        return _unshared((_plainly(word), code) for word, code in folded) | loose | exact

    @cached_property
    def _by_value(self) -> dict[str, int]:
        """Parsing a million keys would take half a minute, so a sample of them must hold a value first."""
        if not any(map(_value, map(tidy, islice(self.codes, 0, None, len(self.codes) // 2_000 + 1)))):
            return {}
        return _unshared((value, code) for spelling, code in self.codes.items() if (value := _value(tidy(spelling))))


def _unshared(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    codes: dict[str, int] = {}
    for form, code in pairs:
        codes[form] = code if codes.get(form, code) == code else RARE
    return codes


def _plainly(word: str) -> str:
    """Without full-width letters, ligatures and a closing full stop."""
    return normalize("NFKC", word).removesuffix(".") or word


def _loosely(word: str) -> str:
    """What is left of "007" or "true" once a spreadsheet has taken it for a number."""
    return word.lstrip("0") or "0" if word.isdigit() else BOOLEANS.get(word, word)


def _value(word: str) -> str:
    """One spelling for a number, date or duration, whatever dtype or file it came through. Empty for other words."""
    if word.isdigit():
        return word
    for notation in (NUMBER, DATE, TIME) if any(map(str.isdigit, word)) else ():
        for style in notation.styles:
            if (value := notation.parse(word, style)) is not None:
                return spell(shortest(value)) if abs(value) < 2**53 else ""
    return ""


def _as_in_format_2(lenient: bool, spelling: str, style: str) -> float | None:
    if lenient and BOUND.match(spelling.strip()):
        return None
    return parse_number(re.sub(r"^\s*(\d.*)-\s*$", r"-\1", spelling), style)
