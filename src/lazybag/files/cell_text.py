"""Cells that are neither numbers nor text, spelt so that nothing of them is lost."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from lazybag.tables.frames import spell


def clock(duration: timedelta) -> str:
    """As spreadsheets and pandas read it.

    >>> clock(timedelta(hours=30)), clock(timedelta(seconds=-90.5))
    ('30:00:00', '-0:01:30.5')
    """
    minutes, rest = divmod(abs(duration), timedelta(minutes=1))
    fraction = f".{rest.microseconds:06}".rstrip("0").rstrip(".")
    return f"{'-' * (duration.days < 0)}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}{fraction}"


def spelt(cell: Any) -> str:
    """polars reads a UUID as 16 bare bytes, so any 16 that are not text are written as one."""
    if isinstance(cell, bytes) and len(cell) == 16 and not cell.decode(errors="surrogateescape").isprintable():
        return str(UUID(bytes=cell))
    return clock(cell) if isinstance(cell, timedelta) else spell(cell)
