"""From the race's entries to a bag."""

import numpy as np

from lazybag.bagging.calibration import Calibrator, Mix
from lazybag.bagging.draws import n_groups
from lazybag.bagging.entry import Entry, gather, score_left_out
from lazybag.bagging.outcome import Curve, Outcome
from lazybag.bagging.workers import Workers
from lazybag.model import Architecture, Bag, softmax
from lazybag.packing import pack
from lazybag.recipe import smallness
from lazybag.training.rows import Rows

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


def _mixes_to_judge_by(data: Rows, kept: list[Entry], mix: Mix) -> tuple[np.ndarray, np.ndarray]:
    """Weights of mixes, and which of them judges each row.

    A few large groups can bend the mix their way, which would flatter them. So where rows come in
    groups, each fold is judged by a mix that was fitted without it.
    """
    if n_groups(data) > len(data.labels) / 2:
        return mix.weights[None], np.zeros(len(data.labels), dtype=np.int8)
    folds, mixes = data.folds[0], []
    for fold in range(folds.max() + 1):
        others = folds[data.watched] != fold
        mixes.append(Calibrator(data, data.watched[others]).fit([entry.leads[:, others] for entry in kept]).weights)
    return np.array(mixes), folds


def assemble(
    workers: Workers, entries: list[Entry], calibrator: Calibrator, curve: Curve, backpropagated: float
) -> Outcome:
    data, (kept, mix) = workers.data, prune(entries, calibrator)
    mixes, mix_of_row = _mixes_to_judge_by(data, kept, mix)
    teams, shares, total = [], {}, mixes[mix_of_row, -1:] * calibrator.log_shares
    for at, (entry, weight) in enumerate(zip(kept, mix.weights.tolist(), strict=False)):
        blueprint = entry.blueprint
        teams.append(blueprint.team(entry.weights, weight))
        shares[blueprint.kind.name] = weight / float(mix.weights[:-1].sum()) if weight else 1.0
        tasks = [(blueprint, seat, weights) for seat, weights in zip(entry.seats, pack(teams[-1]), strict=True)]
        scores = gather(data, entry.seats, list(workers.map(score_left_out, tasks)), slice(None))
        total += mixes[mix_of_row, at, None] * scores
    tried = []
    for entry in entries:
        kind = entry.blueprint.kind
        sizes = int(kind.width), kind.depth, len(entry.seats), entry.steps
        share = shares.get(kind.name, 0.0)
        tried.append(Architecture(kind.name, kind.objective.label, *sizes, entry.loss, share > 0, share))
    left_out = [np.packbits(seat.left_out(data)) for seat in kept[0].seats]
    return Outcome(
        Bag("default", tuple(teams), mix.weights[-1] * calibrator.log_shares),
        softmax(total),
        slice(None),
        left_out,
        tried,
        curve,
        backpropagated,
    )
