"""On-line nets on bootstrap draws, with equal votes (Andersen, Rimer and Martinez)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from math import inf
from threading import Timer
from time import monotonic, time
from typing import Any, NamedTuple

import numpy as np

from lazybag.bagging.outcome import Outcome
from lazybag.bagging.paper.votes import recalibrate, votes_mislead
from lazybag.bagging.splits import draw_bootstrap
from lazybag.bagging.workers import Workers
from lazybag.encoding.basis import Basis, plain_basis
from lazybag.inference.compiled import scorer
from lazybag.kernels.online_training import ACCURACY, UPDATES
from lazybag.model.bag import Bag, Layer, Stack
from lazybag.model.heads import Vote, sigmoid, votes
from lazybag.model.metrics import log_loss
from lazybag.model.net_recipe import NetRecipe
from lazybag.model.settings import Settings
from lazybag.model.summary import LearningCurve, Trial
from lazybag.training.online import Draw, Net, collapse_warning
from lazybag.training.rows import Rows, where
from lazybag.utils.limits import MAX_WEIGHTS, check_limit
from lazybag.utils.progress import Progress

CURVE_POINTS = 60


class MemberTask(NamedTuple):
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


def net_recipe(settings: Settings) -> NetRecipe:
    return NetRecipe(**settings.overrides("patience", "max_epochs"))


def train_member(data: Rows, task: MemberTask, halt: np.ndarray) -> Trained:
    rng = np.random.default_rng(task.seed)
    if task.drawn is None:
        counts, left_out = draw_bootstrap(data, rng)
        drawn = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    else:
        drawn, left_out = task.drawn, np.bincount(task.drawn, minlength=len(data.labels)) == 0
    net = Net(task.recipe, data.features.shape[1], data.n_classes, rng)
    with _halting_after((task.deadline - time()) / task.turns_left, halt):
        net.fit(data, Draw(drawn), halt)
    layers = net.layers()
    scores = scorer(Stack(_basis_of_terms(len(data.levels)), layers), sigmoid_units=True)(data.features[left_out])[0]
    return Trained(layers, left_out, scores, net.history[:, [ACCURACY, UPDATES]] / [1, len(drawn)])


@lru_cache(1)
def _basis_of_terms(n_terms: int) -> Basis:
    """Shared by the members, since on a tiny table its layout takes a tenth of a member's time."""
    return plain_basis(np.zeros(n_terms, np.int32))


@contextmanager
def _halting_after(seconds: float, halt: np.ndarray) -> Iterator[None]:
    timer = Timer(seconds, halt.fill, [1])
    if seconds < inf:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def train_widths(
    workers: Workers, settings: Settings, widths: Sequence[int], seed: int, deadline: float, progress: Progress
) -> Iterator[list[Trained]]:
    """Each width's members. The draws are the same at every width."""
    n_members, data = settings.members, workers.data
    n_weights = n_members * sum(widths) * (data.features.shape[1] + data.n_classes)
    check_limit("weights", n_weights, MAX_WEIGHTS, "Use fewer columns or members, or a smaller width.")
    recipes = [replace(net_recipe(settings), width=width) for width in widths]
    n_tasks = len(widths) * n_members
    # Workers on other machines share only the wall clock. Counting the last votes takes about 20 ns each.
    deadline += time() - monotonic() - len(data.labels) * data.n_classes * n_members * 2e-8
    tasks = [
        MemberTask(
            recipes[at // n_members], (seed, at % n_members), None, deadline, (n_tasks - at - 1) // workers.size + 1
        )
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
    shares, n_votes = np.zeros((len(data.labels), data.n_classes)), np.zeros(len(data.labels), dtype=int)
    for member in members:
        shares[member.left_out] += votes(member.scores)
        n_votes += member.left_out
    if not n_votes.any():
        raise ValueError("No member left a row out, so nothing can be said of the bag. Use more rows or members.")
    judged = where(n_votes)
    shares = np.where(n_votes[:, None], shares / np.maximum(n_votes, 1)[:, None], data.class_shares())
    layers = tuple(
        Layer(*(np.concatenate(arrays) for arrays in zip(*layer, strict=True)))
        for layer in zip(*(member.layers for member in members), strict=True)
    )
    bag = Bag("paper", (Stack(plain_basis(data.levels), layers),), Vote(np.zeros(data.n_classes)))
    recipe, n_epochs = net_recipe(settings), round(float(np.mean([len(member.history) for member in members])))
    histories = [member.history for member in members if len(member.history)] or [np.array([[0.0, 1.0]])]
    loss = log_loss(shares[judged], data.labels[judged], data.weights_of(judged))
    width = bag.stacks[0].width
    tried = [Trial(f"width {width}", recipe.objective.label, width, 1, len(members), n_epochs, loss, True, 1.0)]
    weakness = collapse_warning(recipe, np.concatenate([sigmoid(member.scores[:100]) for member in members]))
    if n_epochs < 3 and settings.time_limit and not settings.max_epochs:
        weakness = f"time_limit allowed only {n_epochs} epochs, so the model is weak. Give it more time."
    learning_curve, share = (
        LearningCurve("epoch", "members' training error", _curve(histories)),
        float(np.concatenate(histories)[:, 1].mean()),
    )
    left_out = [np.packbits(member.left_out) for member in members]
    outcome = Outcome(bag, shares, judged, left_out, tried, learning_curve, share, weakness)
    if votes_mislead(data, outcome):
        return recalibrate(data, outcome, [(member.left_out, member.scores) for member in members])
    return outcome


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
