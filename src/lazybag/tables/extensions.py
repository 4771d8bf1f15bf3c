"""Arrow's extension types, which is how pandas stores periods and intervals in Parquet and Feather."""

import json
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import polars as pl

PERIOD_UNITS = {"Y-DEC": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}  # pandas' names, and NumPy's


def unwrapped(series: pl.Series, dtype: pl.BaseExtension) -> pl.Series:
    """A period as its start, and anything else as it is stored. pandas counts periods from 1970."""
    stored = series.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return stored
    unit = PERIOD_UNITS.get(json.loads(dtype.ext_metadata() or "{}").get("freq", ""))
    if unit is None:
        raise ValueError("A column holds periods of pandas. Turn them into dates first, with .dt.to_timestamp().")
    counts = stored.fill_null(np.iinfo(np.int64).min).to_numpy()  # which is NumPy's NaT
    return type(series)(counts.astype(f"datetime64[{unit}]").astype("datetime64[ms]"))
