"""One ONNX graph from raw columns to labels and probabilities. It mirrors the encoder and the model."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lazybag import __version__
from lazybag.encoding.basis import FIRST, LEVELS, N_INPUTS, N_KNOTS, Basis
from lazybag.encoding.tokens_graph import RUNTIME
from lazybag.export import onnx_columns
from lazybag.export.onnx_graph import DOUBLE, FLOAT, INT64, Graph, helper
from lazybag.model.amounts import Amount
from lazybag.model.bag import Bag, Later, Model, Stack
from lazybag.model.choice import Choice
from lazybag.model.heads import TIE_BREAK
from lazybag.model.packing import curve_pieces
from lazybag.utils.atomic import replacing
from lazybag.utils.limits import check_limit

OPSETS = {"": 17, "ai.onnx.ml": 3, RUNTIME: 1}
IR_VERSION = 8


def save_onnx(model: Model, path: str | Path, coverage: float = 0.9) -> None:
    encoder = model.encoder
    columns = [encoder.columns[at] for at in encoder.used]
    if not columns or not all(column.name for column in columns):
        raise ValueError("An ONNX graph needs at least one column, and a name for each. Fit again with named columns.")
    stacks = [stack for bag in model.all_bags for stack in bag.stacks]
    n_bytes = sum(stack.n_weights * stack.layers[0].coefs.itemsize for stack in stacks)
    n_bytes += sum(12 * stack.curves.size for stack in stacks if stack.curves is not None)  # as pieces
    check_limit("bytes of weights", n_bytes, 2 * 10**9, "One ONNX file cannot hold more.")
    inputs = onnx_columns.declare_inputs(encoder)
    graph = Graph({declared.name for declared in inputs})
    values, widths = onnx_columns.values(graph, encoder), (len(encoder.features), len(model.classes))
    answers = graph.in_blocks(partial(_answers, graph, model, coverage), values, widths)
    notes: dict[str, Any]
    if isinstance(model.decision, Choice):
        outputs = _class_outputs(graph, model.classes, model.decision, answers)
        notes = {"classes": model.classes.tolist()}
    else:
        share, reach = _column(graph, answers, 0), _column(graph, answers, 1)
        outputs, notes = _amount_outputs(graph, model.decision, share, reach), {"coverage": coverage}
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "lazybag", inputs, outputs, list(graph.constants.values())),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items() if opset[0] in graph.domains],
        ir_version=IR_VERSION,
        producer_name="lazybag",
        producer_version=__version__,
    )
    helper.set_model_props(
        exported, {name: json.dumps(note, default=lambda own: own.item()) for name, note in notes.items()}
    )
    with replacing(path) as file:
        file.write(exported.SerializeToString())


def _answers(graph: Graph, model: Model, coverage: float, values: str) -> str:
    """The classes' probabilities; or a regression's share of the span, and the reach of its interval."""
    features = onnx_columns.features(graph, model.encoder, values)
    shares = _later_shares(graph, model.later, features) if model.later else ""
    proba = _blend(graph, [_probabilities(graph, bag, features) for bag in model.bags], shares)
    if isinstance(model.decision, Choice):
        return str(proba)
    assert model.noise is not None
    sizes = graph("Add", _column(graph, _probabilities(graph, model.noise.bag, features), 1), model.noise.floor)
    reach = graph("Mul", sizes, _blend(graph, model.noise.at(coverage), shares))
    return graph("Concat", _column(graph, proba, 1), reach, axis=1)


def _blend(graph: Graph, parts: list[Any], shares: str) -> Any:
    """The main bag's part and any later bag's, by the latter's `shares`."""
    return graph("Add", parts[0], graph("Mul", graph("Sub", parts[1], parts[0]), shares)) if shares else parts[0]


def _column(graph: Graph, matrix: str, at: int) -> str:
    return graph("Gather", matrix, [at], axis=1)


