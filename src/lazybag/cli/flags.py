"""Flags that several commands share, each declared once."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

from lazybag.files.options import Layout
from lazybag.model.parameters import ClassifierParameters

FLAGS = {field.name: field.metadata["flag"] for field in fields(ClassifierParameters) if field.metadata["flag"]}


def flag(name: str, kind: Any, help: str, *names: str, default: Any = None) -> Parameter:
    annotation = Annotated[kind | None if default is None else kind, Option(*names, help=help)]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_flags(*flags: Parameter) -> Callable[[Any], Any]:
    """Give a command these flags too. They reach it among its ``**flags``."""

    def decorate(command: Any) -> Any:
        own = [given for given in signature(command).parameters.values() if given.kind != Parameter.VAR_KEYWORD]
        command.__signature__ = signature(command).replace(parameters=[*own, *flags])
        return command

    return decorate


def with_layout(command: Any) -> Any:
    """Give a command that reads a table the flags that overrule the reader. They reach it as its `layout`."""

    @wraps(command)
    def run(**given: Any) -> None:
        command(layout=Layout(**{option.name: given.pop(option.name) for option in fields(Layout)}), **given)

    flags = [flag(option.name, option.type, option.metadata["help"]) for option in fields(Layout)]
    own = [given for given in signature(command).parameters.values() if given.name != "layout"]
    run.__signature__ = signature(command).replace(parameters=[*own, *flags])  # type: ignore[attr-defined]
    return run


def setting_flags(*without: str, **defaults: Any) -> list[Parameter]:
    """A flag for each of the bag's settings."""
    defaults = vars(ClassifierParameters()) | defaults
    return [
        flag(name, own.type, own.help, *own.names, default=defaults[name])
        for name, own in FLAGS.items()
        if name not in without
    ]


def parse_settings(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value if value is None else FLAGS[name].parse(value) for name, value in given.items()}


TRAINING = (
    flag("ignore", list[str], "A column to leave out. Repeatable."),
    flag("categorical", list[str], "A column to treat as categories. Repeatable."),
    flag("types", list[str], "COLUMN=number, category, text, date or ignored. Repeatable.", "--type"),
    flag("groups", str, "A column whose equal values keep rows together in every draw."),
    flag("weights", str, "A column of row weights."),
    flag("rising", list[str], "A column of numbers with which the answer may never fall. Repeatable."),
    flag("falling", list[str], "A column of numbers with which the answer may never rise. Repeatable."),
    flag("scheduler", str, "The address of a Dask scheduler to train on."),
)
TASK = flag("task", str, "classification or regression. By default the target decides.")
DECIDING = (
    *(own for own in setting_flags() if own.name in ("positive", "costs")),
    flag("threshold", float, "Of two classes, answer the positive one (or else the second) from this probability up."),
)
