"""polars' threads do not survive a fork, and a child that calls on them would wait for ever."""

import os
import sys
from functools import cache
from threading import Thread

PATIENCE = 3.0  # seconds, for a call that takes a millisecond
_inherited = False


def check_polars() -> None:
    """Call before working with polars. It costs nothing, except once in a child that inherited polars."""
    if _inherited and not _polars_answers():
        raise ValueError(
            "This process was forked after polars had started its threads, so polars cannot work in it. Start "
            'processes with multiprocessing.get_context("spawn"), or pass them NumPy or pandas tables.'
        )


@cache
def _polars_answers() -> bool:
    """polars does not tell whether its threads have been started, so give them a job and see."""
    probe = Thread(target=sys.modules["polars"].read_csv, args=[b"a\n1\n"], daemon=True)
    probe.start()
    probe.join(PATIENCE)
    return not probe.is_alive()


def _after_fork() -> None:
    global _inherited
    _inherited = "polars" in sys.modules
    _polars_answers.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
