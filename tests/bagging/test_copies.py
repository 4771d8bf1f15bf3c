"""Copies must be found and kept together. Natural repeats and true neighbours must be left to be learnt."""

import itertools

import numpy as np
import pandas as pd
import pytest
from conftest import new_bag
from sklearn.metrics import log_loss

from lazybag.bagging.copies.finding import find_copies
from lazybag.bagging.copies.likeness import NAT, Likeness, hash_table
from lazybag.bagging.fit import prepare_bag
from lazybag.model.settings import Settings

TABLES = {"numbers": (8, 0), "mixed": (4, 10), "categories": (0, 16), "wide": (300, 0)}


def people(kind, n_rows, rng):
    """Distinct rows, whose label is about three parts in four predictable."""
    n_numbers, n_categories = TABLES[kind]
    numbers, codes = rng.normal(size=(n_rows, n_numbers)).round(2), rng.integers(4, size=(n_rows, n_categories))
    X = pd.DataFrame(numbers).add_prefix("n").join(pd.DataFrame(np.array(list("abcd"))[codes]).add_prefix("c"))
    signal = numbers[:, :2].sum(axis=1) + 0.7 * (codes[:, :2] - 1.5).sum(axis=1)
    return X, (signal + rng.logistic(size=n_rows) > 0).astype(int)


def exact(X, turn, rng):
    return X


def exports(X, turn, rng):
    return X.assign(export=[f"file {at}" for at in turn])


def snapshots(X, turn, rng):
    start = pd.factorize(pd.util.hash_pandas_object(X, index=False))[0]
    month = pd.Timestamp("2023-01-01") + pd.to_timedelta(100 * turn, "D")
    return X.assign(month=month, tenure=start % 50 + turn, balance=start + rng.normal(size=len(X)))


def edits(X, turn, rng):
    """Each later copy has one cell of another row's."""
    edited = (rng.integers(X.shape[1], size=(len(X), 1)) == np.arange(X.shape[1])) & (turn > 0)[:, None]
    return X.mask(edited, X.iloc[rng.permutation(len(X))].set_axis(X.index))


def copied(X, y, counts, change, rng, noise=0.05):
    """The table with `counts` copies of each row, shuffled, and the row that each is a copy of."""
    source = rng.permutation(np.repeat(np.arange(len(y)), counts))
    turn = pd.Series(source).groupby(source).cumcount().to_numpy()
    return (
        change(X.iloc[source].reset_index(drop=True), turn, rng),
        y[source] ^ (rng.random(len(source)) < noise),
        source,
    )


def groups_of(X, y):
    return prepare_bag(X, y, Settings(), None, None).rows.groups


def pairs(*keys):
    """How many pairs of rows agree in every key."""
    sizes = np.unique(np.column_stack(keys), axis=0, return_counts=True)[1]
    return (sizes * (sizes - 1)).sum()


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("change", [exact, exports, snapshots, edits])
@pytest.mark.parametrize("counts", [[2], [12], [1, 2, 3, 4, 5, 6]], ids=str)
def test_copies_are_found(kind, change, counts):
    rng = np.random.default_rng(0)
    X, y, source = copied(*people(kind, 300, rng), np.resize(counts, 300), change, rng)
    groups = groups_of(X, y)
    assert pairs(groups, source) > 0.95 * max(pairs(source), pairs(groups))


@pytest.mark.parametrize("change", [exact, exports, edits])
def test_an_oversampled_minority_is_copies(change):
    rng = np.random.default_rng(0)
    y = (np.arange(1000) < 60).astype(int)
    counts = np.where(y, rng.poisson(15, 1000), 1)
    X, y, source = copied(people("mixed", 1000, rng)[0], y, counts, change, rng, noise=0)
    groups = groups_of(X, y)
    assert pairs(groups, source) > 0.95 * max(pairs(source), pairs(groups))


def test_snapshots_in_which_seven_columns_change():
    rng = np.random.default_rng(0)
    X, y, source = copied(*people("mixed", 300, rng), 3, exact, rng)
    groups = groups_of(np.column_stack([X, rng.normal(size=(900, 7))]), y)
    assert pairs(groups, source) == pairs(source) == pairs(groups)


def test_two_rows_copied_a_hundred_times():
    rows = np.r_[np.arange(200), np.repeat([200, 201], 100)]
    features = np.random.default_rng(0).random((202, 3), np.float32)[rows]
    assert find_copies(features, np.zeros(3), (rows >= 200).astype(int)).tolist() == rows.tolist()


