"""How each column of new rows differs from training."""

from typing import Any

import numpy as np

from lazybag.encoding.scaling import Values
from lazybag.inference.shift import MOST_ROWS, Watch, spread
from lazybag.model.bag import Model
from lazybag.model.profile import QUANTILES, level_score, level_shares, profiled, spelt


def describe_shifts(model: Model, values_of: Values, n_rows: int) -> list[dict[str, Any]]:
    """Each column in training and in these rows, as JSON values. The most shifted come first.

    `shift` runs from 0 to 1. It is the total variation distance for a category, and the Kolmogorov distance at the
    profile's quantiles for a number.
    """
    encoder, profile, watch, found = model.encoder, model.profile, Watch(model), []
    if profile is None:
        return []
    findings, rows = watch.findings(watch.count(values_of, n_rows), n_rows), spread(n_rows, MOST_ROWS)
    for entry, (at, shares) in enumerate(zip(profiled(encoder), level_shares(encoder, profile), strict=True)):
        column, (values,) = encoder.columns[encoder.features[at].column], values_of(encoder.sources[[at]], rows)
        if len(shares):
            rest = "rare or new" if level_score(encoder, at) is None else "less common ones"
            before = np.append(1 - shares.sum(), shares)
            now = np.bincount(values.astype(int) + 1, minlength=len(before)) / len(values)
            shift, sides = np.abs(now - before).sum() / 2, [_levels(column.codes, own, rest) for own in (before, now)]
        else:
            quantiles, gaps, filled = profile.quantiles[entry], profile.gaps[entry], np.sort(values[values == values])
            shift = max(_kolmogorov(quantiles, filled), abs(1 - len(filled) / len(values) - gaps))
            middle: Any = np.quantile(filled, [0.1, 0.5, 0.9], method="nearest") if len(filled) else []
            sides = [
                _numbers(np.interp([0.1, 0.5, 0.9], QUANTILES, quantiles), gaps, column.type),
                _numbers(middle, 1 - len(filled) / len(values), column.type),
            ]
        facts = {"shift": float(shift), "training": sides[0], "now": sides[1], "alarm": findings.get(column.name)}
        found.append({"name": column.name, **facts})
    return sorted(found, key=lambda own: (own["alarm"] is None, -own["shift"]))


def _kolmogorov(quantiles: np.ndarray, ordered: np.ndarray) -> float:
    if not len(ordered):
        return 0.0
    rounding = 1e-5 * np.abs(quantiles - quantiles[len(quantiles) // 2]) + 1e-9 * np.abs(quantiles).max()
    below, up_to = ordered.searchsorted(quantiles - rounding), ordered.searchsorted(quantiles + rounding, "right")
    return float(np.maximum(below / len(ordered) - QUANTILES, QUANTILES - up_to / len(ordered)).max(initial=0))


def _levels(codes: dict[str, int], shares: np.ndarray, rest: str) -> str:
    names = {code + 1: f"“{spelling}”" if spelling else "empty" for spelling, code in reversed(codes.items())}
    top = [at for at in np.argsort(-shares, kind="stable")[:3].tolist() if shares[at] >= 0.005]
    return ", ".join(f"{names.get(at, rest)} {shares[at]:.0%}" for at in top)


def _numbers(middle: Any, gaps: float, kind: str) -> str:
    parts = ["{1} ({0} to {2})".format(*(spelt(value, kind) for value in middle))] if len(middle) else []
    return ", ".join(parts + [f"{gaps:.0%} empty"] * bool(gaps >= 0.005))
