"""The suite's tables and plot in docs/benchmarks.md."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.ratios import PAGE, by_table, cells, overall, ratios
from benchmarks.records import ROOT, fill_in, markdown


def write_page(results: pd.DataFrame, models: list[str], ablations: list[str]) -> None:
    present = set(results.model)
    models = [model for model in models if model in present]
    rows = []
    for model in sorted(models, key=lambda model: overall(ratios(results, model)).log_loss):
        own, ours = results[results.model == model], overall(ratios(results, "lazybag", model))
        name, runs = f"**{model}**" if model == "lazybag" else model, f"{own.table.nunique()} × {own.split.nunique()}"
        against = "" if model.startswith("lazybag") else " / ".join(f"{figure:.2f}" for figure in ours)
        seconds = f"{np.exp(np.log(own.cpu_seconds).mean()):.2f}"
        rows.append(
            [name, *cells(overall(ratios(results, model))), seconds, f"{own.peak_mb.max():,.0f}", runs, against]
        )
    header = [
        "Model",
        "Error",
        "Log loss",
        "CPU time",
        "CPU s",
        "Peak MB",
        "Tables × splits",
        "lazybag's three ratios to it",
    ]
    fill_in(PAGE, "suite", markdown(header, rows))
    _plot({model: overall(ratios(results, model)) for model in models})
    fill_in(PAGE, "tables", by_table(results))
    rows = [
        [
            model,
            *cells(overall(ratios(results, model, "lazybag"))),
            f"{results[results.model == model].backpropagated.mean():.0%}",
        ]
        for model in ["lazybag", *ablations]
        if model in present
    ]
    fill_in(PAGE, "ablations", markdown(["Change", "Error", "Log loss", "CPU time", "Rows backpropagated"], rows))
    sizes = results.groupby(["model", "table"]).file_mb.mean().groupby("model").median()
    fill_in(
        PAGE, "size", f"The median model file is {sizes['lazybag']:.2f} MB. CatBoost's is {sizes['catboost']:.2f} MB."
    )
    if "overrun" in results:
        timed = results.dropna(subset="overrun")
        kept = (timed.overrun <= np.maximum(0.2, 0.1 * timed.limit)).sum()
        fill_in(
            PAGE,
            "limit",
            f"`time_limit` was kept to within 10% or 0.2 s in {kept} of {len(timed)} fits. "
            f"The largest overrun was {max(timed.overrun.max(), 0):.2f} s.",
        )


def _plot(points: dict[str, pd.Series]) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for model, point in points.items():
        axes.scatter(point.cpu_seconds, point.log_loss, color="#1f5fa8" if model.startswith("lazybag") else "#8a9099")
        axes.annotate(
            model, (point.cpu_seconds, point.log_loss), (0, 6), textcoords="offset points", ha="center", size=9
        )
    axes.set(xscale="log", xlabel="CPU time, as a ratio to CatBoost's", ylabel="Log loss, as a ratio to CatBoost's")
    axes.margins(0.13)
    axes.grid(color="#e8eaed")
    axes.set_axisbelow(True)
    figure.savefig(ROOT / "docs/figures/suite.png", dpi=100)
