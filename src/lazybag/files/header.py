"""Where a table starts among the first rows of a file, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from lazybag.files.names import Row, header_names, holds_expected
from lazybag.files.options import Expected, Layout
from lazybag.tables.dates import parse_date
from lazybag.tables.frames import position_names
from lazybag.tables.numbers import parse_number
from lazybag.tables.words import is_number_gap
from lazybag.utils.limits import MAX_COLUMNS, check_limit

HEAD_ROWS, MOST_COLUMNS = 1_000, 200  # that are looked at
LOOK_AHEAD = 30  # rows that tell what a column holds, and among which a header is sought


class Start(NamedTuple):
    first_row: int  # the index of the first row of data
    names: list[str]
    header: int | None  # the index of the row that gave the names

    def titles(self, lines: Sequence[int]) -> list[int]:
        """Of the rows' lines, those that are passed over."""
        return [line for at, line in enumerate(lines[: self.first_row]) if at != self.header]


def usual_length(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it. Lone cells count only if all are."""
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    n_lone = len(rows) - lengths.total()
    return (1, n_lone) if not lengths or n_lone > 10 * lengths.total() else lengths.most_common(1)[0]


def find_start(rows: Sequence[Row], layout: Layout, expected: Expected) -> Start:
    """Pass over titles and notes. `rows` are not blank, and begin below the lines that the user skips."""
    width = usual_length(rows)[0]
    check_limit("columns", width, MAX_COLUMNS, "Select fewer columns.")
    first, tops = 0, [0]
    if layout.skip is None:
        lone = (len(row) == 1 < width or row[0].startswith("#") and len(row) != width for row in rows)
        first = next((at for at, title in enumerate(lone) if not title), 0)
        n_used = sum(map(any, zip(*[row for row in rows if len(row) == width][-LOOK_AHEAD:], strict=True)))
        tops = [at for at in range(len(rows))[first:][:LOOK_AHEAD] if _could_head(rows, at, width, n_used)]
    if layout.header is False or not tops:
        return Start(first, position_names(width), None)
    holders = [at for at in tops if holds_expected(rows[at], expected)]  # many, if a class is given as the target
    named = bool(holders) and (holders[0] == tops[0] or len(holders) == 1 or _is_header(rows, holders[0]))
    top = holders[0] if named else tops[0]
    below = takewhile(lambda at: expected.words.isdisjoint(rows[at]), range(len(rows))[top + 1 : top + 8])
    heading = [top] if layout.header else [top, *(at for at in below if _heads(rows, at, top))]
    if not (layout.header or named or heading[1:] or _is_header(rows, top, expected.names)):
        return Start(first, position_names(width), None)
    return _below_heading(rows, heading, width, expected)


def _below_heading(rows: Sequence[Row], heading: list[int], width: int, expected: Expected) -> Start:
    """Of several rows the fullest has the names, and the others have notes, groups or units."""
    names = {at: header_names(rows, at, width) for at in heading}
    ranks = {at: (holds_expected(names[at], expected), _fullness(rows[at])) for at in heading}
    best = [at for at in heading if ranks[at] == max(ranks.values())]
    if best[1:] and _fullness(rows[best[0]]) == width:
        raise ValueError(
            f"Its header seems to have several rows: {rows[best[0]][-1]!r} stands above {rows[best[1]][-1]!r}. "
            "Keep one, name the label with --target, or give --skip and --header."
        )
    return Start(heading[-1] + 1, names[best[-1]], best[-1])


def any_value(cell: str) -> float | None:
    """The number or the moment that a cell is, in whichever style reads it."""
    readings = ((parse_number, "point"), (parse_number, "comma"), (parse_date, "dmy"), (parse_date, "mdy"))
    return next((value for parse, style in readings if (value := parse(cell, style)) is not None), None)


def _fullness(row: Row) -> int:
    return len({*map(str.strip, row)} - {""})


def _could_head(rows: Sequence[Row], at: int, width: int, n_used: int) -> bool:
    """A title fills few cells of its row. A header may be one name short, unless a whole one follows."""
    row = rows[at]
    if len(row) == width - 1 > 1:
        return at + 1 < len(rows) and len(rows[at + 1]) == width and not _is_header(rows, at + 1)
    return len(row) == width and 2 * sum(map(bool, row)) + any(row[width // 2 :]) > n_used


def _signs(rows: Sequence[Row], at: int) -> tuple[Counter[str], list[float]]:
    """How a row's cells stand to the columns below them, and those of its cells that are numbers or dates."""
    row, signs, values = rows[at], Counter[str](), []
    below = [other for other in rows[at + 1 :] if len(other) == len(row) and other != row]  # joined files repeat it
    for column in (column for column in range(len(row))[-MOST_COLUMNS:] if not is_number_gap(row[column])):
        sample = [other[column] for other in below[:LOOK_AHEAD] if not is_number_gap(other[column])]
        if (value := any_value(row[column])) is not None:
            values.append(value)
        if any(other[column] == row[column] for other in below):
            signs["word again" if value is None else "value again"] += 1
        elif value is None and 2 * sum(any_value(cell) is not None for cell in sample[:7]) > len(sample[:7]):
            signs["above values"] += 1
        elif value is None:
            signs["above categories" if len(sample) > 3 * len(set(sample)) else "above text"] += 1
    return signs, values


def _is_header(rows: Sequence[Row], at: int, known: Sequence[str] = ()) -> bool:
    """A header has words that do not come again below. Any numbers in it, such as years, are in order."""
    row, (signs, values) = rows[at], _signs(rows, at)
    names, kinds, again = signs["above values"], signs["above categories"], signs["word again"]
    if names >= max(len(values) + again, 1) or len(row) > 3 and all(cell == str(n) for n, cell in enumerate(row)):
        return True
    steps = {round(after - before, 6) for before, after in pairwise(values)}
    if not names and row in rows[at + 1 : at + 9] or steps and min(steps) <= 0 <= max(steps):
        return False
    if not values:  # where training had no header, words alone are not enough
        return names + kinds >= again and not {"x0", "x1"} & {*known}
    if again or signs.total() == signs["value again"] or not rows[at + 1 :]:
        return False
    years = all(1900 <= value <= 2100 and not value % 1 for value in values)
    series = len(values) > 1 and (years or kinds > 0 and kinds + len(values) > 3)
    return (len(values) > 2 and len(steps) == 1) or (not signs["value again"] and (names > 0 or series))


def _heads(rows: Sequence[Row], at: int, top: int) -> bool:
    """Whether a row below the `top` one is more of the heading. One word alone among numbers is a stray cell."""
    row = rows[at]
    if len(row) != len(rows[top]) or row == rows[top] or any(any_value(c) is not None for c in row[-MOST_COLUMNS:]):
        return False
    signs, fuller = _signs(rows, at)[0], _fullness(row) - _fullness(rows[top])
    names = signs["above values"] + signs["above categories"] // 2 * (fuller > 0)
    if signs["word again"] or names < (1 if fuller > 0 or fuller and signs.total() == 1 else 2):
        return False
    between = ((all(rows[other]), _signs(rows, other)[0]) for other in range(top + 1, at))
    return not any(seen["word again"] or full and not seen["above values"] for full, seen in between)
