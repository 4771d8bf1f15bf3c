"""Generated tables, with interactions and noise, for sizes and shapes that the suite lacks."""

from string import ascii_lowercase
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

LEVELS = (3, 8, 20, 50, 200)
FEATURES = ("text", "large categories", "sparse", "dates", "copies", "regression")


def generate(
    n_rows: int, n_numbers: int = 40, n_texts: int = 10, n_classes: int = 2, seed: int = 0
) -> tuple[pl.DataFrame, np.ndarray]:
    """Half the columns, up to 20, bear on the label, through curves, steps and products. Seeds share the rule."""
    rule, rng = np.random.default_rng(12345), np.random.default_rng(seed)
    columns, effects = [], []
    for at in range(n_numbers):
        z = rng.standard_normal(n_rows)
        if at < min(n_numbers // 2 + 1, 15):
            effects.append([z, np.sin(2 * z), 2.0 * (z > 0.5) - 0.6, np.abs(z) - 0.8][at % 4].astype(np.float32))
        values = [z.round(4), np.exp(z).round(3), (10 * z + 40).round()][at % 3]
        columns.append(
            pl.Series(f"n{at}", np.where(rng.random(n_rows) < 0.02 * (at % 10 == 9), np.nan, values), nan_to_null=True)
        )
    for at in range(n_texts):
        levels = LEVELS[at % len(LEVELS)]
        codes = (levels * rng.random(n_rows) ** 2).astype(np.int32)
        if at < min(n_texts // 2, 5):
            effects.append(rule.standard_normal(levels).astype(np.float32)[codes])
        columns.append(pl.Series(f"t{at}", [f"level {code}" for code in range(levels)]).gather(codes))
    scores = rng.gumbel(size=(n_rows, n_classes)).astype(np.float32)
    for effect in effects:
        for term in (effect, effect * effects[rule.integers(len(effects))]):
            scores += np.outer(term, rule.normal(0, 2 / np.sqrt(len(effects)), n_classes).astype(np.float32))
    return pl.DataFrame(columns), scores.argmax(axis=1)


def with_feature(feature: str, n_rows: int, seed: int = 0) -> tuple[Any, np.ndarray]:
    """A table that needs one of the `FEATURES`. Its words and levels grow in number with its rows."""
    (X, y), rng = generate(n_rows, 6, 2, seed=seed), np.random.default_rng(seed)

    def tokens(per_row: int, n_tokens: int) -> np.ndarray:
        """A few are common and most are rare. Whether one is odd hints at the label."""
        hints = np.where(rng.random((n_rows, per_row)) < 0.3, y[:, None], rng.integers(2, size=(n_rows, per_row)))
        return 2 * (n_tokens / 2 * rng.random((n_rows, per_row)) ** 4).astype(int) + hints

    if feature == "text":
        words = np.array(["".join(own) for own in np.random.default_rng(0).choice(list(ascii_lowercase), (n_rows, 6))])
        return X.with_columns(review=pl.Series([" ".join(own) for own in words[tokens(20, n_rows)]])), y
    if feature == "large categories":
        codes = {f"code{at}": [f"c{code}" for code in own] for at, own in enumerate(tokens(4, n_rows // 2).T)}
        return X.hstack(pl.DataFrame(codes)), y
    if feature == "sparse":
        cells = np.repeat(np.arange(n_rows), 20), tokens(20, n_rows).ravel()
        return csr_matrix((np.ones(20 * n_rows), cells), (n_rows, n_rows)), y
    if feature == "dates":
        hours = np.sort(rng.integers(3 * 365 * 24, size=n_rows))
        times = np.datetime64("2020-01-01", "ms") + hours.astype("m8[h]")
        return X.with_columns(when=times), np.where(rng.random(n_rows) < 0.3 * np.sin(hours / 2000) ** 2, 1, y)
    if feature == "copies":
        rows = rng.integers(n_rows // 4, size=n_rows)
        return X[rows].with_columns(export=rng.integers(4, size=n_rows)), y[rows]
    return X, y + rng.normal(0, 0.2, n_rows)
