"""The first paper's pictures of training: Figures 1, 4 and 5."""

import numpy as np

from lazybag import NetClassifier
from studies.common import cancer_table, panels, save, table

EPOCHS = 200


def decision_surfaces() -> str:
    rng = np.random.default_rng(1)
    y = np.arange(40) % 2
    X = rng.uniform([0.05, 0.05], [0.4, 0.95], (40, 2)) + np.outer(y, [0.55, 0])
    noisy = np.vstack([X, [0.3, 0.5]]), np.append(y, 1)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 150)] * 2), axis=-1)
    figure, axes = panels(2, 3, sharex=True, sharey=True)
    methods = [("sse", 0.0, "SSE"), ("cb-ce", 0.02, "CB1, μ = 0.02"), ("cb-ce", 0.1, "CB1, μ = 0.1")]
    cases = [(points, method) for points in (noisy, (X, y)) for method in methods]
    for ax, ((points, labels), (objective, margin, title)) in zip(axes, cases, strict=True):
        net = NetClassifier(objective, margin=margin, learning_rate=0.5, init_range=2.0, random_state=0)
        for _ in range(20):  # the paper's rule would stop at the first clean split, before any margin shows
            net.partial_fit(np.tile(points, (1000, 1)), np.tile(labels, 1000))
        ax.contourf(
            *grid.T.transpose(0, 2, 1),
            net.predict(grid.reshape(-1, 2)).reshape(150, 150),
            [-1, 0.5, 2],
            cmap="coolwarm",
            alpha=0.25,
        )
        ax.scatter(*points.T, c=labels, cmap="coolwarm", s=18)
        ax.set(title=title + (", with an outlier" if len(labels) > len(y) else ""), xticks=[], yticks=[])
    return save(figure, "first-1")


def output_traces() -> dict[str, object]:
    """Every tenth epoch, a histogram of both outputs over the rows."""
    X, y = table(cancer_table())
    figures = {
        "first-4": [("sse", {"tolerance": 0.0}, "SSE, tolerance 0"), ("sse", {"tolerance": 0.1}, "SSE, tolerance 0.1")],
        "first-5": [("cb-sse", {"margin": 0.0}, "CB1, μ = 0"), ("cb-sse", {"margin": 0.1}, "CB1, μ = 0.1")],
    }
    found: dict[str, object] = {}
    for name, cases in figures.items():
        figure, axes = panels(1, 2, sharey=True)
        for ax, (objective, settings, title) in zip(axes, cases, strict=True):
            net, counts = NetClassifier(objective, width=10, random_state=0, **settings), []
            for epoch in range(1, EPOCHS + 1):
                net.partial_fit(X, y)
                if epoch % 10 == 0:
                    counts.append(np.histogram(net.outputs(X), 50, (0, 1))[0])
            ax.imshow(np.log1p(counts), aspect="auto", origin="lower", extent=(0, 1, 5, EPOCHS + 5), cmap="Blues")
            ax.set(title=title, xlabel="Output", ylabel="Epoch")
            found[title] = float(100 * np.mean(np.abs(net.outputs(X) - 0.5) > 0.35))
        found[name] = save(figure, name)
    return found
