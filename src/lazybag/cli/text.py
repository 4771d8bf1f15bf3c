"""What the commands print. Results go to standard output, and notes to standard error."""

import json
import sys
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

from lazybag.utils.checks import some

if TYPE_CHECKING:
    from lazybag.model.bag import Model
    from lazybag.model.metrics import Measures


COLUMNS = {
    "Accuracy": ("accuracy", "{:.2%}"),
    "Log loss": ("log_loss", "{:.4f}"),
    "Balanced acc.": ("balanced_accuracy", "{:.2%}"),
    "AUC": ("roc_auc", "{:.4f}"),
    "Avg. precision": ("average_precision", "{:.4f}"),
    "Cost": ("cost", "{:,.4g}"),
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


def figures(measures: "Measures", prefix: str = "") -> dict[str, float]:
    from lazybag.model.metrics import FIGURES

    return {prefix + name: value for name in FIGURES if (value := getattr(measures, name)) is not None}


def model_facts(model: "Model") -> dict[str, Any]:
    summary, columns = model.summary, model.encoder.columns
    return {
        "rows": summary.rows,
        "target": summary.target and summary.target.name,
        "class_counts": dict(zip(map(str, model.classes.tolist()), summary.class_counts, strict=True)),
        "columns": {column.name: column.type for column in columns},
        "missing_cells": sum(column.gaps for column in columns),
        "time_column": model.time_column,
        "positive": None if model.choice.positive is None else model.classes.tolist()[model.choice.positive],
        **(figures(summary.later, "later_") if summary.later else {}),
        **figures(summary.oob, "oob_"),
        "recipe": model.bag.recipe,
        "members": model.bag.n_members,
        "width": model.bag.width,
        "backpropagated": summary.backpropagated,
    } | ({"distilled": summary.distilled._asdict()} if summary.distilled else {})


def describe_measures(heading: str, measures: "Measures", model: "Model") -> str:
    return _figures({heading: measures}, model)


def _figures(sets: dict[str, "Measures"], model: "Model") -> str:
    """Each set of figures above those of a constant answer."""
    labels, lines, notes = model.classes.tolist(), [["", *COLUMNS]], []
    for heading, own in sets.items():
        found, guess = figures(own), f"{'  ' * (len(sets) > 1)}Always guessing {labels[own.commonest()]!r}"
        for name, prefix in (heading, ""), (guess, "baseline_"):
            shown = found | {"baseline_cost": None}
            lines.append(
                [
                    name,
                    *(
                        form.format(shown[prefix + key]) if shown.get(prefix + key) is not None else ""
                        for key, form in COLUMNS.values()
                    ),
                ]
            )
        if own.cost is not None:
            notes.append(f"{heading}: the best constant answer costs {own.baseline_cost:,.4g} a row.")
    if own.roc_auc is not None:
        whose = "averaged over the classes" if own.positive is None else f"for the class {labels[own.positive]!r}"
        notes.append(f"AUC and average precision are {whose}.")
    filled = [column for column in zip(*lines, strict=True) if any(column[1:])]
    return "\n".join([grid(list(zip(*filled, strict=True))), *notes])


def describe_model(model: "Model") -> str:
    facts, columns = model_facts(model), model.encoder.columns
    lines = {
        "Rows": f"{facts['rows']:,}, with {len(columns):,} columns and {facts['missing_cells']:,} missing cells",
        "Target": facts["target"],
        "Classes": some([f"{label} ({count:,})" for label, count in facts["class_counts"].items()]),
    }
    for kind, heading in (("number", "Numbers"), ("category", "Categories"), ("date", "Dates"), ("ignored", "Ignored")):
        own = sorted((column for column in columns if column.type == kind), key=lambda column: not column.note)
        lines[heading] = some([f"{column.name} ({column.note})" if column.note else column.name for column in own], 40)
    if model.choice.costs:
        lines["Costs"] = some(
            [
                f"{cost:,g} for a missed {label}"
                for label, cost in zip(facts["class_counts"], model.choice.costs, strict=True)
            ]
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
        lines["Distilled"] = (
            f"into one net, which agreed with the bag on {distilled['agreement']:.1%} of {distilled['rows']:,} rows "
            f"kept from it, with probabilities {distilled['difference']:.3f} apart on average. "
            "The figures below are the bag's."
        )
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
    return described + "\n" + _figures(sets, model)
