"""Guessing from a few rows' rankings how a table's copies differ, and gathering the rows that differ only so."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from lazybag.bagging.copies.likeness import Likeness, Ranking, hash_factors

PROBES = 32  # rows ranked for a guess, which is all that most tables cost
FEW = 4  # columns. Copies may differ in more only if it is the same columns for most rows.
CLIFF = 4.0  # nats from one row of a ranking to the next. Among mere neighbours, such a drop is rare.
ROUNDS = 30


class Difference(NamedTuple):
    """Copies agree in the `steady` columns, but for `slack` of them."""

    steady: np.ndarray  # bool (columns,)
    slack: int


def _near(ranking: Ranking, n_rows: int) -> np.ndarray:
    """bool: the ranked rows that agree in most columns, and share more than the likest of `n_rows` would by chance."""
    return (2 * ranking.differ.sum(axis=0) < len(ranking.differ)) & (ranking.shared > np.log(n_rows))


def cliffs(ranking: Ranking, n_rows: int) -> np.ndarray:
    """How many rows stand above each sharp drop in a ranking."""
    near = _near(ranking, n_rows) & (ranking.differ.sum(axis=0) <= FEW)
    return np.flatnonzero((ranking.shared[:-1] - ranking.shared[1:] >= CLIFF) & near[:-1]) + 1


def guess_differences(likeness: Likeness, rng: np.random.Generator) -> list[Difference]:
    """The columns in which near rows most often differ, then how the rows above a cliff differ."""
    patterns: Counter[bytes] = Counter()
    above, probes = [], rng.choice(likeness.n_rows, min(PROBES, likeness.n_rows), replace=False)
    for ranking in map(likeness.rank, probes):
        if (near := _near(ranking, likeness.n_rows)).any():
            patterns.update({pattern.tobytes(): 1 for pattern in ranking.differ.T[near][:20]})
            above += [ranking.differ[:, :count] for count in cliffs(ranking, likeness.n_rows)[:1]]
    few = [pattern for pattern, count in patterns.most_common() if sum(pattern) <= FEW and count > len(probes) / 8]
    more = [pattern for pattern, count in patterns.most_common(1) if sum(pattern) > FEW and count > len(probes) / 2]
    guesses = [Difference(~np.frombuffer(pattern, bool), 0) for pattern in few[:1] + more]
    if len(above) >= len(probes) / 2:  # slack would chain up true neighbours too, so it needs more evidence
        differ = np.hstack(above)
        steady = differ.mean(axis=1) < 0.7
        slack = int(np.quantile(differ[steady].sum(axis=0), 0.9, method="higher"))
        if slack or not any(np.array_equal(steady, guess.steady) for guess in guesses):
            guesses.append(Difference(steady, slack))
    return guesses


def gather(likeness: Likeness, difference: Difference, rng: np.random.Generator) -> np.ndarray:
    """A number for each row, shared by those that a chain of such differences joins."""
    steady = np.flatnonzero(difference.steady)
    if not difference.slack:
        return np.einsum("ij,i->j", likeness.cells, hash_factors(likeness.n_columns) * difference.steady)
    from scipy.sparse import coo_array, csgraph

    # Sorted by the columns in a random order, two copies are next to each other unless they differ early in it.
    n_sets, sets, idle = likeness.n_rows, np.arange(likeness.n_rows), 0
    for _ in range(ROUNDS):
        words = np.ascontiguousarray(likeness.cells[rng.permutation(steady)[:24]].T)
        order = np.argsort(words.view(f"S{words[0].nbytes}")[:, 0], kind="stable")
        apart = sets[order[:-1]] != sets[order[1:]]
        rows, others = order[:-1][apart], order[1:][apart]
        differ = likeness.differ(rows, others)
        changes = differ[steady].sum(axis=0)
        by_chance = np.log(likeness.n_rows) + 2 * changes  # each column that may differ gives chance more ways
        alike = (changes <= difference.slack) & (likeness.surprise(rows, ~differ) > by_chance)
        links = coo_array((alike[alike], (sets[rows[alike]], sets[others[alike]])), (n_sets, n_sets))
        n_left, joined = csgraph.connected_components(links, directed=False)
        idle = idle + 1 if n_left > 0.995 * n_sets else 0
        n_sets, sets = n_left, joined[sets]
        if idle == 3:
            break
    return sets
