"""The first paper's OCR results, on rendered glyphs: Tables 2 and 5, and Figures 2, 3, 6 and 7."""

from functools import cache
from typing import Any

import numpy as np

from benchmarks.glyphs import CHARACTERS, render_glyphs
from benchmarks.records import markdown
from lazybag import NetClassifier
from studies import published
from studies.common import Estimate, panels, save, stored

TRAIN, TEST, EPOCHS = 100_000, 20_000, 50
BINS = 80
# The paper's own margins, and then this project's default.
RUNS = [
    *((objective, topology, 0.0) for objective in ("sse", "ce") for topology in ("per-class", "shared")),
    ("cb-ce", "per-class", 0.05),
    ("cb-ce", "shared", 0.0),
    ("cb-ce", "shared", 0.1),
]
glyphs = cache(render_glyphs)


@stored
def glyph_run(objective: str, topology: str, margin: float) -> dict[str, Any]:
    """As in the paper, the figures are those of the epoch with the best test accuracy."""
    X, y = glyphs(TRAIN + TEST)
    truth, per_class = np.eye(len(CHARACTERS), dtype=bool)[y[TRAIN:]], topology == "per-class"
    settings = {"width": 32 if per_class else 256, "init_range": 0.3 if per_class else 0.1, "random_state": 0}
    net = NetClassifier(objective, margin=margin, topology=topology, learning_rate=0.0, **settings)
    initial = _sizes(net.partial_fit(X[:TRAIN], y[:TRAIN]))
    net.set_params(learning_rate=0.2)
    curve, best = [], {"test": -1.0}
    for _ in range(EPOCHS):
        outputs = net.partial_fit(X[:TRAIN], y[:TRAIN]).outputs(X[TRAIN:])
        lead, epoch = outputs[truth] - np.where(truth, 0, outputs).max(axis=1), net.history_[-1]
        curve.append(
            [100 * epoch["accuracy"], epoch["mse"], 100 * np.mean(lead > 0), np.square(outputs - truth).mean()]
        )
        if curve[-1][2] > best["test"]:
            winners = [np.histogram(outputs.max(axis=1)[rows], BINS, (0, 1))[0] for rows in (lead > 0, lead <= 0)]
            best = dict(zip(("train", "train_mse", "test", "test_mse"), curve[-1], strict=True))
            best |= {"winners": winners, "leads": np.histogram(lead, 5 * BINS, (-1, 1))[0]}
    updated = np.mean([epoch["rows_updated"] for epoch in net.history_[1:]]) / TRAIN
    return best | {"curve": curve, "initial": initial, "sizes": _sizes(net), "updated": updated}


def _sizes(net: NetClassifier) -> list[float]:
    return [float(np.abs(array[array != 0]).mean()) for array in (*net.intercepts_, *net.coefs_)]


def _accuracy(run: dict[str, Any]) -> Estimate:
    return Estimate(run["test"], 1.96 * np.sqrt(run["test"] * (100 - run["test"]) / TEST))


def stand_in() -> dict[str, Any]:
    runs = {key: glyph_run(objective=key[0], topology=key[1], margin=key[2]) for key in RUNS}
    rows = []
    for (objective, topology, margin), run in runs.items():
        theirs = published.TABLE_2[objective, topology] if margin != 0.1 else ("–",) * 4
        ours = f"{run['train']:.2f}", f"{run['train_mse']:.4f}", _accuracy(run), f"{run['test_mse']:.4f}"
        name = objective + (f", μ = {margin}" if "cb" in objective else "")
        rows.append(
            [name, topology, *(f"{a} / {b}" for a, b in zip(theirs, ours, strict=True)), f"{run['updated']:.0%}"]
        )
    table_2 = markdown(["Objective", "Topology", "Train %", "Train MSE", "Test %", "Test MSE", "Rows updated"], rows, 2)
    apart = {key[0]: run for key, run in runs.items() if key[1] == "per-class"}
    sizes = {"initial": apart["sse"]["initial"]} | {name: run["sizes"] for name, run in apart.items()}
    rows = [
        [name, *(f"{a} / {b:.2f}" for a, b in zip(published.TABLE_5[name], own, strict=True))]
        for name, own in sizes.items()
    ]
    leads = {}
    for key in RUNS[4:]:
        ours, rival = _accuracy(runs[key]), max(_accuracy(runs[name, key[1], 0.0]) for name in ("sse", "ce"))
        leads[key[1:]] = Estimate(ours.mean - rival.mean, float(np.hypot(ours.half, rival.half)))
    return {
        "table_2": table_2,
        "table_5": markdown(["", "Hidden bias", "Output bias", "Hidden weight", "Output weight"], rows),
        "leads": leads,
        "smaller": min(sizes["sse"][2], sizes["ce"][2]) / sizes["cb-ce"][2],
        "figures": _figures(apart["sse"], apart["cb-ce"]),
    }


def _figures(sse: dict[str, Any], lazy: dict[str, Any]) -> list[str]:
    first, (leads, accuracy, mse) = panels(1, 3)
    leads.stairs(lazy["leads"], np.linspace(-1, 1, 5 * BINS + 1), fill=True)
    leads.set(title="Figure 2", xlabel="True output less best rival", ylabel="Test rows", xlim=(-0.3, 0.7))
    for ax, column, label in ((accuracy, 0, "Accuracy, %"), (mse, 1, "MSE")):
        ax.plot(np.arange(EPOCHS) + 1, np.array(lazy["curve"])[:, [column, column + 2]], label=["train", "test"])
        ax.set(title="Figure 3", xlabel="Epoch", ylabel=label)
        ax.legend()
    second, axes = panels(1, 2, sharey=True)
    for ax, run, title in zip(axes, (sse, lazy), ("Figure 6: SSE", "Figure 7: CB1"), strict=True):
        for counts, label in zip(run["winners"], ("right", "wrong"), strict=True):
            ax.stairs(counts, np.linspace(0, 1, BINS + 1), fill=True, alpha=0.7, label=label)
        ax.set(title=title, xlabel="Winning output", ylabel="Test rows", yscale="log")
        ax.legend()
    return [save(first, "first-2-3"), save(second, "first-6-7")]
