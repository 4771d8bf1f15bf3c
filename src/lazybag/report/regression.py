"""The part of a report that is about numbers."""

from typing import Any

import numpy as np

from lazybag.encoding.scaling import sample_rows
from lazybag.inference.evaluation import Evaluation
from lazybag.model.amounts import Errors
from lazybag.model.bag import Model
from lazybag.model.profile import spelt
from lazybag.report.charts import as_image, predicted_chart
from lazybag.report.verdict import CHANGING, opening, whose

SUSPECTS, DOTS = 20, 600
FAR = 3.0  # times the reach of a row's 95% interval
SIZE = ("predicted", "observed", "mae", "width", "coverage")


def figures(errors: Errors, model: Model) -> dict[str, Any]:
    return errors.figures() | {
        "rows": errors.rows,
        "bias": errors.bias,
        "sizes": [dict(zip(SIZE, part, strict=True)) for part in errors.sizes],
        "coverage": [dict(zip(("stated", "observed", "width"), point, strict=True)) for point in errors.coverage],
    }


def details(errors: Errors, model: Model) -> dict[str, Any]:
    return {}


def of_rows(rows: Evaluation, model: Model, lines: np.ndarray | None) -> dict[str, Any]:
    """Some rows for the chart, and those whose target is far outside their interval."""
    answers, some = model.decision.decide(rows.proba), sample_rows(len(rows.labels), DOTS)
    times = np.abs(answers - rows.labels) / np.maximum(rows.reach(0.95) * np.ptp(model.classes), 1e-300)
    suspects = [
        {
            "row": row if lines is None else int(lines[row]),
            "label": float(rows.labels[row]),
            "predicted": float(answers[row]),
        }
        for row in np.argsort(-times, kind="stable")[: min(SUSPECTS, np.count_nonzero(times > FAR))].tolist()
    ]
    return {"suspects": suspects, "dots": np.column_stack([answers[some], rows.labels[some]]).tolist()}


def charts(facts: dict[str, Any]) -> dict[str, Any]:
    return {"predicted_chart": as_image(predicted_chart(facts["sizes"], facts.get("dots", [])))}


def verdict(facts: dict[str, Any]) -> list[str]:
    shown = facts["later"] or facts
    interval = next(point for point in shown["coverage"] if point["stated"] == 0.9)
    mae, baseline, width = (
        spelt(value, "number", 3) for value in (shown["mae"], shown["baseline_mae"], interval["width"])
    )
    return [
        opening(1 - np.sqrt(1 - shown["r2"]), facts["rows"]),
        f"{whose(facts)}, it is off by {mae} on average, against {baseline} for always answering the median.",
        f"Its 90% intervals are {width} wide on average"
        + (
            "."
            if facts["measured_on"] == "out-of-bag"
            else f", and hold {interval['observed']:.0%} of the true values."
        ),
    ]


def cautions(facts: dict[str, Any]) -> list[str]:
    found, interval = [], next(point for point in facts["coverage"] if point["stated"] == 0.9)
    if facts["later"] and facts["later"]["rmse"] > 1.15 * facts["rmse"]:
        found.append(
            f"It does better within the training period, where it is off by {spelt(facts['mae'], 'number', 3)}. "
            + CHANGING
        )
    if interval["observed"] < 0.85 - 1 / np.sqrt(facts["rows"]):
        found.append("The intervals are too narrow for these rows, which must differ from those of training.")
    return found
