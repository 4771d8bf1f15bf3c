"""The part of a graph that turns raw columns into features. Each type of column adds its own nodes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lazybag.encoding.encoder import Encoder
from lazybag.encoding.lookup import SCORE, pick_score
from lazybag.encoding.scaling import FAR, KNEE, constants
from lazybag.export.onnx_graph import DOUBLE, FLOAT, INT64, STRING, Graph, helper

SPARSE = {"indices": INT64, "values": DOUBLE}  # the inputs for a packed table
Inputs = Mapping[int, Iterable[str]]


def _inputs(encoder: Encoder) -> dict[int, dict[str, type]]:
    """The names and types of each used column's inputs. A column's own name is never taken by another's input."""
    names, inputs = Graph({column.name for column in encoder.columns}), {}
    for at in encoder.needed:
        name, wanted = encoder.columns[at].name, encoder.columns[at].inputs
        inputs[at] = {names.name(name + suffix) if suffix else name: kind for suffix, kind in wanted.items()}
    return inputs


def _sparse_inputs(graph: Graph, encoder: Encoder, first: int) -> dict[int, list[str]]:
    """A column that stands alone is picked from among the row's cells."""
    inputs = {len(encoder.columns) - 1: list(SPARSE)}
    for at in encoder.used[:-1]:
        wanted = graph("Equal", "indices", np.int64(int(encoder.columns[at].name[1:]) - first))
        inputs[at] = [graph("ReduceSum", graph("Where", wanted, "values", 0.0), [1])]
    return inputs


def declare_inputs(encoder: Encoder) -> list[Any]:
    if encoder.sparse is not None:
        return [helper.make_tensor_value_info(name, kind, ["rows", "cells"]) for name, kind in SPARSE.items()]
    text, number = (helper.make_tensor_type_proto(kind, ["rows", 1]) for kind in (STRING, DOUBLE))
    return [
        helper.make_value_info(name, text if kind is str else number)
        for own in _inputs(encoder).values()
        for name, kind in own.items()
    ]


def _shares(graph: Graph, encoder: Encoder, inputs: Inputs) -> dict[int, str]:
    """The scores of each combined column's levels."""
    if encoder.combinations is None:
        return {}
    levels = [graph("Cast", graph.once(own.levels_node, *inputs[at]), to=INT64) for at, own in encoder.combined.items()]
    return dict(zip(encoder.combined, encoder.combinations.nodes(graph, levels), strict=True))


def values(graph: Graph, encoder: Encoder) -> str:
    """double (rows, features), not yet scaled."""
    inputs: Inputs = (
        _inputs(encoder) if encoder.sparse is None else _sparse_inputs(graph, encoder, encoder.sparse.first)
    )
    for at, own in encoder.differences.items():
        first, second = (next(iter(inputs[column])) for column in (own.first, own.second))
        inputs = {**inputs, at: [graph("Sub", first, second)]}
    shares = _shares(graph, encoder, inputs)
    parts = (
        pick_score(graph, shares[at], part)
        if part.startswith(f"{SCORE} of levels")
        else encoder.columns[at].node(graph, list(inputs[at]), part)
        for at, part, *_ in encoder.features
    )
    return graph("Concat", *parts, axis=1)


def features(graph: Graph, encoder: Encoder, values: str) -> str:
    centre, factor, fill = constants(encoder.features)
    scaled = graph("Clip", graph("Mul", graph("Sub", values, centre), factor), -FAR, FAR)
    if (chosen := np.array([feature.is_squashed(encoder.scaling) for feature in encoder.features])).any():
        logged = graph("Log", graph("Add", graph("Div", graph("Abs", scaled), KNEE), 1.0))
        scaled = graph("Where", chosen, graph("Mul", graph("Sign", scaled), graph("Mul", logged, KNEE)), scaled)
    return graph("Cast", graph("Where", graph("IsNaN", values), fill, scaled), to=FLOAT)