@pytest.mark.parametrize(("kind", "change"), [("numbers", exact), ("mixed", snapshots), ("categories", exports)])
def test_the_figures_are_those_of_new_rows(kind, change):
    rng = np.random.default_rng(0)
    X, y, source = copied(*people(kind, 3000, rng), 4, change, rng)
    old = source < 500
    bag = new_bag().fit(X[old], y[old])
    assert bag.oob_score_ == pytest.approx(bag.score(X[~old], y[~old]), abs=0.05)
    assert bag.summary_["oob"]["log_loss"] == pytest.approx(log_loss(y[~old], bag.predict_proba(X[~old])), rel=0.1)


@pytest.mark.parametrize("kind", TABLES)
def test_distinct_rows_are_no_copies(kind):
    assert groups_of(*people(kind, 1000, np.random.default_rng(0))) is None


@pytest.mark.parametrize(("n_cities", "n_rows"), [(50, 1000), (800, 4000)])
@pytest.mark.parametrize("columns", [["region"], ["region", "climate", "coast"], ["region", "size", "amount"]], ids=str)
def test_a_look_up_table_is_not_copies(n_cities, n_rows, columns):
    rng = np.random.default_rng(0)
    cities = pd.DataFrame(rng.integers([10, 4, 2], size=(n_cities, 3)), columns=["region", "climate", "coast"])
    cities = cities.assign(city=range(n_cities)).map("code {}".format).assign(size=rng.random(n_cities))
    city = rng.integers(n_cities, size=n_rows)
    X = cities.iloc[city].assign(amount=rng.normal(size=n_rows))
    assert groups_of(X[["city", *columns]], rng.integers(2, size=n_cities)[city]) is None


@pytest.mark.parametrize("drawn", [700, 4000])
@pytest.mark.parametrize("replace", [False, True])
def test_a_grid_with_a_column_that_does_not_matter_is_not_copies(drawn, replace):
    grid = np.array(list(itertools.product(range(4), repeat=6)))
    X = np.random.default_rng(0).choice(grid, drawn, replace)
    groups = groups_of(X, X[:, :5].sum(axis=1) % 2)
    assert groups is None or pairs(groups) == pairs(groups, *X.T)  # at most the equal rows of a sparse draw
    assert groups is None or drawn == 700


def test_one_person_s_requests_are_not_copies():
    """They differ in one column, but some people have very many, and their labels agree only in part."""
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(1500), rng.geometric(0.3, 1500))
    X = people("mixed", 1500, rng)[0].iloc[person].assign(resource=np.arange(len(person)) % 500)
    assert groups_of(X, rng.random(len(person)) < rng.beta(1, 1, 1500)[person]) is None


def test_a_crowd_of_blank_rows_stays_natural_among_copies():
    rng = np.random.default_rng(0)
    X, y = people("numbers", 300, rng)
    groups = groups_of(np.vstack([X, X, np.zeros((200, 8))]), np.r_[y, y, np.arange(200) % 2])
    assert groups.tolist() == [*range(300), *range(300), *range(300, 500)]


def test_small_tables_of_every_shape_give_valid_groups():
    rng = np.random.default_rng(0)
    for _ in range(300):
        n_rows, n_columns, n_values = rng.integers(2, 40), rng.integers(9), rng.choice([1, 2, 50])
        features = rng.integers(n_values, size=(n_rows, n_columns))[rng.integers(n_rows, size=n_rows)]
        features = np.float32(features + (rng.random(features.shape) < rng.choice([0, 0.1])))
        arguments = features, rng.integers(2, size=n_columns) * 51, np.int32(features[:, :1].sum(axis=1) % 3)
        groups = find_copies(*arguments)
        assert np.array_equal(groups, find_copies(*arguments))
        assert groups is None or (len(groups), groups.max() + 1) == (n_rows, len(set(groups))) and groups.max() > 0


def test_a_ranking_equals_its_slow_twin():
    X = np.random.default_rng(0).geometric(0.3, size=(700, 7))
    likeness = Likeness(hash_table(np.float32(X), np.arange(7))[1])
    agree = X[5] == X
    shared = agree @ -np.log(agree.mean(axis=0))
    ranking = likeness.rank(5)
    assert ranking.shared == pytest.approx(shared[ranking.rows], abs=7 / NAT / 2)
    assert ranking.shared == pytest.approx(np.sort(shared)[-2::-1][: len(ranking.rows)], abs=7 / NAT / 2)
    assert np.array_equal(ranking.differ.T, ~agree[ranking.rows])
