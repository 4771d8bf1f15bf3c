"""Training on a real Dask cluster of two processes, on the loopback address."""

import json
import os
import signal

import numpy as np
import pytest
from conftest import customers, lazybag, new_bag
from distributed import Client, LocalCluster
from joblib import parallel_config

from lazybag import select_width
from lazybag.bagging.workers import Cluster


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_the_model_equals_the_local_one_and_the_table_is_sent_once_for_each_bag(client, recipe, fitted, monkeypatch):
    X, y = customers()
    sent, scatter = [], client.scatter
    monkeypatch.setattr(client, "scatter", lambda *data, **options: sent.append(data) or scatter(*data, **options))
    with parallel_config(backend="dask"):
        bag = new_bag(recipe).fit(X, y)
    assert np.array_equal(bag.predict_proba(X), fitted.predict_proba(X))
    assert len(sent) == 2  # as the main bag sees it, and as the bag for later rows does


def test_select_width_and_the_command_line(client, tmp_path):
    X, y = customers()
    X.assign(y=y).to_csv(tmp_path / "table.csv", index=False)
    flags = ["--widths", "2,5", "--n-members", 4, "--patience", 10, "--json", "--scheduler", client.scheduler.address]
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    found = json.loads(lazybag("select", tmp_path / "table.csv", *flags).out)
    assert (
        found["table"]["aic"]
        == select_width(X, y, [2, 5], n_members=4, patience=10, random_state=0).table["aic"].tolist()
    )
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == sum(before.values()) + 20


def test_a_fit_survives_the_loss_of_a_worker(client, recipe, fitted, monkeypatch):
    client.wait_for_workers(2)
    victims, real_map = [min(client.run(os.getpid).values())], Cluster.map

    def map_and_kill(self, function, tasks):
        results = real_map(self, function, tasks)
        yield next(results)
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)
        yield from results

    monkeypatch.setattr(Cluster, "map", map_and_kill)
    X, y = customers()
    with parallel_config(backend="dask"):
        assert np.array_equal(new_bag(recipe).fit(X, y).predict_proba(X), fitted.predict_proba(X))
    assert not victims


def test_a_fit_survives_the_loss_of_the_only_copy_after_a_lull(client, monkeypatch):
    client.wait_for_workers(2)
    X, y = customers()
    expected, real_map, lost = new_bag().fit(X, y).predict_proba(X), Cluster.map, []

    def wait_and_kill(self, function, tasks):
        if not lost:
            while len(holders := client.who_has([self._sent])[self._sent.key]) > 1:
                client.amm.run_once()
            lost.append(client.run(os.getpid)[holders[0]])
            os.kill(lost[0], signal.SIGKILL)
        return real_map(self, function, tasks)

    monkeypatch.setattr(Cluster, "map", wait_and_kill)
    with parallel_config(backend="dask"):
        assert np.array_equal(new_bag().fit(X, y).predict_proba(X), expected)
    assert lost
