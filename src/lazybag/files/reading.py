"""Whole tables from files: `read_table`, and what the commands train, predict and evaluate on."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lazybag.files.names import UNNAMED
from lazybag.files.opening import open_table
from lazybag.files.options import Expected, Layout
from lazybag.files.source import NO_LINES, Source
from lazybag.files.targets import find_target, read_labels
from lazybag.files.typed import typed_frame
from lazybag.tables.frames import Table, as_table, spell
from lazybag.tables.infer import find_name
from lazybag.tables.packed import PACKED
from lazybag.utils.limits import MAX_CELLS, check_limit

BATCH_ROWS, BATCH_CELLS, BATCH_BYTES = 16_000, 2_000_000, 12_000_000  # any one of these fills a batch
NOTHING = Expected()


class File(NamedTuple):
    """All or part of a table file, with text cells still as they were written."""

    frame: pl.DataFrame
    lines: np.ndarray
    source: Source
    passed: np.ndarray = NO_LINES  # the lines of rows that were passed over, but keep their places

    def table(self, *without: str) -> Table:
        if self.source.sparse is not None:
            if PACKED in without:
                raise ValueError("The label of a sparse svmlight file is its first column. Leave out --target.")
            return replace(
                self.source.sparse.take(self.frame[PACKED].to_numpy()), lines=self.lines, unit=self.source.unit
            )
        return self.frame_table(*without)

    def frame_table(self, *without: str) -> Table:
        """The columns of `frame`, among which is the label even if the others are sparse."""
        frame = self.frame[[name for name in self.frame.columns if name not in without]]
        if not frame.width:
            raise ValueError("The table has no column besides the label. Name what separates its cells: --separator.")
        return replace(as_table(frame), separator=self.source.separator, lines=self.lines, unit=self.source.unit)

    def target(self, wanted: str | int | None, expected: Expected = NOTHING) -> int:
        """The position of the label column. Neither a stored index nor notes in the margin are so by default."""
        names = self.frame.columns
        if wanted is not None:
            return find_target(names, wanted)
        if expected.target is not None:
            if (at := find_name(expected.target, names)) is None:
                raise ValueError(f"The table lacks the label column {expected.target!r}. Name another with --target.")
            return at
        margins = [s.name for s in self.frame if s.name.startswith(UNNAMED) and 2 * s.null_count() > len(s)]
        likely = [name for name in names if name not in margins and name not in self.source.index] or names
        name = likely[find_target(likely, None)]
        if name in expected.names:
            raise ValueError("The table has no column that looks like the label. Name it with --target.")
        return names.index(name)

    def labelled(self, target: int, classes: np.ndarray | None = None) -> tuple[File, np.ndarray]:
        """The rows that have a label, and their labels."""
        y, present = read_labels(self.frame, target, classes)
        if not present.any():
            raise ValueError(f"No row has a label in column {self.frame.columns[target]!r}.")
        return self.only(present), y

    def only(self, rows: np.ndarray) -> File:
        """Those for which `rows` is true."""
        return self if rows.all() else File(self.frame.filter(rows), self.lines[rows], self.source)

    def in_place(self, answers: pl.DataFrame) -> pl.DataFrame:
        """An answer for each row, with empty ones where rows were passed over."""
        if not len(self.passed):
            return answers
        order = pl.Series(np.append(self.lines, self.passed).argsort())
        return answers.select(pl.all().gather(order.set(order >= len(self.lines), None)))


def read_file(path: str | Path, layout: Layout | None = None, expected: Expected = NOTHING) -> File:
    parts, n_cells = [], 0
    for part in read_parts(path, layout, expected):
        parts.append(part)
        n_cells += part.frame.height * part.frame.width
        check_limit("cells", n_cells, MAX_CELLS, "Use fewer rows or columns.")
    file = _joined(parts)
    frame, names = file.frame, file.frame.columns
    unnamed = [name for name in names if name.startswith(UNNAMED)] if file.source.has_header else names[-1:]
    spacers = {name for name in unnamed if not expected.names and frame.get_column(name).null_count() == frame.height}
    return file._replace(frame=frame[[name for name in names if name not in spacers]]) if spacers else file


def read_parts(path: str | Path, layout: Layout | None = None, expected: Expected = NOTHING) -> Iterator[File]:
    """A file block by block. With no header, its columns take the names that are `expected`."""
    with open_table(path, layout or Layout(), expected) as source:
        names = None
        for block in source.blocks:
            frame = block.frame
            if expected.names and not source.has_header:
                names = names or _names_by_position(frame, expected)
                frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
            yield File(frame, block.lines, source, block.passed)


def read_batches(path: str | Path, layout: Layout | None = None, expected: Expected = NOTHING) -> Iterator[File]:
    """Parts, joined where they have few rows: each column of a batch has a fixed cost, that of 10,000 cells."""
    parts = []
    for part in read_parts(path, layout, expected):
        parts.append(part)
        if is_batch(parts):
            yield _joined(parts)
            parts.clear()
    if parts:
        yield _joined(parts)


def is_batch(parts: list[File]) -> bool:
    """Only a file's last batch is smaller than this."""
    n_rows, n_bytes = sum(part.frame.height for part in parts), sum(part.frame.estimated_size() for part in parts)
    return n_rows >= BATCH_ROWS or n_rows * parts[0].frame.width >= BATCH_CELLS or n_bytes >= BATCH_BYTES


