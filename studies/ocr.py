"""The first paper's OCR results, on rendered glyphs: Tables 2 and 5, and Figures 2, 3, 6 and 7."""

from itertools import product
from typing import Any

import numpy as np

from benchmarks.records import markdown
from studies import published
from studies.common import Estimate, panels, save
from studies.glyph_runs import BINS, CORPORA, TEST, glyph_run

SEEDS = (0, 1)
NETS = {"per-class": ("per-class", 32), "shared, 256": ("shared", 256), "shared, 32": ("shared", 32)}
METHODS = {  # objective, rivals and margin
    "sse": ("sse", "all", 0.0),
    "ce": ("ce", "all", 0.0),
    **{f"{rivals}, μ = {mu:g}": ("cb-ce", rivals, mu) for mu, rivals in product((0.0, 0.05, 0.3), ("all", "top"))},
}
PLAIN, LAZY = list(METHODS)[:2], list(METHODS)[2:]
PAPER_MARGINS = {"per-class": 0.05, "shared, 256": 0.0}
EPOCH, TRAIN_ACCURACY, TRAIN_MSE, ACCURACY, MSE = range(5)


def is_run(corpus: str, net: str, method: str) -> bool:
    """The grid, less the cells that would cost the most time and say the least."""
    _, rivals, margin = METHODS[method]
    if method in LAZY and margin == 0 and (net == "per-class" or (rivals == "all" and corpus != "clean")):
        return False
    if margin == 0.3:
        return corpus == "clean" and net in PAPER_MARGINS
    return corpus != "large" or net in PAPER_MARGINS


def runs(corpus: str, net: str, method: str) -> list[dict[str, Any]]:
    key = dict(zip(("topology", "width", "objective", "rivals", "margin"), NETS[net] + METHODS[method], strict=True))
    return [glyph_run(corpus=corpus, **key, seed=seed) for seed in SEEDS]


def curves(corpus: str, net: str, method: str, best: bool = False) -> np.ndarray:
    """(seeds, 5): the last point of each curve, or the one with the best test accuracy."""
    each = [np.array(run["curve"]) for run in runs(corpus, net, method)]
    return np.array([curve[curve[:, ACCURACY].argmax() if best else -1] for curve in each])


