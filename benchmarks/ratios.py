"""Stored results as ratios to CatBoost's: what the suite's and the field's tables share, and the README's headline."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.data import BUNDLED, UNTUNED
from benchmarks.records import ROOT, Records, fill_in, markdown

PAGE = ROOT / "docs/benchmarks.md"
SUITE, FIELD = ROOT / "benchmarks/results/suite.jsonl", ROOT / "benchmarks/results/field.jsonl"
FLOORS = pd.Series({"error": 0.005, "log_loss": 0.01, "cpu_seconds": 0.0})


def ratios(results: pd.DataFrame, model: str, to: str = "catboost") -> pd.DataFrame:
    """By table: the geometric mean, over the splits that both ran, of one model's figures over another's."""
    logs = np.log(results.set_index(["model", "table", "split"])[FLOORS.index] + FLOORS)
    return np.exp((logs.loc[model] - logs.loc[to]).dropna().groupby("table").mean())


def overall(by_table: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(by_table).mean())


def cells(figures: pd.Series, digits: int = 3) -> list[str]:
    return [f"{figure:.{digits}f}" for figure in figures]


def tuned_or_not(tables: pd.Index) -> dict[str, np.ndarray]:
    untuned = tables.isin(UNTUNED)
    return {"Not tuned on": untuned, "Tuned on (†)": ~untuned, "All": untuned | ~untuned}


def by_table(results: pd.DataFrame, in_order: Sequence[str] = ()) -> str:
    """lazybag's figures, the untuned tables first. Tables `in_order` of time have no bias to show."""
    ours = results[results.model == "lazybag"].groupby("table").mean(numeric_only=True)
    theirs, own = results[results.model == "catboost"].groupby("table").log_loss.mean(), ratios(results, "lazybag")
    ours = ours.loc[own.index]
    bias = 100 * (ours.oob_accuracy - ours.new_accuracy).mask(own.index.isin(in_order))
    rows = [
        [
            name + " †" * (name not in UNTUNED),
            f"{ours.rows[name]:,.0f}",
            f"{ours.log_loss[name]:.4f}",
            f"{theirs[name]:.4f}",
            *cells(own.loc[name]),
            "" if name in in_order else f"{bias[name]:+.2f}",
        ]
        for name in sorted(own.index, key=lambda name: (name not in UNTUNED, own.log_loss[name]))
    ]
    rows += [
        [f"**{name}**", "", "", "", *cells(overall(own[chosen])), f"{bias[chosen].mean():+.2f}"]
        for name, chosen in ({"Under 2,000 rows": ours.rows < 2000} | tuned_or_not(own.index)).items()
        if chosen.any()
    ]
    return markdown(
        ["Table", "Rows", "Log loss", "CatBoost's", "Error ratio", "Log loss ratio", "CPU ratio", "Out-of-bag bias"],
        rows,
    )


def write_headline() -> None:
    suite, field = (pd.DataFrame(Records(path).rows) for path in (SUITE, FIELD))
    suite = suite[~suite.table.isin(BUNDLED)]
    both = pd.concat([suite, field])
    groups = {
        "**{} tables not tuned on**": both[both.table.isin(UNTUNED)],
        "All {} field tables": field,
        "All {} tables of the suite": suite,
    }
    rows = []
    for name, results in groups.items():
        ours, theirs = ratios(results, "lazybag"), ratios(results, "lightgbm")
        rows.append([name.format(len(ours)), *cells(overall(ours), 2), " / ".join(cells(overall(theirs), 2))])
    header = ["", "lazybag's error", "Log loss", "CPU time", "LightGBM: error / log loss / CPU time"]
    fill_in(ROOT / "README.md", "headline", markdown(header, rows))
