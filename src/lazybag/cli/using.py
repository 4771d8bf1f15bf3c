"""The commands that take a saved model: `predict`, `evaluate`, `info` and `export`."""

from collections.abc import Iterator
from math import inf
from pathlib import Path

import numpy as np
import polars as pl

from lazybag.cli.outputs import check_outputs
from lazybag.cli.text import describe_measures, describe_model, model_facts, note, note_unlabelled, say, say_json
from lazybag.export.model_file import load_model
from lazybag.files.options import Expected, Layout
from lazybag.files.reading import is_batch, read_batches, read_file
from lazybag.files.writers import write_table
from lazybag.inference import evaluation
from lazybag.inference.predictor import predictor_for
from lazybag.model.bag import Fit, Model
from lazybag.tables.infer import find_column
from lazybag.tables.words import is_number_gap
from lazybag.utils.checks import check_number


def expected_by(model: Model) -> Expected:
    target, position = model.summary.target or (None, None)
    columns = model.encoder.columns
    words = {word for column in columns for word in column.codes if not is_number_gap(word)}
    return Expected([column.name for column in columns], target, position, model.classes, words)


def predict(
    path: Path,
    table: str,
    layout: Layout,
    output: Path | None,
    proba: bool,
    keep: list[str],
    threshold: float | None,
    n_jobs: int | None,
) -> None:
    check_outputs([path, table], output)
    model = load_model(path)
    classes = pl.Series("prediction", model.classes.tolist())
    if threshold is not None:
        check_number("--threshold", threshold, 0, 1)
        if len(classes) != 2:
            raise ValueError(f"--threshold is for two classes, but this model has {len(classes)}.")
        note(f"Answering {classes[1]!r} where its probability is at least {threshold:g}.")

    def answers() -> Iterator[pl.DataFrame]:
        predictor, counts, n_rows = None, np.zeros(()), 0
        for part in read_batches(table, layout, expected_by(model)):
            predictor = predictor or predictor_for(model, inf if is_batch([part]) else part.frame.height)
            shares = np.empty((0, len(classes)))
            if part.frame.height:
                n_new, values_of = model.encoder.read(part.table())
                shares = predictor.from_values(n_new, values_of, n_jobs)
                counts, n_rows = counts + predictor.watch.count(values_of, n_new), n_rows + n_new
            best = shares.argmax(axis=1) if threshold is None else (shares[:, 1] >= threshold).astype(int)
            columns = [classes.gather(best)]
            if proba:
                columns += [pl.Series(f"probability_{label}", shares[:, at]) for at, label in enumerate(classes)]
            kept = [
                part.frame.to_series(at) for at in dict.fromkeys(find_column(name, part.frame.columns) for name in keep)
            ]
            if clash := {series.name for series in kept} & {series.name for series in columns}:
                raise ValueError(f"Cannot keep {clash.pop()!r}: the output has a column of that name. Rename it first.")
            yield part.in_place(pl.DataFrame(kept + columns))
        if predictor:  # once, because each batch of a sorted file is unlike the whole
            predictor.watch.warn(counts, n_rows)

    write_table(answers(), output)


def evaluate(
    path: Path, table: str, layout: Layout, target: str | None, report: Path | None, n_jobs: int | None, as_json: bool
) -> None:
    check_outputs([path, table], report)
    model = load_model(path)
    expected = expected_by(model)
    whole = read_file(table, layout, expected)
    at = whole.target(target, expected)
    file, y = whole.labelled(at, model.classes)
    note_unlabelled(whole.frame.height - len(y))
    rows = evaluation.evaluate(Fit(model), file.table(file.frame.columns[at]), y, n_jobs)
    if rows.seen:
        honest = f" Out-of-bag accuracy was {model.summary.oob.accuracy:.2%}." if rows.seen_labels else ""
        note(f"These are the training rows, which flatter the model.{honest}")
    if as_json:
        say_json(
            {
                name: value
                for name, value in rows.measures._asdict().items()
                if np.isscalar(value) and name != "effective_rows"
            }
        )
    else:
        say(describe_measures(f"On {len(y):,} rows", rows.measures, model))
    if report is not None:
        from lazybag.report.page import make_report

        make_report(model, report, rows, file.lines, file.source.unit)
        note(f"Wrote {report}.")


def info(path: Path, as_json: bool) -> None:
    model = load_model(path)
    if as_json:
        say_json(model_facts(model))
    else:
        say(describe_model(model))


def export(path: Path, output: Path) -> None:
    from lazybag.export.onnx import save_onnx

    check_outputs([path], output)
    save_onnx(load_model(path), output)
    note(f"Wrote {output}.")
