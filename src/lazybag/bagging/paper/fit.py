"""The paper recipe's way in: a bag at each width, and the best of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from time import monotonic

import numpy as np

from lazybag.bagging.outcome import Outcome, with_rivals
from lazybag.bagging.paper.criteria import oob_criterion, smoothed
from lazybag.bagging.paper.members import MemberTask, net_recipe, outcome_of, train_member, train_widths
from lazybag.bagging.splits import draw_folds, n_groups
from lazybag.bagging.workers import Workers, start_workers
from lazybag.model.settings import Settings
from lazybag.training.online import with_terms
from lazybag.training.rows import Rows, where
from lazybag.utils.progress import Progress

WIDTHS = (2, 4, 8, 12, 16, 20)  # what width="auto" tries
CV_FOLDS = 5
HOLDOUT_PARTS = 3  # one is held out


def fit_bag(data: Rows, settings: Settings, seed: int, deadline: float, progress: Progress) -> Outcome:
    widths = list(WIDTHS) if settings.chooses_width else [net_recipe(settings).width]
    with start_workers(with_terms(data), settings.n_jobs) as workers:
        if _guess_seconds(workers, settings) > deadline - monotonic():
            widths = widths[-1:]
        trials = train_widths(workers, settings, widths, seed, deadline, progress)
        outcomes = [outcome_of(data, settings, members) for members in trials]
    return with_rivals(outcomes, int(smoothed(widths, [oob_criterion(data, outcome) for outcome in outcomes]).argmax()))


def _guess_seconds(workers: Workers, settings: Settings) -> float:
    """What every width would need for a hundred epochs, at about 60 ns a row and 2 ns a term."""
    n_rows, n_terms = workers.data.features.shape
    n_epochs = min(100, settings.max_epochs or 100) * len(WIDTHS) * settings.members
    return float(n_epochs * n_rows * (60 + 2 * n_terms) * 1e-9 / workers.size)


def try_widths(
    data: Rows, settings: Settings, widths: Sequence[int], seed: int, progress: Progress
) -> Iterator[tuple[Outcome, dict[str, float]]]:
    """Each width's bag, and the accuracy of single nets on held-out rows and on folds."""
    rng = np.random.default_rng(seed)
    parts, folds = (draw_folds(data, min(count, n_groups(data)), 1, rng)[0] for count in (HOLDOUT_PARTS, CV_FOLDS))
    splits = [where(parts != 0), *(where(folds != fold) for fold in np.unique(folds))]
    tasks = [
        MemberTask(replace(net_recipe(settings), width=width), (seed, at, 1), rows)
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
