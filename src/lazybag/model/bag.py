"""A fitted model as plain data. Prediction, the model file, ONNX and the report all read this."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lazybag.encoding.basis import Basis
from lazybag.encoding.encoder import Encoder
from lazybag.model.heads import Head, votes
from lazybag.model.recipes import RECIPES
from lazybag.model.summary import Summary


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
    """All members, and the head that turns their scores into an answer."""

    recipe: str
    stacks: tuple[Stack, ...]
    head: Head

    @property
    def sigmoid_units(self) -> bool:
        return RECIPES[self.recipe].sigmoid_units

    def answer(self, scores: np.ndarray) -> np.ndarray:
        """From all members' scores, (members, rows, outputs)."""
        mixed = np.add.reduce(scores * self.member_weights, axis=0)
        return self.head.answer(mixed, votes(scores).mean(axis=0) if self.head.counts_votes else None)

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


@dataclass(frozen=True)
class Model:
    """Everything that a model file holds. `settings` holds only JSON values."""

    encoder: Encoder
    classes: np.ndarray
    bag: Bag
    settings: dict[str, Any]
    summary: Summary

    def summarised(self, **facts: Any) -> "Model":
        return replace(self, summary=self.summary._replace(**facts))


class Fit(NamedTuple):
    """A model, with what only the process that trained it knows."""

    model: Model
    oob: np.ndarray | None = None  # (rows, classes)
