"""Our answers to the second paper's open question, on tables that played no part in their design."""

import sys
from typing import Any

import numpy as np

from benchmarks.data import coded_columns, field_names
from benchmarks.records import markdown
from lazybag import select_width
from studies.common import estimate, stored, table
from studies.widths import CRITERIA, ROWS, SHORT_PATIENCE

WIDTHS = [2, 4, 8, 12, 16, 20]  # those that `width="auto"` tries
REPEATS, TEST_ROWS, MIXING_STEPS = 3, 5_000, 20


def brier(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of (..., rows, classes)."""
    return np.square(probabilities - np.eye(probabilities.shape[-1])[y]).sum(axis=-1).mean(axis=-1)


def mixture(oob: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each width's weight, from (widths, rows, classes). A step adds the bag that leaves the lowest Brier score."""
    counts = np.zeros(len(oob))
    for step in range(1, MIXING_STEPS + 1):
        counts[brier((np.tensordot(counts, oob, 1) + oob) / step, y).argmin()] += 1
    return counts / MIXING_STEPS


@stored
def fresh_run(name: str, repeat: int) -> dict[str, Any]:
    """Test accuracy and Brier score at each width, then of the chosen mixture, then of all widths together."""
    X, y = table(name)
    X = X.select_dtypes(exclude=["datetime", "datetimetz"])
    train, test = np.split(np.random.default_rng(repeat).permutation(len(y))[: ROWS + TEST_ROWS], [ROWS])
    types = dict.fromkeys(coded_columns(name), "category")
    found = select_width(
        X.iloc[train], y[train], WIDTHS, random_state=repeat, n_jobs=1, patience=SHORT_PATIENCE, column_types=types
    )
    bags = [found.estimator_at(width) for width in WIDTHS]
    weights = mixture(np.array([bag.oob_decision_function_ for bag in bags]), y[train])
    answers = np.array([bag.predict_proba(X.iloc[test]) for bag in bags])
    answers = np.array([*answers, np.tensordot(weights, answers, 1), answers.mean(axis=0)])
    accuracy = 100 * np.mean(answers.argmax(axis=2) == y[test], axis=1)
    return {"accuracy": accuracy, "brier": 100 * brier(answers, y[test]), "picks": found.picks, "weights": weights}


def _scores(name: str, measure: str) -> dict[str, float]:
    """The mean over the splits, for each way to choose. The best width is that with the best such mean."""
    runs = [fresh_run(name=name, repeat=at) for at in range(REPEATS)]
    *single, mixed, every = np.mean([run[measure] for run in runs], axis=0)
    picked = {at: np.mean([run[measure][WIDTHS.index(run["picks"][at])] for run in runs]) for at in CRITERIA}
    best = max(single) if measure == "accuracy" else min(single)
    return picked | {"widest": single[-1], "best": best, "mixed": mixed, "every": every}


def _commonest(name: str) -> float:
    """The accuracy of always naming the commonest class."""
    y = table(name)[1]
    return float(100 * np.bincount(y).max() / len(y))


def judged() -> dict[str, Any] | None:
    """Intervals are over the tables, so they speak of tables like these and not only of these."""
    names = field_names()
    if not names:
        print("No field tables: the study 'fresh' keeps its last summary.", file=sys.stderr)
        return None
    accuracy, briers = ([_scores(name, measure) for name in names] for measure in ("accuracy", "brier"))
    ways = list(accuracy[0])
    runs = [fresh_run(name=name, repeat=at) for name in names for at in range(REPEATS)]
    rows = [[name, *(f"{own[way]:.2f}" for way in ways)] for name, own in zip(names, accuracy, strict=True)]
    for label, scores in (("**mean**", accuracy), ("Brier score × 100", briers)):
        rows.append([label, *(f"{np.mean([own[way] for own in scores]):.2f}" for way in ways)])
    chosen = [f"{np.mean([run['picks'][at] for run in runs]):.0f}" for at in CRITERIA]
    rows.append(["Mean width chosen", *chosen, WIDTHS[-1], "", "", ""])
    return {
        "table": markdown(["Table", *ways], rows),
        "n_tables": len(names),
        "below_commonest": [
            name for name, own in zip(names, accuracy, strict=True) if max(own.values()) < _commonest(name)
        ],
        "oob_leads": {at: estimate([own["oob"] - own[at] for own in accuracy]) for at in (*CRITERIA[:-1], "widest")},
        "holdout_lead": estimate([own["holdout"] - own["aic"] for own in accuracy]),
        "mixed_leads": {at: estimate([own["mixed"] - own[at] for own in accuracy]) for at in ("oob", "best", "every")},
        "mixed_brier": estimate([own["oob"] - own["mixed"] for own in briers]),
        "n_mixed": float(np.mean([np.count_nonzero(run["weights"]) for run in runs])),
    }