def _joined(parts: list[File]) -> File:
    if len(parts) == 1:
        return parts[0]
    frames, lines, sources, passed = zip(*parts, strict=True)
    how: Any = "vertical" if sources[0].by_hand else "diagonal_relaxed"  # JSON Lines may bring new keys and types
    return File(pl.concat(frames, how=how, rechunk=False), np.concatenate(lines), sources[0], np.concatenate(passed))


def _names_by_position(frame: pl.DataFrame, expected: Expected) -> list[str]:
    """One column more than training's is the label only if it holds labels. A key would shift all the others."""
    names, width = list(expected.names), frame.width
    at = len(names) if expected.position is None else expected.position
    if width == len(names):
        return names
    if width == len(names) + 1 and _holds_labels(frame, at, expected.classes):
        return [*names[:at], expected.target or "class", *names[at:]]
    if width > len(names) and not frame.to_series(-1).count():  # each line ends with a separator
        return [*_names_by_position(frame[:, :-1], expected), f"{UNNAMED}{width - 1}"]
    raise ValueError(
        f"The table has no header and {width} columns, but the model was trained on {len(names)} besides the label"
        + (f", and column {at} does not hold labels" if width == len(names) + 1 else "")
        + ". Give the same columns, or add a header."
    )


def _holds_labels(frame: pl.DataFrame, at: int, classes: np.ndarray | None) -> bool:
    if classes is None:
        return True
    known = {spell(label).strip().casefold() for label in classes.tolist()}
    labels = read_labels(frame[:1000], at, classes)[0].tolist()
    return 2 * sum(spell(label).casefold() in known for label in labels) >= len(labels)


def read_table(
    path: str | Path,
    target: str | int | None = None,
    *,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    skip: int | None = None,
    sheet: str | int | None = None,
) -> pl.DataFrame:
    """Read a table as the command line does.

    Parameters
    ----------
    path : str or Path
        CSV, TSV or other delimited text, Excel, Parquet, Feather, JSON Lines, ARFF or svmlight; bare, or
        packed with gzip, bz2, xz, zstd or zip. ``"-"`` is standard input.
    target : str or int, optional
        The label column, in which words such as ``NA`` and ``None`` are classes, not gaps. By default
        one named class, label or target, or else the last. A row that holds this name is the header.
    header : bool, optional
        Whether the table's first row names its columns. This and the rest are found out if not given.
    separator : str, optional
        The character between cells. A space stands for runs of spaces and tabs.
    encoding : str, optional
        Any that Python knows. UTF-8, UTF-16 and Windows-1252 need not be named.
    skip : int, optional
        How many lines, or rows of a sheet, stand above the table.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0.

    Returns
    -------
    polars.DataFrame
        Numbers, dates and tidy text, with null for each gap. Without a header, the columns are named
        ``x0``, ``x1`` and so on. Rows without a label are kept. A warning counts what was passed over.
    """
    options: Any = header, separator, encoding, skip, sheet
    file = read_file(
        path, Layout(*options), Expected(target=target if isinstance(target, str) else None, by_column=True)
    )
    return typed_frame(file.frame, file.table(), file.target(target))
