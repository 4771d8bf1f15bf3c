"""`select_width`: choose a width for the bag, and see what each other criterion would choose."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lazybag.bagging.fit import Schedule, conclude, seed_from
from lazybag.bagging.outcome import Outcome, with_rivals
from lazybag.bagging.paper.criteria import HIGHER_IS_BETTER
from lazybag.bagging.paper.widths import judge_widths, pick
from lazybag.bagging.prepare import Prepared, prepare_bag
from lazybag.estimators.base import flat_labels
from lazybag.estimators.classifier import LazyBagClassifier
from lazybag.model.parameters import ClassifierParameters
from lazybag.model.settings import Settings
from lazybag.utils.checks import check_choice, check_number
from lazybag.utils.limits import MAX_WIDTH
from lazybag.utils.progress import progress_bar

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Selection:
    """What `select_width` found.

    Attributes
    ----------
    width : int
        The width that `criterion` picks.
    table : dict of str to array of shape (n_widths,)
        ``width``; the criteria ``oob``, ``holdout`` and ``cv`` (higher is better) and ``aic`` and
        ``mdl`` (lower is better); the out-of-bag ``bag_accuracy`` and ``member_accuracy``; and how
        often two members are ``wrong_together`` and ``right_together`` on rows that both left out.
    picks : dict of str to int
        The width that each criterion picks.
    """

    criterion: str
    table: dict[str, np.ndarray]
    _prepared: Prepared = field(repr=False)
    _settings: Settings = field(repr=False)
    _outcomes: list[Outcome] = field(repr=False)
    _seed: int = field(repr=False)

    @property
    def picks(self) -> dict[str, int]:
        return {name: int(self.table["width"][pick(self.table, name)]) for name in HIGHER_IS_BETTER}

    @property
    def width(self) -> int:
        return self.picks[self.criterion]

    @cached_property
    def estimator(self) -> LazyBagClassifier:
        """The bag at `width`."""
        return self.estimator_at(self.width)

    def estimator_at(self, width: int) -> LazyBagClassifier:
        """The bag at any width that was tried. Only the members for later rows, if any, are trained now."""
        widths = self.table["width"].tolist()
        if width not in widths:
            raise ValueError(f"Width {width!r} was not tried. Choose from {widths}.")
        settings = replace(self._settings, width=int(width))
        fit = conclude(
            self._prepared,
            settings,
            with_rivals(self._outcomes, widths.index(width)),
            Schedule(self._prepared, self._seed),
        )
        return LazyBagClassifier._around(fit, settings)

    def plot(self, path: str | Path | None = None) -> "Figure":
        """Bag and single-net accuracy by width, with each criterion's pick. Saved if given a `path`."""
        from lazybag.report.charts import save_figure, width_chart

        figure = width_chart(self.table, self.picks)
        if path is not None:
            save_figure(figure, path)
        return figure


def select_width(
    X: Any,
    y: Any,
    widths: Iterable[int] = range(2, 21),
    criterion: str = "oob",
    n_members: int = 30,
    recipe: str = "paper",
    n_jobs: int | None = None,
    random_state: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    **settings: Any,
) -> Selection:
    """Train a bag at each width, and choose among them (Andersen, Rimer and Martinez, 2001).

    Parameters
    ----------
    X, y, sample_weight, groups
        As for `LazyBagClassifier.fit`.
    widths : iterable of int, default=range(2, 21)
    criterion : {"oob", "aic", "mdl", "holdout", "cv"}, default="oob"
        Which one picks the width. One run computes them all.
    n_members, recipe, n_jobs, random_state, **settings
        As for `LazyBagClassifier`, apart from `width` and `time_limit`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> found = select_width(*load_wine(return_X_y=True), widths=[2, 8], n_members=5, random_state=0)
    >>> found.estimator.width_ == found.width
    True
    """
    check_choice("criterion", criterion, list(HIGHER_IS_BETTER))
    for name in settings:
        check_choice(
            "A setting",
            name,
            [at.name for at in fields(ClassifierParameters) if at.name not in ("width", "time_limit")],
        )
    tried = list(widths) if isinstance(widths, Iterable) else []
    if not tried:
        raise ValueError(f"widths must list at least one width, got {widths!r}.")
    for width in tried:
        check_number("Each width", width, 1, MAX_WIDTH, whole=True)
    chosen = Settings(recipe=recipe, n_members=n_members, n_jobs=n_jobs, random_state=random_state, **settings)
    seed = seed_from(random_state)
    prepared = prepare_bag(X, flat_labels(y), chosen, sample_weight, groups)
    with progress_bar(bool(chosen.verbose)) as progress:
        table, outcomes = judge_widths(prepared.rows, chosen, sorted(set(map(int, tried))), seed, progress)
    return Selection(criterion, table, prepared, chosen, outcomes, seed)