def lead(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """From each seed's accuracy. The interval is binomial, widened if need be to cover every seed's own lead."""
    variance = np.mean(ours * (100 - ours) + theirs * (100 - theirs)) / (TEST * len(ours))
    leads = ours - theirs
    return Estimate(float(leads.mean()), float(max(1.96 * np.sqrt(variance), np.abs(leads - leads.mean()).max())))


def _lead_over_plain(corpus: str, net: str, method: str) -> Estimate:
    ours, *plain = (curves(corpus, net, name)[:, ACCURACY] for name in (method, *PLAIN))
    return lead(ours, max(plain, key=np.mean))


def stand_in() -> dict[str, Any]:
    grid = [key for key in product(CORPORA, NETS, METHODS) if is_run(*key)]
    last, best = ({key: curves(*key, best)[:, ACCURACY].mean() for key in grid} for best in (False, True))
    cells = {key: f"{last[key]:.2f} ({best[key]:.2f})" for key in grid}
    nets = dict.fromkeys(key[:2] for key in grid)
    rows = [[*net, *(cells.get((*net, method), "") for method in METHODS)] for net in nets]
    found: dict[str, Any] = {"accuracy": markdown(["Corpus", "Net", *METHODS], rows, 2), "runs": {}}
    for key in grid:
        own = {"last": last[key], "lead": _lead_over_plain(*key) if key[2] in LAZY else None}
        found["runs"].setdefault(key[0], {}).setdefault(key[1], {})[key[2]] = own
    return found | {"table_2": _table_2(), **_table_5(), "figures": _figures()}


def _paper_methods(net: str) -> list[str]:
    return PLAIN + [method for method in LAZY if METHODS[method][2] == PAPER_MARGINS[net]]


def _mean(net: str, method: str, name: str) -> Any:
    return np.mean([run[name] for run in runs("clean", net, method)], axis=0)


def _table_2() -> str:
    rows = []
    for net in PAPER_MARGINS:
        for method in _paper_methods(net):
            train, _, test, mse = published.TABLE_2[METHODS[method][0], NETS[net][0]]
            last, best = (curves("clean", net, method, best).mean(axis=0) for best in (False, True))
            accuracies = f"{train:.2f} / {last[TRAIN_ACCURACY]:.2f}", f"{test:.2f} / {last[ACCURACY]:.2f}"
            true_mse, winner, updated = (_mean(net, method, name) for name in ("true_mse", "winner", "updated"))
            errors = f"{mse:.4f} / {best[MSE]:.4f}", f"{true_mse:.4f}"
            rows.append([net, method, *accuracies, *errors, f"{winner:.2f}", f"{updated:.0%}"])
    header = ["Train %", "Test %", "Test MSE", "MSE of the true output", "Median winning output", "Rows updated"]
    return markdown(["Net", "Objective", *header], rows, 2)


def _table_5() -> dict[str, Any]:
    methods = _paper_methods("per-class")
    sizes = {"initial": _mean("per-class", "sse", "initial")} | {at: _mean("per-class", at, "sizes") for at in methods}
    rows = []
    for name, own in sizes.items():
        theirs = published.TABLE_5["cb-ce" if name in LAZY else name]
        rows.append([name, *(f"{a} / {b:.2f}" for a, b in zip(theirs, own, strict=True))])
    hidden = {method: np.array([run["sizes"][2] for run in runs("clean", "per-class", method)]) for method in methods}
    plain = np.min([hidden[method] for method in PLAIN], axis=0)
    return {
        "table_5": markdown(["", "Hidden bias", "Output bias", "Hidden weight", "Output weight"], rows),
        "smaller": {METHODS[method][1]: float(min(plain / hidden[method])) for method in methods[2:]},
        "output_bias_at_0": float(_mean("shared, 256", "top, μ = 0", "sizes")[1]),
    }


def _figures() -> list[str]:
    cases = [("per-class", method) for method in ("sse", "all, μ = 0.05", "top, μ = 0.05")]
    cases.append(("shared, 256", "top, μ = 0"))
    shown = {f"{net.split(',')[0]}: {method}": runs("clean", net, method)[0] for net, method in cases}
    first, axes = panels(len(shown) - 1, 3)
    for (leads, accuracy, mse), (title, run) in zip(axes.reshape(-1, 3), list(shown.items())[1:], strict=True):
        leads.stairs(run["leads"], np.linspace(-1, 1, 5 * BINS + 1), fill=True)
        leads.set(title=title, xlabel="True output less best rival", ylabel="Test rows", xlim=(-0.3, 1))
        curve = np.array(run["curve"])
        for ax, columns, label in (
            (accuracy, [TRAIN_ACCURACY, ACCURACY], "Accuracy, %"),
            (mse, [TRAIN_MSE, MSE], "MSE"),
        ):
            ax.plot(curve[:, EPOCH], curve[:, columns], label=["train", "test"])
            ax.set(xlabel="Epoch", ylabel=label)
            ax.ticklabel_format(useOffset=False)
            ax.legend()
    second, axes = panels(1, len(shown), sharey=True)
    for ax, (title, run) in zip(axes, shown.items(), strict=True):
        for counts, label in zip(run["winners"], ("right", "wrong"), strict=True):
            ax.stairs(counts, np.linspace(0, 1, BINS + 1), fill=True, alpha=0.7, label=label)
        ax.set(title=title, xlabel="Winning output", yscale="log")
    axes[0].set(ylabel="Test rows")
    axes[0].legend()
    return [save(first, "first-2-3"), save(second, "first-6-7")]
