"""The benchmarks' splits are what their page says, and each ablation still finds what it changes."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import data
from benchmarks.ablations import ABLATIONS
from lazybag.bagging.default.race import kinds_for
from lazybag.model.settings import Settings


@pytest.fixture
def field(tmp_path, monkeypatch):
    index = {"sales": {"task": "classification", "time": "day"}, "prices": {"task": "regression"}}
    for name, label in (("sales", "class"), ("prices", "target")):
        folder = tmp_path / "field" / index[name]["task"]
        folder.mkdir(parents=True)
        pd.DataFrame({"day": np.arange(90), label: np.arange(90) % 2 + 7}).to_parquet(folder / f"{name}.parquet")
    (tmp_path / "field/index.json").write_text(json.dumps(index))
    monkeypatch.setattr(data, "FOLDER", tmp_path)
    monkeypatch.setattr(data, "MOST_ROWS", 50)
    monkeypatch.setattr(data, "_field_index", data._field_index.__wrapped__)


def test_a_table_in_order_of_time_is_tested_on_its_last_rows(field):
    X, y = data.load_table("sales")
    train, test = data.train_and_test("sales", y)
    assert (list(X), set(y), test.tolist()) == (["day"], {0, 1}, list(range(60, 90)))
    assert (len(set(train)), train.max() < 60, train.tolist() == sorted(train)) == (50, True, True)


def test_any_other_is_tested_on_a_random_third(field):
    X, y = data.load_table("prices")
    train, test = data.train_and_test("prices", y)
    assert (list(X), set(y), len(train), len(test), set(train) & set(test)) == (["day"], {7.0, 8.0}, 50, 30, set())
    assert test.min() < 30


@pytest.mark.parametrize("name", ABLATIONS)
def test_each_ablation_finds_its_constant(name):
    ablation = ABLATIONS[name]
    usual = kinds_for(Settings(**ablation.settings))
    with ablation.in_force():
        assert (kinds_for(Settings(**ablation.settings)) != usual) == ablation.constant.endswith("KINDS")
