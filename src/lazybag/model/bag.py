"""A fitted model as plain data. Prediction, the model file, ONNX and the report all read this."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lazybag.encoding.basis import Basis
from lazybag.encoding.encoder import Encoder
from lazybag.model.amounts import Amount
from lazybag.model.choice import Choice
from lazybag.model.heads import Head, votes
from lazybag.model.profile import Profile, spelt, unscaled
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
    def widths(self) -> tuple[int, ...]:
        """Of the hidden layers."""
        return tuple(layer.coefs.shape[2] for layer in self.layers[:-1])

    @property
    def width(self) -> int:
        return max(self.widths)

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
    bounds: np.ndarray | None = None  # float32 (2, features): the least and the most that training gave each

    def held(self, features: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Features within the bounds. Beyond them a net would carry its last slope on without end."""
        if self.bounds is None:
            return features
        held = np.maximum(features, self.bounds[0], out=out)
        return np.minimum(held, self.bounds[1], out=held)

    @property
    def sigmoid_units(self) -> bool:
        return RECIPES[self.recipe].sigmoid_units

    def answer(self, scores: np.ndarray, voters: np.ndarray | None = None) -> np.ndarray:
        """From all members' scores, (members, rows, outputs). With `voters`, bool (members, rows), from only those."""
        parts = np.ones(scores.shape[:2])
        if voters is not None:
            stacks = np.split(voters, np.cumsum([stack.n_members for stack in self.stacks])[:-1])
            parts = np.concatenate([own / own.mean(axis=0) for own in stacks])
        pooled = partial(np.einsum, "mrk,mr->rk")
        shares = pooled(votes(scores), parts) / len(parts) if self.head.counts_votes else None
        return self.head.answer(pooled(scores, self.member_weights[:, 0] * parts), shares)

    @property
    def n_members(self) -> int:
        return sum(stack.n_members for stack in self.stacks)

    @cached_property
    def member_weights(self) -> np.ndarray:
        """Each member's weight: (members, 1, 1)."""
        return np.array([[[stack.weight / stack.n_members]] for stack in self.stacks for _ in range(stack.n_members)])


class Period(NamedTuple):
    """When training was, by one feature and in its units."""

    feature: int
    start: float
    end: float
    horizon: float  # how far outside the period the main bag still has a share


@dataclass(frozen=True)
class Later:
    """The bag for rows outside the training period. Its bounds hide from it whatever tells the moment."""

    bag: Bag
    periods: list[Period]  # by the time column, and then by any other date of an event

    def shares(self, features: np.ndarray) -> np.ndarray:
        """float64 (rows, 1): this bag's share of each row's answer. The main bag has the rest."""
        outside: Any = 0
        for at, start, end, horizon in self.periods:
            time = features[:, at, None].astype(float)
            outside = np.maximum(outside, np.maximum(time - end, start - time) / horizon)
        return np.square(np.minimum(outside, 1))


LEVELS = np.append(np.arange(200) / 200, [0.9975, 0.999, 0.9999, 1])  # of coverage


@dataclass(frozen=True)
class Noise:
    """How far a regression's intervals reach: the size of error that `bag` expects, times a factor for the coverage."""

    bag: Bag
    floor: float  # added to its probability of the second class
    factors: np.ndarray  # float64 (the model's bags, LEVELS), rising. They give a share of the target's span.

    def at(self, coverage: float) -> list[float]:
        """The factor for each of the model's bags."""
        return [float(np.interp(coverage, LEVELS, own)) for own in self.factors]


class LeftOut(NamedTuple):
    """Which members never saw some of the training rows, so that a report can judge those out of bag."""

    rows: np.ndarray  # int64: positions in the training table
    bits: np.ndarray  # uint8 (members of the main bag, rows / 8)
    scores: np.ndarray | None = None  # float32 (rows, `Encoder.scored`): as the members met them, cross-fitted

    @property
    def voters(self) -> np.ndarray:
        return np.unpackbits(self.bits, axis=1, count=len(self.rows)).view(bool)


@dataclass(frozen=True)
class Model:
    """Everything that a model file holds. `settings` holds only JSON values."""

    encoder: Encoder
    classes: np.ndarray  # in a regression, the two ends
    bag: Bag
    settings: dict[str, Any]
    summary: Summary
    decision: Choice | Amount  # from the head's probabilities to a class, or to a number
    later: Later | None = None  # if there is a time column
    profile: Profile | None = None  # files of formats 1 and 2 have none
    left_out: LeftOut | None = None  # nor this, and nor has a distilled model
    noise: Noise | None = None  # in a regression

    @property
    def bags(self) -> list[Bag]:
        return [self.bag] if self.later is None else [self.bag, self.later.bag]

    @property
    def width(self) -> int:
        """That at which the members with the most weight were trained. A distilled net's is its own."""
        if self.summary.distilled:
            return self.bag.stacks[0].width
        return max(self.summary.architectures, key=lambda trial: (trial.kept, trial.share)).width

    @property
    def task(self) -> str:
        return "regression" if isinstance(self.decision, Amount) else "classification"

    @property
    def all_bags(self) -> list[Bag]:
        return self.bags if self.noise is None else [*self.bags, self.noise.bag]

    def alone(self, bag: Bag) -> Model:
        """A model that answers by this one bag."""
        return replace(self, bag=bag, later=None, noise=None, profile=None)

    @property
    def time_column(self) -> str | None:
        return (
            None
            if self.later is None
            else self.encoder.columns[self.encoder.features[self.later.periods[0].feature].column].name
        )

    @property
    def period(self) -> tuple[str, str]:
        """The first and the last time of training, for people. There must be a time column."""
        assert self.later is not None
        feature = self.encoder.features[self.later.periods[0].feature]
        times = unscaled(feature, self.encoder.scaling, np.array(self.later.periods[0][1:3]))
        start, end = (spelt(time, self.encoder.columns[feature.column].type, 6) for time in times.tolist())
        return start, end

    def summarised(self, **facts: Any) -> Model:
        return replace(self, summary=self.summary._replace(**facts))


class Fit(NamedTuple):
    """A model, with what only the process that trained it knows."""

    model: Model
    oob: np.ndarray | None = None  # (rows, classes)
    counted: np.ndarray | None = None  # the rows that had any weight, if not all
