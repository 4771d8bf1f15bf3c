"""An encoder as JSON values and arrays, and back."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from lazybag.encoding.column_types import STORED
from lazybag.encoding.combinations import Combinations
from lazybag.encoding.encoder import Encoder
from lazybag.encoding.number import Number
from lazybag.encoding.scaling import Feature
from lazybag.encoding.sparse import Sparse
from lazybag.utils.checks import require


def describe_encoder(encoder: Encoder, tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    """Its arrays are added to `tensors`."""
    columns = [column.describe() for column in encoder.columns]
    for at, column in enumerate(columns):
        if np.ndarray in map(type, column.values()):
            arrays = [name for name, value in column.items() if type(value) is np.ndarray]
            tensors |= {f"column{at}.{name}": column.pop(name) for name in arrays}
    if encoder.combinations is not None:
        tensors |= {f"combinations.{name}": array for name, array in encoder.combinations._asdict().items()}
    return {
        "columns": columns,
        "cells": encoder.features,
        "scaling": encoder.scaling,
        "named": encoder.named,
        "separator": encoder.separator,
    }


def rebuild_encoder(described: dict[str, Any], tensors: dict[str, np.ndarray]) -> Encoder:
    """Raises if the values do not hang together. It takes those of every format version."""
    require(all(column["type"] in STORED for column in described["columns"]), "column types")
    arrays: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, array in tensors.items():
        owner, _, field = name.partition(".")
        arrays[owner][field] = array
    columns = tuple(
        STORED[column["type"]](**column | arrays.get(f"column{at}", {}))
        for at, column in enumerate(described["columns"])
    )
    features = tuple(Feature(*feature) for feature in described["cells"])
    require(described["scaling"] in ("robust", "range"), "scalings")
    for column in columns:
        column.check()
    require(all(before.column <= after.column for before, after in pairwise(features)), "features")
    for feature in features:
        require(type(feature.column) is int and 0 <= feature.column < len(columns), "features")
        part = columns[feature.column].parts.get(feature.part)
        require(part and feature.levels == part.levels, "features")
    constants = [value for feature in features for value in feature[3:]]
    require(set(map(type, constants)) <= {float} and np.isfinite(constants).all(), "features")
    combinations = Combinations(**arrays["combinations"]) if arrays["combinations"] else None
    encoder = Encoder(
        columns, features, described["scaling"], described["named"], described.get("separator"), combinations
    )
    require(bool(combinations) == bool(encoder.combined) and set(encoder.combined) <= set(encoder.used), "combinations")
    if combinations is not None:
        combinations.check([column.n_scores for column in encoder.combined.values()])
    require(not any(isinstance(column, Sparse) for column in columns[:-1]), "sparse columns")
    require(encoder.sparse is None or {*encoder.sparse.names} >= {own.name for own in columns[:-1]}, "sparse columns")
    real = len(encoder.own_columns)
    valued = {feature.column for feature in features if feature.part == "value"}
    numbers = {at for at in valued if at < real and isinstance(columns[at], Number)}
    for at, own in encoder.differences.items():
        require(at >= real and at in valued and {own.first, own.second} <= numbers, "differences")
    return encoder
