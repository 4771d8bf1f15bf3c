"""How much evidence an input's weights need before they leave zero.

Adam moves a weight at full pace however small its slope, so an input that a few lucky rows have
would be learnt to a certainty, and early stopping does not notice harm to so few. A Gaussian prior
that is added to the slope, unlike AdamW's decay, holds the weight where the rows' errors balance it.
"""

import numpy as np

from lazybag.encoding.basis import N_INPUTS, Basis
from lazybag.encoding.scaling import sample_rows

LOOK = 20  # a number is rare as far as it is likely to be zero, its median, in all of so many random rows
COMMON = 0.1  # of a rare number's prior, for any number. The whole would cost a fifth more steps.


def input_precisions(basis: Basis, features: np.ndarray) -> np.ndarray:
    """float32 (inputs,): about 1 for a rare flag.

    A number's prior is on the effect of its farthest value. A category has one on its curves alone.
    """
    absent = (features[sample_rows(len(features))] == 0).mean(axis=0)
    farthest = np.maximum(features.max(axis=0, initial=1), -features.min(axis=0))
    precisions = np.where(basis.levels, 0, farthest**2 * (COMMON + absent**LOOK))
    return np.repeat(precisions, basis.layout[:, N_INPUTS]).astype(np.float32)
