"""One ONNX graph from raw columns to labels and probabilities. It mirrors the encoder and the model."""

import json
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("Exporting needs the onnx package. Install it with: pip install onnx") from error

from lazybag import __version__
from lazybag.encoding.basis import FIRST, LEVELS, N_INPUTS, N_KNOTS, Basis
from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import FAR, KNEE, constants
from lazybag.model.bag import TIE_BREAK, Bag, Model, Team
from lazybag.model.packing import curve_pieces
from lazybag.tables.dates import CYCLES, DAY
from lazybag.tables.schema import RARE, Column
from lazybag.tables.words import GAP_WORDS, tidy
from lazybag.utils.atomic import replacing
from lazybag.utils.limits import check_limit

OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8
FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64


class Graph:
    """Collects nodes. ``graph("Add", a, b)`` names the result; an operand that is no name becomes a constant."""

    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[Any, Any] = {}
        self._taken = taken

    def name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def __call__(self, operator: str, *operands: Any, result: str = "", **attributes: Any) -> str:
        result = self.name(result or f"{operator}/{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, list(map(self._operand, operands)), [result], **attributes))
        return result

    def _operand(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, self.name(f"constant/{len(self.constants)}"))
        return str(self.constants[key].name)


def save_onnx(model: Model, path: str | Path) -> None:
    encoder = model.encoder
    columns = [encoder.columns[at] for at in encoder.used]
    if not columns or not all(column.name for column in columns):
        raise ValueError("An ONNX graph needs at least one column, and a name for each. Fit again with named columns.")
    n_bytes = sum(team.n_weights * team.layers[0].coefs.itemsize for team in model.bag.teams)
    n_bytes += sum(12 * team.curves.size for team in model.bag.teams if team.curves is not None)  # as pieces
    check_limit("bytes of weights", n_bytes, 2 * 10**9, "One ONNX file cannot hold more.")
    graph = Graph({column.name for column in columns})
    proba = _probabilities(graph, model.bag, _cells(graph, encoder))
    classes = np.array(model.classes.tolist())
    classes = classes.astype(object) if classes.dtype.kind == "U" else classes
    labels = graph("Gather", classes, graph("ArgMax", proba, axis=1, keepdims=0), result="label")
    inputs = [
        helper.make_tensor_value_info(
            column.name, TensorProto.STRING if column.type == "category" else DOUBLE, ["rows", 1]
        )
        for column in columns
    ]
    outputs = [
        helper.make_tensor_value_info(labels, helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"]),
        helper.make_tensor_value_info(
            graph("Cast", proba, to=FLOAT, result="probabilities"), FLOAT, ["rows", len(classes)]
        ),
    ]
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "lazybag", inputs, outputs, list(graph.constants.values())),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="lazybag",
        producer_version=__version__,
    )
    helper.set_model_props(exported, {"classes": json.dumps(classes.tolist())})
    with replacing(path) as file:
        file.write(exported.SerializeToString())


def _codes(graph: Graph, column: Column) -> str:
    """Each spelling seen in training, and its plainest variations."""
    words = {*column.codes, *map(tidy, column.codes), *GAP_WORDS}
    words |= {normalize("NFD", word) for word in words}
    spellings = sorted({form for word in words for form in (word, word.lower(), word.upper(), word.capitalize())})
    codes = graph(
        "LabelEncoder",
        column.name,
        domain="ai.onnx.ml",
        keys_strings=spellings,
        values_int64s=list(map(column.code, spellings)),
        default_int64=RARE,
    )
    return graph("Cast", codes, to=DOUBLE)


def _part(graph: Graph, column: Column, part: str) -> str:
    if part == "value":
        return column.name
    if part == "code":
        return _codes(graph, column)
    if part == "gap":
        return graph("Cast", graph("IsNaN", column.name), to=DOUBLE)
    shift, period = CYCLES[part]
    signed = graph("Mod", graph("Add", column.name, shift), period, fmod=1)
    days = graph("Div", graph("Mod", graph("Add", signed, period), period, fmod=1), DAY)
    return days if part == "time" else graph("Sub", days, graph("Mod", days, 1.0, fmod=1))


