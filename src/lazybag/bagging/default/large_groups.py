"""Honest out-of-bag figures where a few large groups make up much of the table.

The checkpoints and the mix are chosen on the same votes that are then reported. Many independent
rows make that harmless, but a few large groups bend the choices their way. So each fold is judged
by the choices that the other folds would have made. The bag itself keeps those made on all rows.
"""

import numpy as np

from lazybag.bagging.calibration import calibrator_for
from lazybag.bagging.default.candidate import Candidate
from lazybag.training.rows import Rows

MANY_GROUPS = 1_000  # by their effective number: with so many, none of this is needed


def judge_apart(data: Rows, candidates: list[Candidate]) -> np.ndarray:
    """Probabilities for the validation rows, from the candidates' scores at every checkpoint."""
    folds, proba = data.folds[0, data.validation], np.empty((len(data.validation), data.n_classes))
    for fold in np.unique(folds):
        others, chosen = folds != fold, []
        calibrator = calibrator_for(data, data.validation[others])
        for candidate in candidates:
            losses = [calibrator.fit([calibrator.leads(scores[others])]).loss for scores in candidate.checkpoints]
            chosen.append(candidate.checkpoints[np.argmin(losses)])
        mix = calibrator.fit([calibrator.leads(scores[others]) for scores in chosen])
        proba[~others] = calibrator.head(mix).answer(np.tensordot(calibrator.stack_weights(mix), chosen, 1)[~others])
    return proba
