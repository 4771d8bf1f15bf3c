"""How one column was read in training, and reading it that way again, cell by cell."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn
from unicodedata import normalize

import numpy as np

from lazybag.tables.dates import epoch_seconds
from lazybag.tables.frames import Raw, Seconds, Table, Text, as_text, matching, shortest, spell
from lazybag.tables.notations import DATE, EPOCH, NUMBER, TIME, Cells, Census, Notation, read_cells
from lazybag.tables.words import GAP_WORDS, tidy
from lazybag.utils.checks import warn

RARE = -1  # the code of a category that is too rare for a feature, or was never seen
BOOLEANS = {"true": "1", "false": "0"}
SEPARATOR_STYLES = {",": "point", ";": "comma"}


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

    @cached_property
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
        if self.legacy and self.type == "number" and not isinstance(raw, np.ndarray):
            raw = _as_in_format_2(raw, self)
        cells = read_cells(raw, self.notation, self.style or self.notation.styles[0])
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
        forms = (word, folded, "") if folded in GAP_WORDS else (word, folded, _loosely(folded), _plainly(folded))
        code = next((self._aliases[form] for form in forms if form in self._aliases), None)
        if code is None and self._by_value:
            code = self._by_value.get(_value(word))
        return RARE if code is None else code

    @cached_property
    def _aliases(self) -> dict[str, int]:
        """Codes by tidy spellings, and by looser ones wherever only one category has them."""
        exact = {tidy(spelling): code for spelling, code in self.codes.items()}
        folded = [(word.casefold(), code) for word, code in exact.items()]
        loose = _unshared([*folded, *((_loosely(word), code) for word, code in folded)])
        return _unshared((_plainly(word), code) for word, code in folded) | loose | exact

    @cached_property
    def _by_value(self) -> dict[str, int]:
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


def _as_in_format_2(raw: Raw, column: Column) -> Raw:
    if not as_text(matching(raw, r"[<>≤≥]|\d-\s*$")).counts():
        return raw
    text = as_text(raw)
    words = (re.sub(r"^\s*(\d+)-\s*$", r"-\1", word) for word in text.spellings)
    return Text([f"{word}?" if column.lenient and re.search("[<>≤≥]", word) else word for word in words], text.codes)


class Reader:
    """Reads new rows. A cell's value depends on its column's schema alone: other cells can only cause a refusal."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._texts: list[tuple[Column, Raw]] = []
        self._foreign = False

    def values(self, column: Column, raw: Raw) -> list[np.ndarray]:
        """Numbers or seconds, and then the codes of its words if the column has any."""
        if (values := column.typed_values(raw)) is not None:
            return [values, np.zeros(len(values), dtype=np.int16)] if column.codes else [values]
        cells = column.cells(raw)
        for word in (word for word in cells.strays() if column.code(word) <= 0):
            if not column.lenient:
                held = "time" if column.notation is TIME else column.type
                raise ValueError(
                    f"Column {column.name!r} held {held}s in training but now holds {word!r} in "
                    f"{self._table.where(cells.row_of(word))}. Convert it to a {held} or leave the cell empty."
                )
            warn(f"Column {column.name!r}: words such as {word!r} are read as gaps.")
            break
        if column.notation.twofold and not isinstance(raw, np.ndarray):
            self._texts.append((column, raw))
            self._foreign |= bool(cells.foreign)
            settled = column.style or (column.notation is NUMBER and self._table.separator == ",")
            if not settled and (cell := column.notation.find_twofold(raw, column.notation.open)):
                self._refuse(column, raw, cell, "Training did not show which is meant.")
        return [cells.values, column.word_codes(cells)] if column.codes else [cells.values]

    def check_locale(self, trained: str | None) -> None:
        """Refuse a cell with two readings if the table seems to mean the other. `trained` is training's separator."""
        separator = self._table.separator
        hint = "" if trained in (None, separator) else SEPARATOR_STYLES.get(separator, "")
        for notation in (NUMBER, DATE) if self._texts and (self._foreign or hint) else ():
            found = [
                (column, raw, Census(raw, notation), notation.census_style(column.style))
                for column, raw in self._texts
                if column.notation is notation and not column.mixed
            ]
            causes = {
                column.name: f"Column {column.name!r} has {census.against[style][0]!r}, unlike in training."
                for column, _, census, style in found
                if census.doubts(style)
            }
            confirmed = {column.name for column, _, census, style in found if census.confirms(style)}
            for column, raw, _, style in found:
                cause = causes.get(column.name)
                if not cause and column.name not in confirmed:
                    cause = next(iter(causes.values()), None)
                    if not confirmed and notation is NUMBER and hint not in ("", style):
                        cause = cause or f"The file is separated by {separator!r}, unlike in training."
                if cause and (cell := notation.find_twofold(raw, notation.twofold)):
                    self._refuse(column, raw, cell, f"{cause} Is it from another locale?")

    def _refuse(self, column: Column, raw: Raw, cell: str, cause: str) -> NoReturn:
        raise twofold_error(self._table, column.name, column.notation, raw, cell, cause)


def twofold_error(table: Table, name: str, notation: Notation, raw: Raw, cell: str, cause: str = "") -> ValueError:
    text = as_text(raw)
    where = table.where(int((text.codes == text.spellings.index(cell)).argmax()))
    kind, plainly = ("date", "as year-month-day") if notation is DATE else ("number", "as 1234 or 1.2340")
    styles = (style.replace(".", "") for style in notation.styles if notation.parse(cell, style) is not None)
    return ValueError(
        f"Column {name!r} holds {cell!r}, which can be read in two ways ({where}). {cause + ' ' if cause else ''}"
        f"Write its {kind}s {plainly}, or give the column the type "
        f"{' or '.join(repr(f'{kind}-{style}') for style in styles)} when you fit."
    )
