"""Whether a file's target is classes or a number, and reading it as that."""

import warnings

import numpy as np

from lazybag.encoding.encoder import fit_encoder
from lazybag.encoding.labels import FEW_VALUES, mostly_seen_once
from lazybag.encoding.scaling import sample_rows
from lazybag.files.reading import File
from lazybag.tables.infer import Inspector
from lazybag.utils.checks import warn
from lazybag.utils.limits import MAX_CLASSES

MANY_ROWS, SOME_ROWS = 10, 3  # that the usual class has, and the smallest
SURE = 4.5  # standard errors


def read_amounts(whole: File, at: int) -> tuple[File, np.ndarray]:
    """The rows that have a number as their target, and those numbers."""
    inspector, name = Inspector(whole.frame_table(), 0), whole.frame.columns[at]
    if inspector.type_of(at) == "date":
        raise ValueError(
            f"The target {name!r} holds dates. Choose another with --target, or turn it into a number of days."
        )
    try:
        column, y, *_ = inspector.read(at, "number")
    except ValueError as error:
        raise ValueError(f"A regression needs numbers as its target. {error}") from None
    if column.lenient:
        warn(f"The target {name!r} has words among its numbers. Those rows count as without a label.")
    if not (present := y == y).any():
        raise ValueError(f"No row has a number in column {name!r}.")
    return whole.only(present), y[present].astype(float)


def find_task(whole: File, at: int) -> str:
    """Few values are classes. Many are amounts if they are fractions, mostly seen once, or in a meaningful order."""
    name = whole.frame.columns[at]
    if whole.frame.to_series(at).n_unique() <= 3 or Inspector(whole.frame_table(), 0).type_of(at) != "number":
        return "classification"
    with warnings.catch_warnings(action="ignore"):  # they come again when the table is read in earnest
        file, y = read_amounts(whole, at)
        values, places, counts = np.unique(y, return_inverse=True, return_counts=True)
        fractions, usual = (values % 1).any(), np.median(counts)
        if len(values) <= FEW_VALUES:
            amounts = usual < MANY_ROWS and len(values) > 2 if fractions else usual < 2 and len(values) > FEW_VALUES / 2
            return "regression" if amounts else "classification"
        if fractions or mostly_seen_once(counts) or len(values) > MAX_CLASSES or _in_order(file, name, places):
            return "regression"
    if (
        usual >= MANY_ROWS
        and counts.min() >= SOME_ROWS
        and not _runs_smoothly(np.log(counts)[:, None] * (np.ptp(counts) > usual))
    ):
        return "classification"
    raise ValueError(
        f"The target {name!r} has {len(values):,} different whole numbers, which could be classes or amounts. "
        "Say which with --task classification or --task regression."
    )


def _in_order(file: File, target: str, places: np.ndarray) -> bool:
    """Whether rows with neighbouring values of the target are alike in some feature."""
    rows = np.arange(len(places))[sample_rows(len(places))]
    features, places = fit_encoder(file.table(target).take(rows), "robust")[1], places[rows]
    order = np.argsort(places, kind="stable")
    _, starts, counts = np.unique(places[order], return_index=True, return_counts=True)
    # In a file sorted by its target, a counter or a date runs with any labels.
    features = features[:, (np.diff(features, axis=0) < 0).any(axis=0)]
    return _runs_smoothly(np.add.reduceat(features[order], starts) / counts[:, None])


def _runs_smoothly(series: np.ndarray) -> bool:
    """Whether neighbours in some column of `series` are far more alike than chance would have them (von Neumann)."""
    spread = 2 * np.square(series - series.mean(axis=0)).sum(axis=0)
    ratios = np.square(np.diff(series, axis=0)).sum(axis=0)[spread > 1e-9] / spread[spread > 1e-9]
    return bool((ratios < max(1 - SURE / np.sqrt(len(series)), 0.25)).any())
