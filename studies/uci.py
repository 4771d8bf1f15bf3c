"""The first paper on its public tables: Tables 3 and 4, its claims without figures, and its future work."""

from itertools import combinations, product
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

from benchmarks.data import table_names
from benchmarks.records import markdown
from lazybag import NetClassifier
from studies import published
from studies.common import Estimate, cancer_table, estimate, over_tables, small_tables, stored, table

MARGINS = (0.1, 0.3)
WIDTHS = (4, 16, 128)
VARIANTS = {
    "Margin rising from −0.1 to 0.3 over 100 epochs": {"margin": np.linspace(-0.1, 0.3, 100)},
    "A margin per row: 0.3, or 0 if other nets get the row wrong": {"margin": 0.3},
    "Softprop: SSE's share falls from 1 to 0 over 50 epochs": {"blend": "softprop"},
    "A fixed margin of 0.3": {"margin": 0.3},
    "Two outputs per class": {"nodes_per_class": 2},
    "Weights kept by a held-out fifth": {"validation_fraction": 0.2},
}


def on_folds(name: str, repeat: int, n_folds: int, run: Any) -> list[Any]:
    """``run(X, y, test X, test y, seed)`` on each stratified fold."""
    X, y = table(name)
    X, folds = X.to_numpy(), StratifiedKFold(n_folds, shuffle=True, random_state=repeat).split(X, y)
    jobs = (delayed(run)(X[a], y[a], X[b], y[b], repeat * n_folds + at) for at, (a, b) in enumerate(folds))
    return list(Parallel(-1, prefer="threads")(jobs))


@stored
def ten_folds(
    name: str, method: str, margin: float, rivals: str, width: int, variant: str, repeat: int
) -> dict[str, Any]:
    def run(X: np.ndarray, y: np.ndarray, test_X: np.ndarray, test_y: np.ndarray, seed: int) -> float:
        if method == "bayes":
            bins = KBinsDiscretizer(10, encode="ordinal", strategy="kmeans")
            return 100 * make_pipeline(SimpleImputer(strategy="median"), bins, CategoricalNB()).fit(X, y).score(
                test_X, test_y
            )
        net = NetClassifier(method, margin=margin, rivals=rivals, width=width, random_state=seed).set_params(
            **VARIANTS.get(variant, {})
        )
        margins = 0.3 * (cross_val_predict(net, X, y, cv=3) == y) if "per row" in variant else None
        return 100 * net.fit(X, y, row_margin=margins).score(test_X, test_y)

    return {"accuracy": on_folds(name, repeat, 10, run)}


def accuracy(
    name: str,
    method: str,
    margin: float = 0.1,
    rivals: str = "all",
    width: int = 0,
    variant: str = "",
    repeats: int = 5,
) -> np.ndarray:
    """(repeats, folds), at Table 1's width unless one is given. A large table runs once."""
    width = width or published.WIDTHS.get(name, (16, 16, 16))[{"sse": 0, "ce": 1}.get(method, 2)]
    key = {"name": name, "method": method, "margin": margin, "rivals": rivals, "width": width, "variant": variant}
    return np.array([ten_folds(**key, repeat=at)["accuracy"] for at in range(repeats if name in small_tables() else 1)])


def over_folds(runs: np.ndarray) -> Estimate:
    """Repeats use the same rows, so they steady the mean but do not narrow its interval."""
    return Estimate(float(runs.mean()), float(np.mean([estimate(folds).half for folds in runs])))


def table_3() -> dict[str, Any]:
    columns = [
        (method, margin) for method in published.METHODS for margin in (MARGINS if "cb" in method else MARGINS[:1])
    ]
    runs = {name: {column: accuracy(name, *column) for column in columns} for name in table_names("paper")}
    cells = {name: {column: over_folds(values) for column, values in own.items()} for name, own in runs.items()}
    cells["mean"] = {column: over_tables([own[column] for own in cells.values()]) for column in columns}
    rows = []
    for name, own in cells.items():
        theirs = published.TABLE_3.get(name) if "bcw" in cells else None
        rows.append(
            [name, "paper", *(theirs[published.METHODS.index(method)] if theirs else "" for method, _ in columns)]
        )
        rows.append(["", "ours", *own.values()])
    header = [f"{method}, μ = {margin}" if "cb" in method else method for method, margin in columns]
    leads = [
        (lazy, margin, over_tables([over_folds(own[lazy, margin] - own[lazy[3:], 0.1]) for own in runs.values()]))
        for lazy, margin in columns[3:]
    ]
    return {"table": markdown(["Table", "", *header], rows, 2), "leads": leads}


