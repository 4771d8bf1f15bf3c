"""One net's training on rendered glyphs, as the first paper trains on its OCR corpus."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks.glyphs import CHARACTERS, render_glyphs
from lazybag import NetClassifier
from studies.common import stored

TEST, N_TESTS, BINS = 20_000, 50, 80


class Corpus(NamedTuple):
    distortion: float
    rows: int  # to train on
    epochs: int


# The clean corpus was set by SSE alone, to score about 98% as it does in the paper.
CORPORA = {"clean": Corpus(0.55, 20_000, 500), "noisy": Corpus(1.0, 10_000, 500), "large": Corpus(0.55, 200_000, 25)}
glyphs = cache(render_glyphs)


@stored
def glyph_run(
    corpus: str, topology: str, width: int, objective: str, rivals: str, margin: float, seed: int
) -> dict[str, Any]:
    """The seed draws the glyphs, the first weights and the order of rows."""
    distortion, n_rows, n_epochs = CORPORA[corpus]
    X, y = glyphs(n_rows + TEST, seed, distortion)
    truth = np.eye(len(CHARACTERS), dtype=bool)[y[n_rows:]]
    net = NetClassifier(objective, margin=margin, rivals=rivals, topology=topology, width=width, random_state=seed)
    net.set_params(init_range=0.3 if topology == "per-class" else 0.1, learning_rate=0.0)
    initial = _sizes(net.partial_fit(X[:n_rows], y[:n_rows]))
    net.set_params(learning_rate=0.2)
    curve, stride = [], max(n_epochs // N_TESTS, 1)
    for epoch in range(stride, n_epochs + 1, stride):
        for _ in range(stride):
            net.partial_fit(X[:n_rows], y[:n_rows])
        outputs, last = net.outputs(X[n_rows:]), net.history_[-1]
        lead = outputs[truth] - np.where(truth, 0, outputs).max(axis=1)
        test = 100 * np.mean(lead > 0), np.square(outputs - truth).mean()
        curve.append([epoch, 100 * last["accuracy"], last["mse"], *test])
        if not last["rows_updated"]:  # no later epoch would move a weight
            break
    winners = outputs.max(axis=1)
    return {
        "curve": curve,
        "true_mse": np.square(1 - outputs[truth]).mean(),
        "winner": np.median(winners),
        "winners": [np.histogram(winners[rows], BINS, (0, 1))[0] for rows in (lead > 0, lead <= 0)],
        "leads": np.histogram(lead, 5 * BINS, (-1, 1))[0],
        "initial": initial,
        "sizes": _sizes(net),
        "updated": sum(epoch["rows_updated"] for epoch in net.history_[1:]) / (n_rows * n_epochs),
    }


def _sizes(net: NetClassifier) -> list[float]:
    return [float(np.abs(array[array != 0]).mean()) for array in (*net.intercepts_, *net.coefs_)]
