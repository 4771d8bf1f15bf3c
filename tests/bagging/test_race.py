"""Which kinds go on training."""

from types import SimpleNamespace

import numpy as np
import pytest

from lazybag.bagging.calibration import Mix
from lazybag.bagging.default.candidate import Candidate
from lazybag.bagging.default.race import Race


def kind(halfway, loss):
    history = [(500, halfway), (1000, loss)]
    return Candidate(None, [], ["a member"], SimpleNamespace(waits=0), history=history, loss=loss, trained=1000)


@pytest.mark.parametrize(
    ("steps_left", "mixed", "weights", "running"),
    [
        (3_000, 0.298, [0.6, 0.4], [True, False]),  # the other kind adds 0.002, and the last doubling gave 0.03
        (3_000, 0.28, [0.6, 0.4], [True, True]),
        (50_000, 0.298, [0.6, 0.4], [True, True]),  # there are steps enough for both
        (50_000, 0.298, [0.9, 0.1], [True, False]),
    ],
)
def test_the_best_kind_gets_a_short_budget_where_others_add_little(steps_left, mixed, weights, running):
    kinds, race = [kind(0.33, 0.3), kind(0.4, 0.38)], SimpleNamespace(_steps_left=lambda n_running: steps_left)
    Race._thin_out(race, kinds, Mix(np.array([*weights, 0]), mixed), 1000)
    assert [bool(own.trainers) for own in kinds] == running
