"""Generated tables, with interactions and noise, for sizes and shapes that the suite lacks."""

import numpy as np
import polars as pl

LEVELS = (3, 8, 20, 50, 200)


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
