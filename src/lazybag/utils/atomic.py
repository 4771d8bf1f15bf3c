"""Writing a file so that a failure, even a kill, leaves the old one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


def check_writable(path: str | Path) -> None:
    """Refuse a hopeless path before any long work."""
    target = Path(path)
    if str(path) == "-":
        raise ValueError("This cannot go to standard output. Give the name of a file.")
    if target.is_dir():
        raise ValueError(f"{str(path)!r} is a folder. Give the name of a file.")
    folder = target.resolve().parent
    if not target.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"Cannot write {str(path)!r}: its folder does not exist or is read-only.")


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    check_writable(path)
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    draft = target.with_name(f".lazybag-{uuid4().hex[:12]}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
