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
        )
        for row in rows
    )


def model_facts(model: "Model") -> dict[str, Any]:
    summary, columns = model.summary, model.encoder.columns
    return {
        "rows": summary.rows,
        "target": summary.target and summary.target.name,
        "class_counts": dict(zip(map(str, model.classes.tolist()), summary.class_counts, strict=True)),
        "columns": {column.name: column.type for column in columns},
        "missing_cells": sum(column.gaps for column in columns),
        "oob_accuracy": summary.oob.accuracy,
        "oob_log_loss": summary.oob.log_loss,
        "recipe": model.bag.recipe,
        "members": model.bag.n_members,
        "width": model.bag.width,
        "backpropagated": summary.backpropagated,
    } | ({"distilled": summary.distilled._asdict()} if summary.distilled else {})


def describe_measures(heading: str, measures: "Measures", model: "Model") -> str:
    shares = model.summary.class_shares
    commonest = model.classes.tolist()[shares.index(max(shares))]
    rows = [
        (heading, measures.accuracy, measures.log_loss),
        (f"Always guessing {commonest!r}", measures.baseline_accuracy, measures.baseline_log_loss),
    ]
    lines = [[name, f"{accuracy:.2%}", f"{loss:.4f}"] for name, accuracy, loss in rows]
    return grid([["", "Accuracy", "Log loss"], *lines])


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
    kept = [design for design in model.summary.architectures if design.kept]
    designs = [f"{design.name} ({design.depth}x{design.width}, {design.share:.0%})" for design in kept]
    lines["Bag"] = f"{facts['members']} members of the {facts['recipe']} recipe: {some(designs)}"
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
    return described + "\n" + describe_measures("Out of bag", model.summary.oob, model)
