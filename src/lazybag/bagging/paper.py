"""The paper recipe (Andersen, Rimer and Martinez): on-line nets on bootstrap draws, with equal votes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from threading import Timer
from time import time
from typing import Any, NamedTuple

import numpy as np

from lazybag.bagging.calibration import class_shares
from lazybag.bagging.criteria import oob_criterion, smoothed
from lazybag.bagging.draws import draw_bootstrap, where
from lazybag.bagging.outcome import Outcome, with_rivals
from lazybag.bagging.workers import Workers, start_workers
from lazybag.encoding.features import plain_basis
from lazybag.kernels.online import ACCURACY, UPDATES
from lazybag.limits import MAX_WEIGHTS, check_limit
from lazybag.measures import log_loss
from lazybag.model import Bag, Layer, Team, sigmoid, votes
from lazybag.prediction import scorer
from lazybag.progress import Progress
from lazybag.recipe import PAPER_MEMBERS, PAPER_WIDTHS, NetRecipe, Settings
from lazybag.training.online import Lesson, Net, warn_if_collapsed, with_features
from lazybag.training.rows import Rows

CURVE_POINTS = 60


class Task(NamedTuple):
    recipe: NetRecipe
    seed: tuple[int, ...]
    drawn: np.ndarray | None = None  # None for a bootstrap draw, which depends on the seed alone
    deadline: float = inf
    turns_left: int = 1  # this task and those that wait for the same worker


class Trained(NamedTuple):
    layers: tuple[Layer, Layer]
    left_out: np.ndarray  # bool (rows,)
    scores: np.ndarray  # for those rows
    history: np.ndarray  # (epochs, 2): training accuracy, and the share of rows backpropagated


def train_member(data: Rows, task: Task, halt: np.ndarray) -> Trained:
    rng = np.random.default_rng(task.seed)
    drawn = task.drawn
    if drawn is None:
        drawn = np.repeat(np.arange(len(data.labels), dtype=np.int32), draw_bootstrap(data, rng))
    net = Net(task.recipe, data.cells.shape[1], data.n_classes, rng)
    with _halting_after((task.deadline - time()) / task.turns_left, halt):
        net.fit(data, Lesson(drawn), halt)
    left_out = np.bincount(drawn, minlength=len(data.labels)) == 0
    layers = net.layers()
    scores = scorer(Team(plain_basis(data.levels), layers), smooth=True)(data.cells[left_out])[0]
    return Trained(layers, left_out, scores, net.history[:, [ACCURACY, UPDATES]] / [1, len(drawn)])


@contextmanager
def _halting_after(seconds: float, halt: np.ndarray) -> Iterator[None]:
    timer = Timer(seconds, halt.fill, [1])
    if seconds < inf:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def fit_bag(data: Rows, settings: Settings, seed: int, deadline: float, progress: Progress) -> Outcome:
    widths = list(PAPER_WIDTHS) if settings.chooses_width else [settings.net_recipe().width]
    with start_workers(with_features(data), settings.n_jobs) as workers:
        if deadline < inf and not _time_for_all(workers, settings, deadline):
            widths = widths[-1:]
        outcomes, merits = [], []
        for members in train_widths(workers, settings, widths, seed, deadline, progress):
            outcomes.append(outcome_of(data, settings, members))
            merits.append(oob_criterion(data, outcomes[-1]))
            outputs = np.concatenate([sigmoid(member.scores[:100]) for member in members])
    warn_if_collapsed(settings.net_recipe(), outputs)
    return with_rivals(outcomes, int(smoothed(widths, merits).argmax()))


def _time_for_all(workers: Workers, settings: Settings, deadline: float) -> bool:
    """Whether every width could have about a hundred epochs, at a guess of 150 ns a row."""
    rows = len(workers.data.labels) * len(PAPER_WIDTHS) * (settings.n_members or PAPER_MEMBERS)
    return rows * 100 * 150e-9 / workers.size < deadline - time()


def train_widths(
    workers: Workers, settings: Settings, widths: Sequence[int], seed: int, deadline: float, progress: Progress
) -> Iterator[list[Trained]]:
    """Each width's members. The draws are the same at every width."""
    n_members, data = settings.n_members or PAPER_MEMBERS, workers.data
    n_weights = n_members * sum(widths) * (data.cells.shape[1] + data.n_classes)
    check_limit("weights", n_weights, MAX_WEIGHTS, "Use fewer columns or members, or a smaller width.")
    recipes = [replace(settings.net_recipe(), width=width) for width in widths]
    n_tasks = len(widths) * n_members
    deadline -= len(data.labels) * data.n_classes * n_members * 2e-8  # to count the last width's votes
    tasks = [
        Task(recipes[at // n_members], (seed, at % n_members), None, deadline, (n_tasks - at - 1) // workers.size + 1)
        for at in range(n_tasks)
    ]
    members = []
    for at, trained in enumerate(workers.map(train_member, tasks)):
        progress((at + 1) / n_tasks, f"width {widths[at // n_members]}, member {at % n_members + 1}")
        members.append(trained)
        if len(members) == n_members:
            yield members
            members = []


def outcome_of(data: Rows, settings: Settings, members: list[Trained]) -> Outcome:
    total, n_votes = np.zeros((len(data.labels), data.n_classes)), np.zeros(len(data.labels), dtype=int)
    for member in members:
        total[member.left_out] += votes(member.scores)
        n_votes += member.left_out
    if not n_votes.any():
        raise ValueError("No member left a row out, so nothing can be said of the bag. Use more rows or members.")
    oob = np.where(n_votes[:, None], total / np.maximum(n_votes, 1)[:, None], class_shares(data))
    layers = tuple(
        Layer(*(np.concatenate(arrays) for arrays in zip(*layer, strict=True)))
        for layer in zip(*(member.layers for member in members), strict=True)
    )
    bag = Bag("paper", (Team(plain_basis(data.levels), layers),), np.zeros(data.n_classes))
    judged = where(n_votes)
    histories = [member.history for member in members if len(member.history)] or [np.zeros((1, 2))]
    architecture = {
        "name": f"width {bag.width}",
        "objective": settings.net_recipe().objective.label,
        "width": bag.width,
        "depth": 1,
        "members": len(members),
        "steps": round(float(np.mean([len(history) for history in histories]))),
        "oob_log_loss": log_loss(oob[judged], data.labels[judged], data.weights_of(judged)),
        "kept": True,
        "share": 1.0,
    }
    training = {
        "backpropagated": float(np.concatenate(histories)[:, 1].mean()),
        "curve": {"unit": "epoch", "measure": "members' training error", "points": _curve(histories)},
        "architectures": [architecture],
    }
    return Outcome(bag, oob, judged, [np.packbits(member.left_out) for member in members], training)


def _curve(histories: list[np.ndarray]) -> list[list[Any]]:
    """By epoch, the members' mean error and share backpropagated. One that has stopped keeps its last error."""
    epochs = np.unique(np.geomspace(1, max(map(len, histories)), CURVE_POINTS).round().astype(int))
    at = np.array([history[np.minimum(epochs, len(history)) - 1] for history in histories])
    running = np.array([epochs <= len(history) for history in histories])
    shares = (at[:, :, 1] * running).sum(axis=0) / running.sum(axis=0)
    return [
        list(point)
        for point in zip(epochs.tolist(), (1 - at[:, :, 0].mean(axis=0)).tolist(), shares.tolist(), strict=True)
    ]
