"""The second paper's experiment: a bag at each width, judged by every criterion."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from lazybag.bagging.outcome import Outcome
from lazybag.bagging.paper.criteria import HIGHER_IS_BETTER, member_criteria, oob_criterion, smoothed
from lazybag.bagging.splits import draw_folds, n_groups
from lazybag.bagging.workers import start_workers
from lazybag.model.settings import Settings
from lazybag.training.rows import Rows, where
from lazybag.utils.progress import Progress, quiet

CV_FOLDS = 5
HOLDOUT_PARTS = 3  # one is held out
COLUMNS = (*HIGHER_IS_BETTER, "bag_accuracy", "member_accuracy", "wrong_together", "right_together")


def try_widths(
    data: Rows, settings: Settings, widths: Sequence[int], seed: int, progress: Progress
) -> tuple[dict[str, np.ndarray], list[Outcome]]:
    """The table of criteria, and each width's bag."""
    trials = _paper_trials if settings.recipe == "paper" else _default_trials
    records, outcomes = [], []
    for outcome, singles in trials(data, settings, widths, seed, progress):
        record, judged = member_criteria(data, outcome), outcome.judged
        right = outcome.oob[judged].argmax(axis=1) == data.labels[judged]
        # Members of the default recipe are themselves single nets on folds.
        record |= singles or {"holdout": record["first_member_accuracy"], "cv": record["member_accuracy"]}
        record["bag_accuracy"] = float(np.average(right, weights=data.weights_of(judged)))
        records.append(record | {"oob": oob_criterion(data, outcome)})
        outcomes.append(outcome)
    table = {"width": np.array(widths)} | {name: np.array([record[name] for record in records]) for name in COLUMNS}
    return table | {"oob": smoothed(widths, table["oob"].tolist())}, outcomes


def pick(table: dict[str, np.ndarray], criterion: str) -> int:
    """The row of the table that a criterion prefers. A tie goes to the narrower."""
    return int((table[criterion] * (1 if HIGHER_IS_BETTER[criterion] else -1)).argmax())


def _paper_trials(
    data: Rows, settings: Settings, widths: Sequence[int], seed: int, progress: Progress
) -> Iterator[tuple[Outcome, dict[str, float]]]:
    from lazybag.bagging.paper.members import MemberTask, outcome_of, train_member, train_widths
    from lazybag.training.online import with_terms

    rng = np.random.default_rng(seed)
    parts, folds = (draw_folds(data, min(count, n_groups(data)), 1, rng)[0] for count in (HOLDOUT_PARTS, CV_FOLDS))
    splits = [where(parts != 0), *(where(folds != fold) for fold in np.unique(folds))]
    tasks = [
        MemberTask(replace(settings.net_recipe(), width=width), (seed, at, 1), rows)
        for width in widths
        for at, rows in enumerate(splits)
    ]
    weights = data.weights_of(slice(None))
    with start_workers(with_terms(data), settings.n_jobs) as workers:
        tallies = []
        for at, net in enumerate(workers.map(train_member, tasks)):
            progress(0.2 * at / len(tasks), "single nets")
            own = weights[net.left_out]
            tallies.append((own @ (net.scores.argmax(axis=1) == data.labels[net.left_out]), own.sum()))
        bags = train_widths(workers, settings, widths, seed, inf, lambda done, words: progress(0.2 + 0.8 * done, words))
        for members, (held, *crossed) in zip(bags, np.reshape(tallies, (len(widths), -1, 2)), strict=True):
            right, whole = np.sum(crossed, axis=0)
            yield outcome_of(data, settings, members), {"holdout": held[0] / held[1], "cv": right / whole}


def _default_trials(
    data: Rows, settings: Settings, widths: Sequence[int], seed: int, progress: Progress
) -> Iterator[tuple[Outcome, dict[str, float]]]:
    from lazybag.bagging.default.race import Race, with_splits
    from lazybag.training.minibatch import batch_size

    each = [replace(settings, width=width) for width in widths]
    with start_workers(with_splits(data, each[0], seed), settings.n_jobs) as workers:
        for at, own in enumerate(each):
            progress(at / len(each), f"width {own.width}")
            yield Race(workers, own, seed, quiet, batch_size(len(data.labels))).run(), {}
