"""`demo`: the real commands, one after another, on the Wisconsin breast cancer table."""

import shlex
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer

from lazybag.cli.text import say

COMMANDS = (
    "fit train.csv --target diagnosis -o cancer.lazybag --report cancer.html",
    "evaluate cancer.lazybag test.csv",
    "predict cancer.lazybag new.csv --proba",
)
FILES = ("train.csv", "test.csv", "new.csv", "cancer.lazybag", "cancer.html")


def run(folder: Path | None, run_command: Callable[[list[str]], object]) -> None:
    if folder is not None:
        if taken := [name for name in FILES if (folder / name).exists()]:
            raise ValueError(f"The demo would replace {str(folder / taken[0])!r}. Choose an empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
    data = load_breast_cancer()
    table = pl.DataFrame(data.data, schema=data.feature_names.tolist()).with_columns(
        diagnosis=data.target_names[data.target]
    )
    table = table[np.random.default_rng(0).permutation(table.height)]
    say("Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian: 569 tumours, 169 held back.")
    with TemporaryDirectory() as scratch, chdir(folder or scratch):
        table[:400].write_csv("train.csv")
        table[400:].write_csv("test.csv")
        table[400:405].drop("diagnosis").write_csv("new.csv")
        for command in COMMANDS:
            say(f"\n$ lazybag {command}")
            run_command(shlex.split(command))
    say(
        f"\nThe files are in {folder}."
        if folder
        else "\nTo keep the files and open the report: lazybag demo --folder demo"
    )
