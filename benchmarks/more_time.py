"""lazybag with 30 seconds, beside the slow peers: AutoGluon, CatBoost with its text features, and a bagged CatBoost.

python -m benchmarks.more_time                       # what is not stored yet, then the tables
python -m benchmarks.more_time --again "lazybag in 30 s"

AutoGluon runs only where it is installed, which is best in an environment of its own. Run `benchmarks.field` first.
"""

import importlib.util
import sys
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import FOLDER, UNTUNED, field_names, has_text
from benchmarks.ratios import FIELD, PAGE, cells, overall, ratios, tuned_or_not
from benchmarks.records import ROOT, Records, fill_in, markdown
from benchmarks.trial import read_arguments, run, trial

RESULTS = ROOT / "benchmarks/results/more_time.jsonl"
PATIENT = "lazybag in 30 s"
TABARENA = (  # the tables here that TabArena has too
    *("amazon-access", "bank-marketing", "credit-default", "credit-g", "diabetes-130"),
    *("online-shoppers", "pima", "polish-bankruptcy", "qsar-biodeg", "splice"),
)


def measure(model: str, table: str, split: int) -> dict[str, Any]:
    return trial("lazybag", table, split, time_limit=30) if model == PATIENT else trial(model, table, split)


def named(table: str) -> str:
    return table + " †" * (table not in UNTUNED)


def write_field(results: pd.DataFrame) -> None:
    field = pd.DataFrame(Records(FIELD).rows)
    results = pd.concat([field, results[results.table.isin(field.table) & (results.model != "lazybag")]])
    each = {model: ratios(results, model) for model in ("lazybag", PATIENT, "autogluon", "catboost-text")}
    losses = pd.DataFrame({model: own.log_loss for model, own in each.items()})
    rows = [
        [named(table), *(cell.replace("nan", "") for cell in cells(losses.loc[table]))]
        for table in sorted(losses.index, key=lambda table: (table not in UNTUNED, table))
    ]
    whole = losses.dropna(axis=1)
    rows += [[f"**{name}**", *cells(overall(whole[chosen])), ""] for name, chosen in tuned_or_not(whole.index).items()]
    rows += [["**Bias, in points**", *(f"{_bias(results, model):+.2f}" for model in ("lazybag", PATIENT)), "", ""]]
    seconds = np.exp(np.log(results.set_index("model").cpu_seconds).groupby("model").mean())
    rows += [["**CPU seconds**", *cells(seconds[losses.columns], 1)]]
    wins = [(losses[model] < losses.autogluon).sum() for model in ("lazybag", PATIENT)]
    text = markdown(["Table", "lazybag", "In 30 s", "AutoGluon", "CatBoost with text"], rows)
    text += f"\n\nlazybag is below AutoGluon on {wins[0]} of the {len(losses)} tables, and with 30 s on {wins[1]}."
    fill_in(PAGE, "more time", text)


def _bias(results: pd.DataFrame, model: str) -> float:
    own = results[(results.model == model) & results.later_log_loss.isna()]
    return 100 * (own.oob_accuracy - own.new_accuracy).mean()


def write_tabarena(results: pd.DataFrame) -> None:
    results = results[results.table.isin(TABARENA)].set_index(["table", "model"])
    errors = (1 - results.roc_auc).fillna(results.log_loss).unstack()
    own = errors[["lazybag", PATIENT]].div(errors["catboost-folds"], axis=0)
    rows = [
        [named(table), f"{errors['catboost-folds'][table]:.4f}", *cells(own.loc[table])]
        for table in sorted(own.index, key=lambda table: (table not in UNTUNED, table))
    ]
    rows += [[f"**{name}**", "", *cells(overall(own[chosen]))] for name, chosen in tuned_or_not(own.index).items()]
    fill_in(PAGE, "tabarena", markdown(["Table", "Bagged CatBoost's error", "lazybag", "In 30 s"], rows))


def main() -> None:
    tables = {
        PATIENT: sorted({*field_names(), *TABARENA}),
        "lazybag": TABARENA,
        "catboost-folds": TABARENA,
        "catboost-text": [table for table in field_names() if has_text(table)],
        "autogluon": field_names(),
    }
    models, again = read_arguments(__doc__, list(tables))
    if not field_names():
        print(f"No tables in {FOLDER / 'field'}: the stored results stand.", file=sys.stderr)
        return
    if "autogluon" in models and importlib.util.find_spec("autogluon") is None:
        print("AutoGluon is not installed, and keeps its stored results.", file=sys.stderr)
        models.remove("autogluon")
    keys = [{"model": model, "table": table, "split": 0} for model in models for table in tables[model]]
    results = pd.DataFrame(run(RESULTS, measure, keys, again).rows)
    write_field(results)
    write_tabarena(results)


if __name__ == "__main__":
    main()
