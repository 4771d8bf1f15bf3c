"""How the answer moves with a column: its partial dependence, in the column's own units."""

from typing import Any

import numpy as np

from lazybag.encoding.scaling import sample_rows
from lazybag.inference.predictor import predictor_for
from lazybag.model.amounts import Amount
from lazybag.model.bag import Model
from lazybag.model.profile import column_slices, is_filled, profiled, spelt, unscaled

COLUMNS, LEVELS, ROWS = 6, 8, 150
PLACES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])  # among a number's values


def describe_effects(model: Model, features: np.ndarray, names: list[str]) -> list[dict[str, Any]]:
    """For the first of these columns, the mean answer over some rows when all are given the same value.

    Of several classes, the one that the column moves most is shown.
    """
    encoder, found = model.encoder, []
    rows, slices = features[sample_rows(len(features), ROWS)], column_slices(encoder)
    predictor = predictor_for(model, len(rows) * COLUMNS * LEVELS)
    places = {encoder.columns[encoder.features[at].column].name: at for at in reversed(profiled(encoder))}
    texts = {column.name for column in encoder.columns if column.type in ("text", "sparse")}  # no usual values
    for name in [name for name in names if name in places and name not in texts][:COLUMNS]:
        at, donors = places[name], _donors(model, features[sample_rows(len(features))], places[name])
        if len(donors) > 1:
            column = encoder.features[at].column
            # A date's cycles stay as they are, or each date would show its weekday.
            own = [
                place
                for place in range(at, slices[column].stop)
                if place == at or encoder.features[place].part == "gap" or place in encoder.scored
            ]
            changed = np.repeat(rows[None], len(donors), axis=0)
            changed[:, :, own] = np.array(list(donors.values()))[:, None, own]
            means = (
                predictor.from_features(changed.reshape(-1, rows.shape[1]), 1)
                .reshape(len(donors), len(rows), -1)
                .mean(axis=1)
            )
            found.append({"name": name, **_points(model, list(donors), means)})
    return found


def _points(model: Model, values: list[str], means: np.ndarray) -> dict[str, Any]:
    decision, label = model.decision, None
    if isinstance(decision, Amount):
        answers = decision.decide(means)
    else:
        shown = int(np.ptp(means, axis=0).argmax()) if decision.positive is None else decision.positive
        answers, label = means[:, shown], model.classes.tolist()[shown]
    return {
        "label": label,
        "points": [{"value": value, "answer": answer} for value, answer in zip(values, answers.tolist(), strict=True)],
    }


def _donors(model: Model, features: np.ndarray, at: int) -> dict[str, np.ndarray]:
    """Some of a column's values, each spelt out, with a row that has it."""
    encoder, values = model.encoder, features[:, at]
    feature = encoder.features[at]
    column = encoder.columns[feature.column]
    if feature.levels:
        codes, counts = np.unique(values.astype(int), return_counts=True)
        names = {code: spelling or "empty" for spelling, code in reversed(column.codes.items())}
        return {
            names.get(codes[own], "rare"): _typical(features[values == codes[own]])
            for own in np.argsort(-counts, kind="stable")[:LEVELS]
        }
    filled = is_filled(encoder, features, at)
    order = np.flatnonzero(filled)[np.argsort(values[filled])]
    rows = order[(PLACES * len(order)).astype(int)] if len(order) else order
    if len(rows) and values[rows[0]] == values[rows[-1]]:  # nearly all are one value
        rows = order[[0, len(order) // 2, -1]]
    spellings = [spelt(value, column.type) for value in unscaled(feature, encoder.scaling, values[rows]).tolist()]
    return dict(zip(spellings, features[rows], strict=True)) | (
        {} if filled.all() else {"empty": features[filled.argmin()]}
    )


def _typical(features: np.ndarray) -> np.ndarray:
    """A level's scores vary with the levels that it is paired with."""
    return np.sort(features, axis=0)[len(features) // 2]
