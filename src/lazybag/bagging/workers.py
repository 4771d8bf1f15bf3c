"""Where members train: on threads, or on the Dask cluster that joblib has been pointed at."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any, Self, TypeAlias

import joblib
import numpy as np

from lazybag.training.rows import Rows
from lazybag.utils.threads import Result, Threads, count_threads, new_halt


class Cluster:
    """The same calls as `Threads`. joblib would send the table anew for each round, so this uses the client."""

    def __init__(self, data: Rows, client: Any) -> None:
        self.data, self._client = data, client
        self.size = max(1, sum(client.nthreads().values()))
        (self._sent,) = client.scatter([data], broadcast=True, hash=False)  # each copy outlives the others
        self._futures: list[Any] = []

    def map(self, function: Callable[[Any, Any, np.ndarray], Result], tasks: Sequence[Any]) -> Iterator[Result]:
        jobs = [_Job(function, task) for task in tasks]
        with warnings.catch_warnings():
            # Members travel in the graph on purpose: scattered, they would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._futures = self._client.map(_Job.run, jobs, data=self._sent, pure=False)
        return (future.result() for future in self._futures)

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


Workers: TypeAlias = Threads | Cluster


def start_workers(data: Rows, n_jobs: int | None) -> Workers:
    backend = joblib.parallel.get_active_backend()[0]
    client = getattr(backend, "client", None)
    return Cluster(data, client) if client and not backend.nesting_level else Threads(data, count_threads(n_jobs))
