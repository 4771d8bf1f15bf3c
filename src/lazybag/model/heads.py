"""From members' scores to the bag's answer: in NumPy, and as part of an ONNX graph.

A head is given the scores pooled in two ways, each (rows, classes). `mixed` is the weighted sum of
the stacks' mean scores, and `shares` is each class's share of the members' votes. Prediction pools
all members. Out of bag, a row pools those that left it out.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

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


def votes(scores: np.ndarray) -> np.ndarray:
    """What a member of the paper recipe adds to the bag's answer: one vote for its highest score."""
    shares = TIE_BREAK * normalised_outputs(scores)
    winners = scores.argmax(axis=-1)[..., None]
    np.put_along_axis(shares, winners, np.take_along_axis(shares, winners, -1) + (1 - TIE_BREAK), -1)
    return shares


@dataclass(frozen=True)
class Head:
    offset: np.ndarray  # float64 (classes,), added to `mixed`
    name: ClassVar[str]  # in the model file
    compiled: ClassVar[bool] = False  # whether `lazybag.kernels.predict_head` gives the same answer
    mixes: ClassVar[bool] = True
    counts_votes: ClassVar[bool] = False  # if not, `shares` is None

    def answer(self, mixed: np.ndarray, shares: Any = None) -> np.ndarray:
        raise NotImplementedError

    def to_graph(self, graph: Any, mixed: str, shares: str) -> str:
        raise NotImplementedError


class Softmax(Head):
    name, compiled = "softmax", True

    def answer(self, mixed: np.ndarray, shares: Any = None) -> np.ndarray:
        return softmax(mixed + self.offset)

    def to_graph(self, graph: Any, mixed: str, shares: str) -> str:
        return str(graph("Softmax", graph("Add", mixed, self.offset), axis=1))


class Vote(Head):
    """The shares of the votes, as in the papers."""

    name, compiled, mixes, counts_votes = "vote", True, False, True

    def answer(self, mixed: np.ndarray, shares: Any = None) -> np.ndarray:
        return shares

    def to_graph(self, graph: Any, mixed: str, shares: str) -> str:
        return shares


class CalibratedVote(Head):
    """The softmax, with the winner of the vote raised just above the other classes."""

    name, compiled, counts_votes = "calibrated vote", True, True

    def answer(self, mixed: np.ndarray, shares: Any = None) -> np.ndarray:
        mixed, won = mixed + self.offset, shares.argmax(axis=1)[:, None] == np.arange(len(self.offset))
        return softmax(np.where(won, mixed.max(axis=1, keepdims=True) + TIE_BREAK, mixed))

    def to_graph(self, graph: Any, mixed: str, shares: str) -> str:
        mixed = graph("Add", mixed, self.offset)
        won = graph("Equal", graph("ArgMax", shares, axis=1), np.arange(len(self.offset)))
        top = graph("Add", graph("ReduceMax", mixed, axes=[1]), TIE_BREAK)
        return str(graph("Softmax", graph("Where", won, top, mixed), axis=1))


HEADS = {head.name: head for head in (Softmax, Vote, CalibratedVote)}
