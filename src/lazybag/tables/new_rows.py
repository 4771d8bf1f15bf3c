"""New rows, read by the schema of training."""

from typing import NoReturn

import numpy as np

from lazybag.tables.frames import Raw, Table
from lazybag.tables.notations import DATE, NUMBER, TIME, Census, twofold_error
from lazybag.tables.schema import Column
from lazybag.utils.checks import warn

SEPARATOR_STYLES = {",": "point", ";": "comma"}


class Reader:
    """Reads new rows. A cell's value depends on its column's schema alone: other cells can only cause a refusal."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._texts: list[tuple[Column, Raw]] = []
        self._foreign = False

    def values(self, column: Column, raw: Raw) -> list[np.ndarray]:
        """Numbers or seconds, and then the codes of its words if the column has any."""
        if (values := column.typed_values(raw)) is not None:
            return [values, np.zeros(len(values), dtype=np.int16)] if column.codes else [values]
        cells = column.cells(raw)
        for word in (word for word in cells.strays() if column.code(word) <= 0):
            if not column.lenient:
                held = "time" if column.notation is TIME else column.type
                raise ValueError(
                    f"Column {column.name!r} held {held}s in training but now holds {word!r} in "
                    f"{self.table.where(cells.row_of(word))}. Convert it to a {held} or leave the cell empty."
                )
            warn(f"Column {column.name!r}: words such as {word!r} are read as gaps.")
            break
        if column.notation.twofold and not isinstance(raw, np.ndarray):
            self._texts.append((column, raw))
            self._foreign |= bool(cells.foreign)
            settled = column.style or (column.notation is NUMBER and self.table.separator == ",")
            if not settled and (cell := column.notation.find_twofold(raw, column.notation.open)):
                self._refuse(column, raw, cell, "Training did not show which is meant.")
        return [cells.values, column.word_codes(cells)] if column.codes else [cells.values]

    def check_locale(self, trained: str | None) -> None:
        """Refuse a cell with two readings if the table seems to mean the other. `trained` is training's separator."""
        separator = self.table.separator
        hint = "" if trained in (None, separator) else SEPARATOR_STYLES.get(separator, "")
        styles = {column.style or "point" for column, _ in self._texts if column.notation is NUMBER}
        for notation in (NUMBER, DATE) if self._foreign or (hint and styles - {hint}) else ():
            found = [
                (column, raw, Census(raw, notation), notation.census_style(column.style))
                for column, raw in self._texts
                if column.notation is notation and not column.mixed
            ]
            causes = {
                column.name: f"Column {column.name!r} has {census.against[style][0]!r}, unlike in training."
                for column, _, census, style in found
                if census.doubts(style)
            }
            confirmed = {column.name for column, _, census, style in found if census.confirms(style)}
            for column, raw, _, style in found:
                cause = causes.get(column.name)
                if not cause and column.name not in confirmed:
                    cause = next(iter(causes.values()), None)
                    if not confirmed and notation is NUMBER and hint not in ("", style):
                        cause = cause or f"The file is separated by {separator!r}, unlike in training."
                if cause and (cell := notation.find_twofold(raw, notation.twofold)):
                    self._refuse(column, raw, cell, f"{cause} Is it from another locale?")

    def _refuse(self, column: Column, raw: Raw, cell: str, cause: str) -> NoReturn:
        raise twofold_error(self.table, column.name, column.notation, raw, cell, cause, ask=not column.style)
