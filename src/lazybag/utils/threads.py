"""Running kernels on threads, so that the main thread stays free for Ctrl-C."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any, Self

import numpy as np

_BLAS_TURN = Lock()  # the limit is the whole process's, and two threads at once would restore the wrong one


def new_halt() -> np.ndarray:
    """A flag that kernels look at as they go. Set its one element to end them."""
    return np.zeros(1, dtype=np.uint8)


def count_threads(n_jobs: int | None) -> int:
    """``None`` takes every core, unless the caller is itself one of several parallel jobs."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    import joblib

    backend, configured = joblib.parallel.get_active_backend()
    if n_jobs := n_jobs or (None if backend.nesting_level else configured):
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    share = os.environ.get("OMP_NUM_THREADS", "")  # joblib gives each worker process its share here
    if share.isdigit():
        return max(1, min(int(share), joblib.cpu_count()))
    return 1 if backend.nesting_level else int(joblib.cpu_count())


class _Pool(ThreadPoolExecutor):
    """Once the main thread has returned, pools refuse work. A thread that outlives it then does its own."""

    def __init__(self, size: int) -> None:
        super().__init__(size, thread_name_prefix="lazybag")

    def submit[Result](self, function: Callable[..., Result], /, *arguments: Any, **named: Any) -> Future[Result]:
        try:
            return super().submit(function, *arguments, **named)
        except RuntimeError as error:
            if "interpreter shutdown" not in str(error):
                raise
        return _done(function, *arguments, **named)


def _done[Result](function: Callable[..., Result], *arguments: Any, **named: Any) -> Future[Result]:
    future: Future[Result] = Future()
    try:
        future.set_result(function(*arguments, **named))
    except Exception as error:
        future.set_exception(error)
    return future


class Threads:
    """Calls ``function(data, task, halt)`` for each task. Leaving the block halts what still runs."""

    def __init__(self, data: Any, size: int) -> None:
        self.data, self.size = data, size
        self._pool = _Pool(size)
        self._halts: list[np.ndarray] = []

    def map[Result](self, function: Callable[[Any, Any, np.ndarray], Result], tasks: Sequence[Any]) -> Iterator[Result]:
        self._halts = [new_halt() for _ in tasks]
        futures = [self._pool.submit(function, self.data, *pair) for pair in zip(tasks, self._halts, strict=True)]
        futures.reverse()
        while futures:
            while not wait(futures[-1:], timeout=0.1).done:
                pass  # a wait without a timeout is deaf to a signal that another thread took
            yield futures.pop().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for halt in self._halts:
            halt[0] = 1
        self._pool.shutdown(cancel_futures=True)


def blocks(n_rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def tapering(n_rows: int, size: int, n_threads: int) -> list[slice]:
    """Blocks that shrink towards the end, so that the threads finish together."""
    edges, least = [0], min(size // 5, n_rows // n_threads) + 1
    while (left := n_rows - edges[-1]) > 0:
        edges.append(edges[-1] + min(size, left, max(left // (2 * n_threads), least) if n_threads > 1 else left))
    return list(map(slice, edges[:-1], edges[1:], strict=True))


def each[Result](function: Callable[[Any], Result], items: Sequence[Any], n_threads: int) -> list[Result]:
    """For short calls that need no halting. The caller takes its share. The earliest item's error is raised."""
    if n_threads == 1:
        return [function(item) for item in items]
    pool = _Pool(n_threads - 1)
    try:
        futures = [pool.submit(function, item) for item in items]
        for at, item in enumerate(items):
            if futures[at].cancel():
                futures[at] = _done(function, item)
                if futures[at].exception():
                    break
    finally:
        pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More would ignore `n_jobs`, change the rounding, and stall for up to a second where the cores are busy."""
    with _BLAS_TURN, _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    return import_module("threadpoolctl").ThreadpoolController()
