import io
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from conftest import customers, lazybag, new_bag

from lazybag import load
from lazybag.files import reading, text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    X, y = customers()
    X.assign(Label=y, id=[f"{at:04}" for at in range(400)]).to_csv(folder / "train.csv", index=False)
    assert lazybag("fit", folder / "train.csv", "-o", folder / "model").code == 0
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def predicted(*arguments):
    return pd.DataFrame(
        pl.read_csv(
            lazybag("predict", *arguments).out.encode(),
            schema_overrides={"id": pl.String} if "id" in arguments else None,
        ).to_dict(as_series=False)
    )


def test_fit_is_the_estimator_and_says_what_it_read():
    X, y = customers()
    run, bag = lazybag("fit", "train.csv", "--json"), new_bag().fit(X, y)
    facts = json.loads(run.out)
    assert (facts["rows"], facts["target"], facts["missing_cells"]) == (400, "Label", X.isna().sum().sum())
    assert facts["class_counts"] == pd.Series(y).value_counts().to_dict()
    assert facts["columns"] == bag.column_types_ | {"id": "ignored"}
    assert facts["oob_accuracy"] == bag.oob_score_
    assert "The target is 'Label'" in run.err
    assert f"{bag.oob_score_:.2%}" in lazybag("info", "model").out


def test_predict_in_blocks_with_kept_columns_and_a_threshold(monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 2000)
    monkeypatch.setattr(reading, "BATCH_ROWS", 150)
    assert 1 < len(list(reading.read_batches("train.csv"))) < len(list(reading.read_parts("train.csv")))
    found, proba = (
        predicted("model", "train.csv", "--proba", "--keep", "id", "--threshold", 0.8),
        load("model").predict_proba(customers()[0]),
    )
    assert list(found) == ["id", "prediction", "probability_no", "probability_yes"]
    assert found.id[7] == "0007"
    assert np.array_equal(found.iloc[:, 2:], proba)
    assert (found.prediction == "yes").tolist() == (proba[:, 1] >= 0.8).tolist()


@pytest.mark.parametrize(("limit", "size"), [("BATCH_CELLS", 500), ("BATCH_BYTES", 4000)])
def test_cells_or_bytes_fill_a_batch_too(limit, size, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 2000)
    monkeypatch.setattr(reading, limit, size)
    batches = list(reading.read_batches("train.csv"))
    assert max(batch.frame.height for batch in batches) < 200
    assert pl.concat(batch.frame for batch in batches).equals(reading.read_file("train.csv").frame)


def test_a_small_prediction_reads_standard_input_and_imports_no_training(folder):
    script = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); import lazybag.__main__"
    )
    command = [sys.executable, "-c", script, "predict", "model", "-", "--proba"]
    run = subprocess.run(command, input=(folder / "train.csv").read_bytes(), capture_output=True, check=True)
    assert not {"numba", "sklearn", "scipy", "joblib", "lazybag.training", "lazybag.bagging"} & set(
        run.stderr.decode().split()
    )
    np.testing.assert_allclose(
        pd.read_csv(io.BytesIO(run.stdout)).iloc[:, 1:], load("model").predict_proba(customers()[0]), atol=1e-5
    )


def test_one_row_is_read_as_in_training(folder):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(360, size=200), "D")
    table = pd.DataFrame(
        {"size": rng.integers(500, 2000, 200), "day": days, "code": rng.choice(["007", "7", "x"], 200)}
    )
    table.loc[0] = [1234, pd.Timestamp("2024-02-11"), "007"]
    saved = table.assign(
        size=[f"{size:,}".replace(",", ".") + ",0" for size in table["size"]], day=table.day.dt.strftime("%d/%m/%Y")
    )
    saved.assign(y=(table["size"] > 1000) & (table.day.dt.month < 7) & (table.code != "7")).to_csv(
        "german.csv", sep=";", index=False
    )
    lazybag("fit", "german.csv", "-o", "german")
    expected = load("german").predict_proba(table[:1])
    for content in (
        "CODE;Day;size\n007;11/02/2024;1.234\n",
        "size,day,code\n1234,11 Feb 2024,007\n",
        "1.234;11/02/2024;007\n",
    ):
        (folder / "one.csv").write_text(content)
        assert np.array_equal(predicted("german", "one.csv", "--proba").iloc[:, 1:], expected)


def test_a_file_without_a_header_predicts_with_or_without_its_label():
    table = pd.read_csv("train.csv")[["Label", "spend", "plan"]]
    table.to_csv("bare.data", header=False, index=False)
    table.iloc[:, 1:].to_csv("unlabelled.data", header=False, index=False)
    lazybag("fit", "bare.data", "--target", 0, "-o", "bare")
    table = table.dropna(how="all", subset=["spend", "plan"])
    assert (
        predicted("bare", "unlabelled.data").prediction.tolist()
        == predicted("bare", "bare.data").prediction[table.index].tolist()
    )


def test_evaluate_leaves_out_unlabelled_rows_and_counts_new_classes_wrong():
    X, y = customers(seed=1)
    X.assign(label=["", "?", "maybe", *np.char.upper(y[3:])]).to_csv("test.csv", index=False)
    run = lazybag("evaluate", "model", "test.csv", "--json")
    assert json.loads(run.out)["accuracy"] == pytest.approx(load("model").score(X[3:], y[3:]) * 397 / 398)
    assert "Left out 2 rows" in run.err and "'maybe'" in run.err


