"""Decide, from its values, what each column of a training table is."""

import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

import numpy as np

from lazybag.tables.dates import epoch_seconds, parse_date
from lazybag.tables.frames import Declared, Raw, Table, as_text
from lazybag.tables.numbers import LEADING_ZERO, parse_number, strays
from lazybag.tables.schema import FILE_STYLE, RARE, Column, common_style, parse, sample_text
from lazybag.tables.words import GAP_WORDS, category_keys, is_number_gap
from lazybag.utils.checks import listed

KEY_NAME = re.compile(r"(.*[\W_])?(id|key|uuid|index|row|rownames?)|unnamed: 0|", re.IGNORECASE)
CAMEL_KEY_NAME = re.compile(r".*[a-z]I[dD]")
FEW_ROWS = 10  # below this, values are all distinct by chance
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


def text_type(raw: Raw) -> Literal["number", "date", "category"]:
    """What a column of text holds. A few stray words do not make numbers or dates categories."""
    counts = {word: count for word, count in sample_text(raw).counts().items() if not is_number_gap(word)}
    if isinstance(raw, Declared) or not counts:
        return "category"
    for kind, parser in (("number", parse_number), ("date", parse_date)):
        first, second = FILE_STYLE[kind]
        read = {word for word in counts if parser(word, first) is not None or parser(word, second) is not None}
        n_read, n_rows = sum(counts[word] for word in read), sum(counts.values())
        few_strays = n_read >= 0.95 * n_rows or (n_rows - n_read <= 2 and n_read >= 0.75 * n_rows)
        if few_strays or (len(read) >= 10 and len(counts) - len(read) <= max(3, len(read) // 10)):
            codes = any(map(LEADING_ZERO.fullmatch, read)) and all(word.strip().isdigit() for word in read)
            return "date" if kind == "date" else "category" if codes else "number"
    return "category"


class Inspector:
    """Reads the columns of one table. Where a column leaves its style open, its neighbours decide."""

    def __init__(self, table: Table, max_categories: int) -> None:
        self.table = table
        self.max_categories = max_categories
        self.styles: dict[str, str] = {}
        self._raw = lru_cache(8)(table.column)  # a column is asked for its type, and then for its values

    def type_of(self, at: int) -> str:
        raw = self._raw(at)
        return ("date" if raw.dtype.kind == "M" else "number") if isinstance(raw, np.ndarray) else text_type(raw)

    def read(self, at: int, chosen: str | None = None) -> tuple[Column, np.ndarray]:
        """A column's description, and its numbers, seconds or codes. `chosen` is a type, with or without a style."""
        name, raw = self.table.names[at], self._raw(at)
        kind, _, style = (chosen or "").partition("-")
        kind = kind or self.type_of(at)
        if kind == "ignored":
            return Column(name, "ignored", gaps=_count_gaps(raw), note="as asked"), np.empty(0)
        if kind == "category":
            return self._categories(name, raw)
        column = Column(name, "date" if kind == "date" else "number", style)
        if isinstance(raw, np.ndarray):
            values = epoch_seconds(raw) if raw.dtype.kind == "M" else raw
            column = replace(column, lenient=kind == "date" and raw.dtype.kind != "M")
        else:
            values, words, used = parse(name, kind, raw, lambda: style or self._table_style(kind))
            column = replace(column, style=used or style)
            if odd := strays(words):
                note = f"{odd.total():,} cells such as {odd.most_common(1)[0][0]!r} are read as gaps"
                column = replace(column, lenient=True, note=note)
        return replace(column, gaps=_count_gaps(values)), values

    def _table_style(self, kind: str) -> str:
        if kind not in self.styles:
            texts = (
                raw for raw in map(self.table.column, range(len(self.table.names))) if not isinstance(raw, np.ndarray)
            )
            shown = common_style(kind, (raw for raw in texts if text_type(raw) == kind))
            self.styles[kind] = shown or (self.table.number_style if kind == "number" else "")
        return self.styles[kind]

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
        return column, text.map(lambda spelling: codes.get(spelling, RARE)).astype(np.int16)


def _count_gaps(raw: Raw) -> int:
    if isinstance(raw, np.ndarray):
        return int(np.count_nonzero(raw != raw))
    return sum(count for word, count in as_text(raw).counts().items() if word.strip().casefold() in GAP_WORDS)


def is_key(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers number the rows: too distinct for chance, or in order, or named so."""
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
