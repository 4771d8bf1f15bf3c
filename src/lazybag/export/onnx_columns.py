"""The part of a graph that turns raw columns into features. Each type of column adds its own nodes."""

from typing import Any

import numpy as np

from lazybag.encoding.encoder import Encoder
from lazybag.encoding.lookup import SCORE, pick_score
from lazybag.encoding.scaling import FAR, KNEE, constants
from lazybag.export.onnx_graph import DOUBLE, FLOAT, INT64, Graph, TensorProto, helper


def _inputs(encoder: Encoder) -> dict[int, dict[str, type]]:
    """The names and types of each used column's inputs. A column's own name is never taken by another's input."""
    names, inputs = Graph({column.name for column in encoder.columns}), {}
    for at in encoder.used:
        name, wanted = encoder.columns[at].name, encoder.columns[at].inputs
        inputs[at] = {names.name(name + suffix) if suffix else name: kind for suffix, kind in wanted.items()}
    return inputs


def declare_inputs(encoder: Encoder) -> list[Any]:
    return [
        helper.make_tensor_value_info(name, TensorProto.STRING if kind is str else DOUBLE, ["rows", 1])
        for own in _inputs(encoder).values()
        for name, kind in own.items()
    ]


def _shares(graph: Graph, encoder: Encoder, inputs: dict[int, dict[str, type]]) -> dict[int, str]:
    """The scores of each combined column's levels."""
    if encoder.combinations is None:
        return {}
    levels = [graph("Cast", graph.once(own.levels_node, *inputs[at]), to=INT64) for at, own in encoder.combined.items()]
    return dict(zip(encoder.combined, encoder.combinations.nodes(graph, levels), strict=True))


def features(graph: Graph, encoder: Encoder) -> str:
    inputs = _inputs(encoder)
    shares = _shares(graph, encoder, inputs)
    parts = (
        pick_score(graph, shares[at], part)
        if part.startswith(f"{SCORE} of levels")
        else encoder.columns[at].node(graph, list(inputs[at]), part)
        for at, part, *_ in encoder.features
    )
    values = graph("Concat", *parts, axis=1)
    centre, factor, fill = constants(encoder.features)
    scaled = graph("Clip", graph("Mul", graph("Sub", values, centre), factor), -FAR, FAR)
    logged = graph("Log", graph("Add", graph("Div", graph("Abs", scaled), KNEE), 1.0))
    squashed = graph("Mul", graph("Sign", scaled), graph("Mul", logged, KNEE))
    scaled = graph(
        "Where", np.array([feature.is_squashed(encoder.scaling) for feature in encoder.features]), squashed, scaled
    )
    return graph("Cast", graph("Where", graph("IsNaN", values), fill, scaled), to=FLOAT)
