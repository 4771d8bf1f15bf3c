"""What the commands print. Results go to standard output, and notes to standard error."""

import json
import sys
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

from lazybag.utils.checks import some

if TYPE_CHECKING:
    from lazybag.model.amounts import Errors
    from lazybag.model.bag import Model
    from lazybag.model.metrics import Measures


HEADINGS = {"number": "Numbers", "category": "Categories", "date": "Dates", "difference": "Differences"}
COLUMNS = {
    "accuracy": ("Accuracy", "{:.2%}"),
    "log_loss": ("Log loss", "{:.4f}"),
    "balanced_accuracy": ("Balanced acc.", "{:.2%}"),
    "roc_auc": ("AUC", "{:.4f}"),
    "average_precision": ("Avg. precision", "{:.4f}"),
    "cost": ("Cost", "{:,.4g}"),
    "rmse": ("RMSE", "{:,.6g}"),
    "mae": ("MAE", "{:,.6g}"),
    "r2": ("R²", "{:.4f}"),
}


def _printable(text: str) -> str:
    """A user's text must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(_printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def note(text: str) -> None:
    print(_printable(text), file=sys.stderr, flush=True)


def note_unlabelled(n_rows: int) -> None:
    if n_rows:
        note(f"Left out {n_rows:,} rows without a label.")


def say_json(facts: dict[str, Any]) -> None:
    print(json.dumps(facts, allow_nan=False))


def grid(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(size) if at else cell.ljust(size) for at, (cell, size) in enumerate(zip(row, sizes, strict=True))
        ).rstrip()
        for row in rows
    )


def figures(measures: Measures | Errors, prefix: str = "") -> dict[str, float]:
    return {prefix + name: value for name, value in measures.figures().items() if value is not None}


def model_facts(model: Model) -> dict[str, Any]:
    summary, columns = model.summary, model.encoder.own_columns
    return {
        "rows": summary.rows,
        "target": summary.target and summary.target.name,
        "task": model.task,
        **_class_facts(model),
        "columns": {column.name: column.type for column in columns},
        "missing_cells": sum(column.gaps for column in columns),
        "time_column": model.time_column,
        **(figures(summary.later, "later_") if summary.later else {}),
        **figures(summary.oob, "oob_"),
        "recipe": model.bag.recipe,
        "members": model.bag.n_members,
        "width": model.width,
        "backpropagated": summary.backpropagated,
    } | ({"distilled": summary.distilled._asdict()} if summary.distilled else {})


def _class_facts(model: Model) -> dict[str, Any]:
    if model.task == "regression":
        return {}
    decision: Any = model.decision
    labels = model.classes.tolist()
    return {
        "class_counts": dict(zip(map(str, labels), model.summary.class_counts, strict=True)),
        "positive": None if decision.positive is None else labels[decision.positive],
    } | ({"costs": dict(zip(map(str, labels), decision.costs, strict=True))} if decision.costs else {})


def describe_measures(sets: dict[str, Any], model: Model) -> str:
    """Each set of figures above those of a constant answer."""
    labels, lines, notes = model.classes.tolist(), [["", *(heading for heading, _ in COLUMNS.values())]], []
    for heading, own in sets.items():
        found, guess = (
            figures(own),
            "the mean or median" if model.task == "regression" else repr(labels[own.commonest()]),
        )
        if (cost := found.pop("baseline_cost", None)) is not None:  # that answer need not be the commonest class
            cheapest = labels[own.commonest(model.decision.costs)]  # type: ignore[union-attr]
            notes.append(f"{heading}: always answering {cheapest!r}, the cheapest guess, costs {cost:,.4g} a row.")
        if model.task == "regression":
            _, held, width = next(point for point in own.coverage if point[0] == 0.9)
            notes.append(
                f"{heading}: the 90% intervals are {width:,.6g} wide on average"
                + ("." if own in (model.summary.oob, model.summary.later) else f", and hold {held:.1%}.")
            )
        for name, prefix in (heading, ""), (f"{'  ' * (len(sets) > 1)}Always guessing {guess}", "baseline_"):
            cells = (
                form.format(found[prefix + key]) if prefix + key in found else "" for key, (_, form) in COLUMNS.items()
            )
            lines.append([name, *cells])
    if "roc_auc" in found:
        whose = "averaged over the classes" if own.positive is None else f"for the class {labels[own.positive]!r}"
        notes.append(f"AUC and average precision are {whose}.")
    filled = [column for column in zip(*lines, strict=True) if any(column[1:])]
    return "\n".join([grid(list(zip(*filled, strict=True))), *notes])


def describe_model(model: Model) -> str:
    from lazybag.encoding.column_types import STORED

    facts, columns, width = model_facts(model), model.encoder.columns, len(model.encoder.input_names)
    lines = {
        "Rows": f"{facts['rows']:,}, with {width:,} columns and {facts['missing_cells']:,} missing cells",
        "Target": facts["target"],
        "Classes": some([f"{label} ({count:,})" for label, count in facts.get("class_counts", {}).items()]),
        "Task": "regression" * (model.task == "regression"),
    }
    for kind in STORED:
        own = sorted((column for column in columns if column.type == kind), key=lambda column: not column.note)
        lines[HEADINGS.get(kind, kind.capitalize())] = some(
            [f"{column.name} ({column.note})" if column.note else column.name for column in own], 40
        )
    lines["Costs"] = some([f"{cost:,g} for a missed {label}" for label, cost in facts.get("costs", {}).items()])
    lines["Monotonic"] = some(
        [f"{name} ({'rising' if sign > 0 else 'falling'})" for name, sign in model.settings.get("monotonic") or ()]
    )
    if model.later:
        lines["Time"] = (
            "{}, from {} to {}. If it does not say when a row happened, give --time another column, or none.".format(
                model.time_column, *model.period
            )
        )
    kept = [design for design in model.summary.architectures if design.kept]
    designs = [f"{design.name} ({design.depth}x{design.width}, {design.share:.0%})" for design in kept]
    lines["Bag"] = f"{facts['members']} members of the {facts['recipe']} recipe: {some(designs)}"
    if model.later:
        lines["Bag"] += f"; and {model.later.bag.n_members} for later rows"
    if distilled := facts.get("distilled"):
        lines["Bag"] = some(designs)
        rows, agreement, difference = distilled.values()
        lines["Distilled"] = (
            f"into one net, which was {difference:,.4g} from the bag on average, on {rows:,} rows kept from it. "
            if model.task == "regression"
            else f"into one net, which agreed with the bag on {agreement:.1%} of {rows:,} rows kept from it, "
            f"with probabilities {difference:.3f} apart on average. "
        ) + "The figures below are the bag's."
    lines["Training"] = f"{facts['backpropagated']:.0%} of rows were backpropagated"
    described = "".join(
        fill(f"{heading:<12}{text}", 100, subsequent_indent=" " * 12, break_on_hyphens=False) + "\n"
        for heading, text in lines.items()
        if text
    )
    sets = {"Out of bag": model.summary.oob}
    if model.summary.later:
        sets = {
            f"Later rows, after {model.period[1]}": model.summary.later,
            "Rows up to then, out of bag": model.summary.oob,
        }
    return described + "\n" + describe_measures(sets, model)
