"""How one column was read in training, and reading it that way again."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from unicodedata import normalize

import numpy as np

from lazybag.tables.dates import date_styles, epoch_seconds, parse_dates
from lazybag.tables.frames import Raw, Text, as_text, from_objects, take
from lazybag.tables.numbers import number_styles, parse_numbers, split_plain, strays
from lazybag.tables.words import GAP_WORDS, tidy
from lazybag.utils.checks import warn

RARE = -1  # the code of a category that is too rare for a feature, or was never seen
SAMPLE = 300  # rows of text that are looked at closely
FILE_STYLE = {"number": ("point", "comma"), "date": ("dmy", "mdy")}
BOOLEANS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    style: str = ""  # how text was read as numbers or dates, where that mattered
    lenient: bool = False  # training met stray words here, and read them as gaps; or met dates as seconds
    codes: dict[str, int] = field(default_factory=dict)  # by each spelling seen in training
    gaps: int = 0
    note: str = ""

    @property
    def n_categories(self) -> int:
        return max(self.codes.values(), default=RARE) + 1

    def read(self, raw: Raw, usual: Callable[["Column"], str]) -> np.ndarray:
        """The column as numbers, seconds or category codes. `usual` gives its style, if that is in doubt."""
        if self.type == "category":
            return as_text(raw).map(self.code)
        if isinstance(raw, np.ndarray):
            if raw.dtype.kind == "M" and self.type == "number":
                raise ValueError(f"Column {self.name!r} held numbers in training but now holds dates.")
            if raw.dtype.kind != "M" and self.type == "date" and not self.lenient and not np.isnan(raw).all():
                raise ValueError(
                    f"Column {self.name!r} held dates in training but now holds numbers. Convert them to dates."
                )
            return epoch_seconds(raw) if raw.dtype.kind == "M" else raw
        values, words, _ = parse(self.name, self.type, raw, lambda: usual(self))
        for word in strays(words):
            if not self.lenient:
                raise ValueError(
                    f"Column {self.name!r} held {self.type}s in training but now holds {word!r}. "
                    f"Convert it to a {self.type} or leave the cell empty."
                )
            warn(f"Column {self.name!r}: words such as {word!r} are read as gaps.")
            break
        return values

    def code(self, spelling: str) -> int:
        if spelling in self.codes:
            return self.codes[spelling]
        word = tidy(spelling)
        folded = word.casefold()
        forms = (word, folded, "") if folded in GAP_WORDS else (word, folded, _loosely(folded), _plainly(folded))
        return next((self._aliases[form] for form in forms if form in self._aliases), RARE)

    @cached_property
    def _aliases(self) -> dict[str, int]:
        """Codes by tidy spellings, and by looser ones wherever only one category has them."""
        exact = {tidy(spelling): code for spelling, code in self.codes.items()}
        folded = [(word.casefold(), code) for word, code in exact.items()]
        loose = _unshared([*folded, *((_loosely(word), code) for word, code in folded)])
        return _unshared((_plainly(word), code) for word, code in folded) | loose | exact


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


def sample_text(raw: Raw) -> Text:
    """Some rows of a text column that are not empty, spread over its length."""
    if isinstance(raw, Text):
        rows = np.arange(0, len(raw.codes), len(raw.codes) // SAMPLE + 1)
        return raw if len(raw.spellings) <= SAMPLE else as_text(take(raw, rows))
    assert not isinstance(raw, np.ndarray)
    present = raw.drop_nulls() if raw.has_nulls() else raw
    return as_text(from_objects(present.gather_every(len(present) // SAMPLE + 1).to_list()))


def shown_styles(kind: str, raw: Raw) -> tuple[set[str], str | None]:
    """The styles that a text column needs, and a spelling in it that could be read two ways."""
    if kind == "date":
        return date_styles(as_text(raw).spellings)
    needed, ambiguous = number_styles(sample_text(raw).spellings)
    if not needed:
        needed, unusual = number_styles(split_plain(raw, "point")[2].spellings)
        ambiguous = unusual or ambiguous
    return needed, ambiguous


def common_style(kind: str, columns: Iterable[Raw]) -> str:
    """The one style that these columns need, if there is one."""
    texts = (sample_text(raw) for raw in columns if not isinstance(raw, np.ndarray))
    needed = {style for text in texts for style in shown_styles(kind, text)[0]}
    return needed.pop() if len(needed) == 1 else ""


def parse(name: str, kind: str, raw: Raw, usual: Callable[[], str]) -> tuple[np.ndarray, Counter[str], str]:
    """Text as numbers or dates: the values, the unread words, and the style that was used.

    The column's own spellings decide the style. Where they do not, the `usual` style does.
    """
    if kind == "date":
        raw = as_text(raw)
    needed, ambiguous = shown_styles(kind, raw)
    first, second = FILE_STYLE[kind]
    style = min(needed) if len(needed) == 1 else usual() if ambiguous else ""
    if ambiguous and (len(needed) > 1 or not style) and (kind == "date" or "," in ambiguous or needed):
        raise ValueError(
            f"Column {name!r} holds {ambiguous!r}, which can be read in two ways. Write it as "
            f"{'year-month-day' if kind == 'date' else 'a plain number'}, or give the column "
            f"the type '{kind}-{first}' or '{kind}-{second}' when you fit."
        )
    read = parse_dates if kind == "date" else parse_numbers
    values, words = read(raw, style or first)
    if kind == "number" and words and not needed:
        values, words = _read_booleans(raw, values, words)
    if len(needed) > 1 or (needed <= {style} and strays(words)):  # a few rows may be in the other style
        others, other_words = read(raw, second if (style or first) == first else first)
        values, words = np.where(np.isnan(values), others, values), words & other_words
    return values, words, style or (first if ambiguous else "")


def _read_booleans(raw: Raw, values: np.ndarray, words: Counter[str]) -> tuple[np.ndarray, Counter[str]]:
    """A column of nothing but True and False is a column of ones and zeros."""
    truths = {word: BOOLEANS.get(word.strip().casefold()) for word in strays(words)}
    if not truths or None in truths.values() or not np.isnan(values).all():
        return values, words
    return as_text(raw).map(lambda word: float(truths.get(word) or "nan")), Counter()
