"""Keys that copies hide. A column that numbers the rows repeats along with them, and would then leak their order."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lazybag.encoding.column import ColumnEncoder
from lazybag.encoding.encoder import Encoder
from lazybag.tables.frames import Table
from lazybag.tables.infer import IDENTIFIES, Inspector


def find_keys(table: Table, encoder: Encoder, groups: np.ndarray, spared: Collection[int]) -> list[int]:
    """The columns that would be ignored as identifiers if the table had one row of each set of copies."""
    inspector = Inspector(table.take(np.sort(np.unique(groups, return_index=True)[1])), 0)
    return [at for at in encoder.used if at not in spared and encoder.columns[at].identifies(inspector, at)]


def without(keys: list[int], encoder: Encoder, features: np.ndarray) -> tuple[Encoder, np.ndarray]:
    columns = tuple(
        ColumnEncoder(own.name, "ignored", gaps=own.gaps, note=IDENTIFIES) if at in keys else own
        for at, own in enumerate(encoder.columns)
    )
    kept = [at for at, own in enumerate(encoder.features) if own.column not in keys]
    encoder = replace(encoder, columns=columns, features=tuple(encoder.features[at] for at in kept))
    return encoder, features.take(kept, axis=1)
