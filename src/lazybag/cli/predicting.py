"""`predict`, a batch of rows at a time."""

from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lazybag.cli.outputs import check_outputs
from lazybag.cli.saved_model import deciding, expected_by
from lazybag.cli.text import note
from lazybag.export.model_file import load_model
from lazybag.files.options import Layout
from lazybag.files.reading import File, is_batch, read_batches
from lazybag.files.writers import write_table
from lazybag.inference.predictor import predictor_for
from lazybag.inference.shapley import Explainer
from lazybag.model.bag import Model
from lazybag.model.choice import Choice
from lazybag.report.explanation import explain_table, spelt_reasons
from lazybag.tables.infer import find_column
from lazybag.utils.checks import check_coverage, check_number

MOST_REASONS = 1_000


class Extras(NamedTuple):
    """What is written beside each answer."""

    proba: bool
    reasons: int | None
    interval: float | None

    def check(self, model: Model) -> None:
        if self.proba and model.task == "regression":
            raise ValueError(
                "--proba is for classes, but this model predicts a number. Give --interval 0.9 for a range."
            )
        if self.interval is not None:
            check_coverage("--interval", self.interval)
            if model.task != "regression":
                raise ValueError("--interval is for a regression, but this model predicts classes. Give --proba.")
        if self.reasons is not None:
            check_number("--reasons", self.reasons, 1, MOST_REASONS, whole=True)


class Answerer:
    """Answers the batches of one file, and keeps count of the signs of broken columns."""

    def __init__(self, model: Model, extras: Extras, n_rows: float, n_jobs: int | None) -> None:
        self._model, self._extras, self._n_jobs = model, extras, n_jobs
        self._predictor = predictor_for(model, inf if extras.reasons else n_rows)
        self._explainer = Explainer(self._predictor, None, n_jobs) if extras.reasons else None
        self._counts, self._n_rows = np.zeros(()), 0

    def __call__(self, part: File) -> list[pl.Series]:
        model, extras, predictor = self._model, self._extras, self._predictor
        proba, ends = np.empty((0, len(model.classes))), np.empty((0, 2))
        reasons: list[list[str | None]] = [[]] * (extras.reasons or 0)
        if part.frame.height:
            n_rows, values_of = model.encoder.read(part.table())
            proba = predictor.from_values(n_rows, values_of, self._n_jobs)
            self._counts, self._n_rows = self._counts + predictor.watch.count(values_of, n_rows), self._n_rows + n_rows
            if extras.interval:
                ends = predictor.intervals(n_rows, values_of, extras.interval, self._n_jobs, proba)
            if self._explainer:
                explanation = explain_table(model, self._explainer, part.table())
                reasons = spelt_reasons(explanation, model.decision.decide(proba), len(reasons))
        answers, labels = model.decision.decide(proba), pl.Series(model.classes.tolist())
        columns = {"prediction": answers if model.task == "regression" else labels.gather(answers)}
        if extras.interval:
            columns |= {"low": ends[:, 0], "high": ends[:, 1]}
        if extras.proba:
            columns |= {f"probability_{label}": proba[:, at] for at, label in enumerate(labels)}
        columns |= {f"reason_{at + 1}": pl.Series(texts, dtype=pl.String) for at, texts in enumerate(reasons)}
        return [pl.Series(name, values) for name, values in columns.items()]

    def warn(self) -> None:
        """Once, because each batch of a sorted file is unlike the whole."""
        self._predictor.watch.warn(self._counts, self._n_rows)


def predict(
    path: Path,
    table: str,
    layout: Layout,
    output: Path | None,
    keep: list[str],
    extras: Extras,
    n_jobs: int | None,
    **flags: Any,
) -> None:
    check_outputs([path, table], output)
    model = deciding(load_model(path), **flags)
    extras.check(model)
    if extras.reasons and isinstance(model.decision, Choice) and model.decision.positive is not None:
        note(f"A reason with a plus speaks for {model.classes.tolist()[model.decision.positive]!r}.")

    def answers() -> Iterator[pl.DataFrame]:
        answerer = None
        for part in read_batches(table, layout, expected_by(model)):
            answerer = answerer or Answerer(model, extras, inf if is_batch([part]) else part.frame.height, n_jobs)
            columns, places = answerer(part), dict.fromkeys(find_column(name, part.frame.columns) for name in keep)
            kept = [part.frame.to_series(at) for at in places]
            if clash := {series.name for series in kept} & {series.name for series in columns}:
                raise ValueError(f"Cannot keep {clash.pop()!r}: the output has a column of that name. Rename it first.")
            yield part.in_place(pl.DataFrame(kept + columns))
        if answerer:
            answerer.warn()

    write_table(answers(), output)
