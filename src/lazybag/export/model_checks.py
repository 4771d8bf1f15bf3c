"""Whether a model from a file hangs together. Kernels check no bounds, so this must."""

from math import isfinite, prod

import numpy as np

from lazybag.encoding.basis import KNOTS, MAX_RANK
from lazybag.model.bag import Model, Stack
from lazybag.model.packing import Packing
from lazybag.model.recipes import RECIPES
from lazybag.model.settings import Settings
from lazybag.utils.checks import require
from lazybag.utils.limits import MAX_CLASSES, MAX_WEIGHTS, MAX_WIDTH


def check_model(model: Model) -> None:
    bag, n_classes = model.bag, len(model.classes)
    require(model.classes.ndim == 1 and 2 <= n_classes <= MAX_CLASSES, "classes")
    require(all(isinstance(label, str | int | float) for label in model.classes.tolist()), "classes")
    head, offset = bag.head, bag.head.offset
    require(bag.recipe in RECIPES and 1 <= len(bag.stacks) <= (1 if bag.sigmoid_units else 100), "stacks")
    require(bag.sigmoid_units == head.counts_votes, "heads")
    require(offset.shape == (n_classes,) and offset.dtype == float and np.isfinite(offset).all(), "offsets")
    require(sum(_check_stack(stack, n_classes) for stack in bag.stacks) <= 2 * MAX_WEIGHTS, "sizes")
    require(len(model.summary.class_shares) == n_classes, "summaries")
    Settings.from_json(model.settings)


def _check_stack(stack: Stack, n_classes: int) -> int:
    """Return how many weights the stack has once it is packed."""
    knots, levels = stack.basis.knots, stack.basis.levels
    require(knots.dtype == np.float32 and knots.ndim == 2 and len(knots) == len(levels), "knots")
    require(knots.shape[1] and knots.shape[1] % KNOTS == 0 and (knots > -np.inf).all(), "knots")
    require(
        ((knots[:, 1:] > knots[:, :-1]) | (knots[:, 1:] == np.inf)).all() and (knots[:, -1] == np.inf).all(), "knots"
    )
    require((np.isfinite(knots).sum(axis=1) != 1).all() and np.isinf(knots[levels > 0]).all(), "knots")
    depth = len(stack.layers) - 1
    require(1 <= depth <= 8 and isfinite(stack.weight) and stack.n_members and 1 <= stack.width <= MAX_WIDTH, "layers")
    sizes = [stack.basis.n_inputs, *[stack.width] * depth, n_classes]
    for layer, n_inputs, n_outputs in zip(stack.layers, sizes, sizes[1:], strict=False):
        require(layer.coefs.shape == (stack.n_members, n_inputs, n_outputs), "layers")
        require(layer.intercepts.shape == (stack.n_members, n_outputs), "layers")
        require(all(map(_are_weights, layer)), "weights")
    if stack.curves is not None:
        require(stack.curves.shape == (stack.n_members, stack.basis.n_terms, stack.basis.rank), "curves")
        require(1 <= stack.basis.rank <= MAX_RANK and _are_weights(stack.curves), "curves")
        binned, zero = np.nonzero(knots == 0)  # the kernels skip a number that is zero, so its curves must be too
        require(len(binned) == np.count_nonzero(np.isfinite(knots[:, 0])), "knots")
        require(not stack.curves[:, stack.basis.edges[binned] + 1 + zero].any(), "curves")
    return stack.n_members * prod(Packing.of(stack).shape)


def _are_weights(array: np.ndarray) -> bool:
    return array.dtype in (np.float16, np.float32) and bool(np.isfinite(array).all())
