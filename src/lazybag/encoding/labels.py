"""Labels, weights and groups: checked once, and turned into plain arrays."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from lazybag.tables.frames import is_gap
from lazybag.utils.checks import listed
from lazybag.utils.limits import MAX_CELLS, MAX_CLASSES, check_limit

FEW_VALUES = 20
MOST_AMOUNT = 1e150  # so that its square is finite


def as_vector(values: Any, name: str, n_rows: int) -> np.ndarray:
    """One value per row. A list that mixes text and numbers keeps both as they are."""
    if values is None:
        raise ValueError(f"lazybag requires {name} to be passed, but the target {name} is None.")
    try:
        vector = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} holds lists. Give one value for each row.") from None
    vector = vector.astype({"T": object, "g": float}.get(vector.dtype.char, vector.dtype), copy=False)
    if isinstance(values, list | tuple) and vector.dtype.kind == "U" and vector.ndim == 1:
        vector = vector if all(isinstance(value, str) for value in values) else np.array(values, dtype=object)
    if vector.shape != (n_rows,):
        raise ValueError(f"{name} needs one value for each of the {n_rows:,} rows, but has shape {vector.shape}.")
    return vector


def distinct(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and each row's index among them."""
    if values.dtype.kind == "O":  # sorting Python objects is far slower than hashing them
        index: dict[Any, int] = {}
        try:
            codes = np.array([index.setdefault(value, len(index)) for value in values.tolist()])
        except TypeError:
            raise ValueError(
                f"Unknown label type: {name} holds lists or the like. Give one value for each row."
            ) from None
        found = np.fromiter(index, dtype=object, count=len(index))
    else:
        found, codes = np.unique(values, return_inverse=True)
    if any(map(is_gap, found if found.dtype.kind == "O" else found[-1:])):
        raise ValueError(f"{name} has gaps (NaN or None). Fill them in, or leave those rows out.")
    try:
        order = np.argsort(found)
    except TypeError:
        raise ValueError(f"Unknown label type: {name} mixes text and numbers. Use one or the other.") from None
    return found[order], np.argsort(order).astype(np.int32)[codes]


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's class index as int32."""
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported. Labels must be text, real numbers or booleans.")
    if y.dtype.kind not in "biufUO" or (y.dtype.kind == "f" and np.isinf(y).any()):
        raise ValueError("Unknown label type: labels must be text, finite numbers or booleans, without infinity.")
    classes, labels = distinct(y, "y")
    values = classes.tolist()
    if not all(isinstance(value, str | int | float | np.number | np.bool_) for value in values):
        raise ValueError(f"Unknown label type: labels must be text, numbers or booleans, not {values[0]!r}.")
    if len(classes) < 2:
        raise ValueError(f"Every row has the label {values[0]!r}: one class only. Give rows of at least two classes.")
    fractional = any(isinstance(value, float) and value % 1 for value in values)
    numeric = not isinstance(values[0], str)
    most = min(FEW_VALUES, len(y) / 2) if fractional else max(50, len(y) / (4 if numeric else 2))
    if len(classes) > most or numeric and mostly_seen_once(np.bincount(labels)):
        raise ValueError(
            f"Unknown label type: the target has {len(classes):,} different values in {len(y):,} rows, so it is "
            + (
                "a continuous number, not a class. Predict it with LazyBagRegressor or lazybag fit --task regression, "
                "or group it into classes."
                if numeric
                else "a name for each row, not a class. Choose another target, or group its values into classes."
            )
        )
    check_limit("classes", len(classes), MAX_CLASSES, "Merge the rare ones. A number needs LazyBagRegressor.")
    check_limit("rows times classes", len(y) * len(classes), MAX_CELLS, "Use fewer rows or classes.")
    return classes, labels


def ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1. Equal values share the middle of their ranks."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[places]


def as_amounts(y: np.ndarray) -> np.ndarray:
    """A regression's target as float64."""
    if y.dtype.kind == "O":
        if any(map(is_gap, y.tolist())):
            y = np.array([np.nan])
        elif words := [value for value in y.tolist() if not isinstance(value, Real | Decimal | np.bool_)][:1]:
            y = np.array(list(map(str, words)))
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported. The target must be real numbers.")
    if y.dtype.kind not in "biufO":
        raise ValueError(
            f"Unknown label type: y holds {str(y[0])!r}, but a regression needs numbers. "
            "Convert it, or use LazyBagClassifier for classes."
        )
    amounts = (y.clip(-1e300, 1e300) if y.dtype.kind == "O" else y).astype(float)
    if np.isnan(amounts).any():
        raise ValueError("y has gaps (NaN or None). Fill them in, or leave those rows out.")
    if np.abs(amounts).max() > MOST_AMOUNT:
        raise ValueError(f"y holds infinity, or a number beyond {MOST_AMOUNT:g}. Mend those rows, or leave them out.")
    return amounts


def quartiles(y: np.ndarray) -> np.ndarray:
    """int32 labels from 0 that stand in for a regression's target where rows are dealt and compared."""
    if not np.ptp(y):
        cause = "There is only one sample" if len(y) == 1 else f"Every row has the target {y[0]:g}"
        raise ValueError(f"{cause}, so there is nothing to learn. Give rows of at least two values.")
    return np.unique((4 * ranks(y)).astype(int), return_inverse=True)[1].astype(np.int32)


def mostly_seen_once(counts: np.ndarray) -> bool:
    """Whether many values, with these counts, are mostly seen once or twice."""
    return len(counts) > FEW_VALUES and bool(np.median(counts) <= 2)


def row_weights(y: np.ndarray, sample_weight: Any, class_weight: Mapping[Any, float] | str | None) -> np.ndarray | None:
    """Each row's weight from both sources, or None if there is neither."""
    if sample_weight is None and class_weight is None:
        return None
    weights = np.ones(len(y))
    if sample_weight is not None:
        weights = _checked(as_vector(sample_weight, "sample_weight", len(y)), "sample_weight")
    if class_weight is None:
        return weights
    counted = np.flatnonzero(weights)
    classes, labels = distinct(y[counted], "y")
    if isinstance(class_weight, Mapping):
        unknown = set(class_weight) - set(y.tolist())
        if unknown and not set(classes.tolist()) <= set(class_weight):
            raise ValueError(f"class_weight names {listed(unknown)}, but the classes are {listed(classes.tolist())}.")
        factors = _checked(np.array([class_weight.get(label, 1.0) for label in classes.tolist()]), "class_weight")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        factors = 1 / np.bincount(labels, weights[counted])
    else:
        raise ValueError(f"class_weight must be 'balanced' or map classes to weights, got {class_weight!r}.")
    weights[counted] *= factors[labels]
    return weights


def _checked(values: np.ndarray, name: str) -> np.ndarray:
    try:
        weights = values.astype(float)
    except TypeError, ValueError:
        raise ValueError(f"{name} must hold numbers.") from None
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError(f"{name} must be finite and not negative.")
    if not weights.any():
        raise ValueError(f"Every weight in {name} is zero. At least one must be above zero.")
    return weights / weights.max()
