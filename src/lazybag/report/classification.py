"""The part of a report that is about classes."""

from math import sqrt
from shlex import quote
from typing import Any

import numpy as np

from lazybag.inference.evaluation import Evaluation
from lazybag.model.bag import Model
from lazybag.model.choice import Choice
from lazybag.model.metrics import Measures, true_probability
from lazybag.model.ranking import rounded
from lazybag.report.charts import as_image, calibration_chart, gains_chart, precision_chart
from lazybag.report.verdict import CHANGING, opening, whose
from lazybag.tables.frames import spell
from lazybag.utils.checks import some

FEW_ROWS, MISTAKES = 30, 8
SUSPECTS, UNLIKELY = 20, 0.1
FENCE = 2.0  # quartile ranges below its class's lower quartile, in log odds (Tukey)
SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)  # of the rows flagged, in the table of thresholds
Z = 1.959964


def wilson(share: float, n: float) -> list[float]:
    """The 95% interval of a share of `n` rows (Wilson, 1927)."""
    middle, half = share + Z**2 / (2 * n), Z * sqrt(max(share * (1 - share), 0) / n + Z**2 / (4 * n**2))
    return [max(0.0, (middle - half) / (1 + Z**2 / n)), min(1.0, (middle + half) / (1 + Z**2 / n))]


def figures(measures: Measures, model: Model) -> dict[str, Any]:
    points = _ranking(measures, model)
    return measures.figures() | {
        "rows": measures.rows,
        "accuracy_interval": wilson(measures.accuracy, measures.effective_rows),
        "commonest_class": model.classes.tolist()[measures.commonest()],
        "ranking": points,
        "thresholds": _thresholds(points, model),
    }


def _ranking(measures: Measures, model: Model) -> list[dict[str, Any]]:
    if not measures.ranking or measures.positive is None:
        return []
    (_, whole, wanted), costs, points = measures.ranking[-1], _choice(model).costs, []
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
    own, label = rounded(_choice(model).break_even), quote(spell(model.classes.tolist()[_choice(model).positive or 0]))
    chosen = {own, *(min(points, key=lambda point: abs(point["flagged"] - share))["threshold"] for share in SHARES)}
    return [
        point
        | {"flags": f"--positive {label} --threshold {point['threshold']:.15g}", "in_use": point["threshold"] == own}
        for point in points
        if point["threshold"] in chosen
    ]


def details(measures: Measures, model: Model) -> dict[str, Any]:
    classes = model.classes.tolist()
    confusion = np.zeros((len(classes), len(classes)))
    for true, predicted, size in measures.confusion:
        confusion[int(true), int(predicted)] = size
    right, actual, called = (
        confusion.diagonal().tolist(),
        confusion.sum(axis=1).tolist(),
        confusion.sum(axis=0).tolist(),
    )
    return {
        "positive": None if _choice(model).positive is None else classes[_choice(model).positive],
        "calibrated_class": classes[1 if measures.positive is None else measures.positive]
        if len(classes) == 2
        else None,
        "costs": [list(pair) for pair in zip(classes, _choice(model).costs or (), strict=False)],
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
    }


def of_rows(rows: Evaluation, model: Model, lines: np.ndarray | None) -> dict[str, Any]:
    """Rows whose label is far less likely than is usual in its class, and more so in a class that is hard to see."""
    classes = model.classes.tolist()
    belief = true_probability(rows.proba, rows.labels)
    odds, (usual, fence) = np.log((belief + 1e-9) / (1 - belief + 1e-9)), np.zeros((2, len(belief)))
    for own in (rows.labels == label for label in np.unique(rows.labels)):
        lower, upper = np.quantile(odds[own], [0.25, 0.75])
        usual[own], fence[own] = np.median(belief[own]), lower - FENCE * (upper - lower)
    wrong = np.flatnonzero((rows.proba.max(axis=1) > 0.5) & (belief < UNLIKELY * usual**2) & (odds < fence))
    suspects = [
        {
            "row": row if lines is None else int(lines[row]),
            "label": classes[rows.labels[row]],
            "label_probability": float(belief[row]),
            "predicted": classes[rows.proba[row].argmax()],
            "predicted_probability": float(rows.proba[row].max()),
        }
        for row in wrong[np.argsort(belief[wrong] / usual[wrong], kind="stable")[:SUSPECTS]].tolist()
    ]
    return {"suspects": suspects}


def _choice(model: Model) -> Choice:
    assert isinstance(model.decision, Choice)
    return model.decision


def charts(facts: dict[str, Any]) -> dict[str, Any]:
    """What the page needs besides the facts."""
    points, confusion = (facts["later"] or facts)["ranking"], np.array(facts["confusion"])
    np.fill_diagonal(confusion, 0)
    largest = np.argsort(-confusion, axis=None, kind="stable")[:MISTAKES]
    return {
        "calibration_chart": as_image(calibration_chart(facts["calibration"])),
        "gains_chart": points and as_image(gains_chart(points)),
        "precision_chart": points and as_image(precision_chart(points)),
        "mistakes": [divmod(at, len(confusion)) for at in largest.tolist() if confusion.flat[at]],
    }


def verdict(facts: dict[str, Any]) -> list[str]:
    shown = facts["later"] or facts
    if shown["baseline_log_loss"] < 1e-9:
        first = "All these rows are of one class, so they say little of the model."
    elif (gain := 1 - shown["log_loss"] / shown["baseline_log_loss"]) < 0.03 and (
        (shown["roc_auc"] or 0) > 0.7 or shown["accuracy"] > shown["baseline_accuracy"] + 0.1
    ):
        first = "This model tells the classes apart, but its probabilities are off for these rows."
    else:
        first = opening(gain, facts["rows"] * shown["baseline_log_loss"])
    sentences = [
        first,
        f"{whose(facts)}, it is right {shown['accuracy']:.1%} of the time, against {shown['baseline_accuracy']:.1%} "
        f"for always answering “{shown['commonest_class']}”.",
    ]
    if points := shown["ranking"]:
        point = min(points, key=lambda point: abs(point["flagged"] - min(max(2 * points[-1]["precision"], 0.1), 0.5)))
        sentences.insert(
            1 + (shown["accuracy"] > shown["baseline_accuracy"] + 0.01),  # first, where accuracy says little
            f"The {point['flagged']:.0%} of rows that it rates likeliest to be “{facts['positive']}” hold "
            f"{point['recall']:.0%} of all that are.",
        )
    if shown["cost"] is not None:
        sentences.append(
            f"Its mistakes cost {shown['cost']:,.4g} a row, "
            f"against {shown['baseline_cost']:,.4g} for the best constant answer."
        )
    return sentences


def cautions(facts: dict[str, Any]) -> list[str]:
    found = []
    if facts["later"] and facts["later"]["log_loss"] > 1.15 * facts["log_loss"] + 0.01:
        found.append(
            f"It does better within the training period, where it is right {facts['accuracy']:.1%} of the time. "
            + CHANGING
        )
    in_use = next((point for point in (facts["later"] or facts)["thresholds"] if point["in_use"]), None)
    if in_use and in_use["recall"] < 0.3 and facts["cost"] is None:
        found.append(
            f"It answers “{facts['positive']}” for only {in_use['recall']:.0%} of the rows that are, because that is "
            "seldom the likelier class. To catch more, choose a threshold below, or say what a miss costs."
        )
    if few := [f"“{own['label']}”" for own in facts["classes"] if 0 < own["rows"] < FEW_ROWS and not facts["weighted"]]:
        found.append(f"There are under {FEW_ROWS} rows of {some(few, 5)}, so the figures for them are rough.")
    return found
