"""Whole tables from files: `read_table`, and what the commands train, predict and evaluate on."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from lazybag.files.formats import open_table
from lazybag.files.source import Block, Source
from lazybag.files.targets import find_target, read_labels
from lazybag.files.typed import typed_frame
from lazybag.model.bag import Model
from lazybag.tables.frames import Table, as_table
from lazybag.tables.infer import find_name
from lazybag.utils.limits import MAX_CELLS, check_limit

BATCH_ROWS, BATCH_CELLS, BATCH_BYTES = 16_000, 2_000_000, 12_000_000  # any one of these fills a batch


class File(NamedTuple):
    """All or part of a table file, with text cells still as they were written."""

    frame: pl.DataFrame
    lines: np.ndarray
    source: Source

    def table(self, *without: str) -> Table:
        frame = self.frame[[name for name in self.frame.columns if name not in without]]
        if not frame.width:
            raise ValueError("The table has no column besides the label. Check what separates its cells.")
        return replace(as_table(frame), number_style=self.source.number_style, lines=self.lines, unit=self.source.unit)

    def labelled(self, target: int, classes: np.ndarray | None = None) -> tuple["File", np.ndarray]:
        """The rows that have a label, and their labels."""
        y, present = read_labels(self.frame, target, classes)
        if not present.any():
            raise ValueError(f"No row has a label in column {self.frame.columns[target]!r}.")
        return self if present.all() else File(self.frame.filter(present), self.lines[present], self.source), y


def read_file(path: str | Path, model: Model | None = None) -> File:
    parts, n_cells = [], 0
    for part in read_parts(path, model):
        parts.append(part)
        n_cells += part.frame.height * part.frame.width
        check_limit("cells", n_cells, MAX_CELLS, "Use fewer rows or columns.")
    frame, lines, source = _joined(parts)
    spacers = [
        series.name
        for series in frame
        if series.null_count() == frame.height
        and (series.name.startswith("unnamed: ") or (not source.has_header and series.name == frame.columns[-1]))
    ]
    return File(frame.drop(spacers if model is None else []), lines, source)


def read_parts(path: str | Path, model: Model | None = None) -> Iterator[File]:
    """A file block by block. With no header, its columns take the names that the `model` knows."""
    names = [column.name for column in model.encoder.columns] if model else []
    with open_table(path, names) as source:
        for block in source.blocks:
            yield File(*(_named(block, model) if model and not source.has_header else block), source)


def read_batches(path: str | Path, model: Model | None) -> Iterator[File]:
    """Parts, joined where they have few rows: each column of a batch has a fixed cost, that of 10,000 cells."""
    parts = []
    for part in read_parts(path, model):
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
    frame = pl.concat([part.frame for part in parts], rechunk=False)
    return File(frame, np.concatenate([part.lines for part in parts]), parts[0].source)


def _named(block: Block, model: Model) -> Block:
    names = [column.name for column in model.encoder.columns]
    if block.frame.width == len(names) + 1:
        target = model.summary.target or ("class", len(names))
        names.insert(target[1], target[0])
    if block.frame.width != len(names):
        raise ValueError(
            f"The table has no header and {block.frame.width} columns, but the model was trained on {len(names)} "
            "besides the label. Give the same columns, or add a header."
        )
    return block._replace(frame=block.frame.rename(dict(zip(block.frame.columns, names, strict=True))))


def known_target(file: File, model: Model, wanted: str | None) -> int:
    """The position of the label column in a table to evaluate on."""
    names = file.frame.columns
    if wanted is None and model.summary.target:
        name = model.summary.target.name
        if (at := find_name(name, names)) is None:
            raise ValueError(f"The table lacks the label column {name!r}. Name another with --target.")
        return at
    at = find_target(names, wanted)
    if wanted is None and names[at] in [column.name for column in model.encoder.columns]:
        raise ValueError("The table has no column that looks like the label. Name it with --target.")
    return at


def read_table(path: str | Path, target: str | int | None = None) -> pl.DataFrame:
    """Read a table as the command line does.

    Parameters
    ----------
    path : str or Path
        CSV, TSV or other delimited text, Parquet, Excel, ARFF or svmlight, gzipped or not.
        ``"-"`` is standard input.
    target : str or int, optional
        The label column, in which words such as ``NA`` and ``None`` are classes, not gaps. By default
        one named class, label or target, or else the last.

    Returns
    -------
    polars.DataFrame
        Numbers, dates and tidy text, with null for each gap. Without a header, the columns are named
        ``x0``, ``x1`` and so on. Rows without a label are kept.
    """
    file = read_file(path)
    label_at = find_target(file.frame.columns, target)
    return typed_frame(file.frame, file.table(), label_at)
