"""Each type of column through training, the model file and the graph."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import new_bag, onnx_session

from lazybag import load, read_table
from lazybag.encoding.encoder import fit_encoder
from lazybag.encoding.storage import describe_encoder, rebuild_encoder
from lazybag.export.model_file import _from_version_2
from lazybag.tables.frames import as_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_words_among_numbers_stay_apart_everywhere(recipe, tmp_path):
    rng = np.random.default_rng(0)
    sizes = np.where(rng.random(600) < 0.5, rng.choice(["S", "M", "L", ""], 600), rng.integers(30, 60, 600).astype(str))
    X, y = pd.DataFrame({"size": sizes, "size_word": rng.normal(size=600)}), np.isin(sizes, ["L", ""])
    X.assign(label=y).to_csv(tmp_path / "table.csv", index=False)
    table = read_table(tmp_path / "table.csv").drop("label")
    assert table["size"].fill_null("").to_list() == sizes.tolist()
    new_bag(recipe).fit(table, y).save(tmp_path / "model")
    bag = load(tmp_path / "model")
    assert (bag.column_types_["size"], bag.predict(X).tolist()) == ("number", y.tolist())
    bag.to_onnx(tmp_path / "model.onnx")
    feed = {"size": pd.to_numeric(X["size"], errors="coerce"), "size_word_": X["size"], "size_word": X["size_word"]}
    session = onnx_session(tmp_path / "model.onnx")
    proba = session.run(None, {name: own.to_numpy()[:, None] for name, own in feed.items()})[1]
    np.testing.assert_allclose(proba, bag.predict_proba(X), atol=1e-5)


def test_each_feature_knows_its_source():
    X = pd.DataFrame({"same": 1, "a": [*map(str, range(20)), "low"] * 5, "b": ["p", "q", "r"] * 35})
    encoder = fit_encoder(as_table(X), "robust")[0]
    assert [feature.part for feature in encoder.features] == ["value", "gap", "code", "code"]
    found = encoder.read(X)[1](encoder.sources, slice(0, 21, 10))
    np.testing.assert_array_equal(found, [[0, 10, np.nan], [0, 10, np.nan], [0, 0, 1], [0, 1, 2]])


def test_columns_of_older_files_read_cells_as_they_did_also_when_saved_again():
    column = {"name": "c", "type": "number", "style": "", "lenient": True, "codes": {}, "gaps": 1, "note": ""}
    described = {"columns": [column], "cells": [[0, "value", 0, 0.0, 1.0, 9.0]], "scaling": "range", "named": True}
    described |= _from_version_2(described | {"recipe": "paper", "summary": {"class_counts": [1, 1]}})
    for _ in range(2):
        encoder = rebuild_encoder(described, {})
        assert encoder.transform(pd.DataFrame({"c": ["50-", "<5", "3"]})).ravel().tolist() == [-50, 9, 3]
        described = json.loads(json.dumps(describe_encoder(encoder, {})))
