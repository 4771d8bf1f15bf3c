"""What the report says, as JSON values."""

from math import sqrt
from typing import Any

import numpy as np

from lazybag.inference.evaluation import Evaluation
from lazybag.inference.importance import importance
from lazybag.model.bag import Model
from lazybag.model.metrics import UNKNOWN, true_probability
from lazybag.utils.records import as_plain

SUSPECTS = 20
Z = 1.959964


def wilson(share: float, n: float) -> list[float]:
    """The 95% interval of a share of `n` rows (Wilson, 1927)."""
    middle, half = share + Z**2 / (2 * n), Z * sqrt(max(share * (1 - share), 0) / n + Z**2 / (4 * n**2))
    return [max(0.0, (middle - half) / (1 + Z**2 / n)), min(1.0, (middle + half) / (1 + Z**2 / n))]


def gather_facts(model: Model, rows: Evaluation | None, lines: np.ndarray | None, unit: str) -> dict[str, Any]:
    """`lines` numbers the rows as their file does, in `unit`s; without it they count from 0."""
    summary, classes = model.summary, model.classes.tolist()
    measures = summary.oob if rows is None or rows.seen else rows.measures
    confusion = np.zeros((len(classes), len(classes)))
    for true, predicted, size in measures.confusion:
        confusion[int(true), int(predicted)] = size
    right, actual, called = (
        confusion.diagonal().tolist(),
        confusion.sum(axis=1).tolist(),
        confusion.sum(axis=0).tolist(),
    )
    facts = {
        "target": summary.target and summary.target.name,
        "recipe": model.bag.recipe,
        "members": model.bag.n_members,
        "distilled": as_plain(summary.distilled),
        "training_rows": summary.rows,
        "measured_on": "out-of-bag" if measures is summary.oob else "given rows",
        "weighted": summary.weighted and measures is summary.oob,
        **{
            name: getattr(measures, name)
            for name in ("rows", "accuracy", "log_loss", "baseline_accuracy", "baseline_log_loss")
        },
        "accuracy_interval": wilson(measures.accuracy, measures.effective_rows),
        "commonest_class": classes[int(np.argmax(summary.class_shares))],
        "classes": [
            {
                "label": label,
                "rows": actual[at],
                "precision": right[at] / called[at] if called[at] else None,
                "recall": right[at] / actual[at] if actual[at] else None,
            }
            for at, label in enumerate(classes)
        ],
        "confusion": confusion.tolist(),
        "calibration": [
            dict(zip(("stated", "observed", "rows"), point, strict=True)) for point in measures.calibration
        ],
        "columns": [
            {"name": column.name, "type": column.type, "gaps": column.gaps, "note": column.note}
            for column in model.encoder.columns
        ],
        **{
            name: as_plain(getattr(summary, name)) for name in ("giveaways", "backpropagated", "curve", "architectures")
        },
    }
    if rows is None:
        return facts
    rises, n_rows = importance(model, rows.features, rows.labels)
    return facts | {
        "importance": dict(sorted(rises.items(), key=lambda item: -item[1])),
        "importance_rows": n_rows,
        "suspects": _suspects(rows, classes, lines),
        "suspects_unit": unit,
    }


def _suspects(rows: Evaluation, classes: list[Any], lines: np.ndarray | None) -> list[dict[str, Any]]:
    belief = true_probability(rows.proba, rows.labels)
    wrong = np.flatnonzero((rows.proba.argmax(axis=1) != rows.labels) & (rows.labels != UNKNOWN))
    return [
        {
            "row": row if lines is None else int(lines[row]),
            "label": classes[rows.labels[row]],
            "label_probability": float(belief[row]),
            "predicted": classes[rows.proba[row].argmax()],
            "predicted_probability": float(rows.proba[row].max()),
        }
        for row in wrong[np.argsort(belief[wrong], kind="stable")[:SUSPECTS]].tolist()
    ]
