"""What the report says, as JSON values."""

from math import sqrt
from typing import Any

import numpy as np

from lazybag.inference.evaluation import Evaluation
from lazybag.inference.importance import importance
from lazybag.model.bag import Model
from lazybag.model.metrics import UNKNOWN, Measures, true_probability
from lazybag.report.shifts import describe_shifts
from lazybag.utils.records import as_plain

SUSPECTS = 20
Z = 1.959964


def wilson(share: float, n: float) -> list[float]:
    """The 95% interval of a share of `n` rows (Wilson, 1927)."""
    middle, half = share + Z**2 / (2 * n), Z * sqrt(max(share * (1 - share), 0) / n + Z**2 / (4 * n**2))
    return [max(0.0, (middle - half) / (1 + Z**2 / n)), min(1.0, (middle + half) / (1 + Z**2 / n))]


def _figures(measures: Measures, classes: list[Any]) -> dict[str, Any]:
    names = ("rows", "accuracy", "log_loss", "baseline_accuracy", "baseline_log_loss")
    return {name: getattr(measures, name) for name in names} | {
        "accuracy_interval": wilson(measures.accuracy, measures.effective_rows),
        "commonest_class": classes[measures.commonest()],
    }


def gather_facts(model: Model, rows: Evaluation | None, lines: np.ndarray | None, unit: str) -> dict[str, Any]:
    """`lines` numbers the rows as their file does, in `unit`s; without it they count from 0."""
    summary, classes = model.summary, model.classes.tolist()
    measures = summary.oob if rows is None or rows.seen_labels else rows.measures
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
        **_figures(measures, classes),
        "time_column": model.time_column,
        "period": model.later and list(model.period),
        "later": _figures(summary.later, classes) if summary.later and measures is summary.oob else None,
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
        "shifts": [] if rows.seen else describe_shifts(model, rows.values_of, len(rows.labels)),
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
