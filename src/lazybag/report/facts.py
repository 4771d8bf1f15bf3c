"""What the report says, as JSON values."""

from math import sqrt
from shlex import quote
from typing import Any

import numpy as np

from lazybag.inference.evaluation import Evaluation
from lazybag.inference.importance import importance
from lazybag.model.bag import Model
from lazybag.model.metrics import FIGURES, Measures, true_probability
from lazybag.model.profile import profiled
from lazybag.model.ranking import rounded
from lazybag.report.effects import describe_effects
from lazybag.report.shifts import describe_shifts
from lazybag.report.verdict import cautions, verdict
from lazybag.tables.frames import spell
from lazybag.utils.records import as_plain

SUSPECTS, UNLIKELY = 20, 0.1
SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)  # of the rows flagged, in the table of thresholds
Z = 1.959964


def wilson(share: float, n: float) -> list[float]:
    """The 95% interval of a share of `n` rows (Wilson, 1927)."""
    middle, half = share + Z**2 / (2 * n), Z * sqrt(max(share * (1 - share), 0) / n + Z**2 / (4 * n**2))
    return [max(0.0, (middle - half) / (1 + Z**2 / n)), min(1.0, (middle + half) / (1 + Z**2 / n))]


def _figures(measures: Measures, model: Model) -> dict[str, Any]:
    points = _ranking(measures, model)
    return {name: getattr(measures, name) for name in ("rows", *FIGURES)} | {
        "accuracy_interval": wilson(measures.accuracy, measures.effective_rows),
        "commonest_class": model.classes.tolist()[measures.commonest()],
        "ranking": points,
        "thresholds": _thresholds(points, model),
    }


def _ranking(measures: Measures, model: Model) -> list[dict[str, Any]]:
    if not measures.ranking or measures.positive is None:
        return []
    (_, whole, wanted), costs, points = measures.ranking[-1], model.choice.costs, []
    for threshold, flagged, caught in measures.ranking:
        point: dict[str, Any] = {"threshold": threshold, "flagged": flagged / whole, "rows": flagged, "caught": caught}
        point |= {"recall": caught / wanted, "precision": caught / flagged if flagged else None, "cost": None}
        if costs:
            point["cost"] = (
                costs[measures.positive] * (wanted - caught) + costs[1 - measures.positive] * (flagged - caught)
            ) / whole
        points.append(point)
    return points


def _thresholds(points: list[dict[str, Any]], model: Model) -> list[dict[str, Any]]:
    """Some of the points, with the flags that make `lazybag predict` decide so."""
    if not points:
        return []
    own, label = rounded(model.choice.break_even), quote(spell(model.classes.tolist()[model.choice.positive or 0]))
    chosen = {own, *(min(points, key=lambda point: abs(point["flagged"] - share))["threshold"] for share in SHARES)}
    return [
        point
        | {"flags": f"--positive {label} --threshold {point['threshold']:.15g}", "in_use": point["threshold"] == own}
        for point in points
        if point["threshold"] in chosen
    ]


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
    facts: dict[str, Any] = {
        "target": summary.target and summary.target.name,
        "recipe": model.bag.recipe,
        "members": model.bag.n_members,
        "distilled": as_plain(summary.distilled),
        "training_rows": summary.rows,
        "measured_on": "out-of-bag" if measures is summary.oob else "given rows",
        "weighted": summary.weighted and measures is summary.oob,
        **_figures(measures, model),
        "positive": None if model.choice.positive is None else classes[model.choice.positive],
        "calibrated_class": classes[1 if measures.positive is None else measures.positive]
        if len(classes) == 2
        else None,
        "costs": [list(pair) for pair in zip(classes, model.choice.costs or (), strict=False)],
        "flattered": bool(rows and rows.seen and not rows.seen_labels),
        "time_column": model.time_column,
        "period": model.later and list(model.period),
        "later": _figures(summary.later, model) if summary.later and measures is summary.oob else None,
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
    if rows is not None:
        facts |= _of_rows(model, rows, lines, unit)
        facts["effects"] = describe_effects(
            model, rows.features, [name for name, rise in facts["importance"].items() if rise > 0]
        )
    elif model.profile is not None:
        names = [model.encoder.columns[model.encoder.features[at].column].name for at in profiled(model.encoder)]
        order = np.argsort(-model.profile.effect, kind="stable")[: np.count_nonzero(model.profile.effect)]
        facts["effects"] = describe_effects(model, model.profile.background, [names[at] for at in order])
    return facts | {"verdict": verdict(facts), "cautions": cautions(facts)}


def _of_rows(model: Model, rows: Evaluation, lines: np.ndarray | None, unit: str) -> dict[str, Any]:
    left_out = model.left_out if rows.seen else None
    if left_out is None:
        rises, n_rows = importance(model, rows.features, rows.labels)
    else:
        rises, n_rows = importance(model, rows.features[left_out.rows], rows.labels[left_out.rows], left_out.voters)
    return {
        "importance": dict(sorted(rises.items(), key=lambda item: -item[1])),
        "importance_rows": n_rows,
        "importance_on": "given rows" if not rows.seen else "training rows" if left_out is None else "out-of-bag",
        "suspects": _suspects(rows, model.classes.tolist(), lines),
        "suspects_unit": unit,
        "shifts": [] if rows.seen else describe_shifts(model, rows.values_of, len(rows.labels)),
    }


def _suspects(rows: Evaluation, classes: list[Any], lines: np.ndarray | None) -> list[dict[str, Any]]:
    """Rows whose label is far less likely than is usual in its class, and more so in a class that is hard to see."""
    belief, usual = true_probability(rows.proba, rows.labels), np.zeros(len(rows.labels))
    for label in np.unique(rows.labels):
        usual[rows.labels == label] = np.median(belief[rows.labels == label])
    wrong = np.flatnonzero((rows.proba.argmax(axis=1) != rows.labels) & (belief < UNLIKELY * usual**2))
    return [
        {
            "row": row if lines is None else int(lines[row]),
            "label": classes[rows.labels[row]],
            "label_probability": float(belief[row]),
            "predicted": classes[rows.proba[row].argmax()],
            "predicted_probability": float(rows.proba[row].max()),
        }
        for row in wrong[np.argsort(belief[wrong] / usual[wrong], kind="stable")[:SUSPECTS]].tolist()
    ]