@pytest.mark.filterwarnings("always::UserWarning")
def test_a_streamed_file_is_judged_once_and_as_a_whole(monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 2000)
    monkeypatch.setattr(reading, "BATCH_ROWS", 40)
    X = customers(1000, seed=2)[0].sort_values("spend")
    X.to_csv("sorted.csv", index=False), X.assign(spend=X.spend * 1000).to_csv("cents.csv", index=False)
    assert "no longer looks" not in lazybag("predict", "model", "sorted.csv").err
    assert lazybag("predict", "model", "cents.csv").err.count("'spend' no longer looks") == 1


def test_training_rows_get_the_honest_figure_only_with_their_labels():
    table = pd.read_csv("train.csv", dtype=str)
    table.assign(Label=table.Label[::-1].tolist()).to_csv("relabelled.csv", index=False)
    same, other = (lazybag("evaluate", "model", name).err for name in ("train.csv", "relabelled.csv"))
    assert "training rows" in same and "training rows" in other
    assert "Out-of-bag" in same and "Out-of-bag" not in other


def test_the_time_column_is_found_among_the_file_s_columns():
    pd.read_csv("train.csv")[["Label", "joined", "spend"]].to_csv("timed.csv", index=False)
    assert json.loads(lazybag("fit", "timed.csv", "--time", 1, "--json").out)["time_column"] == "joined"
    assert "is the target" in lazybag("fit", "timed.csv", "--time", 0).err


def test_flags_reach_the_model():
    pd.read_csv("train.csv").assign(w=2, shop=np.arange(400) // 9).to_csv("more.csv", index=False)
    flags = "--recipe paper --width 3 --n-members 4 --patience 5 --margin 0.2 --objective cb-sse"
    flags += " --class-weight yes=2 --seed 5"
    assert (
        lazybag(
            "fit",
            "more.csv",
            *flags.split(),
            "--weights",
            "w",
            "--groups",
            "shop",
            "--categorical",
            1,
            "--ignore",
            "plan",
            "-o",
            "flags",
        ).code
        == 0
    )
    bag = load("flags")
    assert (bag.width_, bag.n_members_, bag.margin, bag.class_weight, bag.random_state) == (3, 4, 0.2, {"yes": 2}, 5)
    assert [bag.column_types_[name] for name in ("visits", "plan", "w", "shop")] == ["category", *["ignored"] * 3]


def test_text_stays_text_in_spreadsheets():
    risky = ["=1+1", "@cmd", "-2+3", "+x", "-5", "-", "http://a.b", "{=A1}"]
    pd.read_csv("train.csv")[:8].assign(**{"=note": risky}).to_csv("risky.csv", index=False)
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        lazybag("predict", "model", "risky.csv", "--keep", "=note", "-o", name)
    assert pd.read_csv("out.csv")["'=note"].tolist() == ["'" + cell for cell in risky[:4]] + risky[4:]
    assert [(cell.value, cell.data_type) for cell in openpyxl.load_workbook("out.xlsx").active["A"]] == [
        (cell, "s") for cell in ["=note", *risky]
    ]
    assert pl.read_parquet("out.parquet")["=note"].to_list() == risky


def test_select(folder):
    found = json.loads(
        lazybag(
            "select",
            "train.csv",
            "--widths",
            "2-3,6",
            "--n-members",
            5,
            "--patience",
            10,
            "--json",
            "-o",
            "chosen",
            "--plot",
            "widths.svg",
        ).out
    )
    assert found["table"]["width"] == [2, 3, 6]
    assert load("chosen").width_ == found["width"] == [2, 3, 6][np.argmax(found["table"]["oob"])]
    assert "<svg" in (folder / "widths.svg").read_text()


def test_demo_keeps_its_files(tmp_path):
    assert "probability_malignant" in lazybag("demo", "--folder", tmp_path).out
    assert load(tmp_path / "cancer.lazybag").oob_score_ > 0.95


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv", "no file 'absent.csv'"),
        ("fit empty.csv", "no rows"),
        ("fit one-class.csv", "one class"),
        ("fit train.csv --target nope", "no column 'nope'"),
        ("fit train.csv --target spend --task classification", "continuous"),
        ("fit train.csv --width wide", "width"),
        ("fit train.csv --type plan=colour", "'colour'"),
        ("select train.csv --widths x", "--widths"),
        ("predict model one-class.csv", "lacks the column"),
        ("predict model train.csv --keep nope", "no column 'nope'"),
        ("predict truncated train.csv", "truncated"),
        ("export train.csv", "not a lazybag model"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(command, cause, folder):
    (folder / "empty.csv").write_text("a,class\n")
    (folder / "one-class.csv").write_text("a,class\n1,x\n2,x\n")
    (folder / "truncated").write_bytes((folder / "model").read_bytes()[:-100])
    (folder / "precious").write_text("old")
    run = lazybag(*command.split(), "-o", "precious")
    assert (run.code, run.out, (folder / "precious").read_text()) == (1, "", "old")
    assert run.err.splitlines()[-1].startswith("Error: ") and cause in run.err.splitlines()[-1]
    assert not list(folder.glob(".*.part"))


def test_an_output_may_not_replace_an_input():
    assert "would replace" in lazybag("predict", "model", "train.csv", "-o", "./train.csv").err