def three_classes() -> dict[str, Any]:
    """Table 3's tables on which the rules differ: with two classes there is only one rival."""
    names = [name for name in table_names("paper") if table(name)[1].max() == 2]

    def lead(first: tuple[Any, ...], second: tuple[Any, ...]) -> Estimate:
        return over_tables([over_folds(accuracy(name, *first) - accuracy(name, *second)) for name in names])

    rows, leads, gains = [], [], []
    for plain in ("sse", "ce"):
        rows.append([plain, "", *(over_folds(accuracy(name, plain)) for name in names), ""])
        for margin, rivals in product(MARGINS, ("all", "top")):
            lazy = f"cb-{plain}", margin, rivals
            cells, own = [over_folds(accuracy(name, *lazy)) for name in names], lead(lazy, (plain,))
            rows.append([f"cb-{plain}, μ = {margin}", rivals, *cells, own.signed])
            leads.append(own)
    for name in names:
        pairs = product(("cb-sse", "cb-ce"), MARGINS)
        apart = [accuracy(name, *pair, "top") - accuracy(name, *pair, "all") for pair in pairs]
        gains.append(over_folds(np.mean(apart, axis=0)))
    return {
        "table": markdown(["Objective", "Rivals", *names, "Lead over the plain objective"], rows, 2),
        "best_top_lead": max(leads[1::2]),
        "top_lead": over_tables(gains),
    }


def table_4() -> dict[str, Any]:
    runs = {
        margin: [accuracy(cancer_table(), method, margin, repeats=3) for method in ("cb-sse", "cb-ce")]
        for margin in published.TABLE_4
    }
    rows = [[margin, published.TABLE_4[margin], *map(over_folds, own)] for margin, own in runs.items()]
    return {
        "table": markdown(["μ", "Paper", "cb-sse", "cb-ce"], rows),
        "small_lead": over_folds(runs[0.1][0] - runs[0.9][0]),
    }


def excess_width() -> dict[str, Any]:
    rows, changes = [], {}
    for method in published.METHODS[1:]:
        runs = [[accuracy(name, method, width=width, repeats=2) for width in WIDTHS] for name in small_tables()]
        changes[method] = [own[-1] - own[1] for own in runs]
        means = [over_tables([over_folds(own[at]) for own in runs]) for at in range(len(WIDTHS))]
        rows.append([method, *means, over_tables(list(map(over_folds, changes[method]))).signed])
    lead = [
        (a + b - c - d) / 2
        for a, b, c, d in zip(*(changes[name] for name in ("cb-sse", "cb-ce", "sse", "ce")), strict=True)
    ]
    header = ["Objective", *(f"Width {width}" for width in WIDTHS), f"{WIDTHS[-1]} less {WIDTHS[1]}"]
    return {"table": markdown(header, rows), "lead": over_tables(list(map(over_folds, lead)))}


@stored
def mixed_bags(name: str, repeat: int) -> dict[str, Any]:
    """Ten SSE and ten CB1 nets, each pair on one bootstrap draw. The mixed bag takes five of each."""

    def run(X: np.ndarray, y: np.ndarray, test_X: np.ndarray, test_y: np.ndarray, seed: int) -> list[float]:
        rng, answers = np.random.default_rng(seed), []
        for draw in rng.integers(len(y), size=(10, len(y))):
            nets = (NetClassifier(method, random_state=int(draw[0]) + seed) for method in ("sse", "cb-ce"))
            answers.append([net.fit(X[draw], y[draw]).predict(test_X) for net in nets])
        sse, lazy = np.transpose(answers, (1, 0, 2))
        bags = [sse, lazy, np.vstack([sse[:5], lazy[5:]]), np.vstack([sse[5:], lazy[:5]])]
        right = [np.mean(np.eye(y.max() + 1)[bag].sum(axis=0).argmax(axis=1) == test_y) for bag in bags]
        pairs = list(combinations(range(10), 2))
        shared = []
        for first, second in ((sse, sse), (lazy, lazy), (sse, lazy)):
            wrong = np.array([(first[a] != test_y, second[b] != test_y) for a, b in pairs])
            shared.append(wrong.all(axis=1).sum() / max(wrong.any(axis=1).sum(), 1))
        return [100 * value for value in (right[0], right[1], np.mean(right[2:]), *shared)]

    return {"folds": on_folds(name, repeat, 5, run)}


def both_objectives() -> dict[str, Any]:
    runs = np.array([[mixed_bags(name=name, repeat=at)["folds"] for at in range(3)] for name in small_tables()])

    def pooled(values: np.ndarray) -> Estimate:
        return over_tables(list(map(over_folds, values)))

    rows = [[kind, pooled(runs[..., at]), pooled(runs[..., at + 3])] for at, kind in enumerate(["SSE", "CB1", "Both"])]
    return {
        "table": markdown(["Members", "Accuracy of a bag of ten", "Errors that two members share, %"], rows),
        "apart": pooled(runs[..., 3:5].mean(axis=-1) - runs[..., 5]),
        "lead": pooled(runs[..., 2] - runs[..., int(runs[..., 1].mean() > runs[..., 0].mean())]),
    }


def future_work() -> str:
    gains: dict[str, list[Estimate]] = {variant: [] for variant in VARIANTS}
    for variant, name in product(VARIANTS, small_tables()):
        gains[variant].append(
            over_folds(accuracy(name, "cb-ce", variant=variant, repeats=3) - accuracy(name, "cb-ce", repeats=3))
        )
    words = {"**Holds**": "Better", "**Fails**": "Worse", "Not shown": "No clear difference"}
    rows = [[variant, words[over_tables(own).verdict], over_tables(own).signed] for variant, own in gains.items()]
    return markdown(["Option", "Verdict", "Points gained"], rows, 2)
