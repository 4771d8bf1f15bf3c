"""What the studies share: stored runs, intervals, and saving figures."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.data import load_table, table_names
from benchmarks.records import ROOT, Records

table = cache(load_table)


@cache
def _records(name: str) -> Records:
    return Records(ROOT / "build" / "studies" / f"{name}.jsonl")


def stored(measure: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """Keep each call's result on disk, so that a study resumes where it stopped."""

    def get(**key: Any) -> dict[str, Any]:
        records = _records(measure.__name__)
        if not records.find(**key):
            print(measure.__name__, key, file=sys.stderr, flush=True)
        return records.get(measure, **key)

    return get


def small_tables() -> list[str]:
    return [name for name in table_names("paper") if len(table(name)[1]) < 1_000]


def cancer_table() -> str:
    return "bcw" if "bcw" in table_names("paper") else "sklearn-cancer"


class Estimate(NamedTuple):
    """A mean, and half the length of its 95% interval."""

    mean: float
    half: float

    def __str__(self) -> str:
        return f"{self.mean:.2f} ± {self.half:.2f}"

    @property
    def signed(self) -> str:
        return f"{self.mean:+.2f} ± {self.half:.2f}"

    @property
    def verdict(self) -> str:
        """For a claim that this is above zero."""
        return "**Holds**" if self.mean > self.half else "**Fails**" if -self.mean > self.half else "Not shown"


def estimate(values: Any) -> Estimate:
    """Student's interval, over folds, splits or tables."""
    values = np.ravel(values)
    return Estimate(float(values.mean()), float(stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)))


def over_tables(estimates: list[Estimate]) -> Estimate:
    """The mean of these very tables."""
    means, halves = np.array(estimates).T
    return Estimate(float(means.mean()), float(np.sqrt(np.square(halves).sum()) / len(halves)))


def panels(n_rows: int, n_columns: int, **shared: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(max(3.2 * n_columns, 7), 2.8 * n_rows + 0.3), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, **shared).ravel()


def save(figure: Figure, name: str) -> str:
    """Write the figure beside the page, and return its link."""
    path = ROOT / "docs" / "figures" / f"{name}.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=90)
    return f"figures/{name}.png"
