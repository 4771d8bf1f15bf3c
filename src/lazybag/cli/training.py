"""`fit`, `select` and `distill`."""

import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from lazybag.bagging.fit import fit_model, seed_from
from lazybag.cli.flags import parse_settings
from lazybag.cli.outputs import check_outputs
from lazybag.cli.saved_model import expected_by
from lazybag.cli.task import find_task, read_amounts
from lazybag.cli.text import describe_model, grid, model_facts, note, note_unlabelled, say, say_json
from lazybag.encoding.encoder import ColumnNote
from lazybag.export.model_file import load_model, save_model
from lazybag.files.options import Expected, Layout
from lazybag.files.reading import File, read_file
from lazybag.inference.evaluation import evaluate
from lazybag.model.settings import Settings
from lazybag.model.summary import Target
from lazybag.tables.frames import Table, as_text, from_polars, spell
from lazybag.tables.infer import Inspector, find_column
from lazybag.utils.limits import MAX_WIDTH
from lazybag.utils.progress import progress_bar


class Job(NamedTuple):
    file: File
    X: Table
    y: np.ndarray
    target: Target
    n_unlabelled: int
    per_row: dict[str, Any]  # sample_weight and groups
    settings: dict[str, Any]
    task: str


def fit(
    table: str,
    layout: Layout,
    target: str | None,
    output: Path | None,
    report: Path | None,
    as_json: bool,
    scheduler: str | None,
    verbose: bool,
    **flags: Any,
) -> None:
    started = perf_counter()
    check_outputs([table], output, report)
    job = _read(table, layout, target, **flags)
    if not as_json:
        warnings.simplefilter("ignore", ColumnNote)
    with _cluster(scheduler), progress_bar(verbose or sys.stderr.isatty()) as progress:
        fitted = fit_model(job.X, job.y, Settings(**job.settings, task=job.task), progress=progress, **job.per_row)
    model, seconds = fitted.model.summarised(target=job.target), perf_counter() - started
    if output is not None:
        save_model(model, output)
    if as_json:
        say_json(model_facts(model) | {"seconds": seconds, "unlabelled_rows": job.n_unlabelled})
    else:
        say(describe_model(model))
    note(f"Done in {seconds:.1f} s. " + (f"Saved {output}." if output else "Add -o MODEL to keep the model."))
    if report is not None:
        from lazybag.report.page import make_report

        rows = evaluate(fitted, job.X, job.y, job.settings["n_jobs"])
        make_report(model, report, rows, job.file.lines, job.file.source.unit)
        note(f"Wrote {report}.")


def select(
    table: str,
    layout: Layout,
    target: str | None,
    widths: str,
    criterion: str,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
    scheduler: str | None,
    **flags: Any,
) -> None:
    from lazybag.estimators.selection import select_width

    check_outputs([table], output, plot)
    tried, job = _widths(widths), _read(table, layout, target, **flags)
    with _cluster(scheduler):
        settings: dict[str, Any] = job.settings | {"verbose": flags["verbose"] or sys.stderr.isatty()}
        found = select_width(job.X, job.y, tried, criterion, **job.per_row, **settings)
    if as_json:
        criteria = {
            name: [None if value != value else value for value in values.tolist()]
            for name, values in found.table.items()
        }
        say_json({"width": found.width, "criterion": criterion, "picks": found.picks, "table": criteria})
    else:
        digits = {"width": 0, "aic": 1, "mdl": 1}
        columns = [
            [name, *(f"{value:.{digits.get(name, 4)}f}" for value in values)] for name, values in found.table.items()
        ]
        say(grid(list(zip(*columns, strict=True))))
        say("\nPicks: " + ", ".join(f"{name} {width}" for name, width in found.picks.items()))
        say(f"Chosen by {criterion}: width {found.width}")
    if output is not None:
        save_model(found.estimator._fit.model.summarised(target=job.target), output)
    if plot is not None:
        found.plot(plot)


def distill(path: Path, table: str, layout: Layout, output: Path, n_jobs: int | None, random_state: int) -> None:
    from lazybag.bagging.default.distillation import distill_model

    check_outputs([path, table], output)
    model = load_model(path)
    with progress_bar(sys.stderr.isatty()) as progress:
        rows = read_file(table, layout, expected_by(model)).table()
        model = distill_model(model, rows, seed_from(random_state), n_jobs, progress)
    save_model(model, output)
    say(describe_model(model))
    note(f"Saved {output}.")


