import numpy as np
import pytest
import twins

from lazybag import error_signal


@pytest.mark.parametrize("objective", ["cb-sse", "cb-ce"])
@pytest.mark.parametrize(
    ("outputs", "margin", "expected"),
    [
        ([0.2, 0.3, 0.6], 0, [0, 0, 0]),
        ([0.2, 0.7, 0.5], 0, [0, -0.2, 0.2]),
        ([0.25, 0.7, 0.5], 0.3, [-0.05, -0.5, 0.5]),
        ([0.03, 0.98, 0.05], 0.1, [-0.03, -0.98, 0.95]),  # both targets are clipped
        ([0.2, 0.6, 0.5], -0.2, [0, 0, 0]),
        ([0.1, 0.9, 0.5], -0.25, [0, -0.15, 0.15]),
        ([0.5, 0.5, 0.5], 0, [0, 0, 0]),  # a tie has no error without a margin
        ([0.5, 0.5, 0.5], 0.125, [-0.125, -0.125, 0.125]),
    ],
)
def test_worked_rows(objective, outputs, margin, expected):
    assert error_signal(outputs, 2, objective, margin) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("objective", ["cb-sse", "cb-ce"])
@pytest.mark.parametrize(
    ("outputs", "margin", "every", "top"),
    [
        ([0.5, 0.4, 0.3], 0.1, [-0.3, -0.2, 0.3], [-0.3, 0, 0.3]),
        ([0.25, 0.7, 0.5], 0.3, [-0.05, -0.5, 0.5], [0, -0.5, 0.5]),
        ([0.45, 0.4, 0.5], 0.2, [-0.15, -0.1, 0.15], [-0.15, 0, 0.15]),  # right, but not by the margin
        ([0.2, 0.3, 0.6], 0.1, [0, 0, 0], [0, 0, 0]),
        ([0.5, 0.5, 0.5], 0.125, [-0.125, -0.125, 0.125], [-0.125, 0, 0.125]),  # the first of equal rivals
        ([0.03, 0.98, 0.05], 0.1, [-0.03, -0.98, 0.95], [0, -0.98, 0.95]),
    ],
)
def test_worked_rows_for_each_rule_of_rivals(objective, outputs, margin, every, top):
    assert error_signal(outputs, 2, objective, margin) == pytest.approx(every, abs=1e-6)
    assert error_signal(outputs, 2, objective, margin, rivals="top") == pytest.approx(top, abs=1e-6)


def test_tolerance_silences_small_errors():
    assert error_signal([0.05, 0.3, 0.95], 2, "sse") == pytest.approx([0, -0.3, 0])


@pytest.mark.parametrize("objective", ["sse", "ce", "cb-sse", "cb-ce", "softmax"])
@pytest.mark.parametrize("n_outputs", [2, 3, 16, 17, 47])
@pytest.mark.parametrize("rivals", ["all", "top"])
def test_matches_the_twin(objective, n_outputs, rivals):
    rng = np.random.default_rng(n_outputs)
    for _ in range(50):
        outputs, label, margin = rng.random(n_outputs), int(rng.integers(n_outputs)), rng.uniform(-1, 1)
        expected = twins.errors(outputs, np.arange(n_outputs) == label, objective, margin, 0.1, rivals)
        assert error_signal(outputs, label, objective, margin, rivals=rivals) == pytest.approx(expected, abs=1e-6)


def test_a_margin_of_one_is_squared_error():
    for outputs in np.random.default_rng(0).random((50, 5)):
        assert error_signal(outputs, 1, "cb-sse", 1) == pytest.approx(error_signal(outputs, 1, "sse", 0, 0))


@pytest.mark.parametrize(
    "arguments",
    [
        ([0.1, 2], 0, "ce"),
        ([0.1, 0.2], 2, "ce"),
        ([0.1, 0.2], 0, "hinge"),
        ([0.1, 0.2], 0, "ce", 3),
        ([0.1, 0.2], 0, "ce", 0, 0, "some"),
    ],
)
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match="must be"):
        error_signal(*arguments)
