"""Whether a model from a file hangs together. Kernels check no bounds, so this must."""

from math import isfinite, prod

import numpy as np

from lazybag.encoding.basis import KNOTS, MAX_RANK
from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import FAR
from lazybag.model.amounts import Amount, Errors
from lazybag.model.bag import LEVELS, Bag, Model, Stack
from lazybag.model.packing import Packing
from lazybag.model.profile import QUANTILES, Profile, profiled
from lazybag.model.recipes import RECIPES
from lazybag.model.settings import Settings
from lazybag.utils.checks import fits, require
from lazybag.utils.limits import MAX_CLASSES, MAX_WEIGHTS, MAX_WIDTH


def check_model(model: Model) -> None:
    n_classes = len(model.classes)
    require(model.classes.ndim == 1 and 2 <= n_classes <= MAX_CLASSES, "classes")
    require(all(isinstance(label, str | int | float) for label in model.classes.tolist()), "classes")
    for bag in model.all_bags:
        _check_bag(bag, n_classes, len(model.encoder.features))
    require((model.later is None) == (model.summary.later is None), "summaries")
    if (later := model.later) is not None:
        n_features = len(model.encoder.features)
        require(
            later.periods and all(0 <= own.feature < n_features and own.horizon > 0 for own in later.periods), "periods"
        )
    if model.profile is not None:
        _check_profile(model.profile, model.encoder)
    _check_decision(model)
    require(model.summary.architectures, "summaries")
    if model.left_out is not None:
        rows, bits, scores = model.left_out
        require((scores is None) == (not model.encoder.scored), "splits")
        if scores is not None:
            require(scores.dtype == np.float32 and scores.shape == (len(rows), len(model.encoder.scored)), "splits")
            require((np.abs(scores) <= FAR).all(), "splits")
        require(rows.dtype == np.int64 and rows.ndim == 1 and (rows >= 0).all(), "splits")
        require(bits.dtype == np.uint8 and bits.shape == (model.bag.n_members, -(-len(rows) // 8)), "splits")
    Settings.from_json(model.settings)


def _check_decision(model: Model) -> None:
    decision, noise, n_classes, summary = model.decision, model.noise, len(model.classes), model.summary
    regression = isinstance(decision, Amount)
    kinds = {isinstance(own, Errors) for own in (summary.oob, summary.later) if own}
    require(kinds | {noise is not None, model.settings.get("task") == "regression"} == {regression}, "tasks")
    if isinstance(decision, Amount):
        require(n_classes == 2 and 0 < decision.span < np.inf, "ends")
    else:
        require(len(summary.class_shares) == len(summary.class_counts) == n_classes, "summaries")
        positive, costs, *others = decision
        require(positive in ((0, 1) if n_classes == 2 else (None,)) and others == [None, None], "positive classes")
        require(costs is None or len(costs) == n_classes and min(costs) >= 0 < max(costs), "costs")
    if noise is not None:
        require(noise.factors.shape == (len(model.bags), len(LEVELS)) and noise.factors.dtype == float, "intervals")
        require(np.isfinite(noise.factors).all() and fits(noise.floor, float), "intervals")


def _check_bag(bag: Bag, n_classes: int, n_features: int) -> None:
    head, offset = bag.head, bag.head.offset
    require(bag.recipe in RECIPES and 1 <= len(bag.stacks) <= (1 if bag.sigmoid_units else 100), "stacks")
    require(bag.sigmoid_units == head.counts_votes, "heads")
    require(offset.shape == (n_classes,) and offset.dtype == float and np.isfinite(offset).all(), "offsets")
    require(sum(_check_stack(stack, n_classes) for stack in bag.stacks) <= 2 * MAX_WEIGHTS, "sizes")
    if (bounds := bag.bounds) is not None:
        require(
            bounds.shape == (2, n_features) and bounds.dtype == np.float32 and (np.abs(bounds) <= FAR).all(), "bounds"
        )


def _check_profile(profile: Profile, encoder: Encoder) -> None:
    size = len(profiled(encoder))
    shapes = {"quantiles": (size, len(QUANTILES)), "shares": (encoder.levels[profiled(encoder)].sum(),)}
    *arrays, (_, background) = profile._asdict().items()
    require(background.dtype == np.float32 and background.shape[1:] == (len(encoder.features),), "profiles")
    require(len(background) and (np.abs(background) <= FAR).all(), "profiles")
    for name, array in arrays:
        require(
            array.shape == shapes.get(name, (size,)) and array.dtype == float and np.isfinite(array).all(), "profiles"
        )
    require(all(((own >= 0) & (own <= 1)).all() for own in (profile.gaps, profile.shares, profile.novelty)), "profiles")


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
    require(1 <= depth <= 8 and isfinite(stack.weight) and stack.n_members, "layers")
    require(1 <= min(stack.widths) <= stack.width <= MAX_WIDTH, "layers")
    sizes = [stack.basis.n_inputs, *stack.widths, n_classes]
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
