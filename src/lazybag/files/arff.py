"""Weka's attribute-relation format, dense or sparse.

As in Weka's reader, commas and white space are alike, ``%`` starts a comment anywhere outside quotes, and
whatever follows a type is passed over. A value that a sparse row leaves out is 0, or the first category.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lazybag.files.names import told_apart
from lazybag.files.source import Block, Source
from lazybag.utils.limits import MAX_CELLS, MAX_COLUMNS, check_limit

START = re.compile(rb"(?:\s++|%[^\n]*+)*+@relation\s", re.IGNORECASE)
SPECIAL = re.compile(r"""['"%{}]""")
TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[^\s,'"%{}]++|[{}'"]""", re.ASCII)
ESCAPE = re.compile(r"\\([0-7]{1,3}|.)")
ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
# The letters of Java's SimpleDateFormat, by their count if that matters.
DATE_FIELDS = {"y2": "%y", "y": "%Y", "M1": "%m", "M2": "%m", "M3": "%b", "M": "%B", "d": "%d", "D": "%j", "H": "%H"}
DATE_FIELDS |= {"h": "%I", "m": "%M", "s": "%S", "S3": "%f", "a": "%p", "E4": "%A", "E": "%a", "Z": "%z", "X": "%z"}

Lines = Iterator[tuple[int, list[str]]]


class Attribute(NamedTuple):
    name: str
    dtype: Any
    parse: Callable[[str], Any]  # raises KeyError or ValueError. Numbers are left to polars.
    zero: str = "?"


def read_arff(text: str, first_line: int) -> Source:
    lines = _lines(text, first_line)
    attributes = []
    for line, tokens in lines:
        keyword = tokens[0].lower()
        if keyword == "@attribute" and len(tokens) > 2:
            attributes.append(_attribute(line, *tokens[1:]))
        elif keyword == "@data" and attributes:
            break
        elif keyword != "@relation":
            raise _invalid(line, "it should declare an @attribute with its type, or begin the @data")
    numbered = list(lines)
    check_limit("columns", len(attributes), MAX_COLUMNS, "Select fewer columns.")
    check_limit("cells", len(attributes) * len(numbered), MAX_CELLS, "Use fewer rows or columns at a time.")
    zeros, places = [attribute.zero for attribute in attributes], [line for line, _ in numbered]
    columns = zip(*(_row(line, tokens, zeros) for line, tokens in numbered), strict=True)
    names = told_apart([attribute.name for attribute in attributes])
    series = {name: _column(kind, cells, places) for name, kind, cells in zip(names, attributes, columns, strict=False)}
    return Source(iter([Block(pl.DataFrame(series), np.array(places))]))


def _invalid(line: int, fault: str) -> ValueError:
    return ValueError(f"Line {line:,} is not valid ARFF: {fault}.")


def _lines(text: str, first_line: int) -> Lines:
    """The tokens of each line that has any, still in their quotes."""
    for line, written in enumerate(text.split("\n"), first_line):
        if SPECIAL.search(written) or not written.isascii():  # Weka splits at ASCII spaces only
            tokens = TOKEN.findall(written)
            if "'" in tokens or '"' in tokens:
                raise _invalid(line, "a quotation mark is not closed")
            tokens = tokens[:-1] if tokens[-1][0] == "%" else tokens
        else:
            tokens = written.replace(",", " ").split()
        if tokens:
            yield line, tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return ESCAPE.sub(lambda m: chr(int(m[1], 8)) if m[1][0] in "01234567" else ESCAPED.get(m[1], m[1]), token[1:-1])


def _attribute(line: int, name: str, kind: str, *rest: str) -> Attribute:
    name = _unquoted(name)
    match kind.lower():
        case "numeric" | "real" | "integer":
            return Attribute(name, pl.Float64, str, "0")
        case "string":
            return Attribute(name, pl.String, str)
        case "date":
            return Attribute(name, pl.Datetime("us"), _date_parser(line, _unquoted(rest[0]) if rest else None))
        case "{" if "}" in rest:
            declared = {value: value for value in map(_unquoted, rest[: rest.index("}")])}
            return Attribute(name, pl.Categorical, declared.__getitem__, rest[0] if declared else "?")
        case "relational":
            raise ValueError(f"Attribute {name!r} is relational: each cell holds a table. Flatten it in Weka first.")
    raise _invalid(line, f"{name!r} has no known type")


def _date_parser(line: int, pattern: str | None) -> Callable[[str], datetime]:
    def field(match: re.Match[str]) -> str:
        if not match[1]:
            return (match[0][1:-1] or "'").replace("''", "'").replace("%", "%%") if match[0] != "%" else "%%"
        for key in (f"{match[1]}{len(match[0])}", match[1]):
            if key in DATE_FIELDS:
                return DATE_FIELDS[key]
        raise ValueError(f"Line {line:,} has the date format {pattern!r}, whose {match[0]!r} lazybag cannot read.")

    form = pattern and re.sub(r"([A-Za-z])\1*|'(?:[^']|'')*'|%", field, pattern)

    def parse(cell: str) -> datetime:
        moment = datetime.strptime(cell, form) if form else datetime.fromisoformat(cell)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment

    return parse


def _row(line: int, tokens: list[str], zeros: list[str]) -> list[str]:
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        if not re.fullmatch(r"1(\.0*)?", tokens[-2]):
            raise ValueError(f"Line {line:,} has a row weight in braces. Put weights in a column, and give --weights.")
        tokens = tokens[:-3]
    if tokens[0] != "{":
        if len(tokens) != len(zeros):
            raise _invalid(line, f"it has {len(tokens)} values instead of {len(zeros)}")
        return tokens
    row, last = zeros.copy(), -1
    if tokens[-1] != "}" or len(tokens) % 2:
        raise _invalid(line, "a sparse row has pairs of an index and a value, in braces")
    for index, value in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not index.isdecimal() or not last < (last := int(index)) < len(row):
            raise _invalid(line, f"index {index} is out of order or out of range")
        row[last] = value
    return row


def _column(attribute: Attribute, cells: tuple[str, ...], lines: list[int]) -> pl.Series:
    if attribute.dtype == pl.Float64:
        numbers = pl.Series(cells, dtype=pl.String).str.strip_chars("'\"").cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.count("?"):
            return numbers
        wrong = next(cells[at] for at in numbers.is_null().arg_true() if cells[at] != "?")
    else:
        values = {}
        try:
            for wrong in dict.fromkeys(cells):
                values[wrong] = None if wrong == "?" else attribute.parse(_unquoted(wrong))
            return pl.Series(list(map(values.__getitem__, cells)), dtype=attribute.dtype)
        except KeyError, ValueError, OverflowError, re.error:
            pass
    raise _invalid(lines[cells.index(wrong)], f"{wrong} is not what attribute {attribute.name!r} declares")
