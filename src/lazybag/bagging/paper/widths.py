"""The second paper's experiment: a bag at each width, judged by every criterion."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from lazybag.bagging.outcome import Outcome
from lazybag.bagging.paper.criteria import HIGHER_IS_BETTER, member_criteria, oob_criterion, smoothed
from lazybag.model.settings import Settings
from lazybag.training.rows import Rows
from lazybag.utils.progress import Progress

COLUMNS = (*HIGHER_IS_BETTER, "bag_accuracy", "member_accuracy", "wrong_together", "right_together")


def judge_widths(
    data: Rows, settings: Settings, widths: Sequence[int], seed: int, progress: Progress
) -> tuple[dict[str, np.ndarray], list[Outcome]]:
    """The table of criteria, and each width's bag."""
    records, outcomes = [], []
    for outcome, singles in import_module(settings.rules.module).try_widths(data, settings, widths, seed, progress):
        record, judged = member_criteria(data, outcome), outcome.judged
        right = outcome.oob[judged].argmax(axis=1) == data.labels[judged]
        record |= singles or {"holdout": record["first_member_accuracy"], "cv": record["member_accuracy"]}
        record["bag_accuracy"] = float(np.average(right, weights=data.weights_of(judged)))
        records.append(record | {"oob": oob_criterion(data, outcome)})
        outcomes.append(outcome)
    table = {"width": np.array(widths)} | {name: np.array([record[name] for record in records]) for name in COLUMNS}
    return table | {"oob": smoothed(widths, table["oob"].tolist())}, outcomes


def pick(table: dict[str, np.ndarray], criterion: str) -> int:
    """The row of the table that a criterion prefers. A tie goes to the narrower."""
    return int((table[criterion] * (1 if HIGHER_IS_BETTER[criterion] else -1)).argmax())
