"""lazybag beside default CatBoost and LightGBM on the field tables, and on rows later than its training.

python -m benchmarks.field                  # what is not stored yet, then the tables
python -m benchmarks.field --again lazybag  # lazybag's rows anew, those for later rows too
"""

import sys
from typing import Any

import pandas as pd

from benchmarks.data import FOLDER, field_names, load_table, time_column
from benchmarks.ratios import FIELD, PAGE, by_table, cells, overall, ratios, tuned_or_not, write_headline
from benchmarks.records import ROOT, fill_in, markdown
from benchmarks.trial import read_arguments, run, trial

LATER = ROOT / "benchmarks/results/later.jsonl"
MODELS = ["lazybag", "catboost", "lightgbm"]
CUTS = {"a quarter": 1 / 4, "a half": 1 / 2, "two thirds": 2 / 3}


def measure_later(model: str, table: str, cut: str, dates: bool) -> dict[str, Any]:
    ignored = [] if dates else load_table(table)[0].select_dtypes("datetime").columns
    return trial(model, table, 0, CUTS[cut], column_types=dict.fromkeys(ignored, "ignored"))


def write_field(results: pd.DataFrame) -> None:
    rows = []
    for model in MODELS:
        if model != "catboost":
            own = ratios(results, model)
            for group, chosen in tuned_or_not(own.index).items():
                rows.append([model, group, chosen.sum(), *cells(overall(own[chosen]))])
    fill_in(PAGE, "field", markdown(["Model", "Tables", "Count", "Error", "Log loss", "CPU time"], rows, 2))
    in_order = [name for name in field_names() if time_column(name)]
    fill_in(PAGE, "field tables", by_table(results, in_order))


def write_later(results: pd.DataFrame) -> None:
    results = results.reindex(columns=["table", "cut", "dates", "log_loss", "oob_log_loss", "later_log_loss"])
    dated, undated = (results[results.dates == dates].set_index(["table", "cut"]) for dates in (True, False))
    figures = pd.DataFrame(
        {
            "Log loss": dated.log_loss,
            "With dates ignored": undated.log_loss,
            "Ratio": dated.log_loss / undated.log_loss,
            "Given out of bag": dated.oob_log_loss,
            "Given for later rows": dated.later_log_loss,
            "Its ratio to the truth": dated.later_log_loss / dated.log_loss,
        }
    ).dropna(axis=1, how="all")
    text = markdown(["Table", "Cut at", *figures], [[*key, *cells(own)] for key, own in figures.iterrows()], 2)
    text += f"\n\nThe largest ratio to the log loss with dates ignored is {figures.Ratio.max():.3f}."
    if "Given for later rows" in figures:
        miss = (figures["Its ratio to the truth"] - 1).abs().mean()
        text += f" The figure given for later rows misses the truth by {miss:.0%} on average."
    fill_in(PAGE, "later", text)


def main() -> None:
    models, again = read_arguments(__doc__, MODELS)
    if not field_names():
        print(f"No tables in {FOLDER / 'field'}: the stored results stand.", file=sys.stderr)
        return
    keys = [{"model": model, "table": table, "split": 0} for table in field_names() for model in models]
    results = pd.DataFrame(run(FIELD, trial, keys, again).rows)
    keys = [
        {"model": "lazybag", "table": table, "cut": cut, "dates": dates}
        for table in field_names()
        if time_column(table) and "lazybag" in models
        for cut in CUTS
        for dates in (True, False)
    ]
    later = pd.DataFrame(run(LATER, measure_later, keys, again).rows)
    write_field(results)
    write_later(later)
    write_headline()


if __name__ == "__main__":
    main()