def _widths(text: str) -> list[int]:
    spans = [re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", part.strip()) for part in text.split(",")]
    widths = [width for span in spans if span for width in range(int(span[1]), int(span[2] or span[1]) + 1)]
    if not all(spans) or not widths or max(widths) > MAX_WIDTH:
        raise ValueError(f"--widths takes numbers up to {MAX_WIDTH}, as in 2-20 or 4,8,16, got {text!r}.")
    return widths


def _read(
    table: str,
    layout: Layout,
    target: str | None,
    ignore: list[str] | None,
    categorical: list[str] | None,
    types: list[str] | None,
    groups: str | None,
    weights: str | None,
    rising: list[str] | None,
    falling: list[str] | None,
    class_weight: str | None,
    task: str | None = "classification",
    **settings: Any,
) -> Job:
    settings = parse_settings(settings)
    Settings(**settings, task=task or "classification")  # a bad flag should not wait for a large file
    named = [
        types,
        categorical,
        ignore,
        groups,
        weights,
        rising,
        falling,
        settings["time_column"] not in ("auto", None),
    ]
    whole = read_file(table, layout, Expected(target=target, by_column=any(named)))
    names = whole.frame.columns
    at = whole.target(target)
    if target is None:
        note(f"The target is {names[at]!r}. Choose another with --target.")
    if task is None:
        task = find_task(whole, at)
        note(
            f"The task is {task}." + " If the values are classes, give --task classification." * (task == "regression")
        )
    file, y = read_amounts(whole, at) if task == "regression" else whole.labelled(at)
    n_unlabelled = whole.frame.height - len(y)
    note_unlabelled(n_unlabelled)
    pairs = [(column, kind) for column, _, kind in (pair.rpartition("=") for pair in types or [])]
    pairs += [(column, "category") for column in categorical or []]
    pairs += [(column, "ignored") for column in [*(ignore or []), groups, weights] if column is not None]
    column_types = {names[find_column(column or kind, names)]: kind for column, kind in pairs}
    if names[at] in column_types:
        raise ValueError(
            f"{names[at]!r} is the target, so it cannot be ignored or given a type. Choose another with --target."
        )
    if settings["time_column"] not in ("auto", None):  # a position counts the target too
        settings["time_column"] = names[find_column(settings["time_column"], names)]
        if settings["time_column"] == names[at]:
            raise ValueError(f"{names[at]!r} is the target, so it cannot order the rows. Choose another with --time.")
    per_row: dict[str, Any] = {}
    if groups is not None:
        text = as_text(from_polars(file.frame.to_series(find_column(groups, names))))
        if text.counts()[""]:
            raise ValueError(f"Column {groups!r} has gaps. Give every row a group.")
        per_row["groups"] = text.codes
    if weights is not None:
        per_row["sample_weight"] = Inspector(file.table(), 0).read(find_column(weights, names), "number")[1]
    signs = {
        (names[find_column(column, names)], sign) for sign, own in ((1, rising), (-1, falling)) for column in own or ()
    }
    if len(monotonic := dict(sorted(signs))) < len(signs):
        raise ValueError("A column cannot be both --rising and --falling. To leave it out, give --ignore.")
    settings |= {
        "monotonic": monotonic or None,
        "column_types": column_types or None,
        "class_weight": _class_weight(class_weight, y),
    }
    return Job(file, file.table(names[at]), y, Target(names[at], at), n_unlabelled, per_row, settings, task)


def _class_weight(text: str | None, y: np.ndarray) -> Any:
    if text is None or text == "balanced":
        return text
    labels = {spell(label): label for label in set(y.tolist())}
    try:
        pairs = json.loads(text).items() if text.startswith("{") else (pair.rsplit("=", 1) for pair in text.split(","))
        return {labels[label.strip()]: float(weight) for label, weight in pairs}
    except KeyError, ValueError, TypeError:
        raise ValueError(f"--class-weight takes 'balanced' or pairs such as {min(labels)}=2, got {text!r}.") from None


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None
    with Client(address, timeout=10), parallel_config(backend="dask"):
        yield
