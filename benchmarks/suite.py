"""lazybag beside its peers on the suite: a third of each table held out, every model on one core.

python -m benchmarks.suite                  # what is not stored yet, then the tables
python -m benchmarks.suite --again lazybag catboost
"""

import importlib.util
import sys
from typing import Any

import pandas as pd

from benchmarks.ablations import ABLATIONS, DISTILLED, Ablation
from benchmarks.data import table_names
from benchmarks.peers import PEERS
from benchmarks.ratios import SUITE, write_headline
from benchmarks.records import Records
from benchmarks.suite_page import write_page
from benchmarks.trial import read_arguments, run, trial

SPLITS = 3
SLOW = ("catboost-folds", "bagged-mlp", "realmlp", "tabm")  # these, and the ablations, run on the first split only
TIMED_AS = {"lazybag in lightgbm's time": "lightgbm", "lazybag in catboost's time": "catboost"}


def measure(model: str, table: str, split: int) -> dict[str, Any]:
    if model in TIMED_AS:  # a tenth is left for predicting
        seconds = Records(SUITE).find(model=TIMED_AS[model], table=table, split=split)[0]["cpu_seconds"]
        return trial(model, table, split, time_limit=0.9 * seconds)
    ablation = ABLATIONS.get(model, Ablation())
    with ablation.in_force():
        return trial(model, table, split, distilled=model == DISTILLED, **ablation.settings)


def main() -> None:
    models, again = read_arguments(__doc__, [*PEERS, "lazybag", *TIMED_AS, *ABLATIONS])
    if importlib.util.find_spec("pytabkit") is None and {"realmlp", "tabm"} & set(models):
        print("pytabkit is not installed: RealMLP and TabM keep their stored results.", file=sys.stderr)
        models = [model for model in models if model not in ("realmlp", "tabm")]
    keys = [
        {"model": model, "table": table, "split": split}
        for split in range(SPLITS)
        for table in table_names("suite")
        for model in models
        if split == 0 or model in (*PEERS, "lazybag", "lazybag in lightgbm's time") and model not in SLOW
    ]
    results = pd.DataFrame(run(SUITE, measure, keys, again).rows)
    write_page(results[results.table.isin(table_names("suite"))], [*PEERS, "lazybag", *TIMED_AS], list(ABLATIONS))
    write_headline()


if __name__ == "__main__":
    main()
