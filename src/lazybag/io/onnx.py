"""One ONNX graph from raw columns to labels and probabilities. It mirrors the encoder and the model."""

import json
from pathlib import Path
from typing import Any

import numpy as np

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("Exporting needs the onnx package. Install it with: pip install onnx") from error

from lazybag import __version__
from lazybag.encoding.columns import RARE, Column
from lazybag.encoding.dates import CYCLES, DAY
from lazybag.encoding.encoder import FAR, KNEE, Encoder
from lazybag.encoding.words import GAP_WORDS, tidy
from lazybag.io.atomic import replacing
from lazybag.limits import check_limit
from lazybag.model import TIE_BREAK, Bag, Model, Team

OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8
FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE


class Graph:
    """Collects nodes. ``graph("Add", a, b)`` names the result; an operand that is no name becomes a constant."""

    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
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
        self.constants.append(
            numpy_helper.from_array(np.asarray(operand), self.name(f"constant/{len(self.constants)}"))
        )
        return str(self.constants[-1].name)


def save_onnx(model: Model, path: str | Path) -> None:
    encoder = model.encoder
    columns = [encoder.columns[at] for at in encoder.used]
    if not columns or not all(column.name for column in columns):
        raise ValueError("An ONNX graph needs at least one column, and a name for each. Fit again with named columns.")
    n_bytes = sum(array.nbytes for team in model.bag.teams for layer in team.layers for array in layer)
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
        helper.make_graph(graph.nodes, "lazybag", inputs, outputs, graph.constants),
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
    centre, factor, fill = np.array([cell[3:] for cell in encoder.cells]).T
    scaled = graph("Clip", graph("Mul", graph("Sub", values, centre), factor), -FAR, FAR)
    logged = graph("Log", graph("Add", graph("Div", graph("Abs", scaled), KNEE), 1.0))
    squashed = graph("Mul", graph("Sign", scaled), graph("Mul", logged, KNEE))
    scaled = graph("Where", np.array(list(map(encoder.is_squashed, encoder.cells))), squashed, scaled)
    return graph("Cast", graph("Where", graph("IsNaN", values), fill, scaled), to=FLOAT)


def _scores(graph: Graph, team: Team, squash: str, cells: str) -> str:
    """double (members, rows, classes)."""
    cell, peak, rise, fall, height = team.basis.tents
    values = graph("Gather", cells, cell, axis=1)
    if height.any():
        offset = graph("Sub", values, peak)
        tents = graph("Add", graph("Min", graph("Mul", offset, rise), graph("Mul", offset, -fall)), height)
        values = graph("Add", graph("Relu", tents), graph("Mul", values, 1 - height))
    for at, layer in enumerate(team.layers):
        products = graph("MatMul", graph(squash, values) if at else values, graph("Cast", layer.coefs, to=FLOAT))
        values = graph("Add", products, layer.intercepts[:, None].astype(np.float32))
    return graph("Cast", values, to=DOUBLE)


def _probabilities(graph: Graph, bag: Bag, cells: str) -> str:
    if bag.recipe == "paper":
        scores = _scores(graph, bag.teams[0], "Sigmoid", cells)
        chosen = graph("Cast", graph("Equal", graph("ArgMax", scores, axis=2), np.arange(len(bag.offset))), to=DOUBLE)
        outputs = graph("Div", 1.0, graph("Add", graph("Exp", graph("Neg", graph("Clip", scores, -60.0, 60.0))), 1.0))
        shares = graph("Div", outputs, graph("ReduceSum", outputs, [2]))
        votes = graph("Add", graph("Mul", chosen, 1 - TIE_BREAK), graph("Mul", shares, TIE_BREAK))
        return graph("ReduceMean", votes, axes=[0], keepdims=0)
    total: Any = bag.offset
    for team in bag.teams:
        mean = graph("ReduceMean", _scores(graph, team, "Relu", cells), axes=[0], keepdims=0)
        total = graph("Add", total, graph("Mul", mean, team.weight))
    return graph("Softmax", total, axis=1)
