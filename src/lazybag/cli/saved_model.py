"""`evaluate`, `info` and `export`, and what the commands that take a saved model share."""

from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import Any

from lazybag.cli.flags import parse_settings
from lazybag.cli.outputs import check_outputs
from lazybag.cli.task import read_amounts
from lazybag.cli.text import (
    describe_measures,
    describe_model,
    figures,
    model_facts,
    note,
    note_unlabelled,
    say,
    say_json,
)
from lazybag.export.model_file import load_model
from lazybag.files.options import Expected, Layout
from lazybag.files.reading import read_file
from lazybag.inference import evaluation
from lazybag.model.amounts import Amount, Errors
from lazybag.model.bag import Fit, Model
from lazybag.model.settings import Settings
from lazybag.tables.frames import spell
from lazybag.tables.words import is_number_gap
from lazybag.utils.checks import check_coverage, check_number


def expected_by(model: Model) -> Expected:
    target, position = model.summary.target or (None, None)
    columns, classes = model.encoder.columns, None if model.task == "regression" else model.classes
    words = {word for column in columns for word in column.codes if not is_number_gap(word)}
    return Expected(model.encoder.input_names, target, position, classes, words)


def deciding(model: Model, **flags: Any) -> Model:
    """The model, deciding as --positive, --cost and --threshold say."""
    threshold, given = flags.pop("threshold"), parse_settings(flags)
    if isinstance(model.decision, Amount):
        if threshold is not None or any(given.values()):
            raise ValueError("--positive, --cost and --threshold are for classes, but this model predicts a number.")
        return model
    Settings(**given)
    choice, labels = model.decision.changed(model.classes, **given), model.classes.tolist()
    if threshold is not None:
        check_number("--threshold", threshold, 0, 1)
        if choice.positive is None:
            raise ValueError(f"--threshold is for two classes, but this model has {len(labels)}.")
        named = given["positive"] is not None or model.settings.get("positive") is not None
        choice = choice._replace(threshold=threshold, flagged=(flagged := choice.positive if named else 1))
        other = "" if named else f" To set the threshold for {labels[0]!r}, add --positive {quote(spell(labels[0]))}."
        note(f"Answering {labels[flagged]!r} where its probability is at least {threshold:g}.{other}")
    return replace(model, decision=choice)


def evaluate(
    path: Path,
    table: str,
    layout: Layout,
    target: str | None,
    report: Path | None,
    n_jobs: int | None,
    as_json: bool,
    **flags: Any,
) -> None:
    check_outputs([path, table], report)
    saved = load_model(path)
    model = deciding(saved, **flags)
    expected = expected_by(model)
    whole = read_file(table, layout, expected)
    at = whole.target(target, expected)
    file, y = read_amounts(whole, at) if model.task == "regression" else whole.labelled(at, model.classes)
    note_unlabelled(whole.frame.height - len(y))
    rows = evaluation.evaluate(Fit(model), file.table(file.frame.columns[at]), y, n_jobs)
    if rows.seen:
        oob = model.summary.oob
        honest = f"R² was {oob.score:.4f}" if model.task == "regression" else f"accuracy was {oob.score:.2%}"
        note("These are the training rows, which flatter the model." + f" Out-of-bag {honest}." * rows.seen_labels)
        rows = rows._replace(seen_labels=rows.seen_labels and model.decision == saved.decision)
    if as_json:
        coverage = (
            {"coverage": {str(point[0]): point[1] for point in rows.measures.coverage}}
            if isinstance(rows.measures, Errors)
            else {}
        )
        say_json({"rows": len(y)} | figures(rows.measures) | coverage)
    else:
        say(describe_measures({f"On {len(y):,} rows": rows.measures}, model))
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


def export(path: Path, output: Path, coverage: float) -> None:
    from lazybag.export.onnx import save_onnx

    check_outputs([path], output)
    check_coverage("--interval", coverage)
    save_onnx(load_model(path), output, coverage)
    note(f"Wrote {output}.")
