"""Decide, from its cells, what each column of a training table is."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache, lru_cache
from itertools import islice
from unicodedata import normalize

import numpy as np

from lazybag.tables.dates import parse_date
from lazybag.tables.frames import Declared, Raw, Seconds, Table, as_text, sample_text
from lazybag.tables.notations import DATE, EPOCH, NUMBER, TIME, TYPOS, Census, Notation, twofold_error
from lazybag.tables.numbers import LEADING_ZERO
from lazybag.tables.schema import RARE, Column
from lazybag.tables.times import SHORT, time_style
from lazybag.tables.words import GAP_WORDS, NUMBER_GAP_WORDS, category_keys, few, is_number_gap
from lazybag.utils.checks import listed

KEY_NAME = re.compile(r"(.*[\W_])?(id|key|uuid|index|row|rownames?)|unnamed: 0|", re.IGNORECASE)
CAMEL_KEY_NAME = re.compile(r".*[a-z]I[dD]")
LABEL_LIKE = re.compile(rf"\s*(?:[<>≤≥].*|\(\d\d?\)\s*)|{SHORT.pattern}", re.IGNORECASE)  # no column is of these alone
CHOICES = re.compile(r"\d\d?,\d\d?")
DAY, EARLIEST_DAY = re.compile(r"\s*(19|20)\d{6}\s*"), 19_000_000
FEW_ROWS = 10  # below this, values are all distinct by chance
RECURS, MAX_WORDS = 5, 100  # of words among numbers
IDENTIFIES = "only identifies the row"


def find_name(wanted: str, names: list[str]) -> int | None:
    """The position of a name: as written, or else apart from case, padding and how accents are stored."""
    if wanted in names:
        return names.index(wanted)
    loose, *others = (normalize("NFC", name).casefold().split() for name in [wanted, *names])
    matches = [at for at, other in enumerate(others) if other == loose]
    return matches[0] if len(matches) == 1 else None


def find_column(wanted: str | int, names: list[str]) -> int:
    """The position of a column that the user gave by name or by position."""
    at = find_name(wanted, names) if isinstance(wanted, str) else None
    if at is None and re.fullmatch(r"-?\d+", str(wanted)) and -len(names) <= int(wanted) < len(names):
        at = int(wanted) % len(names)
    if at is None:
        raise ValueError(f"There is no column {wanted!r}. The columns are {listed(names)}.")
    return at


def notation_of(sample: Counter[str], among: tuple[Notation, ...] = (NUMBER, DATE, TIME)) -> Notation | None:
    """What a column of text is written in. Stray cells, or a few words among many values, do not hide it."""
    gaps = NUMBER_GAP_WORDS.intersection(map(str.casefold, map(str.strip, sample)))
    counts = {word: count for word, count in sample.items() if not is_number_gap(word)} if gaps else sample
    n_rows, n_words = sum(counts.values()), max(5, len(counts) // 10)
    for notation in among if counts else ():
        parse, first = notation.parse, notation.styles[0]
        unread = (word for word in counts if parse(word, first) is None and not notation.readings(word))
        words = list(islice(unread, max(n_words, n_rows // 20) + 1))
        if len(words) <= min(n_words, len(counts) - 10) or few(sum(map(counts.__getitem__, words)), n_rows):
            return notation
    return None


def _are_labels(sample: Counter[str]) -> bool:
    """Whether cells that could be numbers are names for things, such as 007, or <5 with no number beside it."""
    if zeros := list(filter(LEADING_ZERO.fullmatch, sample)):
        digits = [word for word in sample if word.strip().isdigit()]
        n_zeros, n_digits = (sum(map(sample.__getitem__, own)) for own in (zeros, digits))
        n_numbers = sum(count for word, count in sample.items() if NUMBER.readings(word))
        one_width = len(set(map(len, digits))) == 1 and len(zeros[0]) > 3
        return few(n_numbers - n_digits, n_numbers) and (one_width or len(zeros) > TYPOS or not few(n_zeros, n_digits))
    with_digits = (word for word in sample if any(map(str.isdigit, word)))
    return all(map(LABEL_LIKE.fullmatch, with_digits)) and any(map(LABEL_LIKE.fullmatch, sample))


class Inspector:
    """Reads the columns of one table. Where a column leaves its style open, its neighbours decide."""

    def __init__(self, table: Table, max_categories: int) -> None:
        self.table, self.max_categories = table, max_categories
        # A column is asked for its type and then for its values, and any may ask what all the others show.
        raw = self._raw = lru_cache(8)(table.column)
        self._sample = lru_cache(8)(lambda at: sample_text(raw(at)))
        self._notations: dict[int, Notation | None] = {}
        self._census = cache(lambda at, notation: Census(raw(at), notation))
        self._shown: dict[Notation, str] = {}

    def notation(self, at: int) -> Notation | None:
        """None for categories."""
        if at not in self._notations:
            if isinstance(raw := self._raw(at), np.ndarray):
                self._notations[at] = DATE if raw.dtype.kind == "M" else TIME if isinstance(raw, Seconds) else NUMBER
            else:
                found = None if isinstance(raw, Declared) else notation_of(self._sample(at))
                self._notations[at] = None if found and _are_labels(self._sample(at)) else found
        return self._notations[at]

    def type_of(self, at: int) -> str:
        if self.notation(at) is not NUMBER:
            return {None: "category", DATE: "date"}.get(self.notation(at), "number")
        raw = self._raw(at)
        if isinstance(raw, np.ndarray) and not (raw[:: len(raw) // 64 + 1] > EARLIEST_DAY).any():  # saves spelling it
            return "number"
        days = [word for word in self._sample(at) if not is_number_gap(word)]
        are_days = len(days) >= FEW_ROWS and all(DAY.fullmatch(word) and DATE.readings(word) for word in days)
        return "date" if are_days else "number"

    def read(self, at: int, chosen: str = "") -> tuple[Column, np.ndarray, *tuple[np.ndarray, ...]]:
        """A column's description, then its numbers, seconds or codes, and then the codes of any words among them."""
        name, raw = self.table.names[at], self._raw(at)
        kind, _, style = (chosen or self.type_of(at)).partition("-")
        if kind == "ignored":
            return Column(name, "ignored", gaps=_count_gaps(raw), note="as asked"), np.empty(0)
        if kind == "category":
            return self._categories(name, raw)
        column = self._styled(at, Column(name, kind, style))
        if (values := column.typed_values(raw)) is not None:
            return replace(column, gaps=_count_gaps(values)), values
        cells = column.cells(raw)
        strays, n_gaps = cells.strays(), _count_gaps(cells.values)
        if strays.total() > len(cells.values) - n_gaps and self.notation(at) is not column.notation:
            raise ValueError(
                f"Column {name!r} cannot have the type {chosen!r}: most of its cells, such as {next(iter(strays))!r}, "
                f"are not {kind}s. Convert them, or give it another type."
            )
        codes = _word_codes(strays, len(cells.values)) if kind == "number" else {}
        notes = [f"words such as {listed(list(codes)[1:], 5)} count as values of their own"] if codes else []
        if odd := Counter({word: count for word, count in strays.items() if word not in codes}):
            word = odd.most_common(1)[0][0]
            notes.append(
                f"{odd.total():,} cells such as {word!r} in {self.table.where(cells.row_of(word))} are read as gaps"
            )
        if cells.foreign:
            notes.append(
                f"cells such as {cells.foreign!r} are written unlike the others, and read in the only way they can be"
            )
        n_gaps -= strays.total() - odd.total()
        column = replace(column, lenient=bool(strays), codes=codes, gaps=n_gaps, note="; ".join(notes))
        return (column, cells.values, column.word_codes(cells)) if codes else (column, cells.values)

    def _styled(self, at: int, column: Column) -> Column:
        raw, notation = self._raw(at), column.notation
        if column.typed_values(raw) is not None:
            return replace(column, style="hours") if isinstance(raw, Seconds) else column
        among = (NUMBER, TIME) if notation is NUMBER else (DATE, EPOCH)
        found = self.notation(at) if self.notation(at) in among else notation_of(self._sample(at), among)
        if found is among[1] and not column.style:
            return replace(column, style=time_style(self._sample(at)) if found is TIME else "seconds")
        census = self._census(at, notation)
        dotted = notation is DATE and census.many(r"\D*\d+\.")
        style = notation.census_style(column.style) if column.style else self._style(at, notation, census, dotted)
        mixed = census.doubts(notation.census_style(style))
        return replace(column, style="mdy" if style == "m.d.y" and not (dotted or column.style) else style, mixed=mixed)

    def _style(self, at: int, notation: Notation, census: Census, dotted: bool) -> str:
        """By its own cells, or else by the other columns, or else by custom. Empty if no cell needs it settled."""
        possible, first, raw = _plausible(census), notation.styles[0], self._raw(at)
        if len(possible) == 1:
            return possible[0]
        shown = (
            "" if dotted else self._table_style(notation) or "point" * (notation is NUMBER and census.doubts("comma"))
        )
        if shown in possible and not census.doubts(shown):
            return shown
        if not census.counts:
            return ""
        customary = not census.doubts(first) and "ymd" not in possible
        if cell := notation.find_twofold(raw, notation.open if customary else notation.twofold):
            odd = dict.fromkeys(words[0] for words in census.against.values() if words and words[0] != cell)
            cause = f"It also holds {listed(odd)}." if odd else ""
            raise twofold_error(self.table, self.table.names[at], notation, raw, cell, cause, ask=True)
        return first if customary and notation.find_twofold(raw, notation.twofold) else ""

    def _table_style(self, notation: Notation) -> str:
        if notation not in self._shown:
            shown = set()
            for at in range(len(self.table.names)):
                if not isinstance(self._raw(at), np.ndarray) and self.notation(at) is notation:
                    census = self._census(at, notation)
                    choices = len(census.counts) <= 10 and all(map(CHOICES.fullmatch, census.counts))  # such as "1,2"
                    if len(possible := _plausible(census)) == 1 and (not choices or self.table.separator == ";"):
                        shown.add(possible[0])
            by_separator = "point" if notation is NUMBER and self.table.separator == "," else ""
            self._shown[notation] = shown.pop() if len(shown) == 1 else by_separator
        return self._shown[notation]

    def _categories(self, name: str, raw: Raw) -> tuple[Column, np.ndarray]:
        text = as_text(raw)
        counts = text.counts()
        keys = category_keys(counts)
        totals: Counter[str] = Counter()
        for spelling, count in counts.items():
            totals[keys[spelling]] += count
        least = 2 if len(text.codes) >= FEW_ROWS else 1
        frequent = sorted((key for key in totals if totals[key] >= least), key=lambda key: (-totals[key], key))
        by_key = {key: code for code, key in enumerate(sorted(frequent[: self.max_categories]))}
        codes = {spelling: by_key[keys[spelling]] for spelling in sorted(counts) if keys[spelling] in by_key}
        if "" in by_key:
            codes[""] = by_key[""]
        n_rare, n_present = len(totals) - len(by_key), len(text.codes) - totals[""]
        column = Column(name, "category", codes=codes, gaps=totals[""])
        if n_present >= FEW_ROWS and len(totals) - ("" in totals) >= 0.95 * n_present:
            column = replace(column, note=IDENTIFIES)
        elif n_rare:
            column = replace(column, note=f"{n_rare:,} of {len(totals):,} categories count as rare")
        return column, text.map(column.code if codes else lambda spelling: RARE).astype(np.int32)


