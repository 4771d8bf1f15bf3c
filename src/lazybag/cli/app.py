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
from lazybag.cli.flags import DECIDING, TASK, TRAINING, setting_flags, with_flags, with_layout
from lazybag.cli.text import note
from lazybag.files.options import Layout

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

Table = Annotated[
    str, Argument(help="CSV, TSV, Excel, Parquet, Feather, JSON Lines, ARFF or svmlight; - for standard input.")
]
ModelFile = Annotated[Path, Argument(help="A file that fit wrote.")]
Target = Annotated[str | None, Option(help="The label column, by name or by position from 0.")]
Jobs = Annotated[int | None, Option(help="Threads. By default, every core.")]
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
@with_layout
@with_flags(TASK, *TRAINING, *setting_flags(random_state=0, verbose=False))
def fit(
    table: Table,
    layout: Layout,
    target: Target = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the model here.")] = None,
    report: Report = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Train a bag on a labelled table."""
    from lazybag.cli import training

    training.fit(table, layout, target, output, report, as_json, **flags)


@app.command()
@with_layout
@with_flags(*DECIDING)
def predict(
    model: ModelFile,
    table: Table,
    layout: Layout,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .xlsx, .parquet, .feather or .jsonl file.")
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    keep: Annotated[list[str] | None, Option(help="A column to carry through. Repeatable.")] = None,
    reasons: Annotated[int | None, Option(help="Add so many of the columns that moved each answer most.")] = None,
    interval: Annotated[
        float | None, Option(help="For a regression, add low and high at this coverage, such as 0.9.")
    ] = None,
    n_jobs: Jobs = None,
    **flags: Any,
) -> None:
    """Answer each row of a table."""
    from lazybag.cli import predicting

    predicting.predict(
        model, table, layout, output, keep or [], predicting.Extras(proba, reasons, interval), n_jobs, **flags
    )


@app.command()
@with_layout
@with_flags(*DECIDING)
def evaluate(
    model: ModelFile,
    table: Table,
    layout: Layout,
    target: Target = None,
    report: Report = None,
    n_jobs: Jobs = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Measure a model on a labelled table."""
    from lazybag.cli import saved_model

    saved_model.evaluate(model, table, layout, target, report, n_jobs, as_json, **flags)


@app.command()
@with_layout
@with_flags(
    *TRAINING, *setting_flags("width", "time_limit", recipe="paper", n_members=30, random_state=0, verbose=False)
)
def select(
    table: Table,
    layout: Layout,
    target: Target = None,
    widths: Annotated[str, Option(help="Such as 2-20 or 4,8,16.")] = "2-20",
    criterion: Annotated[str, Option(help="oob, aic, mdl, holdout or cv.")] = "oob",
    output: Annotated[Path | None, Option("--output", "-o", help="Save the chosen bag here.")] = None,
    plot: Annotated[Path | None, Option(help="Draw accuracy by width in this .png, .svg or .pdf file.")] = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Train a bag at each width, and compare the criteria for choosing one."""
    from lazybag.cli import training

    training.select(table, layout, target, widths, criterion, output, plot, as_json, **flags)


@app.command()
def info(model: ModelFile, as_json: Json = False) -> None:
    """Describe a saved model."""
    from lazybag.cli import saved_model

    saved_model.info(model, as_json)


@app.command()
def export(
    model: ModelFile,
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file.")],
    interval: Annotated[float, Option(help="For a regression, the coverage of low and high.")] = 0.9,
) -> None:
    """Write a model as one ONNX graph."""
    from lazybag.cli import saved_model

    saved_model.export(model, output, interval)


@app.command()
@with_layout
def distill(
    model: ModelFile,
    table: Table,
    layout: Layout,
    output: Annotated[Path, Option("--output", "-o", help="Save the new model here.")],
    n_jobs: Jobs = None,
    random_state: Annotated[int, Option("--seed", "--random-state", help="The same seed gives the same net.")] = 0,
) -> None:
    """Teach one net to answer as a model does, from its training table or rows like them."""
    from lazybag.cli import training

    training.distill(model, table, layout, output, n_jobs, random_state)


@app.command()
def demo(folder: Annotated[Path | None, Option(help="Keep the files here.")] = None) -> None:
    """Run the whole job on a real table that ships with scikit-learn."""
    from lazybag.cli import demo

    demo.run(folder, lambda words: app(words, standalone_mode=False))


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
