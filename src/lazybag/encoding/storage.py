"""An encoder as JSON values, and back."""

from dataclasses import fields
from itertools import pairwise
from typing import Any

from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import Feature
from lazybag.tables.dates import CYCLES
from lazybag.tables.schema import FILE_STYLE, Column
from lazybag.utils.checks import fits, require


def describe_encoder(encoder: Encoder) -> dict[str, Any]:
    return {
        "columns": [
            {field.name: getattr(column, field.name) for field in fields(Column)} for column in encoder.columns
        ],
        "cells": encoder.features,
        "scaling": encoder.scaling,
        "named": encoder.named,
    }


def rebuild_encoder(described: dict[str, Any]) -> Encoder:
    """Raises if the values do not hang together. It takes those of every format version."""
    columns = tuple(Column(**column) for column in described["columns"])
    features = tuple(Feature(*feature) for feature in described["cells"])
    encoder = Encoder(columns, features, described["scaling"], described["named"])
    _check_encoder(encoder)
    return encoder


def _check_encoder(encoder: Encoder) -> None:
    require(encoder.scaling in ("robust", "range"), "scalings")
    for column in encoder.columns:
        _check_column(column)
    require(all(before.column <= after.column for before, after in pairwise(encoder.features)), "cells")
    for feature in encoder.features:
        require(fits(feature.column, int) and 0 <= feature.column < len(encoder.columns), "cells")
        column = encoder.columns[feature.column]
        parts = {"category": ["code"], "number": ["value", "gap"], "date": ["value", "gap", *CYCLES]}[column.type]
        levels = {"code": column.n_categories, "weekday": 7}.get(feature.part, 0)
        require(feature.part in parts and feature.levels == levels and fits(list(feature[3:]), [float]), "cells")


def _check_column(column: Column) -> None:
    require(fits(vars(column), {"name": str, "gaps": int, "note": str}), "columns")
    require(column.type in ("number", "category", "date", "ignored"), "column types")
    require(column.style in ("", *FILE_STYLE.get(column.type, ())), "column styles")
    require(all(type(code) is int and 0 <= code < len(column.codes) for code in column.codes.values()), "categories")
