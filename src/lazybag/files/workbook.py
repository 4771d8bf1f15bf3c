"""Excel and OpenDocument workbooks."""

import io
import re
from datetime import timedelta
from functools import reduce
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import ZipFile, is_zipfile

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from lazybag.files.cell_text import clock
from lazybag.files.header import HEAD_ROWS, find_start
from lazybag.files.options import Expected, Layout
from lazybag.files.source import Source, text_block
from lazybag.tables.frames import spell_exactly
from lazybag.tables.infer import find_name
from lazybag.tables.words import is_number_gap
from lazybag.utils.checks import listed

SMALL_AREA, SPARSEST = 2**21, 20  # a larger sheet must have one cell in so many filled
FILLED = rb' r="([A-Z]+)%s"[^>/]*>(?!</)'  # a cell's tag, with a place for its row


def read_workbook(content: bytes, layout: Layout, expected: Expected) -> Source:
    try:
        sheet, merged = _chosen_sheet(content, layout.sheet)
        grid = sheet.to_python()
    except (CalamineError, ParseError) as error:
        raise ValueError(f"It is not a workbook that can be opened ({error}).") from None
    top, left = sheet.start or (0, 0)
    _fill_merged(grid, merged, top, left)
    skipped = max((layout.skip or 0) - top, 0)
    grid, first_line = grid[skipped:], top + skipped + 1
    margin = [""] * left  # so that positions count from column A, as in the sheet's CSV
    rows = [margin + [cell if type(cell) is str else _exact(cell) for cell in row] for row in grid]
    filled = [at for at, row in enumerate(rows) if any(map(str.strip, row))][:HEAD_ROWS]
    if not filled:
        raise ValueError("It has no rows: the sheet holds no table.")
    start = find_start([rows[at] for at in filled], layout, expected)
    body = filled[start.first_row - 1] + 1 if start.first_row else 0
    block = text_block(start.names, rows[body:], range(first_line + body, first_line + len(rows)))
    for at, cells in enumerate(zip(*grid[body:], strict=True), left):
        if timedelta in set(map(type, cells)) and all(type(c) is timedelta or is_number_gap(str(c)) for c in cells):
            durations = [cell if type(cell) is timedelta else None for cell in cells]
            block.frame.replace_column(at, pl.Series(start.names[at], durations))
    titles = start.titles([first_line + at for at in filled])
    return Source(iter([block]), start.header is not None, unit="row", by_hand=True, titles=titles)


def _chosen_sheet(content: bytes, wanted: str | None) -> tuple[Any, list[Any]]:
    """The first visible sheet that holds a table. A lone column may be a note, so it comes last."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        at = find_name(wanted, book.sheet_names) if isinstance(wanted, str) else None
        if at is None and str(wanted).isdecimal() and int(wanted) < len(book.sheet_names):
            at = int(wanted)
        if at is None:
            raise ValueError(f"It has no sheet {wanted!r}. The sheets are {listed(book.sheet_names)}.")
        names = [book.sheet_names[at]]
    sheets = []
    for name in names:
        _check_area(content, name)
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            sheets.append((sheet, sheet.merged_cell_ranges))
        except MergedCellsNotSupported:  # OpenDocument
            sheets.append((sheet := book.get_sheet_by_name(name, load_merged_cells=False), []))
        if sheet.height > 1 and sheet.width > 1:
            return sheets[-1]
    if not sheets:
        raise ValueError("It has no visible sheet. Name one with --sheet.")
    return max(sheets, key=lambda pair: pair[0].height > 1)


def _check_area(content: bytes, name: str) -> None:
    """calamine sets aside 32 bytes for every cell up to the farthest, whether it is filled or not."""
    if not is_zipfile(io.BytesIO(content)):
        return
    archive = ZipFile(io.BytesIO(content))
    try:
        sheet = next(
            tag
            for tag in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            if tag.get("name") == name
        )
        key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
        link = next(tag for tag in fromstring(archive.read("xl/_rels/workbook.xml.rels")) if tag.get("Id") == key)
        xml = archive.read("xl/" + link.attrib["Target"].removeprefix("/xl/"))
    except KeyError, StopIteration:  # not xlsx
        return
    if letters := re.findall(FILLED % rb"\d+", xml):
        last = re.match(rb"(?s).*" + FILLED % rb"(\d+)", xml)
        assert last
        farthest = max(set(letters), key=lambda column: (len(column), column))
        area = int(last[2]) * reduce(lambda number, letter: 26 * number + letter - 64, farthest, 0)
        if area > max(SMALL_AREA, SPARSEST * len(letters)):
            raise ValueError(
                f"Sheet {name!r} has only {len(letters):,} cells, but they reach to column {farthest.decode()} "
                f"and cell {(last[1] + last[2]).decode()}. Clear the stray cells that lie far from its table."
            )


def _fill_merged(grid: list[list[Any]], merged: list[Any], top: int, left: int) -> None:
    """Each cell of a merged range has the range's value. One across the whole table is a title or a footnote."""
    for (row, column), (last_row, last_column) in merged:
        if 0 <= row - top < len(grid) and 0 <= column - left < len(grid[0]):
            span = slice(column - left, last_column - left + 1)
            width = len(grid[0][span])
            for cells in grid[row - top : last_row - top + 1] if width == 1 or width < len(grid[0]) else ():
                cells[span] = [grid[row - top][span.start]] * width


def _exact(cell: Any) -> str:
    if type(cell) is float and "e" not in (text := repr(cell)) and text[-4:-3] != "." and cell:
        return text.removesuffix(".0")  # a shortcut to the same spelling, for most cells of most sheets
    return clock(cell) if type(cell) is timedelta else spell_exactly(cell)
