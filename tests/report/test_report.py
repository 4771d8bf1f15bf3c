import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, customers, lazybag, new_bag
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.inspection import permutation_importance
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from lazybag import load


def test_facts_agree_with_scikit_learn(recipe, tmp_path):
    fitted = new_bag(recipe, n_members=30, positive="yes").fit(
        *customers()
    )  # so many that every row is left out by some
    y, facts = customers()[1], fitted.report().facts
    answers = fitted.classes_[fitted.oob_decision_function_.argmax(axis=1)]
    precision, recall, *_ = precision_recall_fscore_support(y, answers, average=None)
    assert facts["confusion"] == confusion_matrix(y, answers).tolist()
    np.testing.assert_allclose(
        [[own["precision"], own["recall"]] for own in facts["classes"]], np.transpose([precision, recall])
    )
    assert facts["accuracy_interval"] == pytest.approx(
        tuple(binomtest(int((y == answers).sum()), 400).proportion_ci(method="wilson"))
    )
    assert facts["baseline_accuracy"] == pd.Series(y).value_counts(normalize=True).max()
    observed = calibration_curve(y == "yes", fitted.oob_decision_function_[:, 1], n_bins=10, strategy="uniform")[0]
    assert [point["observed"] for point in facts["calibration"]] == pytest.approx(observed)
    fitted.save(tmp_path / "model")
    assert json.dumps(load(tmp_path / "model").report().facts) == json.dumps(facts)


def test_importance_agrees_with_scikit_learn():
    bag, (X, y) = new_bag().fit(*customers()), customers(1500, seed=1)
    facts = bag.report(None, X, y).facts
    expected = permutation_importance(bag, X, y, scoring="neg_log_loss", random_state=0).importances_mean
    assert [facts["importance"][name] for name in X] == pytest.approx(expected, rel=0.2, abs=0.01)
    assert (facts["measured_on"], facts["accuracy"]) == ("given rows", bag.score(X, y))


def test_mislabelled_rows_are_found_by_line(tmp_path):
    X, y = blobs(spread=0.4)
    y[[10, 200]] ^= 1
    lines = pd.DataFrame(X).add_prefix("c").assign(y=y).to_csv(index=False).splitlines()
    (tmp_path / "table.csv").write_text("\n".join(["A title", lines[0], "1,2,3,4,", "", *lines[1:]]))
    lazybag("fit", tmp_path / "table.csv", "--report", tmp_path / "page.html")
    suspects = (tmp_path / "page.html").read_text().split('id="suspects"')[1].split("</section>")[0]
    assert sorted(map(int, re.findall(r"<tr><td>(\d+)", suspects)[:2])) == [15, 205]


def test_a_giveaway_is_named_but_a_sorted_file_is_innocent():
    X, y = customers()
    order = np.argsort(y)
    assert new_bag().fit(X.iloc[order], y[order]).report().facts["giveaways"] == []
    assert new_bag().fit(X.assign(refund=np.where(y == "yes", 0, X.visits + 1)), y).report().facts["giveaways"] == [
        "refund"
    ]


PROBE = """<iframe id="page" style="width: 1100px; height: 800px" src="page.html"></iframe><script>
onload = () => {
  const page = document.getElementById("page").contentDocument;
  document.body.textContent = JSON.stringify({
    injected: page.querySelectorAll("script, marquee").length,
    charts: [...page.images].map(image => image.naturalWidth > 0),
    overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    height: page.documentElement.scrollHeight,
    shown: ["classes", "importance"].map(id => page.getElementById(id).textContent.includes("marquee")),
  });
}</script>"""


def test_a_large_page_with_markup_in_its_names_renders_in_chromium(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    X, y = blobs(1000, 500, 50, spread=6)
    X = pd.DataFrame(X).add_prefix('"><marquee>{{7*7}} a long column name, number ')
    y = np.array([f'</td><script>alert({label})</script><marquee x="' for label in y])
    report = new_bag(width=32, n_members=2, max_epochs=10).fit(X, y).report(tmp_path / "page.html", X, y)
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync"
    flags += " --allow-file-access-from-files --dump-dom" + " --no-sandbox" * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )
    command = [chromium, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    found = json.loads(
        re.search(
            "<body>(.*)</body>", subprocess.run(command, capture_output=True, text=True, timeout=120).stdout, re.S
        )[1]
    )
    assert found.pop("height") < 4500
    assert found == {"injected": 0, "charts": [True, True], "overflow": False, "shown": [True, True]}
    assert report._repr_html_().count("<") == 2
