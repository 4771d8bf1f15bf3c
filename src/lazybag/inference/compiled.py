"""From features to scores and probabilities, by the compiled kernels. `reference` does so without them."""

from functools import partial
from itertools import pairwise

import numpy as np

from lazybag.encoding.basis import N_INPUTS, N_KNOTS
from lazybag.kernels.predict_head import answer
from lazybag.kernels.predict_inputs import Scratch, new_scratch
from lazybag.kernels.predict_scores import score_rows
from lazybag.model.bag import Bag, Stack
from lazybag.model.packing import LANES, STRIP, Packing, curve_pieces, joined, pack, staggered
from lazybag.utils.spares import Spares

INPUTS_TOGETHER = 2**17  # worked out at once, then passed through each member while its weights are in cache
MIXED_TOGETHER = staggered(128)  # rows
NO_PIECES = np.empty((0, 0), dtype=np.float32)


def new_scores(n_members: int, n_outputs: int, n_rows: int) -> np.ndarray:
    """(members, outputs, padded rows), as the kernels take them."""
    return np.zeros((n_members, n_outputs, staggered(n_rows)), dtype=np.float32)


class Scorer:
    """From features to the scores of packed nets, whose units are sigmoid if `sigmoid_units`, else ReLU."""

    def __init__(
        self, packing: Packing, nets: np.ndarray, sigmoid_units: bool, spares: Spares[Scratch] | None = None
    ) -> None:
        """Scorers of the same packing and number of nets may share their `spares`."""
        basis, layout, pieces = packing.basis, packing.basis.layout, NO_PIECES
        if basis.rank:
            curves = packing.curves(nets[:, packing.curve_rows])
            pieces, layout = curve_pieces(basis, curves), layout.copy()
            heard = np.bincount(basis.tents.feature, curves.any(axis=(0, 2)), len(layout)) > 0
            layout[:, N_INPUTS] *= heard  # a feature whose curves are zero in every net is skipped
        elif layout[:, N_KNOTS].any():
            raise ValueError("The kernels read bins only as curves. Use `lazybag.inference.reference`.")
        self.shape = len(nets), packing.n_outputs
        widths = np.array(packing.widths, np.int64)
        self._fixed = layout, basis.knots, pieces, nets, basis.n_inputs, widths, sigmoid_units
        n_inputs = basis.n_inputs * len(nets) if basis.rank else len(layout)
        self._new_scratch = partial(new_scratch, packing, len(nets), INPUTS_TOGETHER // max(n_inputs, 1) + 1)
        self._spares = Spares() if spares is None else spares

    def write(self, features: np.ndarray, scores: np.ndarray) -> None:
        """`scores` must be from `new_scores`, whose padding the kernel writes in."""
        scratch = self._spares.take(self._new_scratch)
        score_rows(features, *self._fixed, scores, *scratch)
        self._spares.append(scratch)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """float32 (members, rows, outputs)."""
        scores = new_scores(*self.shape, len(features))
        self.write(features, scores)
        return self.by_member(scores)[:, :, : len(features)].transpose(0, 2, 1)

    def by_member(self, scores: np.ndarray) -> np.ndarray:
        return scores


class JoinedScorer(Scorer):
    """Narrow members side by side in fewer, wider nets: five times faster for width 8 on 300 columns."""

    def __init__(self, stack: Stack, abreast: int, sigmoid_units: bool) -> None:
        wide = joined(stack, abreast)
        super().__init__(Packing.of(wide), pack(wide), sigmoid_units)
        self._n_members, self._n_outputs = stack.n_members, Packing.of(stack).n_outputs

    def by_member(self, scores: np.ndarray) -> np.ndarray:
        return scores.reshape(-1, self._n_outputs, scores.shape[2])[: self._n_members]


def scorer(stack: Stack, sigmoid_units: bool) -> Scorer:
    abreast = (
        min(STRIP // stack.width, stack.n_members)
        if sigmoid_units and len(stack.layers) == 2 and stack.curves is None
        else 1
    )
    return (
        JoinedScorer(stack, abreast, sigmoid_units)
        if abreast > 1
        else Scorer(Packing.of(stack), pack(stack), sigmoid_units)
    )


class CompiledBag:
    """Called with features and the float64 (rows, classes) in which to write their probabilities."""

    def __init__(self, bag: Bag) -> None:
        self._scorers = [scorer(stack, bag.sigmoid_units) for stack in bag.stacks]
        ends = np.cumsum([0, *(own.shape[0] for own in self._scorers)]).tolist()
        self._places = [slice(*span) for span in pairwise(ends)]
        self._shape = ends[-1], self._scorers[0].shape[1]  # only a lone stack is ever joined
        self._bag = bag

    def __call__(self, features: np.ndarray, proba: np.ndarray) -> None:
        scores = new_scores(*self._shape, len(features))
        for own, place in zip(self._scorers, self._places, strict=True):
            own.write(features, scores[place])
        mix(self._bag, self._scorers[0].by_member(scores), proba)


def mix(bag: Bag, scores: np.ndarray, proba: np.ndarray) -> None:
    """Write the probabilities, from scores laid out by `new_scores`."""
    mixed, sums = np.empty((proba.shape[1], MIXED_TOGETHER)), np.empty((2, proba.shape[1], LANES), np.float32)
    answer(scores, bag.member_weights, bag.head.offset, bag.head.counts_votes, bag.head.mixes, mixed, sums, proba)
