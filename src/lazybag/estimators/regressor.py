"""`LazyBagRegressor`."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from lazybag.estimators.bag import TableBag
from lazybag.model.bag import Fit
from lazybag.model.parameters import Parameters
from lazybag.utils.checks import check_coverage


class LazyBagRegressor(Parameters, RegressorMixin, TableBag):
    """A bag of neural networks that predicts a number, with intervals, for a table as it comes.

    Parameters
    ----------
    width, n_members, time_limit, max_epochs, column_types, time_column, n_jobs, random_state, verbose
        As for `LazyBagClassifier`.
    monotonic : dict, optional
        From columns of numbers to 1 or -1: the prediction never falls, or never rises, with that column.

    Attributes
    ----------
    oob_score_ : float
        R² of the members that left each row out.
    oob_prediction_ : array of shape (n_rows,)
        Their predictions. A model file does not keep them.
    width_, n_members_, column_types_, time_column_, summary_
        As for `LazyBagClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> bag = LazyBagRegressor(random_state=0).fit(X, y)
    >>> bag.oob_score_ > 0.45, bag.predict_interval(X, coverage=0.9).shape
    (True, (442, 2))
    """

    _task, _parameters = "regression", Parameters

    def _adopt(self, fit: Fit) -> Self:
        if fit.oob is not None:
            self.oob_prediction_ = fit.model.decision.decide(fit.oob)
        return super()._adopt(fit)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's expected target. It is never far outside the range of training, nor across zero from it."""
        self._check_fitted()
        return self._fit.model.decision.decide(self._predictor.predict_proba(X, self.n_jobs))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """The low and the high end for each row, of shape (n_rows, 2), between which that share of targets fall."""
        self._check_fitted()
        check_coverage("coverage", coverage)
        n_rows, values_of = self._fit.model.encoder.read(X)
        self._predictor.watch.check(values_of, n_rows)
        return self._predictor.intervals(n_rows, values_of, coverage, self.n_jobs)

    def to_onnx(self, path: str | Path, coverage: float = 0.9) -> None:
        """Write one ONNX graph from raw columns to ``prediction``, ``low`` and ``high``. Needs the ``onnx`` extra."""
        from lazybag.export.onnx import save_onnx

        self._check_fitted()
        check_coverage("coverage", coverage)
        save_onnx(self._fit.model, path, coverage)
