"""Scores along the paths of `lazybag.inference.shapley`, for ReLU members.

A step changes one column, so the first layer's sums move by that column's part, and are not added up anew.

inputs  float32 (members or 1, starts + rows, inputs): the first layer's, for the paths' starts and then for the rows
edges   int64 (columns + 1,): where each column's inputs begin
orders  int64 (paths, columns): the column that each step takes. The paths take the starts in turn.
scores  float32 (members, outputs, rows * paths * columns + a quad or more)
parts   float32 (starts + 1, columns + 1, width): room for each column's part of the sums, and then for the sums
"""

from typing import Annotated

import numpy as np
from numba import float32, int64, uint64

from lazybag.kernels.compile import inline, kernel, reads, writes
from lazybag.kernels.objectives import ZERO
from lazybag.kernels.predict_scores import finish
from lazybag.kernels.products import WORD
from lazybag.kernels.vectors import at_least, load, store, zeros
from lazybag.model.packing import STRIP


@inline
def write_parts(inputs: np.ndarray, edges: np.ndarray, weights: np.ndarray, parts: np.ndarray) -> None:
    for unit in range(0, weights.shape[1], STRIP):
        sums = load(weights, len(inputs), unit, STRIP)
        for column in range(len(edges) - 1):
            part = zeros(STRIP)
            for at in range(edges[column], edges[column + 1]):
                if inputs[at]:
                    part += load(weights, at, unit, STRIP) * inputs[at]
            store(parts, column, unit, part)
            sums += part
        store(parts, len(edges) - 1, unit, sums)


@kernel
def score_paths(
    inputs: Annotated[np.ndarray, reads(float32, 3)],
    edges: Annotated[np.ndarray, reads(int64, 1)],
    orders: Annotated[np.ndarray, reads(int64, 2)],
    members: Annotated[np.ndarray, reads(float32, 3)],
    widths: Annotated[np.ndarray, reads(int64, 1)],
    scores: Annotated[np.ndarray, writes(float32, 3)],
    parts: Annotated[np.ndarray, writes(float32, 3)],
    hidden: Annotated[np.ndarray, writes(float32, 3)],
    marks: Annotated[np.ndarray, writes(uint64, 2)],
) -> None:
    n_starts, n_columns, own = len(parts) - 1, len(edges) - 1, parts[-1]
    for member in range(len(members)):
        weights, done = members[member], 0
        for row in range(inputs.shape[1]):
            write_parts(inputs[member % len(inputs), row], edges, weights, parts[min(row, n_starts)])
            for path in range(len(orders) if row >= n_starts else 0):
                start = parts[path % n_starts]
                for first in range(0, n_columns, WORD):
                    steps = orders[path, first : first + WORD]
                    for unit in range(0, weights.shape[1], STRIP):
                        sums = load(own, n_columns, unit, STRIP) if first else load(start, n_columns, unit, STRIP)
                        for step in range(len(steps)):
                            sums += load(own, steps[step], unit, STRIP) - load(start, steps[step], unit, STRIP)
                            store(hidden[0], step, unit, at_least(sums, ZERO))
                        store(own, n_columns, unit, sums)
                    finish(weights, inputs.shape[2], widths, False, done, len(steps), hidden, marks, scores[member])
                    done += len(steps)
