"""What the report says, as JSON values."""

from typing import Any

import numpy as np

from lazybag.inference.evaluation import Evaluation
from lazybag.inference.importance import importance
from lazybag.model.bag import Model
from lazybag.model.profile import profiled
from lazybag.report import classification, regression
from lazybag.report.effects import describe_effects
from lazybag.report.shifts import describe_shifts
from lazybag.report.verdict import common_cautions
from lazybag.utils.records import as_plain

PARTS: dict[str, Any] = {"classification": classification, "regression": regression}  # with the same functions


def gather_facts(model: Model, rows: Evaluation | None, lines: np.ndarray | None, unit: str) -> dict[str, Any]:
    """`lines` numbers the rows as their file does, in `unit`s; without it they count from 0."""
    summary, task = model.summary, PARTS[model.task]
    measures = summary.oob if rows is None or rows.seen_labels else rows.measures
    facts: dict[str, Any] = {
        "target": summary.target and summary.target.name,
        "recipe": model.bag.recipe,
        "members": model.bag.n_members,
        "distilled": as_plain(summary.distilled),
        "training_rows": summary.rows,
        "measured_on": "out-of-bag" if measures is summary.oob else "given rows",
        "weighted": summary.weighted and measures is summary.oob,
        "task": model.task,
        **task.figures(measures, model),
        **task.details(measures, model),
        "flattered": bool(rows and rows.seen and not rows.seen_labels),
        "time_column": model.time_column,
        "period": model.later and list(model.period),
        "later": task.figures(summary.later, model) if summary.later and measures is summary.oob else None,
        "columns": [
            {"name": column.name, "type": column.type, "gaps": column.gaps, "note": column.note}
            for column in model.encoder.columns
        ],
        **{
            name: as_plain(getattr(summary, name)) for name in ("giveaways", "backpropagated", "curve", "architectures")
        },
    }
    if rows is not None:
        facts |= _of_rows(model, rows, unit) | task.of_rows(rows, model, lines)
        facts["effects"] = describe_effects(
            model, rows.features, [name for name, rise in facts["importance"].items() if rise > 0]
        )
    elif model.profile is not None:
        names = [model.encoder.columns[model.encoder.features[at].column].name for at in profiled(model.encoder)]
        order = np.argsort(-model.profile.effect, kind="stable")[: np.count_nonzero(model.profile.effect)]
        facts["effects"] = describe_effects(model, model.profile.background, [names[at] for at in order])
    return facts | {"verdict": task.verdict(facts), "cautions": common_cautions(facts) + task.cautions(facts)}


def _of_rows(model: Model, rows: Evaluation, unit: str) -> dict[str, Any]:
    left_out = model.left_out if rows.seen else None
    if left_out is None:
        rises, n_rows = importance(model, rows.features, rows.labels)
    else:
        features = rows.features[left_out.rows]
        if left_out.scores is not None:
            features[:, model.encoder.scored] = left_out.scores
        rises, n_rows = importance(model, features, rows.labels[left_out.rows], left_out.voters)
    return {
        "importance": dict(sorted(rises.items(), key=lambda item: -item[1])),
        "importance_rows": n_rows,
        "importance_on": "given rows" if not rows.seen else "training rows" if left_out is None else "out-of-bag",
        "suspects_unit": unit,
        "shifts": [] if rows.seen else describe_shifts(model, rows.values_of, len(rows.labels)),
    }
