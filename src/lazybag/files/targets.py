"""The label column of a file: which it is, which rows lack a label, and which spellings are one class."""

import re
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from lazybag.tables.frames import as_text, from_polars, sample_text, spell
from lazybag.tables.infer import find_column, notation_of
from lazybag.tables.notations import NUMBER, read_cells
from lazybag.tables.numbers import BOUND, LEADING_ZERO, parse_number
from lazybag.tables.words import ERRORS, NUMBER_GAP_WORDS, category_keys, commonest_spellings

GAP = -1
USUAL_NAMES = ("class", "label", "target")
WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,17})", re.ASCII)


def find_target(names: list[str], wanted: str | int | None) -> int:
    if wanted is not None:
        return find_column(wanted, names)
    folded = [name.casefold() for name in names]
    return next((folded.index(name) for name in USUAL_NAMES if name in folded), len(names) - 1)


def read_labels(frame: pl.DataFrame, target: int, classes: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The labels of the rows that have one, and which rows those are. A model's `classes` are never gaps."""
    series = frame.to_series(target).alias("")
    if series.dtype.is_nested():
        raise ValueError(
            f"Column {frame.columns[target]!r} holds lists, not one label for each row. Choose another target."
        )
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        series = series.cast(pl.Float64) if series.dtype.is_decimal() else series
        present = (series.is_not_nan() if series.dtype.is_float() else series.is_not_null()).fill_null(False)
        y = series.filter(present).to_numpy()
        whole = y.dtype.kind == "f" and (np.abs(y) < 2**53).all() and not (y % 1).any()
        return y.astype(np.int64) if whole else y, present.to_numpy()
    text = as_text(from_polars(series))
    counts = text.counts()
    known = set() if classes is None else {spell(label).casefold() for label in classes.tolist()}
    doubtful = {word.strip().casefold() for word in counts} & NUMBER_GAP_WORDS - ERRORS - {""}
    gaps = {"", "?"} | ERRORS - known | (doubtful - known) & _gaps_among_numbers(frame, doubtful - known)
    keys = category_keys(counts, gaps)
    usual = commonest_spellings(counts, keys)
    index = {key: at for at, key in enumerate(usual)}
    codes = text.map(lambda spelling: index.get(keys.get(spelling, ""), GAP))
    return _typed(list(usual.values()))[codes[codes != GAP]], codes != GAP


def _gaps_among_numbers(frame: pl.DataFrame, words: set[str]) -> set[str]:
    """The words that this file writes for gaps in its numbers. Nothing is read if no label is in doubt."""
    found: Counter[str] = Counter()
    for series in map(from_polars, (own for own in frame if own.dtype == pl.String)) if words - {"?"} else ():
        if notation_of(sample_text(series), (NUMBER,)):
            values, _, unread, _ = read_cells(series, NUMBER, "point")
            found += unread.counts() if len(np.unique(values[~np.isnan(values)])) != 1 else Counter()
    return {word.strip().casefold() for word in found}


def _typed(labels: list[str]) -> np.ndarray:
    """Numbers if that loses nothing: "007" stays text, and so does "1" beside "01"."""
    if all(map(WHOLE.fullmatch, labels)) and len(set(map(int, labels))) == len(labels):
        return np.array(list(map(int, labels)), dtype=np.int64)
    for style in ("point", "comma") if len(labels) > 20 and not any(map(LEADING_ZERO.fullmatch, labels)) else ():
        values: list[Any] = [parse_number(label, style) for label in labels]
        if (
            None not in values
            and len(set(values)) > 20
            and any(value % 1 and not BOUND.match(label) for value, label in zip(values, labels, strict=True))
        ):
            return np.array(values)  # which fit then refuses as continuous
    return np.array(labels, dtype=object)
