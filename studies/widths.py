"""The second paper: Figures 1 to 4, and the factors that it leaves open."""

from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.data import table_names
from benchmarks.records import markdown
from lazybag import select_width
from studies.common import Estimate, cancer_table, estimate, over_tables, panels, save, small_tables, stored, table

WIDTHS, FEW_WIDTHS = list(range(2, 21)), [2, 4, 8, 14, 20]
CRITERIA = ("aic", "mdl", "holdout", "cv", "oob")
HARDER = ("eucalyptus", "vehicle", "segment", "satimage", "phoneme", "credit-g")
VARIED = ("vehicle", "satimage", "phoneme")
REPEATS, ROWS, SHORT_PATIENCE = 10, 600, 100
USUAL = {"n_members": 30, "rows": ROWS, "objective": "cb-ce"}
FACTORS = [
    {},
    {"n_members": 5},
    {"n_members": 90},
    {"rows": 150},
    {"rows": 1_500},
    {"objective": "sse"},
    {"objective": "ce"},
]


@stored
def width_run(name: str, repeat: int, widths: list[int], n_members: int, rows: int, objective: str) -> dict[str, Any]:
    X, y = table(name)
    X, test_X, y, test_y = train_test_split(
        X, y, train_size=min(rows, len(y) * 2 // 3), stratify=y, random_state=repeat
    )
    patience = None if name in small_tables() else SHORT_PATIENCE
    found = select_width(X, y, widths, n_members=n_members, random_state=repeat, objective=objective, patience=patience)
    tests = [100 * found.estimator_at(width).score(test_X, test_y) for width in widths]
    return {"test": tests, "picks": found.picks, "table": found.table}


def runs_of(name: str, widths: list[int], repeats: int, **changed: Any) -> list[dict[str, Any]]:
    return [width_run(name=name, repeat=at, widths=widths, **USUAL | changed) for at in range(repeats)]


def _choices(runs: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """(repeats, 2) for each criterion and for the best: the width, and the test accuracy there.

    The best is the width with the highest mean over the repeats, which is less of a fluke than one split's.
    """
    widths, tests = runs[0]["widths"], np.array([run["test"] for run in runs])
    picks = {name: [widths.index(run["picks"][name]) for run in runs] for name in CRITERIA}
    picks["best"] = [int(tests.mean(axis=0).argmax())] * len(runs)
    return {name: np.column_stack([np.take(widths, at), tests[np.arange(len(runs)), at]]) for name, at in picks.items()}


def _lead(choices: list[dict[str, np.ndarray]], first: str, second: str, column: int = 1) -> Estimate:
    return over_tables([estimate(own[first][:, column] - own[second][:, column]) for own in choices])


def criteria() -> dict[str, Any]:
    runs = {
        name: runs_of(name, WIDTHS, REPEATS)
        for name in small_tables() + [name for name in HARDER if name in table_names("suite")]
    }
    choices = {name: _choices(own) for name, own in runs.items()}
    groups = {name: [own] for name, own in choices.items()} | {"**mean**": list(choices.values())}
    rows = []
    for name, group in groups.items():
        width = {criterion: np.mean([own[criterion][:, 0] for own in group]) for criterion in (*CRITERIA, "best")}
        best = over_tables([estimate(own["best"][:, 1]) for own in group])
        rows.append(
            [name, f"{width['best']:.0f}: {best}", *(f"{width[c]:.0f}: {_lead(group, 'best', c)}" for c in CRITERIA)]
        )
    everything, cancer = groups["**mean**"], choices[cancer_table()]
    together = [
        [100 * (run["table"]["wrong_together"][6] - run["table"]["wrong_together"][-1]) for run in own]
        for own in runs.values()
    ]
    return {
        "table": markdown(["Table", "Best width: accuracy", *CRITERIA], rows),
        "narrower": {name: _lead(everything, "best", name, 0) for name in ("aic", "holdout", "cv")},
        "holdout_lead": _lead(everything, "holdout", "aic"),
        "cancer": {name: estimate(cancer[name][:, 1]) for name in ("aic", "best")},
        "cancer_trend": estimate([np.polyfit(WIDTHS, run["test"], 1)[0] * 18 for run in runs[cancer_table()]]),
        "apart": over_tables(list(map(estimate, together))),
        "figures": [_by_width(runs), _by_criterion(choices)],
    }


def _by_width(runs: dict[str, list[dict[str, Any]]]) -> str:
    figure, axes = panels(-(-len(runs) // 4), 4, sharex=True)
    for ax, (name, own) in zip(axes, runs.items(), strict=False):
        curves = {
            "bag, test": [run["test"] for run in own],
            "single net, out of bag": [np.multiply(run["table"]["member_accuracy"], 100) for run in own],
        }
        for label, values in curves.items():
            mean, half = np.array([estimate(column) for column in np.transpose(values)]).T
            ax.plot(WIDTHS, mean, ".-", label=label)
            ax.fill_between(WIDTHS, mean - half, mean + half, alpha=0.2)
        ax.set(title=name, xticks=[2, 8, 14, 20])
    axes[0].legend()
    figure.supxlabel("Width")
    figure.supylabel("Accuracy, %")
    return save(figure, "second-1-2")


def _by_criterion(choices: dict[str, dict[str, np.ndarray]]) -> str:
    figure, axes = panels(2, 1, sharex=True)
    figure.set_figwidth(12)
    for ax, column, label in zip(axes, (1, 0), ("Figure 3: test accuracy, %", "Figure 4: width chosen"), strict=True):
        for at, criterion in enumerate((*CRITERIA, "best")):
            mean, half = np.array([estimate(own[criterion][:, column]) for own in choices.values()]).T
            ax.bar(
                np.arange(len(choices)) + 0.14 * (at - 2.5),
                mean,
                0.14,
                yerr=half,
                label=criterion,
                error_kw={"lw": 0.6},
            )
        ax.set(ylabel=label, xticks=range(len(choices)), xticklabels=choices, ylim=(50, 101) if column else (0, 22))
    figure.legend(*axes[0].get_legend_handles_labels(), ncols=6, loc="outside upper center")
    return save(figure, "second-3-4")


def factors() -> str:
    names, rows = [name for name in VARIED if name in table_names("suite")] or small_tables(), []
    for changed in FACTORS:
        runs = [runs_of(name, FEW_WIDTHS, 3, **changed) for name in names]
        choices = list(map(_choices, runs))
        gain = over_tables([estimate([run["test"][-1] - run["test"][1] for run in own]) for own in runs])
        width, accuracy = (
            np.mean([own["best"][:, 0] for own in choices]),
            [estimate(own["best"][:, 1]) for own in choices],
        )
        best = f"{width:.0f}: {over_tables(accuracy)}"
        label = ", ".join(f"`{name}` = {value}" for name, value in changed.items()) or "None"
        rows.append([label, best, gain.signed, *(_lead(choices, "best", name) for name in ("aic", "cv", "oob"))])
    return markdown(
        ["Change", "Best width: accuracy", "Width 20 less width 4", "aic loses", "cv loses", "oob loses"], rows
    )