def _plausible(census: Census) -> list[str]:
    """15/03/24 could start with its year. That counts only with hyphens, or if the dates would lie closer together."""
    others = [style for style in census.possible if style != "ymd"]
    if not others or others == census.possible or census.many(r"\s*\d+-"):
        return census.possible
    spans = [np.ptp([parse_date(word, style) or 1e9 for word in census.counts] or [0]) for style in ("ymd", others[0])]
    return census.possible if spans[0] < spans[1] else others


def _word_codes(strays: Counter[str], n_rows: int) -> dict[str, int]:
    """The codes of the words that recur, by spelling. Zero is for every other cell."""
    keys, totals = category_keys(strays), Counter[str]()
    for word, count in strays.items():
        totals[keys[word]] += count
    kept = [key for key, n in totals.most_common(MAX_WORDS) if n >= RECURS or (n > TYPOS and not few(n, n_rows))]
    by_key = {key: code + 1 for code, key in enumerate(sorted(kept))}
    return (
        {"(no word)": 0} | {word: by_key[keys[word]] for word in sorted(strays) if keys[word] in by_key} if kept else {}
    )


def _count_gaps(raw: Raw) -> int:
    if isinstance(raw, np.ndarray):
        return int(np.count_nonzero(raw != raw))
    return sum(count for word, count in as_text(raw).counts().items() if word.strip().casefold() in GAP_WORDS)


def is_key(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers, without gaps, number the rows: too distinct for chance, or in order, or named so."""
    head = values[:: len(values) // 1000 + 1]
    named = bool(KEY_NAME.fullmatch(name) or CAMEL_KEY_NAME.fullmatch(name))
    if len(values) < FEW_ROWS or (head != np.floor(head)).any():
        return False
    if named:
        return len(np.unique(values)) >= 0.9 * len(values)
    if len(np.unique(head)) < len(head) or len(np.unique(values)) < len(values):
        return False
    low, high = float(values.min()), float(values.max())
    if any(1e9 * unit <= low and high <= 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return False  # timestamps
    expected_repeats = len(values) ** 2 / (2 * (high - low + 1))
    in_order = (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()
    return bool(expected_repeats > 12 or (in_order and (expected_repeats > 4 or len(values) >= 30)))
