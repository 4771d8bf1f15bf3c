"""From the race's entries to a bag."""

import numpy as np

from lazybag.bagging.calibration import Calibrator, Mix
from lazybag.bagging.default.candidate import Entry, gather, score_left_out
from lazybag.bagging.outcome import Curve, Outcome
from lazybag.bagging.workers import Workers
from lazybag.model.bag import Architecture, Bag, softmax
from lazybag.model.packing import pack
from lazybag.model.settings import smallness

LEAST_SHARE = 0.08  # of the mix. A kind with less is not worth its time or its size,
LEAST_GAIN = 0.005  # nor is one that lowers the log loss by less than this share. On new rows it gains nothing.
FEW_ROWS = 500  # too few to see such a gain: trying costs 3% of the log loss


def prune(entries: list[Entry], calibrator: Calibrator) -> tuple[list[Entry], Mix]:
    """The kinds that add something out of bag, and their mix."""
    kept, mix = list(entries), calibrator.fit([entry.leads for entry in entries])
    while len(kept) > 1:
        weights = mix.weights[:-1]
        slight = weights.min() <= LEAST_SHARE * weights.sum()
        if not slight and calibrator.n_rows < FEW_ROWS:
            break
        doubtful = [len(kept) - 1 - weights[::-1].argmin()] if slight else range(len(kept))
        fewer = [kept[:at] + kept[at + 1 :] for at in doubtful]
        mixes = [calibrator.fit([entry.leads for entry in rest]) for rest in fewer]
        best = int(np.argmin([other.loss for other in mixes]))
        if not slight and mixes[best].loss > mix.loss * (1 + LEAST_GAIN * smallness(calibrator.n_rows) ** 0.2):
            break
        kept, mix = fewer[best], mixes[best]
    return kept, mix


def assemble(
    workers: Workers, entries: list[Entry], calibrator: Calibrator, curve: Curve, backpropagated: float
) -> Outcome:
    data, (kept, mix) = workers.data, prune(entries, calibrator)
    offset = mix.weights[-1] * calibrator.log_shares
    teams, shares, total = [], {}, np.tile(offset, (len(data.labels), 1))
    for entry, weight in zip(kept, mix.weights.tolist(), strict=False):
        blueprint = entry.blueprint
        teams.append(blueprint.finished(entry.weights, weight))
        shares[blueprint.kind.name] = weight / float(mix.weights[:-1].sum()) if weight else 1.0
        tasks = [(blueprint, seat, weights) for seat, weights in zip(entry.seats, pack(teams[-1]), strict=True)]
        total += weight * gather(data, entry.seats, list(workers.map(score_left_out, tasks)), slice(None))
    tried = []
    for entry in entries:
        kind = entry.blueprint.kind
        sizes = int(kind.width), kind.depth, len(entry.seats), entry.steps
        share = shares.get(kind.name, 0.0)
        tried.append(Architecture(kind.name, kind.objective.label, *sizes, entry.loss, share > 0, share))
    left_out = [np.packbits(seat.left_out(data)) for seat in kept[0].seats]
    return Outcome(
        Bag("default", tuple(teams), offset), softmax(total), slice(None), left_out, tried, curve, backpropagated
    )
