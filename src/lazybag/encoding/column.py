"""What each type of column provides: its fitting, its transform, and its parts of the model file and of the graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from lazybag.encoding.scaling import Feature, Part, Scaling
from lazybag.tables.frames import Raw
from lazybag.tables.infer import Inspector
from lazybag.tables.new_rows import Reader
from lazybag.tables.schema import Column
from lazybag.utils.checks import require


class Graph(Protocol):
    """The builder of an ONNX graph. Each call adds a node, and returns the name of its result."""

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str: ...

    def double(self, operand: str) -> str: ...

    def once(self, build: Callable[..., Any], *operands: str) -> Any: ...

    def in_blocks(self, build: Callable[[str], str], matrix: str, widths: tuple[int, int], text: bool) -> str: ...


@dataclass(frozen=True)
class ColumnEncoder(Column):
    """A fitted column. Its fields, and any that a subclass adds, are its part of the model file.

    It reads its cells into *sources*, arrays with one number for each row. Each feature is a *part* of one source.
    By itself it is an ignored column, which has neither.
    """

    styles: ClassVar[Sequence[str]] = ()  # those that a user may ask for, as in "date-dmy"
    found_styles: ClassVar[Sequence[str]] = ()  # those that only training can give it

    @classmethod
    def fit(cls, inspector: Inspector, at: int, chosen: str) -> tuple[Self, list[np.ndarray]]:
        """A training column and its sources. `chosen` is its type, with any style that the user gave."""
        column, *sources = inspector.read(at, chosen)
        return cls(**{field.name: getattr(column, field.name) for field in fields(Column)}), sources

    def is_identifier(self, sources: list[np.ndarray]) -> bool:
        return False

    def identifies(self, inspector: Inspector, at: int) -> bool:
        """Whether it is an identifier among only these rows of its table."""
        return False

    def is_constant(self, sources: list[np.ndarray], scaling: Scaling) -> bool:
        return False

    def fit_features(self, at: int, sources: list[np.ndarray], scaling: Scaling) -> list[Feature]:
        return []

    @property
    def parts(self) -> dict[str, Part]:
        """Those that its features may have, by name."""
        return {}

    def sources(self, raw: Raw, reader: Reader) -> list[np.ndarray]:
        """The sources of new cells."""
        return []

    @property
    def inputs(self) -> dict[str, type]:
        """What the graph takes, `float` or `str`, by what follows the column's name in the input's."""
        return {}

    def node(self, graph: Graph, inputs: Sequence[str], part: str) -> str:
        """Add a part, before scaling, to the graph: double (rows, 1)."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Without the fields that are empty, zero or false, as they are by default."""
        own = ((name, value) for name, value in vars(self).items() if name in self.__dataclass_fields__)
        return {name: value for name, value in own if type(value) is np.ndarray or value or name == "name"}

    def check(self) -> None:
        """Raise if what a file gave does not hang together."""
        require(list(map(type, (self.name, self.gaps, self.note, self.codes))) == [str, int, str, dict], "columns")
        require(self.style in ("", *self.styles, *self.found_styles), "column styles")
        require(all(type(code) is int and 0 <= code < len(self.codes) for code in self.codes.values()), "categories")
