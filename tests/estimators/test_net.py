import pickle

import joblib
import numpy as np
import pytest
import twins
from conftest import blobs, customers
from sklearn.preprocessing import minmax_scale

from lazybag import NetClassifier

OBJECTIVES = ["sse", "ce", "cb-sse", "cb-ce"]


def assert_trains_like_the_twin(n_classes, margins, blends=(0, 0, 0), row_margin=None, **settings):
    X, y = blobs(41, 5, n_classes)
    net = NetClassifier(shuffle=False, init_range=0.5, random_state=0, **{"width": 7} | settings)
    first = NetClassifier(**net.get_params() | {"learning_rate": 0}).partial_fit(X, y)
    expected, updated = twins.online_training(minmax_scale(X), y, first.coefs_, first.intercepts_, net, margins, blends)
    for _ in margins:
        net.partial_fit(X, y, row_margin=row_margin)
    for found, wanted in zip((*net.coefs_, *net.intercepts_), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)
    assert np.abs(net.coefs_[0] - first.coefs_[0]).max() > 1e-3
    assert [epoch["rows_updated"] for epoch in net.history_] == updated


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    ("topology", "n_classes"), [("shared", 2), ("shared", 3), ("shared", 19), ("per-class", 3), ("single", 2)]
)
@pytest.mark.parametrize("width", [7, 21])
def test_weights_match_the_twin(objective, topology, n_classes, width):
    assert_trains_like_the_twin(n_classes, [0.1] * 3, objective=objective, topology=topology, width=width)


@pytest.mark.parametrize(
    ("topology", "n_classes", "nodes"),
    [("shared", 3, 1), ("shared", 19, 1), ("shared", 3, 2), ("per-class", 5, 1), ("single", 2, 1)],
)
def test_lowering_the_top_rival_alone(topology, n_classes, nodes):
    assert_trains_like_the_twin(n_classes, [0.1] * 3, rivals="top", topology=topology, nodes_per_class=nodes)


@pytest.mark.parametrize("topology", ["shared", "per-class"])
def test_several_nodes_per_class(topology):
    assert_trains_like_the_twin(3, [0.1] * 3, topology=topology, nodes_per_class=2)


def test_margins_by_epoch_and_by_row():
    assert_trains_like_the_twin(3, [-0.05, 0.2, 0.2], margin=[-0.05, 0.2])
    assert_trains_like_the_twin(3, [0.05, 0.15, 0.25], margin=lambda epoch: 0.05 + epoch / 10)
    by_row = np.linspace(-0.2, 0.6, 41)
    assert_trains_like_the_twin(3, [by_row] * 3, row_margin=by_row)


def test_softprop():
    assert_trains_like_the_twin(3, [0.1] * 3, [1, 0.98, 0.96], objective="cb-sse", blend="softprop")


@pytest.mark.parametrize("topology", ["shared", "per-class", "single"])
def test_history_describes_the_weights(topology):
    X, y = blobs(150, spread=2)
    net = NetClassifier(width=19, topology=topology, random_state=0).partial_fit(X, y).partial_fit(X, y)
    last = net.history_[-1]
    assert last["accuracy"] == pytest.approx(net.score(X, y))
    assert last["mse"] == pytest.approx(np.square(net.outputs(X) - np.eye(2)[y]).mean(), rel=1e-4)
    assert last["hidden_weight_size"] == pytest.approx(np.abs(net.coefs_[0]).mean(), rel=1e-4)
    assert last["output_weight_size"] == pytest.approx(np.abs(net.coefs_[1][net.coefs_[1] != 0]).mean(), rel=1e-4)


def test_stops_when_no_row_is_wrong():
    accuracies = [epoch["accuracy"] for epoch in NetClassifier(random_state=0).fit(*blobs(spread=0.3)).history_]
    assert accuracies.index(1) == len(accuracies) - 1


def test_stops_after_its_patience_and_keeps_the_best():
    X, y = blobs(spread=3)
    net = NetClassifier(patience=40, random_state=0).fit(X, y)
    accuracies = [epoch["accuracy"] for epoch in net.history_]
    assert len(accuracies) == np.argmax(accuracies) + 1 + 40
    assert net.score(X, y) == pytest.approx(max(accuracies))


def test_keeps_the_best_on_held_out_rows():
    X, y = blobs(spread=3)
    net = NetClassifier(patience=40, validation_fraction=0.2, random_state=0).fit(X, y)
    best = max(net.history_, key=lambda epoch: epoch["held_out_accuracy"])
    assert net.score(X, y) == pytest.approx(0.8 * best["accuracy"] + 0.2 * best["held_out_accuracy"])


def test_a_row_without_error_moves_nothing():
    X, y = blobs()
    net = NetClassifier(random_state=0).partial_fit(X, y)
    before = net.coefs_
    net.set_params(margin=-1).partial_fit(X, y)  # with velocity left over from the first epoch
    assert net.history_[-1]["rows_updated"] == 0
    assert all(map(np.array_equal, before, net.coefs_, strict=True))


def test_one_seed_gives_every_objective_the_same_start_and_order():
    nets = NetClassifier("sse", tolerance=0), NetClassifier("cb-sse", margin=1)
    first, second = (net.set_params(random_state=3, max_epochs=3).fit(*blobs(spread=3)).coefs_[0] for net in nets)
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_collapse_is_reported():
    with pytest.warns(UserWarning, match="collapsed"):
        NetClassifier(margin=0, max_epochs=20, random_state=0).fit(*blobs(n_classes=12))


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        NetClassifier("ce", learning_rate=1e38, momentum=1, random_state=0).fit(*blobs(spread=3))


def test_text_gaps_and_a_class_that_is_only_named():
    X, y = customers()
    net = NetClassifier("ce", random_state=0).partial_fit(X, y, classes=["no", "maybe", "yes"])
    for _ in range(60):
        net.partial_fit(X, y)
    assert net.predict_proba(X).shape == (400, 3)
    assert net.score(X, y) > 0.75


@pytest.mark.parametrize("topology", ["shared", "per-class", "single"])
def test_a_pickle_between_epochs_names_no_inner_module_and_resumes_exactly(topology, tmp_path):
    X, y = customers()
    settings = {"width": 19, "topology": topology, "blend": "softprop", "momentum": 0.9, "random_state": 0}
    net, generators = NetClassifier(**settings), set()
    for epoch in range(4):
        assert b"lazybag." not in pickle.dumps(net)
        joblib.dump(net, tmp_path / str(epoch))
        net = joblib.load(tmp_path / str(epoch), mmap_mode="r").partial_fit(X, y)
        generators.add(str(net._snapshot["rng"]))
    straight = NetClassifier(**settings)
    for _ in range(4):
        straight.partial_fit(X, y)
    assert net.history_ == straight.history_
    assert np.array_equal(net.predict_proba(X), straight.predict_proba(X))
    assert len(generators) == 4  # each epoch has an order of its own


def test_a_pickle_from_a_later_version_is_refused():
    state = NetClassifier().partial_fit(*blobs()).__getstate__()
    with pytest.raises(ValueError, match="another version"):
        NetClassifier().__setstate__(state | {"_version": state["_version"] + 1})


def test_the_shape_cannot_change_between_epochs():
    with pytest.raises(ValueError, match="cannot change"):
        NetClassifier().partial_fit(*blobs()).set_params(width=5).partial_fit(*blobs())
