"""The default recipe's way in: deal the folds, then race."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lazybag.bagging.default.budget import is_hurried
from lazybag.bagging.default.race import MAX_WAVES, Race, kinds_for
from lazybag.bagging.outcome import Outcome
from lazybag.bagging.splits import can_be_judged, draw_folds, n_groups, with_folds
from lazybag.bagging.workers import start_workers
from lazybag.encoding.scaling import sample_rows
from lazybag.model.recipes import FOLDS
from lazybag.model.settings import Settings
from lazybag.training.minibatch import batch_size
from lazybag.training.rows import Rows
from lazybag.utils.progress import Progress, quiet

VALIDATION = 40_000  # rows whose votes steer the race; fewer with over ten classes
MAX_DRAWS = 12  # of folds; further members use them again


def fit_bag(data: Rows, settings: Settings, seed: int, deadline: float, progress: Progress) -> Outcome:
    batch = batch_size(len(data.labels), not data.link)
    if is_hurried(len(data.labels), deadline):  # in LightGBM's time, this gives 15% less log loss
        settings, batch = (
            replace(settings, n_members=settings.n_members or FOLDS // 2),
            min(batch, max(64, batch // 2)),
        )
    with start_workers(with_splits(data, settings, seed), settings.n_jobs) as workers:
        return Race(workers, settings, seed, progress, batch).run(deadline)


def with_splits(data: Rows, settings: Settings, seed: int) -> Rows:
    """Add the folds, and the validation rows."""
    n_folds = min(FOLDS, settings.members, n_groups(data))
    n_draws = -(-settings.members // n_folds) * (
        len(kinds_for(settings, bool(settings.time_limit))) + (MAX_WAVES - 1 if settings.time_limit else 0)
    )
    folds = draw_folds(data, n_folds, min(n_draws, MAX_DRAWS), np.random.default_rng(seed))
    n_validation = min(VALIDATION, max(VALIDATION // 8, 10 * VALIDATION // data.n_classes))
    judged = np.flatnonzero(can_be_judged(data))
    return with_folds(data, folds)._replace(validation=judged[sample_rows(len(judged), n_validation)])


def try_widths(
    data: Rows, settings: Settings, widths: Sequence[int], seed: int, progress: Progress
) -> Iterator[tuple[Outcome, dict[str, float]]]:
    """Each width's bag. Its members are themselves single nets on folds, so no others are trained."""
    each = [replace(settings, width=width) for width in widths]
    with start_workers(with_splits(data, each[0], seed), settings.n_jobs) as workers:
        for at, own in enumerate(each):
            progress(at / len(each), f"width {own.width}")
            yield Race(workers, own, seed, quiet, batch_size(len(data.labels), not data.link)).run(), {}
