"""Where members train: on threads, or on the Dask cluster that joblib has been pointed at."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from copy import deepcopy
from typing import Any, Self

import joblib
import numpy as np

from lazybag.training.rows import Rows
from lazybag.utils.threads import Threads, count_threads, new_halt

ATTEMPTS = 4  # at one job


class Cluster:
    """The same calls as `Threads`. joblib would send the table anew for each round, so this uses the client."""

    def __init__(self, data: Rows, client: Any) -> None:
        self.data, self._client = data, client
        self.size = max(1, sum(client.nthreads().values()))
        self._sent = self._send()
        self._futures: list[Any] = []

    def map[Result](self, function: Callable[[Any, Any, np.ndarray], Result], tasks: Sequence[Any]) -> Iterator[Result]:
        jobs = [_Job(function, task) for task in tasks]
        self._submit(jobs)
        return self._results(jobs)

    def _send(self) -> Any:
        return self._client.scatter([self.data], broadcast=True, hash=False)[0]

    def _submit(self, jobs: list[_Job]) -> None:
        with warnings.catch_warnings():
            # Members travel in the graph on purpose: scattered, they would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._futures = self._client.map(_Job.run, jobs, data=self._sent, pure=False)

    def _results(self, jobs: list[_Job]) -> Iterator[Any]:
        """In a lull of two seconds Dask's memory manager drops all copies of the table but one.

        If that one is lost with its worker, Dask cancels the jobs. Then the table and they are sent again.
        """
        for done in range(len(jobs)):
            for attempts_left in reversed(range(ATTEMPTS)):
                try:
                    result = self._futures[done - len(jobs)].result()
                    break
                except CancelledError:
                    if not attempts_left:
                        raise
                    self._sent = self._send()
                    self._submit(jobs[done:])
            yield result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.cancel([*self._futures, self._sent])


class _Job:
    """A task that Dask cannot look into, and can run twice if a worker is lost."""

    def __init__(self, function: Callable[..., Any], task: Any) -> None:
        self.function, self.task = function, task

    def run(self, data: Rows) -> Any:
        return self.function(data, deepcopy(self.task), new_halt())


type Workers = Threads | Cluster


def start_workers(data: Rows, n_jobs: int | None) -> Workers:
    backend = joblib.parallel.get_active_backend()[0]
    client = getattr(backend, "client", None)
    return Cluster(data, client) if client and not backend.nesting_level else Threads(data, count_threads(n_jobs))
