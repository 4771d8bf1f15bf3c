"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with the share of the work that is done, as far as that can be known, and a few words.
type Progress = Callable[[float, str], None]


def quiet(share: float, words: str) -> None:
    pass


@contextmanager
def progress_bar(verbose: bool) -> Iterator[Progress]:
    """A bar on a terminal, and a line for each update elsewhere."""
    if not verbose:
        yield quiet
    elif not sys.stderr.isatty():
        yield lambda share, words: print(words, file=sys.stderr)
    else:
        from rich import progress
        from rich.console import Console

        columns = progress.BarColumn(), progress.TimeElapsedColumn(), progress.TextColumn("{task.description}")
        with progress.Progress("Training", *columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=1)
            yield lambda share, words: bar.update(task, completed=share, description=words)
