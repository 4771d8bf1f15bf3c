"""Where a table starts among the first rows of a file, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lazybag.tables.dates import parse_date
from lazybag.tables.frames import position_names
from lazybag.tables.numbers import parse_number
from lazybag.tables.words import is_number_gap
from lazybag.utils.limits import MAX_COLUMNS, check_limit

Row = Sequence[str]
LOOK_AHEAD = 30  # rows that tell a column of numbers from one of text


class Start(NamedTuple):
    first_row: int  # the index of the first row of data
    names: list[str]
    has_header: bool


def usual_length(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it. Lone cells count only if all are."""
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    n_lone = len(rows) - lengths.total()
    if not lengths or n_lone > 10 * lengths.total():
        return 1, n_lone
    return lengths.most_common(1)[0]


def find_start(rows: Sequence[Row], expected: Sequence[str]) -> Start:
    """Pass over titles and comments. `rows` are not blank; `expected` names columns that a header would have."""
    n_columns = usual_length(rows)[0]
    check_limit("columns", n_columns, MAX_COLUMNS, "Select fewer columns.")
    for at, row in enumerate(rows):
        below = [other for other in rows[at + 1 :] if len(other) == n_columns]
        filled = [cell.strip() for cell in row if cell.strip()]
        if below and len(row) == n_columns - 1 > 1 and not _is_header(below[0], below[1:], expected):
            # R leaves out the name of the row names; other programs end each row of data with a separator.
            row = ["", *row] if any(other[-1].strip() for other in below) else [*row, ""]
            if any(row[-1:]) and len({other[0] for other in below}) < len(below):
                raise ValueError(f"Its header has {n_columns - 1} names, but its rows have {n_columns} cells.")
        in_use = sum(any(other[column].strip() for other in below[:LOOK_AHEAD]) for column in range(n_columns))
        if len(row) != n_columns or 2 * len(filled) < in_use or (in_use == 2 and not "".join(row[1:]).strip()):
            continue
        if _is_header(row, below, expected):
            return Start(at + 1, _names(row), True)
        break
    titles = (len(row) == 1 < n_columns or row[0].startswith("#") and len(row) != n_columns for row in rows)
    first = next((at for at, title in enumerate(titles) if not title), 0)
    return Start(first, position_names(n_columns), False)


def _number(cell: str) -> float | None:
    values = (parse_number(cell, "point"), parse_number(cell, "comma"))
    return next((value for value in values if value is not None), None)


def _is_value(cell: str) -> bool:
    return _number(cell) is not None or parse_date(cell, "dmy") is not None or parse_date(cell, "mdy") is not None


def _is_header(row: Row, below: Sequence[Row], expected: Sequence[str]) -> bool:
    """A header has words above numbers, and words that do not come again below."""
    cells = [cell.strip() for cell in row]
    known = {name.casefold() for name in expected}
    if expected and 2 * len(known & {cell.casefold() for cell in cells}) >= min(len(known), len(cells)):
        return True
    others = [other for other in below if other != row]  # files that were joined repeat their header
    names, numbers, repeats = 0, [], 0
    for column, cell in list(enumerate(cells))[-200:]:
        if is_number_gap(cell):
            continue
        sample = [other[column] for other in others[:LOOK_AHEAD] if not is_number_gap(other[column])]
        if _is_value(cell):
            numbers.append(_number(cell) or 0.0)
        elif sample and 2 * sum(map(_is_value, sample[:8])) > len(sample[:8]):
            names += 1
        elif any(other[column].strip() == cell for other in others):
            repeats += 1
    if len(numbers) > names:  # names such as 0, 1, 2 or 2019, 2020, 2021 run in even steps
        steps = {round(after - before, 6) for before, after in zip(numbers, numbers[1:], strict=False)}
        return (
            len(numbers) > 2
            and len(steps) == 1
            and min(steps) > 0
            and not repeats
            and bool(below)
            and (len(numbers) < min(len(cells), 200) or (numbers[0] == 0 and len(numbers) > 3))
        )
    if expected and list(expected) == position_names(len(expected)) and not names:
        return False
    return names > repeats if names else 4 * repeats < len(cells) and len(others) == len(below)


def _names(row: Row) -> list[str]:
    names = [" ".join(cell.split()) or f"unnamed: {at}" for at, cell in enumerate(row)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"More than one column is named {repeated[0]!r}. Give each its own name.")
    return names
