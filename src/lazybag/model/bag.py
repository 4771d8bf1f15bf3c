"""A fitted model as plain data. Prediction, the model file, ONNX and the report all read this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from lazybag.encoding.basis import Basis
from lazybag.encoding.encoder import Encoder


class Layer(NamedTuple):
    """One layer of every member of a stack."""

    coefs: np.ndarray  # (members, inputs, outputs)
    intercepts: np.ndarray  # (members, outputs)


@dataclass(frozen=True)
class Stack:
    """The members that share one architecture."""

    basis: Basis
    layers: tuple[Layer, ...]
    weight: float = 1.0
    curves: np.ndarray | None = None  # (members, terms, rank), if the basis has a rank

    @property
    def n_members(self) -> int:
        return self.layers[0].coefs.shape[0]

    @property
    def width(self) -> int:
        return self.layers[0].coefs.shape[2]

    @property
    def n_weights(self) -> int:
        in_curves = 0 if self.curves is None else self.curves.size
        return in_curves + sum(array.size for layer in self.layers for array in layer)


@dataclass(frozen=True)
class Bag:
    """All members, and how their scores become probabilities.

    ``default``: ReLU members; the softmax of `offset` plus each stack's weighted mean scores.
    ``paper``: one stack of sigmoid members; the share of their votes. If `recalibrated`, that softmax
    instead, with the winner of the vote raised to the top.
    """

    recipe: Literal["default", "paper"]
    stacks: tuple[Stack, ...]
    offset: np.ndarray  # (classes,)
    recalibrated: bool = False

    @property
    def n_members(self) -> int:
        return sum(stack.n_members for stack in self.stacks)

    @cached_property
    def member_weights(self) -> np.ndarray:
        """Each member's weight: (members, 1, 1)."""
        return np.array([[[stack.weight / stack.n_members]] for stack in self.stacks for _ in range(stack.n_members)])

    @property
    def width(self) -> int:
        return max(self.stacks, key=lambda stack: stack.weight).width


class Trial(NamedTuple):
    """What a model's summary says of each architecture that was tried."""

    name: str
    objective: str
    width: int
    depth: int
    members: int
    steps: int
    oob_log_loss: float
    kept: bool
    share: float  # of the say in the bag's answer


@dataclass(frozen=True)
class Model:
    """Everything that a model file holds. `settings` and `summary` hold only JSON values."""

    encoder: Encoder
    classes: np.ndarray
    bag: Bag
    settings: dict[str, Any]
    summary: dict[str, Any]


class Fit(NamedTuple):
    """A model, with what only the process that trained it knows."""

    model: Model
    oob: np.ndarray | None = None  # (rows, classes)


TIE_BREAK = 1e-6  # the mean outputs' part in a share of votes: far less than any one vote


def softmax(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    powers = np.exp(scores - np.maximum.reduce(scores, axis, keepdims=True))
    powers /= np.add.reduce(powers, axis, keepdims=True)
    return powers


def sigmoid(scores: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(scores, -60, 60)))


def normalised_outputs(scores: np.ndarray) -> np.ndarray:
    """Sigmoid outputs, scaled so that each row's sum to one."""
    outputs = sigmoid(scores.astype(np.float64))
    return outputs / outputs.sum(axis=-1, keepdims=True)


def probabilities(bag: Bag, scores: np.ndarray) -> np.ndarray:
    """The bag's answer from all members' scores, (members, rows, classes)."""
    if bag.recipe == "paper" and not bag.recalibrated:
        return votes(scores).mean(axis=0)
    mixed = np.add.reduce(scores * bag.member_weights, axis=0) + bag.offset
    return softmax(with_winner(mixed, votes(scores).mean(axis=0)) if bag.recalibrated else mixed)


def with_winner(mixed: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Scores (rows, classes) in which the class with the largest share of votes is the highest."""
    won = shares.argmax(axis=1)[:, None] == np.arange(mixed.shape[1])
    return np.where(won, mixed.max(axis=1, keepdims=True) + TIE_BREAK, mixed)


def votes(scores: np.ndarray) -> np.ndarray:
    """What a member of the paper recipe adds to the bag's answer: one vote for its highest score."""
    chosen = scores.argmax(axis=-1)[..., None] == np.arange(scores.shape[-1])
    return (1 - TIE_BREAK) * chosen + TIE_BREAK * normalised_outputs(scores)
