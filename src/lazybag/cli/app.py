"""The commands and their flags."""

import atexit
import gc
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from lazybag import __version__
from lazybag.cli.text import note

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

Table = Annotated[str, Argument(help="CSV, TSV, Parquet, Excel, ARFF or svmlight; - for standard input.")]
ModelFile = Annotated[Path, Argument(help="A file that fit wrote.")]
Target = Annotated[str | None, Option(help="The label column, by name or by position from 0.")]
Ignore = Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")]
Categorical = Annotated[list[str] | None, Option(help="A column to treat as categories. Repeatable.")]
Types = Annotated[list[str] | None, Option("--type", help="COLUMN=number, category, date or ignored. Repeatable.")]
Groups = Annotated[str | None, Option(help="A column whose equal values keep rows together in every draw.")]
Weights = Annotated[str | None, Option(help="A column of row weights.")]
Recipe = Annotated[str, Option(help="default or paper.")]
Objective = Annotated[str | None, Option(help="cb-ce, cb-sse, ce, sse or softmax.")]
Margin = Annotated[float | None, Option(help="CB1's margin, up to 1.")]
Members = Annotated[int | None, Option(help="Members per architecture.")]
Patience = Annotated[int | None, Option(help="Paper recipe: epochs without progress before a member stops.")]
Epochs = Annotated[int | None, Option(help="The most passes over the rows.")]
ClassWeight = Annotated[str | None, Option(help="balanced, or LABEL=WEIGHT,LABEL=WEIGHT.")]
Jobs = Annotated[int | None, Option(help="Threads. By default, every core.")]
Seed = Annotated[int, Option("--seed", "--random-state", help="The same seed gives the same model.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to train on.")]
Verbose = Annotated[bool, Option("--verbose", help="Show progress even when not on a terminal.")]
Report = Annotated[Path | None, Option(help="Write an HTML report here.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lazybag {__version__}")
        raise typer.Exit


@app.callback()
def lazybag(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A labelled table in; a small, calibrated bag of neural networks out."""


@app.command()
def fit(
    table: Table,
    target: Target = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the model here.")] = None,
    report: Report = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    types: Types = None,
    groups: Groups = None,
    weights: Weights = None,
    recipe: Recipe = "default",
    objective: Objective = None,
    margin: Margin = None,
    width: Annotated[str, Option(help="Units per hidden layer, or auto.")] = "auto",
    n_members: Members = None,
    time_limit: Annotated[float | None, Option(help="Seconds that training may take.")] = None,
    patience: Patience = None,
    max_epochs: Epochs = None,
    class_weight: ClassWeight = None,
    n_jobs: Jobs = None,
    random_state: Seed = 0,
    scheduler: Scheduler = None,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Train a bag on a labelled table."""
    flags = dict(locals())
    from lazybag.cli import training

    training.fit(**flags)


@app.command()
def predict(
    model: ModelFile,
    table: Table,
    output: Annotated[Path | None, Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    keep: Annotated[list[str] | None, Option(help="A column to carry through. Repeatable.")] = None,
    threshold: Annotated[
        float | None, Option(help="Of two classes, answer the second from this probability up.")
    ] = None,
    n_jobs: Jobs = None,
) -> None:
    """Label each row of a table."""
    from lazybag.cli import using

    using.predict(model, table, output, proba, keep or [], threshold, n_jobs)


@app.command()
def evaluate(
    model: ModelFile,
    table: Table,
    target: Target = None,
    report: Report = None,
    n_jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure a model on a labelled table."""
    from lazybag.cli import using

    using.evaluate(model, table, target, report, n_jobs, as_json)


@app.command()
def select(
    table: Table,
    target: Target = None,
    widths: Annotated[str, Option(help="Such as 2-20 or 4,8,16.")] = "2-20",
    criterion: Annotated[str, Option(help="oob, aic, mdl, holdout or cv.")] = "oob",
    output: Annotated[Path | None, Option("--output", "-o", help="Save the chosen bag here.")] = None,
    plot: Annotated[Path | None, Option(help="Draw accuracy by width in this .png, .svg or .pdf file.")] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    types: Types = None,
    groups: Groups = None,
    weights: Weights = None,
    recipe: Recipe = "paper",
    objective: Objective = None,
    margin: Margin = None,
    n_members: Members = 30,
    patience: Patience = None,
    max_epochs: Epochs = None,
    class_weight: ClassWeight = None,
    n_jobs: Jobs = None,
    random_state: Seed = 0,
    scheduler: Scheduler = None,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Train a bag at each width, and compare the criteria for choosing one."""
    flags = dict(locals())
    from lazybag.cli import training

    training.select(**flags)


@app.command()
def info(model: ModelFile, as_json: Json = False) -> None:
    """Describe a saved model."""
    from lazybag.cli import using

    using.info(model, as_json)


@app.command()
def export(model: ModelFile, output: Annotated[Path, Option("--output", "-o", help="The .onnx file.")]) -> None:
    """Write a model as one ONNX graph."""
    from lazybag.cli import using

    using.export(model, output)


@app.command()
def distill(
    model: ModelFile,
    table: Table,
    output: Annotated[Path, Option("--output", "-o", help="Save the new model here.")],
    n_jobs: Jobs = None,
    random_state: Seed = 0,
) -> None:
    """Teach one net to answer as a model does, from its training table or rows like them."""
    from lazybag.cli import training

    training.distill(model, table, output, n_jobs, random_state)


@app.command()
def demo(folder: Annotated[Path | None, Option(help="Keep the files here.")] = None) -> None:
    """Run the whole job on a real table that ships with scikit-learn."""
    from lazybag.cli import demo

    demo.run(folder)


def _show_warning(message: Warning | str, *where: Any, **how: Any) -> None:
    note(f"Note: {message}")


def start() -> None:
    """As a process. Collecting garbage while importing, and again at exit, is a sixth of a small job."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()


def main(arguments: list[str] | None = None) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="lazybag")
    except (ValueError, ImportError) as error:
        note(f"Error: {error}")
    except OSError as error:
        note(f"Error: {error.strerror or error}" + (f": {os.fspath(error.filename)!r}." if error.filename else "."))
    except MemoryError:
        note("Error: There is not enough memory for this table. Use fewer rows or columns.")
    sys.exit(1)