def _cells(graph: Graph, encoder: Encoder) -> str:
    values = graph("Concat", *(_part(graph, encoder.columns[cell.column], cell.part) for cell in encoder.cells), axis=1)
    centre, factor, fill = constants(encoder.cells)
    scaled = graph("Clip", graph("Mul", graph("Sub", values, centre), factor), -FAR, FAR)
    logged = graph("Log", graph("Add", graph("Div", graph("Abs", scaled), KNEE), 1.0))
    squashed = graph("Mul", graph("Sign", scaled), graph("Mul", logged, KNEE))
    scaled = graph("Where", np.array([cell.is_squashed(encoder.scaling) for cell in encoder.cells]), squashed, scaled)
    return graph("Cast", graph("Where", graph("IsNaN", values), fill, scaled), to=FLOAT)


def _features(graph: Graph, basis: Basis, cells: str) -> str:
    cell, peak, rise, fall, height = basis.tents
    if not height.any():
        return cells
    values = graph("Gather", cells, cell, axis=1)
    offset = graph("Sub", values, peak)
    slope = graph("Min", graph("Mul", offset, rise), graph("Mul", offset, -fall))
    return graph("Add", graph("Relu", graph("Add", slope, height)), graph("Mul", values, 1 - height))


def _knots_passed(graph: Graph, knots: np.ndarray, columns: str) -> str:
    """int64 (cells, rows): how many of its cell's knots each value has reached, by a binary search."""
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
    """(a piece's numbers, cells, rows): the one of `curve_pieces` that each value in (cells, rows) is on."""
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


def _curves(graph: Graph, basis: Basis, curves: np.ndarray, cells: str) -> str:
    """(members, rows, inputs). Until the end, rows are the last axis, along which runtimes are fastest."""
    n_members, n_cells, lanes = len(curves), len(basis.levels), curves[:, 0].size
    columns = graph("Transpose", cells)
    pieces = _pieces(graph, basis, curves, columns)
    heights, slopes, start = (graph("Slice", pieces, [at], [at + lanes]) for at in (0, lanes, 2 * lanes))
    values = graph("Add", heights, graph("Mul", slopes, graph("Sub", columns, start)))
    cell, curve = np.nonzero(np.arange(basis.rank) < basis.layout[:, N_INPUTS, None])
    wanted = (curve * n_members + np.arange(n_members)[:, None]) * n_cells + cell
    inputs = graph("Gather", graph("Flatten", values, axis=2), wanted)
    return graph("Transpose", inputs, perm=[0, 2, 1])


def _scores(graph: Graph, team: Team, squash: str, cells: str) -> str:
    """double (members, rows, classes)."""
    basis = team.basis
    values = _features(graph, basis, cells) if team.curves is None else _curves(graph, basis, team.curves, cells)
    for at, layer in enumerate(team.layers):
        products = graph("MatMul", graph(squash, values) if at else values, graph("Cast", layer.coefs, to=FLOAT))
        values = graph("Add", products, layer.intercepts[:, None].astype(np.float32))
    return graph("Cast", values, to=DOUBLE)


def _votes(graph: Graph, scores: str, n_classes: int) -> str:
    chosen = graph("Cast", graph("Equal", graph("ArgMax", scores, axis=2), np.arange(n_classes)), to=DOUBLE)
    outputs = graph("Div", 1.0, graph("Add", graph("Exp", graph("Neg", graph("Clip", scores, -60.0, 60.0))), 1.0))
    shares = graph("Div", outputs, graph("ReduceSum", outputs, [2]))
    votes = graph("Add", graph("Mul", chosen, 1 - TIE_BREAK), graph("Mul", shares, TIE_BREAK))
    return graph("ReduceMean", votes, axes=[0], keepdims=0)


def _probabilities(graph: Graph, bag: Bag, cells: str) -> str:
    paper, n_classes = bag.recipe == "paper", len(bag.offset)
    scores = [_scores(graph, team, "Sigmoid" if paper else "Relu", cells) for team in bag.teams]
    if paper and not bag.recalibrated:
        return _votes(graph, scores[0], n_classes)
    total: Any = bag.offset
    for team, own in zip(bag.teams, scores, strict=True):
        total = graph("Add", total, graph("Mul", graph("ReduceMean", own, axes=[0], keepdims=0), team.weight))
    if bag.recalibrated:
        won = graph("Equal", graph("ArgMax", _votes(graph, scores[0], n_classes), axis=1), np.arange(n_classes))
        total = graph("Where", won, graph("Add", graph("ReduceMax", total, axes=[1]), TIE_BREAK), total)
    return graph("Softmax", total, axis=1)
