"""Which features the answer must rise or fall with."""

import numpy as np

from lazybag.encoding.encoder import Encoder
from lazybag.model.amounts import Amount
from lazybag.model.choice import Choice
from lazybag.model.settings import Settings
from lazybag.tables.infer import find_column


def feature_signs(
    encoder: Encoder, settings: Settings, decision: Choice | Amount, time: int | None
) -> np.ndarray | None:
    """int8 (features,): 1 where the second class's probability must never fall, -1 where never rise, and else 0.

    `time` is the feature that orders the rows.
    """
    if not settings.monotonic:
        return None
    signs, turn = np.zeros(len(encoder.features), np.int8), 1
    if isinstance(decision, Choice):
        if decision.positive is None:
            raise ValueError(
                "monotonic needs two classes, or a regression. Leave it out, or merge the classes into two."
            )
        if settings.positive is None:
            raise ValueError(
                "A constraint needs the class whose probability rises or falls. Name it with positive or --positive."
            )
        turn = 2 * decision.positive - 1
    values = {feature.column: at for at, feature in enumerate(encoder.features) if feature.part == "value"}
    for wanted, sign in settings.monotonic.items():
        column = find_column(wanted, encoder.input_names)
        name, kind = encoder.columns[column].name, encoder.columns[column].type
        if kind not in ("number", "ignored") or values.get(column, -1) == time:
            cause = "orders the rows in time" if kind == "number" else f"is of the type {kind}"
            raise ValueError(f"monotonic is for plain numbers, but column {name!r} {cause}. Leave it out of monotonic.")
        if column in values:  # an ignored column moves nothing
            if signs[values[column]] == -sign * turn:
                raise ValueError(f"monotonic has column {name!r} both rising and falling. Give it once.")
            signs[values[column]] = sign * turn
    return signs if signs.any() else None
