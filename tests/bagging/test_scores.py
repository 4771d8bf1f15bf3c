"""Text and large categories: what is learnt from them, and that the votes stay honest."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import lazybag, new_bag, served

from lazybag import LazyBagRegressor, NetClassifier, load
from lazybag.bagging.copies.prose import find_prose_copies
from lazybag.bagging.scores import levels, linear
from lazybag.bagging.scores.linear import Design, Folds, cross_fit, sparse
from lazybag.encoding.tokens import tokenise
from lazybag.export.model_file import ModelFileError, from_bytes, to_bytes
from lazybag.inference.evaluation import evaluate
from lazybag.report.facts import gather_facts
from lazybag.training.rows import Rows

pytestmark = pytest.mark.filterwarnings("ignore:Ignored|Categories|The bag learnt")
PRAISE = ["wonderful", "Отличный", "很好", "अच्छा", "délicieux", "not bad"]
BLAME = ["terrible", "Ужасный", "太差", "खराब", "écœurant", "not good"]


def words(rng, count):
    return np.array(["".join(own) for own in rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (count, 6))])


def reviews(n_rows=1200, seed=0):
    """One word of each review tells its label, nine times in ten. The name and the key say nothing."""
    rng, filler = np.random.default_rng(seed), words(np.random.default_rng(9), 300)
    y = rng.integers(2, size=n_rows)
    telling = np.array([BLAME, PRAISE])[y ^ (rng.random(n_rows) < 0.1), rng.integers(6, size=n_rows)]
    X = {
        "review": [" ".join(rng.permutation([word, *rng.choice(filler, rng.integers(3, 9))])) for word in telling],
        "price": rng.normal(size=n_rows),
        "name": [" ".join(own).title() for own in rng.choice(filler, (n_rows, 2))],
        "key": [f"K-{at:06}" for at in np.argsort(np.argsort(y, kind="stable"))],  # as in a file sorted by label
    }
    return pd.DataFrame(X), y


def orders(n_rows=6000, seed=0):
    """The label depends on which shop sold which kind of goods, and on neither alone."""
    rng = np.random.default_rng(seed)
    shop, goods = rng.integers(150, size=n_rows), rng.integers(6, size=n_rows)
    signs = np.random.default_rng(9).permuted(np.tile([-2.5, 2.5], (150, 3)), axis=1)
    X = pd.DataFrame({"shop": np.char.add("s", shop.astype(str)), "size": rng.normal(size=n_rows)})
    return X.assign(goods=np.array(list("abcdef"))[goods]), (signs[shop, goods] + rng.logistic(size=n_rows) > 0) * 1


TABLES = {"text": (reviews, ["review"]), "pairs": (orders, ["goods", "shop"])}


@pytest.fixture(scope="module")
def bags():
    return {name: new_bag().fit(*make()) for name, (make, _) in TABLES.items()}


def types(bag):
    return {column.name: column.type for column in bag._fit.model.encoder.columns}


def test_tokens_by_hand():
    tokens = tokenise(["Don't STOP—don't!", " n/a", "", "很好 Cafe\u0301 ΟΔΟΣ", "x" * 30])
    spelt = ["".join(map(chr, letters[letters > 0])) for letters in tokens.letters[tokens.words]]
    assert spelt == ["don", "t", "stop", "don", "t", "!", "很", "好", "café", "οδοσ", "x" * 24, "x" * 6]
    assert tokens.sizes.tolist() == [6, 0, 0, 4, 2]
    cells, pairs = tokens.pairs()
    assert cells.tolist() == [0, 0, 0, 0, 0, 3, 3, 3, 4] and pairs[0] == pairs[3] and len(set(pairs)) == 8
    owners, keys = tokenise(["stop", "stops"]).parts()
    assert np.bincount(owners).tolist() == [1 + 4 + 3, 1 + 5 + 4]
    assert len(set(keys[owners == 0]) & set(keys[owners == 1])) == len([" st", "sto", "top", " sto", "stop"])


def test_each_fold_is_a_weighted_logistic_regression_without_its_groups(monkeypatch):
    monkeypatch.setattr(linear, "STEPS", 40)
    rng = np.random.default_rng(0)
    X, weights, groups = rng.random((300, 7)) < 0.4, rng.uniform(0.5, 1.5, 300), np.arange(300) // 2
    y = (X @ rng.normal(size=7) + rng.logistic(size=300) > 0).astype(np.int32)
    folds = Folds.of(Rows(X, y, weights, np.empty(0), 2, groups))
    scores = cross_fit(Design(sparse(*np.nonzero(X), X.shape), np.arange(7)), folds, stages=2).scores[:, 0]
    assert (folds.own[::2] == folds.own[1::2]).all()
    for fold in range(5):
        train, own = folds.own != fold, np.zeros(7)
        mean = np.average(y[train], weights=weights[train])
        pull = linear.PENALTIES[1] * mean * (1 - mean) * (weights @ X).sum() / 300
        for _ in range(20):  # Newton's method
            outputs = 1 / (1 + np.exp(X @ -own) * (1 - mean) / mean)
            bends = (X.T * weights * train * outputs * (1 - outputs)) @ X + pull * np.eye(7)
            own += np.linalg.solve(bends, X.T @ (weights * train * (y - outputs)) - pull * own)
        np.testing.assert_allclose(scores[~train], X[~train] @ own, atol=1e-3)


@pytest.mark.parametrize("table", TABLES)
def test_the_signal_is_found_and_the_votes_tell_the_truth(bags, table):
    X, y = TABLES[table][0](4000, seed=1)
    assert bags[table].score(X, y) > 0.85
    assert bags[table].oob_score_ == pytest.approx(bags[table].score(X, y), abs=0.03)


def test_names_and_keys_stay_ignored_and_text_must_be_present(bags):
    X = reviews(50)[0]
    assert types(bags["text"]) == {"review": "text", "price": "number", "name": "ignored", "key": "ignored"}
    assert len(bags["text"].predict(X[["price", "review"]])) == 50
    with pytest.raises(ValueError, match="lacks the column 'review'"):
        bags["text"].predict(X[["price"]])


def test_misspelt_words_and_other_cases_count(bags):
    X = pd.DataFrame({"review": ["wonderfull", "ОТЛИЧНЫЙ", "отличная", "真的很好", "terible", "ужасная"], "price": 0})
    assert bags["text"].predict(X).tolist() == [1, 1, 1, 1, 0, 0]


def test_words_that_only_repeat_another_column_stay_ignored():
    X, y = reviews()
    rng = np.random.default_rng(1)
    woman = y ^ (rng.random(len(y)) < 0.2)
    X = pd.DataFrame({"woman": woman, "name": np.where(woman, "Ms ", "Mr ") + X.name})
    assert types(new_bag().fit(X, y))["name"] == "ignored"
    assert types(new_bag().fit(X[["name"]], y))["name"] == "text"


def test_words_give_way_to_a_time_limit():
    with pytest.warns(UserWarning) as caught:
        assert types(new_bag(time_limit=0.01).fit(*reviews(5000)))["review"] == "ignored"
    assert any("no time for the words of column 'review'" in str(warning.message) for warning in caught)


def test_a_type_overrules_the_votes():
    X, y = reviews(300)
    bag = new_bag(column_types={"name": "text", "review": "ignored"}).fit(X, y)
    assert (types(bag)["name"], types(bag)["review"]) == ("text", "ignored")
    with pytest.raises(ValueError, match="Only the default recipe reads text"):
        NetClassifier(column_types={"review": "text"}).fit(X, y)


@pytest.mark.parametrize("cells", [[""] * 40, ["same"] * 40, [chr(0x4E00 + at) for at in range(40)], range(40)])
def test_text_without_a_shared_or_a_telling_word(cells, tmp_path):
    X, y = pd.DataFrame({"note": cells, "x": np.arange(40) % 2}), np.arange(40) % 2
    bag = pickle.loads(pickle.dumps(new_bag(column_types={"note": "text"}).fit(X, y)))
    np.testing.assert_allclose(served(bag, X, tmp_path / "model.onnx")[1], bag.predict_proba(X), atol=1e-5)


def test_levels_beyond_the_first_thousand_count():
    rng = np.random.default_rng(0)
    user, kinds = rng.integers(5000, size=30_000), rng.integers(2, size=5000)
    X, y = pd.DataFrame({"user": np.char.add("u", user.astype(str))}), kinds[user] ^ (rng.random(len(user)) < 0.05)
    bag = new_bag().fit(X[:25_000], y[:25_000])
    assert types(bag) == {"user": "category"} and bag.score(X[25_000:], y[25_000:]) > 0.88


@pytest.mark.parametrize("asked", [{}, {"review": "text", "user": "text"}])
def test_random_labels_score_at_chance(asked):
    rng = np.random.default_rng(1)
    X = reviews(3000)[0][["review"]].sample(25_000 if not asked else 3000, replace=not asked, random_state=0)
    X["user"] = np.char.add("u", rng.integers(10_000 if not asked else 500, size=len(X)).astype(str))
    bag = new_bag(column_types=asked).fit(X, rng.integers(2, size=len(X)))
    assert bag.summary_["oob"]["log_loss"] > np.log(2) - 0.002
    assert bool(bag._fit.model.encoder.scored) == bool(asked)


@pytest.mark.parametrize("given", [False, True])
def test_copies_of_a_text_do_not_vouch_for_each_other(given):
    rng, rows = np.random.default_rng(1), np.repeat(np.arange(500), 3)
    X, y = reviews(500)[0][["review"]].iloc[rows], rng.integers(2, size=500)[rows]
    bag = new_bag().fit(X, y, groups=rows if given else None)
    assert bag.oob_score_ < 0.58


def test_words_that_last_one_period_do_not_flatter_later_rows():
    rng, day = np.random.default_rng(0), np.arange(2400)
    fad = day // 400 * 20 + rng.integers(20, size=len(day))
    X = pd.DataFrame({"day": pd.to_datetime(day, unit="D"), "post": reviews(2400)[0].name + " " + words(rng, 120)[fad]})
    summary = new_bag().fit(X, fad % 2).summary_
    assert summary["oob"]["accuracy"] > 0.9 and summary["later"]["accuracy"] < 0.6


def test_a_regression_reads_text_too():
    (X, y), (new, truth) = reviews(), reviews(seed=1)
    bag = LazyBagRegressor(random_state=0).fit(X, 1e6 + 50 * y + 10 * X.price)
    assert bag.column_types_["review"] == "text"
    assert 0.6 < bag.score(new, 1e6 + 50 * truth + 10 * new.price) == pytest.approx(bag.oob_score_, abs=0.08)


def test_many_classes_share_a_few_scores():
    rng = np.random.default_rng(1)
    y = rng.integers(40, size=1500)
    X = pd.DataFrame({"title": reviews(1500)[0].name + " " + words(rng, 40)[y]})
    bag = new_bag().fit(X[:1200], y[:1200])
    assert len(bag._fit.model.encoder.scored) == 32 and bag.score(X[1200:], y[1200:]) > 0.9


def odd_rows(table):
    X = TABLES[table][0](60, seed=2)[0]
    if table == "pairs":
        X.loc[:3, "shop"], X.loc[3:4, "goods"] = ["new", None, "S7", "s8"], ["z", None]
    else:
        odd = [None, "", "N/A", "...", "WONDERFUL!? 😀", "a" * 99, "ЖЖЖ ужасный", "not\tbad\r\nnot", "ẞß İı 𠀀 [a]\\b^"]
        X.loc[: len(odd) - 1, "review"] = odd
    return X


@pytest.mark.parametrize("table", TABLES)
def test_saved_exported_and_row_by_row(bags, table, tmp_path):
    bag, X = bags[table], odd_rows(table)
    proba = bag.predict_proba(X)
    bag.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), proba)
    alone = [bag._fit.model.encoder.transform(X[at : at + 1]) for at in range(12)]
    np.testing.assert_array_equal(np.vstack(alone), bag._fit.model.encoder.transform(X)[:12])
    for rows in (slice(0), slice(1), slice(4), slice(None)):
        np.testing.assert_allclose(served(bag, X[rows], tmp_path / "model.onnx")[1], proba[rows], atol=1e-5)


def test_a_file_keeps_nothing_of_a_single_row():
    X, y = reviews()
    X.loc[0, "review"] += " ѯѱѳѵ ѯѱѳѵ"
    encoder = new_bag().fit(X, y)._fit.model.encoder
    secret, column = tokenise(["ѯѱѳѵ ѯѱѳѵ"]), encoder.columns[0]
    assert not np.isin([*secret.parts()[1], *secret.pairs()[1]], column.keys).any()
    assert np.isin(tokenise(["wonderful"]).parts()[1], column.keys).all() and not column.codes


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "change", [lambda a: a[1:], lambda a: a[None], lambda a: a.astype(float), lambda a: a[::-1] * np.float16("nan")]
)
def test_wrong_arrays_are_refused(bags, table, change):
    model = bags[table]._fit.model
    encoder, wrong = (
        model.encoder,
        [replace(model, left_out=model.left_out._replace(scores=change(model.left_out.scores)))],
    )
    for name in ("keys", "weights"):
        if table == "text":
            column = replace(encoder.columns[0], **{name: change(getattr(encoder.columns[0], name))})
            changed = replace(encoder, columns=(column, *encoder.columns[1:]))
        else:
            own = encoder.combinations
            changed = replace(encoder, combinations=own._replace(**{name: change(getattr(own, name))}))
        wrong.append(replace(model, encoder=changed))
    for own in wrong:
        with pytest.raises(ModelFileError, match="damaged"):
            from_bytes(to_bytes(own), "model")


@pytest.mark.parametrize("table", TABLES)
def test_the_report_and_the_reasons_name_the_columns(bags, table):
    (make, telling), bag = TABLES[table], bags[table]
    for seed in (0, 1):
        rows = evaluate(bag._fit, *make(seed=seed))
        rises = gather_facts(bag._fit.model, rows, None, "row")["importance"]
        assert rows.seen == (seed == 0) and sorted(name for name, rise in rises.items() if rise > 0.05) == telling
    found = bag.explain(make(40, seed=1)[0])
    sizes = dict(zip(found.feature_names, np.abs(found.values).mean(axis=0), strict=True))
    assert sorted(name for name, size in sizes.items() if size > 0.4) == telling


def test_text_that_was_only_learnt_by_heart_has_no_importance():
    X, y = reviews()
    bag = new_bag(column_types={"name": "text"}).fit(X, y)
    assert gather_facts(bag._fit.model, evaluate(bag._fit, X, y), None, "row")["importance"]["name"] < 0.02


def test_text_that_has_gone_blank_is_noticed(bags):
    with pytest.warns(UserWarning, match="'review' no longer looks.*are empty"):
        bags["text"].predict(reviews(200)[0].assign(review=None))


def test_a_distilled_net_reads_text(bags):
    X, y = reviews(2000, seed=1)
    assert bags["text"].distill(reviews(150)[0]).score(X, y) > 0.85


def test_the_command_line(tmp_path):
    X, y = reviews(400)
    X.assign(good=y).to_csv(path := tmp_path / "reviews.csv", index=False)
    run = lazybag("fit", path, "--target", "good", "--output", tmp_path / "model")
    assert run.code == 0 and ["Text", "review"] in [line.replace(":", "").split() for line in run.out.splitlines()]
    assert lazybag("predict", tmp_path / "model", path).out.count("\n") == 401


@pytest.mark.parametrize("change", ["{}", "{}!", "RE: {}", "{} Thanks"])
def test_a_text_that_recurs_beside_other_cells_does_not_vouch_for_itself(change):
    rng = np.random.default_rng(0)
    texts = [" ".join(own) for own in rng.choice(words(rng, 3000), (500, 20))]
    X = pd.DataFrame({"review": texts + list(map(change.format, texts))}).join(
        pd.DataFrame(rng.random((1000, 4))).add_prefix("c")
    )
    assert new_bag().fit(X, np.tile(rng.integers(2, size=500), 2)).summary_["oob"]["roc_auc"] < 0.6


def test_forms_and_descriptions_are_no_copies():
    rng, codes = np.random.default_rng(0), np.arange(600)
    forms = [
        "we are sorry to say that your order has been held up again near",
        "good news for you: it is on its way to",
    ]
    filled = [f"{forms[at % 2]} {place}" for at, place in enumerate(words(rng, 600))]
    assert find_prose_copies(tokenise(filled), codes, codes % 2) is None
    described = tokenise([" ".join(own) for own in rng.choice(words(rng, 3000), (150, 20))])
    assert find_prose_copies(described, codes % 150, rng.integers(2, size=600)) is None
    assert np.array_equal(find_prose_copies(described, codes % 150, codes % 2), codes % 150)


@pytest.mark.parametrize(
    ("table", "column", "broken", "words"),
    [
        (orders, "shop", lambda cells: cells.str[1:], "a spelling that training lacked"),
        (reviews, "review", lambda cells: cells.str[:3], "at most 1 word"),
    ],
)
def test_broken_text_and_large_categories_are_named(table, column, broken, words):
    bag, new = new_bag().fit(*table()), table(500, seed=1)[0]
    with warnings.catch_warnings(action="error"):
        bag.predict(new)
    with pytest.warns(UserWarning, match=f"'{column}' no longer looks.*{words}"):
        bag.predict(new.assign(**{column: broken(new[column])}))


def test_a_long_table_pairs_fewer_columns(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(120, size=(2000, 6))).add_prefix("c").astype(str).radd("level ")
    sizes, made = [], levels.Levels
    monkeypatch.setattr(levels, "Levels", lambda found, terms: sizes.append(len(terms)) or made(found, terms))
    for most in (2**23, 3 * 3 * 1000, 100):
        monkeypatch.setattr(levels, "MOST_PAIRS", most)
        new_bag(max_epochs=1).fit(X, rng.integers(2, size=2000))
    assert sizes == [6, 6 + 15, 6, 6 + 3, 6]


def test_the_graph_knows_the_usual_spellings_of_a_gap_in_text(tmp_path):
    X, y = reviews(600)
    bag = new_bag().fit(X.assign(review=X.review.where(np.arange(600) % 5 > 0, "NaN")), y)
    rows = X[:5].assign(review=["NaN", "nan", "N/A", " ", "NULL"])
    np.testing.assert_allclose(served(bag, rows, tmp_path / "model.onnx")[1], bag.predict_proba(rows), atol=1e-5)
