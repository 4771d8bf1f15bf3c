"""Odds that wandered in training make the later bag less sure, and its figure less hopeful."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from lazybag import LazyBagClassifier
from lazybag.bagging import drift, fit


def walk(step, seed, n_rows=6000):
    """A year, whose odds take a random step each fortnight."""
    rng = np.random.default_rng(seed)
    day, x = np.sort(rng.integers(360, size=n_rows)), rng.normal(size=n_rows)
    y = 3 * x + np.cumsum(rng.normal(0, step, 24))[day // 15] + rng.logistic(size=n_rows) > 0
    return pd.DataFrame({"day": pd.Timestamp("2021") + pd.to_timedelta(day, "D"), "x": x}), y, day < 180


def given_and_true(step, seed):
    X, y, past = walk(step, seed)
    bag = LazyBagClassifier(random_state=0, n_jobs=1).fit(X[past], y[past])
    return bag.summary_["later"]["log_loss"], log_loss(y[~past], bag.predict_proba(X[~past]))


def test_on_random_walks_the_answers_and_the_figure_both_gain(monkeypatch):
    given, true = np.mean([given_and_true(0.7, seed) for seed in range(8)], axis=0)
    monkeypatch.setattr(drift, "MOST_WANDER", 0.0)
    plain_given, plain_true = np.mean([given_and_true(0.7, seed) for seed in range(8)], axis=0)
    assert true < plain_true and abs(given - true) < abs(plain_given - plain_true)
    assert given == pytest.approx(true, rel=0.15)


def test_steady_odds_are_not_hedged(monkeypatch):
    hedged = given_and_true(0, 0)
    monkeypatch.setattr(drift, "MOST_WANDER", 0.0)
    assert hedged == pytest.approx(given_and_true(0, 0), rel=0.02)


def test_relabelling_gives_the_new_shares_by_the_fewest_changes():
    before, after = np.array([0.8, 0.15, 0.05]), np.array([0.6, 0.22, 0.18])
    labels = np.random.default_rng(1).choice(3, 50_000, p=before)
    changed = drift.relabelled(labels, np.tile(before, (len(labels), 1)), np.tile(after, (len(labels), 1)))
    assert np.bincount(changed) / len(labels) == pytest.approx(after, abs=0.01)
    assert np.mean(changed != labels) == pytest.approx(0.2, abs=0.01)


def test_hedging_keeps_the_winner_of_the_papers_vote(monkeypatch):
    seen, hedged = [], fit.hedged

    def spy(data, outcome, *others):
        seen.extend([outcome, (found := hedged(data, outcome, *others))[0]])
        return found

    monkeypatch.setattr(fit, "hedged", spy)
    X, y, _ = walk(0.7, 0, 1500)
    LazyBagClassifier("paper", width=4, n_members=8, max_epochs=80, random_state=0).fit(X, y)
    before, after = seen
    assert after.bag.stacks[0].weight < 0.9 * before.bag.stacks[0].weight
    assert np.array_equal(after.oob.argmax(axis=1), before.oob.argmax(axis=1))
