"""A model on labelled rows."""

from typing import Any, NamedTuple

import numpy as np

from lazybag.encoding.labels import as_amounts, as_vector, distinct
from lazybag.encoding.scaling import Values
from lazybag.inference.predictor import predictor_for
from lazybag.model.amounts import Errors
from lazybag.model.bag import Fit
from lazybag.model.metrics import UNKNOWN, Measures, fingerprint
from lazybag.tables.frames import spell
from lazybag.tables.schema import RARE, Column
from lazybag.utils.checks import listed, warn


class Evaluation(NamedTuple):
    features: np.ndarray
    labels: np.ndarray  # class indices or UNKNOWN; in a regression, the targets
    proba: np.ndarray
    measures: Measures | Errors
    seen: bool  # these are the very rows that the model was trained on
    seen_labels: bool  # and the labels too
    values_of: Values
    reach: Any  # in a regression, that of the rows' intervals for a coverage


def evaluate(fit: Fit, X: Any, y: Any, n_jobs: int | None = None) -> Evaluation:
    """Where the fit still has its out-of-bag votes for these rows, it uses those."""
    model, summary = fit.model, fit.model.summary
    n_rows, values_of = model.encoder.read(X)
    features, predictor = model.encoder.all_features(n_rows, values_of), predictor_for(model, n_rows)
    y = as_vector(y, "y", n_rows)
    labels = as_amounts(y) if model.noise else _class_indices(y, model.classes)
    seen = fingerprint(features) == summary.fingerprint
    if seen and fit.oob is not None and len(fit.oob) == n_rows:
        proba, counted = fit.oob, labels if fit.counted is None else labels[fit.counted]
    else:
        proba, counted = predictor.from_features(features, n_jobs), labels
    if not seen:
        predictor.watch.check(values_of, n_rows)
    seen_labels = seen and summary.label_fingerprint in (None, fingerprint(counted))
    reach: Any = model.noise and predictor.reach(features, n_jobs)
    return Evaluation(
        features, labels, proba, model.decision.measure(proba, labels, None, reach), seen, seen_labels, values_of, reach
    )


def _class_indices(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Labels match as categories do, so a file may write True as "TRUE" or 1 as "1.0"."""
    known = Column("", "category", codes={spell(label): at for at, label in enumerate(classes.tolist())})
    found, codes = distinct(y, "y")
    indices = np.array([known.code(spell(label)) for label in found.tolist()], dtype=np.int32)
    unknown = found[indices == RARE].tolist()
    if len(unknown) == len(found):
        raise ValueError(f"The labels are {listed(unknown)}, but the model's classes are {listed(classes.tolist())}.")
    if unknown:
        warn(f"The model never saw the class {listed(unknown)}. Those rows count as wrong.")
    return np.where(indices == RARE, UNKNOWN, indices)[codes].astype(np.int32)
