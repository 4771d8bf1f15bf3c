"""Writing a file so that a failure, even a kill, leaves the old one whole."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
MOST_LINKS = 40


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
    descriptor = _descriptor(target)
    if descriptor is not None or (target.exists() and not target.is_file()):  # a pipe or a device
        sys.stdout.flush()
        with target.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as file:
            yield file
        return
    target = target.resolve()
    draft = target.with_name(f".lazybag-{uuid4().hex[:12]}.part")
    with _tidy_ending():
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


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for. Opened anew, it would lose what it holds."""
    for _ in range(MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def _tidy_ending() -> Iterator[None]:
    """A signal that would end the process at once does so after the block has cleared up. Handlers are left alone."""
    caught = []

    def leave(number: int, frame: object) -> None:
        caught.append(number)
        if len(caught) == 1:
            raise SystemExit(128 + number)

    main = threading.current_thread() is threading.main_thread()
    taken = [number for number in ENDING_SIGNALS if main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, leave)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])
