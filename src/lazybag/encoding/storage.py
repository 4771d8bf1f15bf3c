"""An encoder as JSON values, and back."""

from itertools import pairwise
from typing import Any

from lazybag.encoding.column_types import TYPES
from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import Feature
from lazybag.utils.checks import fits, require


def describe_encoder(encoder: Encoder) -> dict[str, Any]:
    return {
        "columns": [column.describe() for column in encoder.columns],
        "cells": encoder.features,
        "scaling": encoder.scaling,
        "named": encoder.named,
        "separator": encoder.separator,
    }


def rebuild_encoder(described: dict[str, Any]) -> Encoder:
    """Raises if the values do not hang together. It takes those of every format version."""
    require(all(column["type"] in TYPES for column in described["columns"]), "column types")
    columns = tuple(TYPES[column["type"]](**{"legacy": True} | column) for column in described["columns"])
    features = tuple(Feature(*feature) for feature in described["cells"])
    require(described["scaling"] in ("robust", "range"), "scalings")
    for column in columns:
        column.check()
    require(all(before.column <= after.column for before, after in pairwise(features)), "features")
    for feature in features:
        require(fits(feature.column, int) and 0 <= feature.column < len(columns), "features")
        part = columns[feature.column].parts.get(feature.part)
        require(part and feature.levels == part.levels and fits(list(feature[3:]), [float]), "features")
    return Encoder(columns, features, described["scaling"], described["named"], described.get("separator"))
