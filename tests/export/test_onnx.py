import numpy as np
import pandas as pd
import pytest
from conftest import blobs, customers, new_bag, served


def test_raw_columns_give_the_same_answers(fitted, tmp_path):
    X = customers(300, seed=3)[0].astype({"visits": float})
    X.loc[:4, "plan"] = ["unseen", "PLUS", "?", "Café", "cafe\u0301"]
    X.loc[4:6, "joined"] = [pd.NaT, pd.Timestamp("1931-05-06 07:08"), pd.Timestamp("2090-01-01")]
    X.loc[7:8, "visits"] = [np.nan, -40]
    labels, proba = served(fitted, X, tmp_path / "model.onnx")
    np.testing.assert_allclose(proba, fitted.predict_proba(X), atol=1e-5)
    assert labels.tolist() == fitted.predict(X).tolist()


@pytest.mark.parametrize("classes", [[-1, 0, 7], [False, True], [0.5, 1.5]])
def test_labels_extreme_numbers_and_names_like_the_outputs(recipe, classes, tmp_path):
    X, y = blobs(600, 4, len(classes))
    X = pd.DataFrame(X * [1, 1e300, 30, 1e5] + [0, 0, 1.7e9, 0], columns=["label", "probabilities", "a b/é", "moment"])
    X = X.assign(moment=pd.to_datetime(X.moment.round(), unit="s"), unused=1)
    bag = new_bag(recipe).fit(X, np.array(classes)[y])
    labels, proba = served(bag, X, tmp_path / "model.onnx")
    np.testing.assert_allclose(proba, bag.predict_proba(X), atol=1e-5)
    assert (labels.tolist(), labels.dtype) == (bag.predict(X).tolist(), bag.classes_.dtype)


@pytest.mark.parametrize("columns", [["plan"], ["visits"], ["plan", "visits"]])
@pytest.mark.parametrize("n_rows", [18, 400])
def test_tables_with_no_categories_or_no_knots_and_any_number_of_rows(columns, n_rows, tmp_path):
    X, y = customers()
    bag = new_bag().fit(X[columns][:n_rows], y[:n_rows])
    for rows in (0, 1, 50):
        proba = served(bag, X[:rows], tmp_path / "model.onnx")[1]
        np.testing.assert_allclose(proba, bag.predict_proba(X)[:rows], atol=1e-5)


def test_mended_votes(tmp_path):
    X, y = blobs(600, 4, 3, spread=30)
    X = pd.DataFrame(X, columns=list("abcd"))
    bag = new_bag("paper").fit(X, y)
    labels, proba = served(bag, X, tmp_path / "model.onnx")
    assert bag._fit.model.bag.head.name == "calibrated vote"
    np.testing.assert_allclose(proba, bag.predict_proba(X), atol=1e-5)
    assert labels.tolist() == bag.predict(X).tolist()


@pytest.mark.parametrize("n_rows", [0, 1, 1023, 1024, 1025, 3074])
def test_rows_keep_their_places_in_blocks(n_rows, reviewed, tmp_path):
    bag, X = reviewed
    np.testing.assert_allclose(
        served(bag, X[:n_rows], tmp_path / "m.onnx")[1], bag.predict_proba(X)[:n_rows], atol=1e-5
    )


@pytest.fixture(scope="module")
def reviewed():
    """A bag that uses a number and the words of a text, and many rows."""
    rng = np.random.default_rng(0)
    words = rng.choice(["good", "poor", "late", "fine", "cheap", "torn", "blue", "soft"], (3100, 5))
    X = pd.DataFrame({"review": map(" ".join, words), "price": rng.normal(size=3100)})
    y = (words == "good").sum(axis=1) + X.price > 0.5
    return new_bag(column_types={"review": "text"}).fit(X[:600], y[:600]), X
