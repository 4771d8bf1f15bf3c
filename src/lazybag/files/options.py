"""What a reader can be told about a file. The command line imports this to start, so it stays light."""

import codecs
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from lazybag.utils.checks import check_number

SPACES = " "
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES}


def _option(meaning: str) -> Any:
    return field(default=None, metadata={"help": meaning})


@dataclass
class Layout:
    """Each of these overrules a guess. They are the options of `read_table`, and flags of the commands."""

    header: bool | None = _option("Whether the table's first row names its columns.")
    separator: str | None = _option("The character between cells, or tab, or space for runs of spaces.")
    encoding: str | None = _option("The text's encoding, such as cp932 or latin-2.")
    skip: int | None = _option("How many lines, or rows of a sheet, stand above the table.")
    sheet: str | None = _option("A workbook's sheet, by name or by position from 0.")

    def __post_init__(self) -> None:
        if self.header is not None and not isinstance(self.header, bool):
            raise ValueError(f"header must be True or False, got {self.header!r}. For lines above it, give skip.")
        if self.separator is not None:
            self.separator = SEPARATOR_NAMES.get(str(self.separator), self.separator)
            if not isinstance(self.separator, str) or len(self.separator) != 1 or self.separator in '"\r\n':
                raise ValueError(f"separator must be one character, 'tab' or 'space', got {self.separator!r}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError, TypeError, UnicodeError:
                raise ValueError(
                    f"encoding must be a name such as 'utf-8' or 'cp932', got {self.encoding!r}."
                ) from None
            self.encoding = codecs.lookup(self.encoding).name
        if self.skip is not None:
            check_number("skip", self.skip, 0, whole=True)

    def allow(self, kind: str, *options: str) -> None:
        """An option is obeyed or refused. Formats that always name their columns obey ``header=True``."""
        for name in (option.name for option in fields(self) if option.name not in options):
            if getattr(self, name) is not None and not (name == "header" and self.header):
                raise ValueError(f"It is {kind}, to which --{name} does not apply. Leave that out.")


class Expected(NamedTuple):
    """The columns that a file should have: those of training, or only the label that the user named."""

    names: Sequence[str] = ()  # besides the label
    target: str | None = None
    position: int | None = None  # of the label, in training's file
    classes: Any = None  # an array, if the labels are classes
    words: Set[str] = frozenset()  # that training met in cells, so that a row with one is no part of a header
    by_column: bool = False  # columns will be asked for one by one, so a sparse file must be spelt out
