"""Whether a model from a file hangs together. Kernels check no bounds, so this must."""

from itertools import pairwise
from math import isfinite, prod
from typing import Any

import numpy as np

from lazybag.encoding.basis import KNOTS, MAX_RANK
from lazybag.encoding.encoder import Encoder
from lazybag.model.bag import Architecture, Model, Team
from lazybag.model.packing import Packing
from lazybag.model.settings import Settings
from lazybag.tables.dates import CYCLES
from lazybag.tables.schema import FILE_STYLE, Column
from lazybag.utils.limits import MAX_CLASSES, MAX_WEIGHTS, MAX_WIDTH

NUMBER = (int, float)
MEASURES = dict.fromkeys(
    ["rows", "effective_rows", "accuracy", "log_loss", "baseline_accuracy", "baseline_log_loss"], NUMBER
) | {"confusion": [[NUMBER]], "calibration": [[NUMBER]]}
SUMMARY = {
    "rows": int,
    "class_counts": [int],
    "class_shares": [NUMBER],
    "fingerprint": int,
    "weighted": bool,
    "oob": MEASURES,
    "giveaways": [str],
    "backpropagated": NUMBER,
    "curve": {"unit": str, "measure": str, "points": [[NUMBER]]},
    "architectures": [Architecture.__annotations__],
}
DISTILLED = {"rows": int, "agreement": NUMBER, "difference": NUMBER}


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} are not valid")


def check_model(model: Model) -> None:
    bag, n_classes = model.bag, len(model.classes)
    require(model.classes.ndim == 1 and 2 <= n_classes <= MAX_CLASSES, "classes")
    require(all(isinstance(label, str | int | float) for label in model.classes.tolist()), "classes")
    _check_encoder(model.encoder)
    require(
        bag.recipe in ("default", "paper") and 1 <= len(bag.teams) <= (1 if bag.recipe == "paper" else 100), "teams"
    )
    require(bag.recalibrated is False or bag.recalibrated is True and bag.recipe == "paper", "calibrations")
    require(bag.offset.shape == (n_classes,) and bag.offset.dtype == float and np.isfinite(bag.offset).all(), "offsets")
    require(sum(_check_team(team, n_classes) for team in bag.teams) <= 2 * MAX_WEIGHTS, "sizes")
    require(_fits(model.summary, SUMMARY) and len(model.summary["class_shares"]) == n_classes, "summaries")
    require(_fits(model.summary.get("target", {"name": "", "position": 0}), {"name": str, "position": int}), "targets")
    distilled = model.summary.get("distilled", dict.fromkeys(DISTILLED, 0))
    require(_fits(distilled, DISTILLED), "summaries")
    Settings.from_json(model.settings)


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_fits(value.get(name), inner) for name, inner in shape.items())
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    return isinstance(value, shape) and (isinstance(value, str) or isfinite(value))


def _check_encoder(encoder: Encoder) -> None:
    require(encoder.scaling in ("robust", "range"), "scalings")
    for column in encoder.columns:
        _check_column(column)
    require(all(before.column <= after.column for before, after in pairwise(encoder.cells)), "cells")
    for cell in encoder.cells:
        require(_fits(cell.column, int) and 0 <= cell.column < len(encoder.columns), "cells")
        column = encoder.columns[cell.column]
        parts = {"category": ["code"], "number": ["value", "gap"], "date": ["value", "gap", *CYCLES]}[column.type]
        levels = {"code": column.n_categories, "weekday": 7}.get(cell.part, 0)
        require(cell.part in parts and cell.levels == levels and _fits(list(cell[3:]), [float]), "cells")


def _check_column(column: Column) -> None:
    require(_fits(vars(column), {"name": str, "gaps": int, "note": str}), "columns")
    require(column.type in ("number", "category", "date", "ignored"), "column types")
    require(column.style in ("", *FILE_STYLE.get(column.type, ())), "column styles")
    require(all(type(code) is int and 0 <= code < len(column.codes) for code in column.codes.values()), "categories")


def _check_team(team: Team, n_classes: int) -> int:
    """Return how many weights the team has once it is packed."""
    knots, levels = team.basis.knots, team.basis.levels
    require(knots.dtype == np.float32 and knots.ndim == 2 and len(knots) == len(levels), "knots")
    require(knots.shape[1] and knots.shape[1] % KNOTS == 0 and (knots > -np.inf).all(), "knots")
    require(
        ((knots[:, 1:] > knots[:, :-1]) | (knots[:, 1:] == np.inf)).all() and (knots[:, -1] == np.inf).all(), "knots"
    )
    require((np.isfinite(knots).sum(axis=1) != 1).all() and np.isinf(knots[levels > 0]).all(), "knots")
    depth = len(team.layers) - 1
    require(1 <= depth <= 8 and isfinite(team.weight) and team.n_members and 1 <= team.width <= MAX_WIDTH, "layers")
    sizes = [team.basis.n_inputs, *[team.width] * depth, n_classes]
    for layer, n_inputs, n_outputs in zip(team.layers, sizes, sizes[1:], strict=False):
        require(layer.coefs.shape == (team.n_members, n_inputs, n_outputs), "layers")
        require(layer.intercepts.shape == (team.n_members, n_outputs), "layers")
        require(all(map(_are_weights, layer)), "weights")
    if team.curves is not None:
        require(team.curves.shape == (team.n_members, team.basis.n_features, team.basis.rank), "curves")
        require(1 <= team.basis.rank <= MAX_RANK and _are_weights(team.curves), "curves")
        binned, zero = np.nonzero(knots == 0)  # the kernels skip a number that is zero, so its curves must be too
        require(len(binned) == np.count_nonzero(np.isfinite(knots[:, 0])), "knots")
        require(not team.curves[:, team.basis.edges[binned] + 1 + zero].any(), "curves")
    return team.n_members * prod(Packing.of(team).shape)


def _are_weights(array: np.ndarray) -> bool:
    return array.dtype in (np.float16, np.float32) and bool(np.isfinite(array).all())