def _class_outputs(graph: Graph, classes: np.ndarray, choice: Choice, proba: str) -> list[Any]:
    classes = np.array(classes.tolist())
    classes = classes.astype(object) if classes.dtype.kind == "U" else classes
    stakes = proba if choice.costs is None else graph("Mul", proba, np.array(choice.costs, dtype=float))
    labels = graph("Gather", classes, graph("ArgMax", stakes, axis=1, keepdims=0), result="label")
    proba = graph("Cast", proba, to=FLOAT, result="probabilities")
    return [
        helper.make_tensor_value_info(labels, helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"]),
        helper.make_tensor_value_info(proba, FLOAT, ["rows", len(classes)]),
    ]


def _amount_outputs(graph: Graph, amount: Amount, share: str, reach: str) -> list[Any]:
    outputs = []
    for name, own in ("prediction", share), ("low", graph("Sub", share, reach)), ("high", graph("Add", share, reach)):
        value = graph("Clip", graph("Add", graph("Mul", own, amount.span), amount.low), amount.low, amount.high)
        outputs.append(helper.make_tensor_value_info(graph("Squeeze", value, [1], result=name), DOUBLE, ["rows"]))
    return outputs


def _terms(graph: Graph, basis: Basis, features: str) -> str:
    feature, peak, rise, fall, height = basis.tents
    if not height.any():
        return features
    values = graph("Gather", features, feature, axis=1)
    offset = graph("Sub", values, peak)
    slope = graph("Min", graph("Mul", offset, rise), graph("Mul", offset, -fall))
    return graph("Add", graph("Relu", graph("Add", slope, height)), graph("Mul", values, 1 - height))


def _knots_passed(graph: Graph, knots: np.ndarray, columns: str) -> str:
    """int64 (features, rows): how many of its feature's knots each value has reached, by a binary search."""
    depth = int(np.isfinite(knots).sum(axis=1).max()).bit_length()
    tree = np.pad(knots, [(0, 0), (0, 2**depth)], constant_values=np.inf)[:, : 2**depth]
    roots = np.arange(len(knots), dtype=np.int64)[:, None]
    node: Any = roots
    for level in range(depth):
        step = 2 ** (depth - level)
        reached = graph("GreaterOrEqual", columns, graph("Gather", tree[:, step // 2 - 1 :: step].ravel(), node))
        node = graph("Add", graph("Add", node, node), graph("Cast", reached, to=INT64))
    return graph("Sub", node, roots * 2**depth)


def _pieces(graph: Graph, basis: Basis, curves: np.ndarray, columns: str) -> str:
    """(a piece's numbers, features, rows): the one of `curve_pieces` that each value in (features, rows) is on."""
    first, levels, n_knots = basis.layout[:, [FIRST, LEVELS, N_KNOTS]].T
    coded, binned = levels > 0, np.flatnonzero(n_knots)
    place = graph("Cast", graph("Mul", columns, coded[:, None].astype(np.float32)), to=INT64)
    if len(binned):
        passed = _knots_passed(graph, basis.knots[binned], graph("Gather", columns, binned))
        place = graph("ScatterND", place, binned[:, None], passed)
    pieces = curve_pieces(basis, curves.astype(np.float32))[:-1, : 2 * curves[:, 0].size + 1]
    pieces = np.insert(pieces, first[coded], 0, axis=0)  # before each category's levels, one for the code -1
    which = graph("Add", place, (first + np.cumsum(coded, dtype=np.int64))[:, None])
    return graph("Transpose", graph("Gather", pieces, which), perm=[2, 0, 1])


def _curves(graph: Graph, basis: Basis, curves: np.ndarray, features: str) -> str:
    """(members, rows, inputs). Until the end, rows are the last axis, along which runtimes are fastest."""
    n_members, n_features, lanes = len(curves), len(basis.levels), curves[:, 0].size
    columns = graph("Transpose", features)
    pieces = _pieces(graph, basis, curves, columns)
    heights, slopes, start = (graph("Slice", pieces, [at], [at + lanes]) for at in (0, lanes, 2 * lanes))
    values = graph("Add", heights, graph("Mul", slopes, graph("Sub", columns, start)))
    feature, curve = np.nonzero(np.arange(basis.rank) < basis.layout[:, N_INPUTS, None])
    wanted = (curve * n_members + np.arange(n_members)[:, None]) * n_features + feature
    inputs = graph("Gather", graph("Flatten", values, axis=2), wanted)
    return graph("Transpose", inputs, perm=[0, 2, 1])


def _scores(graph: Graph, stack: Stack, squash: str, features: str) -> str:
    """double (members, rows, classes)."""
    basis = stack.basis
    values = _terms(graph, basis, features) if stack.curves is None else _curves(graph, basis, stack.curves, features)
    for at, layer in enumerate(stack.layers):
        products = graph("MatMul", graph(squash, values) if at else values, graph("Cast", layer.coefs, to=FLOAT))
        values = graph("Add", products, layer.intercepts[:, None].astype(np.float32))
    return graph("Cast", values, to=DOUBLE)


def _votes(graph: Graph, scores: str, n_classes: int) -> str:
    chosen = graph("Cast", graph("Equal", graph("ArgMax", scores, axis=2), np.arange(n_classes)), to=DOUBLE)
    outputs = graph("Div", 1.0, graph("Add", graph("Exp", graph("Neg", graph("Clip", scores, -60.0, 60.0))), 1.0))
    shares = graph("Div", outputs, graph("ReduceSum", outputs, [2]))
    votes = graph("Add", graph("Mul", chosen, 1 - TIE_BREAK), graph("Mul", shares, TIE_BREAK))
    return graph("ReduceMean", votes, axes=[0], keepdims=0)


def _later_shares(graph: Graph, later: Later, features: str) -> str:
    sides = []
    for at, start, end, horizon in later.periods:
        time = graph("Cast", _column(graph, features, at), to=DOUBLE)
        sides += [graph("Div", graph("Sub", *pair), horizon) for pair in ((time, end), (start, time))]
    part = graph("Clip", graph("Max", *sides), 0.0, 1.0)
    return graph("Mul", part, part)


def _probabilities(graph: Graph, bag: Bag, features: str) -> str:
    if bag.bounds is not None:
        features = graph("Min", graph("Max", features, bag.bounds[0]), bag.bounds[1])
    scores = [_scores(graph, stack, "Sigmoid" if bag.sigmoid_units else "Relu", features) for stack in bag.stacks]
    mixed = shares = ""
    if bag.head.mixes:
        means = (graph("ReduceMean", own, axes=[0], keepdims=0) for own in scores)
        mixed = graph("Sum", *(graph("Mul", mean, stack.weight) for mean, stack in zip(means, bag.stacks, strict=True)))
    if bag.head.counts_votes:
        shares = _votes(graph, scores[0], len(bag.head.offset))
    return bag.head.to_graph(graph, mixed, shares)
