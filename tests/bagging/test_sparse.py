"""Wide sparse tables, from SciPy and from svmlight files."""

import json
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import lazybag, new_bag, onnx_session
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from lazybag import LazyBagRegressor, load, read_table
from lazybag.export.model_file import ModelFileError, from_bytes, to_bytes
from lazybag.inference.evaluation import evaluate
from lazybag.report.facts import gather_facts


def documents(n_rows=3000, width=47_000, seed=0):
    """Counts of words, of which few are common. One word in five bears on the label."""
    rng, fixed, chances = np.random.default_rng(seed), np.random.default_rng(9), 1 / (np.arange(width) + 5)
    words = rng.choice(width, 12 * n_rows, p=chances / chances.sum())
    X = sparse.csr_matrix((np.ones(len(words)), (np.arange(len(words)) // 12, words)), shape=(n_rows, width))
    weights = fixed.normal(0, 3, width) * (fixed.random(width) < 0.2)
    return X, (X @ weights + rng.logistic(size=n_rows) > 0) * 1


@pytest.fixture(scope="module")
def bag():
    return new_bag().fit(*documents())


def test_as_good_as_logistic_regression(bag):
    X, y = documents(seed=1)
    peer = LogisticRegression().fit(*documents())
    assert log_loss(y, bag.predict_proba(X)) < 1.03 * log_loss(y, peer.predict_proba(X))
    assert bag.oob_score_ == pytest.approx(bag.score(X, y), abs=0.03) and bag.n_features_in_ == 47_000


def test_random_labels_score_at_chance():
    X, y = documents()
    assert new_bag().fit(X, np.random.default_rng(1).permutation(y)).oob_score_ < max(y.mean(), 1 - y.mean()) + 0.02


def test_copies_do_not_vouch_for_each_other():
    rows = np.repeat(np.arange(500), 3)
    assert (
        new_bag().fit(documents(500)[0][rows], np.random.default_rng(1).integers(2, size=500)[rows]).oob_score_ < 0.58
    )


def test_it_is_never_made_dense(bag, tmp_path):
    X, y = documents(2000)
    dump_svmlight_file(X, y, str(path := tmp_path / "rows.svm"))
    tracemalloc.start()
    new_bag().fit(X, y, sample_weight=np.arange(2000) % 3).predict(X)
    runs = lazybag("fit", path, "--output", tmp_path / "model"), lazybag("predict", tmp_path / "model", path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [run.code for run in runs] == [0, 0] and peak < 2000 * 47_000  # an eighth of the dense table


def test_every_form_gives_the_same_answers_row_by_row(bag):
    X = documents(5, seed=1)[0]
    proba, halves = bag.predict_proba(X), sparse.hstack([X, X], "coo") / 2
    halves = sparse.coo_array((halves.data, (halves.row, halves.col % 47_000)), shape=X.shape)  # each cell twice
    frame = pd.DataFrame(X.toarray()).add_prefix("x").iloc[:, ::-1]
    for other in (X.tocsc(), halves, X.astype(np.int8), X.toarray(), frame):
        np.testing.assert_array_equal(bag.predict_proba(other), proba)
    np.testing.assert_allclose([bag.predict_proba(row)[0] for row in X], proba, atol=1e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(bag)).predict_proba(X), proba)


def test_wrong_tables_are_refused(bag):
    X = documents(3)[0].tolil()
    with pytest.raises(ValueError, match="X has 46999 features, but lazybag is expecting 47000"):
        bag.predict(X[:, 1:])
    X[1, 4321] = np.inf
    with pytest.raises(ValueError, match="'x4321' holds infinity"):
        bag.predict(X)


def test_the_graph_takes_indices_and_values(bag, tmp_path):
    X = documents(40, seed=1)[0]
    X.data[:6], X.data[X.indptr[5] : X.indptr[6]] = [np.nan, -3, 1e300, 1e-300, 0.5, np.nan], 0
    indices, values = np.zeros((40, 12), dtype=np.int64), np.zeros((40, 12))
    for at, row in enumerate(X):
        indices[at, : row.nnz], values[at, : row.nnz] = row.indices, row.data
    bag.to_onnx(tmp_path / "model.onnx")
    found = onnx_session(tmp_path / "model.onnx").run(None, {"indices": indices, "values": values})
    np.testing.assert_allclose(found[1], bag.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("zero_based", [True, False])
def test_svmlight_files(tmp_path, zero_based):
    (X, y), (new, truth) = documents(800, 3000), documents(50, 3000, seed=1)
    train, test, model = (str(tmp_path / name) for name in ("train.svm", "test.svm", "model"))
    dump_svmlight_file(X, y, train, zero_based=zero_based), dump_svmlight_file(new, truth, test, zero_based=zero_based)
    assert lazybag("fit", train, "--output", model).code == 0
    bag, answers = load(model), lazybag("predict", model, test, "--proba").out.splitlines()[1:]
    proba = bag.predict_proba(new[:, : bag.n_features_in_])
    np.testing.assert_allclose([float(line.split(",")[-1]) for line in answers], proba[:, 1], atol=1e-5)
    assert bag.column_types_["sparse columns"] == "sparse" and read_table(train).width == 1 + bag.n_features_in_
    assert "These are the training rows" in lazybag("evaluate", model, train).err


def test_a_number_as_the_target_of_an_svmlight_file(tmp_path):
    X, y = documents(400, 3000)
    y, train, model = 100 + y + np.random.default_rng(0).random(400), tmp_path / "train.svm", tmp_path / "model"
    dump_svmlight_file(X, y, str(train))
    assert lazybag("fit", train, "--output", model).code == 0
    bag = load(model)
    assert bag.column_types_["sparse columns"] == "sparse"
    assert bag.predict(X[:, : bag.n_features_in_]).mean() == pytest.approx(y.mean(), abs=0.1)
    assert 0.25 < json.loads(lazybag("evaluate", model, train, "--json").out)["rmse"] < y.std()  # the noise is 0.29


def test_a_setting_that_names_a_column_keeps_the_columns_apart():
    X, y = documents(60, 1100)
    with pytest.warns(UserWarning, match="made dense"):
        bag = new_bag(column_types={"x0": "ignored"}, n_members=2).fit(X, y)
    assert len(bag.column_types_) == 1100
    np.testing.assert_array_equal(bag.predict_proba(X), bag.predict_proba(X.toarray()))


def test_the_report_reasons_and_distilling(bag):
    X, y = documents()
    rows = evaluate(bag._fit, X, y)
    assert rows.seen and gather_facts(bag._fit.model, rows, None, "row")["importance"]["sparse columns"] > 0.05
    found, proba = bag.explain(X[:5]), bag.predict_proba(X[:5])[:, bag._fit.model.decision.positive]
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, np.log(proba / (1 - proba)), atol=1e-3)
    with pytest.warns(UserWarning, match="taught on 200"):
        assert np.mean(bag.distill(X[:200]).predict(X) == bag.predict(X)) > 0.95


def test_a_regression():
    (X, _), (new, _), weights = documents(), documents(seed=1), np.random.default_rng(1).normal(size=47_000)
    assert LazyBagRegressor(random_state=0).fit(X, X @ weights).score(new, new @ weights) > 0.4


@pytest.mark.parametrize("wrong", [{"width": 2}, {"width": 10**12}, {"first": 2}, {"units": np.ones(3)}])
def test_wrong_files_are_refused(bag, wrong):
    model = bag._fit.model
    encoder = replace(model.encoder, columns=(*model.encoder.columns[:-1], replace(model.encoder.sparse, **wrong)))
    with pytest.raises(ModelFileError, match="damaged"):
        from_bytes(to_bytes(replace(model, encoder=encoder)), "model")


def test_gaps_do_not_hide_copies():
    X = sparse.hstack([documents(600)[0], np.full((600, 1), np.nan)]).tocsr()
    rows, y = np.tile(np.arange(600), 3), np.random.default_rng(1).integers(2, size=600)
    assert new_bag().fit(X[rows], y[rows]).oob_score_ < 0.58
