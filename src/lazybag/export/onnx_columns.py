"""The part of a graph that turns raw columns into features."""

from typing import Any
from unicodedata import normalize

import numpy as np

from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import FAR, KNEE, constants
from lazybag.export.onnx_graph import DOUBLE, FLOAT, Graph, TensorProto, helper
from lazybag.tables.dates import CYCLES, DAY
from lazybag.tables.schema import RARE, Column
from lazybag.tables.words import GAP_WORDS, tidy


def declare_inputs(encoder: Encoder) -> list[Any]:
    columns = [encoder.columns[at] for at in encoder.used]
    return [
        helper.make_tensor_value_info(
            column.name, TensorProto.STRING if column.type == "category" else DOUBLE, ["rows", 1]
        )
        for column in columns
    ]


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


def features(graph: Graph, encoder: Encoder) -> str:
    values = graph(
        "Concat", *(_part(graph, encoder.columns[feature.column], feature.part) for feature in encoder.features), axis=1
    )
    centre, factor, fill = constants(encoder.features)
    scaled = graph("Clip", graph("Mul", graph("Sub", values, centre), factor), -FAR, FAR)
    logged = graph("Log", graph("Add", graph("Div", graph("Abs", scaled), KNEE), 1.0))
    squashed = graph("Mul", graph("Sign", scaled), graph("Mul", logged, KNEE))
    scaled = graph(
        "Where", np.array([feature.is_squashed(encoder.scaling) for feature in encoder.features]), squashed, scaled
    )
    return graph("Cast", graph("Where", graph("IsNaN", values), fill, scaled), to=FLOAT)
