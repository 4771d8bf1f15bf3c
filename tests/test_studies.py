"""The studies' page agrees with their summaries, and their own arithmetic with cases worked by hand."""

import numpy as np
import pytest

from studies import page
from studies.fresh_widths import brier, mixture
from studies.ocr import lead


def test_the_page_is_what_the_summaries_give():
    assert page.PAGE.read_text("utf-8") == page.render()


def test_a_mixture_balances_opposite_errors_and_leaves_out_a_bad_bag():
    y = np.array([0, 0])
    oob = np.array([[[1, 0], [0.4, 0.6]], [[0.4, 0.6], [1, 0]], [[0, 1], [0, 1]]])
    assert brier(oob, y) == pytest.approx([0.36, 0.36, 2])
    assert mixture(oob, y).tolist() == [0.5, 0.5, 0]


def test_a_lead_on_the_glyphs_is_shown_only_if_every_seed_shows_it():
    steady = lead(np.array([90.0, 90.0]), np.array([80.0, 80.0]))
    assert steady == pytest.approx((10, 1.96 * 0.25))  # the root of (90 * 10 + 80 * 20) / 40,000
    assert steady.verdict == "**Holds**"
    assert lead(np.array([90.0, 79.0]), np.array([80.0, 80.0])).verdict == "Not shown"
