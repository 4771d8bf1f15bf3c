"""The bag's settings, checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from numbers import Integral
from typing import Any

from lazybag.model.objectives import RIVALS, find_objective
from lazybag.model.parameters import ClassifierParameters, Parameters
from lazybag.model.recipes import RECIPES, Recipe
from lazybag.utils.checks import check_choice, check_number
from lazybag.utils.limits import MAX_MEMBERS, MAX_WIDTH

TASKS = ("classification", "regression")


@dataclass
class Settings(ClassifierParameters):
    task: str = "classification"

    def __post_init__(self) -> None:
        check_choice("task", self.task, TASKS)
        usual = vars(ClassifierParameters())
        for name in sorted(usual.keys() - vars(Parameters())) if self.task == "regression" else ():
            if getattr(self, name) != usual[name]:
                raise ValueError(f"{name} is a setting for classes, but this is a regression. Leave it out.")
        check_choice("recipe", self.recipe, list(RECIPES))
        if not self.chooses_width:
            check_number("width, if not 'auto',", self.width, 1, MAX_WIDTH, whole=True)
        for name, reason in self.rules.refuses.items():
            if getattr(self, name) not in (None, {}):
                raise ValueError(f"{name} {reason}")
        for name, low, high, whole in (
            ("margin", self.rules.least_margin, 1, False),
            ("n_members", self.rules.least_members, MAX_MEMBERS, True),
            ("time_limit", 0.001, 1e9, False),
            ("patience", 1, inf, True),
            ("max_epochs", 1, inf, True),
            ("n_jobs", -inf, inf, True),
        ):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low, high, whole=whole)
        if self.n_jobs == 0:
            raise ValueError("n_jobs cannot be 0. Give a number of threads, or -1 for every core.")
        if isinstance(self.time_column, bool) or not isinstance(self.time_column, str | Integral | None):
            raise ValueError(
                f"time_column must be 'auto', None, or a column's name or position, got {self.time_column!r}."
            )
        if not isinstance(self.monotonic, Mapping | None) or any(
            own not in (1, -1) for own in (self.monotonic or {}).values()
        ):
            raise ValueError(
                f"monotonic must map columns to 1, for rising, or -1, for falling, got {self.monotonic!r}."
            )
        if not isinstance(self.costs, Mapping | None):
            raise ValueError(f"costs must map labels to what it costs to miss them, got {self.costs!r}.")
        for label, cost in (self.costs or {}).items():
            check_number(f"The cost of {label!r} in costs", cost, 0, 1e100)
        if self.rivals is not None:
            check_choice("rivals", self.rivals, RIVALS)
        self.overrides()

    def as_json(self) -> dict[str, Any]:
        """A mapping becomes pairs, because JSON would turn its keys into text. A generator is dropped."""

        def plain(value: Any) -> Any:
            if isinstance(value, Mapping):
                return [[plain(key), plain(item)] for key, item in value.items()]
            value = value.item() if hasattr(value, "item") else value
            return value if isinstance(value, str | int | float) else None

        return {name: plain(value) for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Settings:
        mappings: dict[str, Any] = {name: dict(value) for name, value in plain.items() if isinstance(value, list)}
        return cls(**plain | mappings)

    @property
    def rules(self) -> Recipe:
        return RECIPES[self.recipe]

    @property
    def members(self) -> int:
        """For each architecture."""
        return int(self.n_members or self.rules.members)

    @property
    def chooses_width(self) -> bool:
        return self.width is None or self.width == "auto"

    def overrides(self, *more: str) -> dict[str, Any]:
        """What the user chose for every member, in place of the recipe's values."""
        chosen = {name: getattr(self, name) for name in ("margin", "rivals", *more) if getattr(self, name) is not None}
        if self.objective is not None:
            chosen["objective"] = find_objective(self.objective, self.rules.has_softmax)
        return chosen if self.chooses_width else chosen | {"width": self.width}
