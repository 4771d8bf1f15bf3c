"""`LazyBagClassifier`."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from lazybag.estimators.bag import TableBag
from lazybag.estimators.base import Classifier
from lazybag.model.bag import Fit
from lazybag.model.parameters import ClassifierParameters


class LazyBagClassifier(ClassifierParameters, Classifier, TableBag):
    """A calibrated bag of neural networks, for a table as it comes.

    A setting left at ``None`` takes the recipe's value.

    Parameters
    ----------
    recipe : {"default", "paper"}, default="default"
        Mini-batch members of unlike kinds, weighted out of bag; or the papers' on-line nets on
        bootstrap draws, with equal votes.
    objective : str, optional
        For every member, as for `error_signal`. ``"softmax"`` is for the default recipe only.
    margin : float from 0 to 1, or from -1 in the paper recipe, optional
        The lead that a row's true class needs for CB1 to skip the row.
    rivals : {"all", "top"}, optional
        Whether CB1 pushes down every rival within the margin, as by default, or only the highest.
    width : "auto" or int, default="auto"
        Units per hidden layer. ``"auto"`` chooses the architecture for the bag.
    n_members : int, optional
        Members per architecture: 6 in the default recipe, 30 in the paper's.
    time_limit : float, optional
        Seconds that `fit` may take. The default recipe spends spare time on more members.
    patience : int, optional
        Paper recipe: epochs without a fall in training error after which a member stops (500).
    max_epochs : int, optional
        The most passes that a member makes over the rows.
    class_weight : "balanced" or dict, optional
    positive : label, optional
        Of two classes, the one that ranking figures, charts, reasons and constraints speak of. By default the rarer.
    costs : dict, optional
        What it costs to miss a row of each class; 1 if not given. `predict` then gives the class of least
        expected cost. The probabilities do not change.
    column_types : dict, optional
        From a column's name or position to ``"number"``, ``"category"``, ``"date"``, ``"text"`` or ``"ignored"``.
    time_column : "auto", None, or a column's name or position, default="auto"
        The date or number that orders the rows in time. Rows later than training are then answered by
        members that do not extend its wiggles. ``"auto"`` takes the date by which the rows are sorted, or
        else the one whose values are latest.
    monotonic : dict, optional
        From columns of numbers to 1 or -1: the probability of `positive`, which must be given, never falls, or
        never rises, with that column.
    n_jobs : int, optional
        Threads. By default every core, or a fair share inside another parallel job.
    random_state : int, optional
    verbose : int, default=0
        Whether to show progress on standard error.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    oob_score_ : float
        Accuracy of the votes of the members that left each row out.
    oob_decision_function_ : array of shape (n_rows, n_classes)
        Those votes as probabilities. A model file does not keep them.
    width_ : int
        The width of the architecture with the most weight.
    n_members_ : int
    column_types_ : dict
        How each column was treated.
    time_column_ : str or None
    summary_ : dict
        The facts that `report` shows without rows. ``"oob"`` has the figures for new rows from within the
        training period and, with a time column, ``"later"`` has a forecast of those for rows after it.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> bag = LazyBagClassifier(random_state=0).fit(X, y)
    >>> bag.oob_score_ > 0.95, bag.predict_proba(X).shape
    (True, (178, 3))
    """

    _task, _parameters = "classification", ClassifierParameters

    def _adopt(self, fit: Fit) -> Self:
        self.classes_ = fit.model.classes
        if fit.oob is not None:
            self.oob_decision_function_ = fit.oob
        return super()._adopt(fit)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`. Columns match by name."""
        self._check_fitted()
        return self._predictor.predict_proba(X, self.n_jobs)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest label or, with `costs`, that of least expected cost."""
        proba = self.predict_proba(X)
        return self.classes_[self._fit.model.decision.decide(proba)]

    def to_onnx(self, path: str | Path) -> None:
        """Write one ONNX graph from raw columns to labels and probabilities. Needs the ``onnx`` extra."""
        from lazybag.export.onnx import save_onnx

        self._check_fitted()
        save_onnx(self._fit.model, path)
