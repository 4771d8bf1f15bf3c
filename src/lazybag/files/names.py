"""The names of a table's columns, once its header is known."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from unicodedata import normalize

from lazybag.files.options import Expected

Row = Sequence[str]
UNNAMED = "unnamed: "


def holds_expected(row: Row, expected: Expected) -> bool:
    """Whether a row has half of the names that are expected. A small number is a position, or a cell."""
    known = {_folded(name) for name in [*expected.names, expected.target] if name}
    found = known and known & set(map(_folded, row))
    return 2 * len(found) >= min(len(known), len(row)) and any(
        not name.lstrip("-").isdecimal() or len(name) > len(str(len(row))) + name.count("-") for name in found
    )


def _folded(name: str) -> str:
    return normalize("NFC", " ".join(name.split())).casefold()


def header_names(rows: Sequence[Row], at: int, width: int) -> list[str]:
    """The row above a header names the columns that it leaves out, and the groups in which its names repeat."""
    below = rows[at + 1 :]
    names = _completed([" ".join(cell.split()) for cell in rows[at]], below, width)
    counts, joined, group = Counter(names), [], ""
    for column, cell in enumerate(rows[at - 1] if at and len(rows[at - 1]) == width else ()):
        cell, name = " ".join(cell.split()), names[column]
        group = cell or group
        if not name and column and any(any(other[column : column + 1]) for other in below):
            name = cell
        joined.append(f"{group} {name}".strip() if name and counts[name] > 1 else name)
    return told_apart(joined if len({*joined} - {""}) > len({*names} - {""}) else names)


def _completed(names: list[str], below: Sequence[Row], width: int) -> list[str]:
    """R leaves out the name of the row names; other programs end each row of data with a separator."""
    if len(names) == width - 1 and not any(other[-1].strip() for other in below):
        return [*names, ""]
    if len(names) == width - 1 and len({other[0] for other in below}) == len(below):
        return ["", *names]
    if len(names) != width:
        raise ValueError(
            f"Its header has {len(names)} names, but its rows have {width} cells. Mend it, or give --skip."
        )
    return names


def told_apart(names: Sequence[str]) -> list[str]:
    """As in pandas, a second ``n`` becomes ``n.1``. A column without a name gets its position.

    >>> told_apart(["n", "n", "n.1", "", "n"])
    ['n', 'n.2', 'n.1', 'unnamed: 3', 'n.3']
    """
    names = [name or f"{UNNAMED}{at}" for at, name in enumerate(names)]
    taken, suffixes = set(names), dict[str, "count[int]"]()
    for at, name in enumerate(names):
        if name in suffixes:
            names[at] = next(new for suffix in suffixes[name] if (new := f"{name}.{suffix}") not in taken)
        else:
            suffixes[name] = count(1)
    return names
