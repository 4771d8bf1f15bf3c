"""The charts. Those on the page hold no text from the user's data, so none has to escape any."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter

from lazybag.utils.atomic import replacing

BLUE, ORANGE, GREY = "#1f5fa8", "#c9640f", "#8a9099"


def _axes(x_label: str, y_label: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(5.2, 3.5))
    axes = figure.add_axes((0.14, 0.15, 0.73, 0.81), xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8eaed")
    axes.set_axisbelow(True)
    # Ticks take most of a chart's time, and finding room for a label or a title measures them all again.
    axes.locator_params(nbins=5)
    axes.xaxis.set_label_coords(0.5, 0.06, figure.transFigure)
    axes.yaxis.set_label_coords(0.04, 0.555, figure.transFigure)
    axes.set_title("", y=1)
    return figure, axes


def calibration_chart(points: list[dict[str, float]]) -> Figure:
    figure, axes = _axes("Stated probability", "How often it came true")
    stated, observed, sizes = (np.array([point[name] for point in points]) for name in ("stated", "observed", "rows"))
    top = min(1.0, 1.25 * max(stated.max(), observed.max()))
    axes.plot([0, top], [0, top], "--", color=GREY, linewidth=1)
    axes.plot(stated, observed, color=BLUE, linewidth=1)
    axes.scatter(stated, observed, s=12 + 160 * sizes / sizes.max(), color=BLUE)
    return _in_percent(figure, axes)


def _in_percent(figure: Figure, axes: Any) -> Figure:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def gains_chart(points: list[dict[str, Any]]) -> Figure:
    figure, axes = _axes("Rows flagged", "Share of the class caught")
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.plot(*([0, *(point[name] for point in points)] for name in ("flagged", "recall")), color=BLUE)
    return _in_percent(figure, axes)


def precision_chart(points: list[dict[str, Any]]) -> Figure:
    figure, axes = _axes("Recall", "Precision")
    axes.axhline(points[-1]["precision"], linestyle="--", color=GREY, linewidth=1)
    axes.plot(*([point[name] for point in points if point["flagged"]] for name in ("recall", "precision")), color=BLUE)
    axes.set(xlim=(0, 1.02), ylim=(0, None))
    return _in_percent(figure, axes)


def predicted_chart(parts: list[dict[str, float]], dots: list[list[float]]) -> Figure:
    figure, axes = _axes("Predicted", "True")
    axes.set_position((0.18, 0.15, 0.78, 0.79))
    if dots:
        axes.plot(*np.transpose(dots), ".", color=GREY, alpha=0.35, markersize=4, markeredgewidth=0)
    predicted, observed = ([part[name] for part in parts] for name in ("predicted", "observed"))
    axes.plot(predicted, observed, "o-", color=BLUE)
    axes.axline((predicted[0], predicted[0]), slope=1, linestyle="--", color=ORANGE, linewidth=1)
    return figure


def reasons_chart(names: list[str], sizes: np.ndarray, label: str) -> Figure:
    figure = Figure(figsize=(7, 1 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(names)), sizes, color=[BLUE if size < 0 else ORANGE for size in sizes])
    axes.set_yticks(range(len(names)), names, parse_math=False)  # a user's dollar signs stay text
    axes.set_xlabel(label, parse_math=False)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def learning_chart(curve: dict[str, Any]) -> Figure:
    figure, axes = _axes(f"Training {curve['unit']}", curve["measure"].capitalize())
    steps, losses, shares = np.array(curve["points"]).T
    axes.semilogx(steps, losses, ".-", color=BLUE)
    axes.yaxis.label.set_color(BLUE)
    axes.minorticks_off()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if steps[-1] < 1000 * steps[0] else (1,)))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 and value == round(value) else "")
    right = axes.twinx()
    right.plot(steps, shares, ".-", color=ORANGE)
    right.set_ylim(0, 1.02)
    right.set_yticks([0, 0.5, 1])
    right.set_title("", y=1)
    right.set_ylabel("Rows backpropagated", color=ORANGE)
    right.yaxis.set_label_coords(0.96, 0.555, figure.transFigure)
    right.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    right.spines["top"].set_visible(False)
    return figure


def width_chart(table: dict[str, np.ndarray], picks: dict[str, int]) -> Figure:
    figure, axes = _axes("Width", "Out-of-bag accuracy")
    axes.set_position((0.16, 0.15, 0.8, 0.72))
    axes.plot(table["width"], table["bag_accuracy"], "o-", color=BLUE, label="bag")
    axes.plot(table["width"], table["member_accuracy"], "s-", color=ORANGE, label="single net")
    for width in set(picks.values()):
        axes.axvline(width, color=GREY, linestyle=":")
        names = "\n".join(name for name, pick in picks.items() if pick == width)
        axes.annotate(names, (width, 1), xycoords=("data", "axes fraction"), ha="center", va="bottom", fontsize=7)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return figure


def save_figure(figure: Figure, path: str | Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=150, bbox_inches="tight")


def as_image(figure: Figure) -> str:
    """A data address, for a page that needs no other file."""
    drawn = BytesIO()
    figure.savefig(drawn, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(drawn.getvalue()).decode()
