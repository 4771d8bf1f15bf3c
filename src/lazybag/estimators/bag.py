"""`LazyBagClassifier` and `load`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lazybag.bagging.fit import fit_model, seed_from
from lazybag.estimators.base import TableClassifier, flat_labels
from lazybag.export.model_file import from_bytes, load_model, save_model, to_bytes
from lazybag.inference.evaluation import evaluate
from lazybag.inference.predictor import Predictor
from lazybag.model.bag import Fit
from lazybag.model.parameters import Parameters
from lazybag.model.settings import Settings
from lazybag.tables.frames import as_table
from lazybag.utils.progress import progress_bar
from lazybag.utils.records import as_plain

if TYPE_CHECKING:
    from lazybag.report.explanation import Explanation
    from lazybag.report.page import Report


class LazyBagClassifier(Parameters, TableClassifier):
    """A calibrated bag of neural networks, for a table as it comes.

    A setting left at ``None`` takes the recipe's value.

    Parameters
    ----------
    recipe : {"default", "paper"}, default="default"
        Mini-batch members of unlike kinds, weighted out of bag; or the papers' on-line nets on
        bootstrap draws, with equal votes.
    objective : {"cb-ce", "cb-sse", "ce", "sse", "softmax"}, optional
        For every member. ``"softmax"`` is for the default recipe only.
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
        From a column's name or position to ``"number"``, ``"category"``, ``"date"`` or ``"ignored"``.
    time_column : "auto", None, or a column's name or position, default="auto"
        The date or number that orders the rows in time. Rows later than training are then answered by
        members that do not extend its wiggles. ``"auto"`` takes the date by which the rows are sorted, or
        else the one whose values are latest.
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
        training period and, with a time column, ``"later"`` has those for rows after it.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> bag = LazyBagClassifier(random_state=0).fit(X, y)
    >>> bag.oob_score_ > 0.95, bag.predict_proba(X).shape
    (True, (178, 3))
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the bag.

        Parameters
        ----------
        X : NumPy array, SciPy sparse matrix, or pandas or polars frame, of shape (n_rows, n_columns)
            Numbers, text, booleans, categories, dates and gaps.
        y : array of shape (n_rows,)
            Text, whole numbers or booleans.
        sample_weight : array of shape (n_rows,), optional
            A row of weight zero has no influence at all.
        groups : array of shape (n_rows,), optional
            Rows of one group are left out together, so the out-of-bag figures hold for new groups.
        """
        settings = Settings(**self.get_params(deep=False))
        with progress_bar(bool(self.verbose)) as progress:
            return self._adopt(fit_model(X, flat_labels(y), settings, sample_weight, groups, progress))

    def _adopt(self, fit: Fit) -> Self:
        model = fit.model
        self._fit, self._predictor = fit, Predictor(model)
        self._describe_input(model.encoder, model.classes)
        self.oob_score_: float = model.summary.oob.accuracy
        self.width_, self.n_members_, self.summary_ = model.bag.width, model.bag.n_members, as_plain(model.summary)
        self.time_column_ = model.time_column
        if fit.oob is not None:
            self.oob_decision_function_ = fit.oob
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The model file's bytes and the public attributes, which later releases can open."""
        state = {name: value for name, value in vars(self).items() if name not in ("_fit", "_predictor")}
        return state | ({"_file": to_bytes(self._fit.model)} if "_fit" in vars(self) else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(vars(Parameters()) | state)  # a setting that is newer than the pickle takes its default
        if content := self.__dict__.pop("_file", None):
            self._adopt(Fit(from_bytes(content, "The pickled model"), state.get("oob_decision_function_")))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`. Columns match by name."""
        self._check_fitted()
        return self._predictor.predict_proba(X, self.n_jobs)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest label or, with `costs`, that of least expected cost."""
        proba = self.predict_proba(X)
        return self.classes_[self._fit.model.choice.decide(proba)]

    def explain(self, X: Any, background: Any = None) -> "Explanation":
        """Each column's part in each row's score: its Shapley value.

        The score is the log odds of the positive class or, for several classes, each one's centred score.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        background : table, optional
            The rows with which to compare, of which at most 256 are used. By default, each column's usual
            values in training, which the model keeps.

        Returns
        -------
        Explanation
            With ``values``, ``base_values``, ``data``, ``feature_names`` and ``plot()``. shap's plots take it.
        """
        from lazybag.inference.reasons import Explainer
        from lazybag.report.explanation import explain_table

        self._check_fitted()
        model = self._fit.model
        rows = None if background is None else model.encoder.transform(background)
        return explain_table(model, Explainer(self._predictor, rows, self.n_jobs), as_table(X))

    def distill(self, X: Any) -> "LazyBagClassifier":
        """A new model of one net, which answers nearly as this bag does and several times sooner.

        `X` is the training rows, or more like them. It needs no labels. The new model's out-of-bag figures
        are still this bag's, and ``summary_["distilled"]`` says how often the two agreed on rows kept back.
        """
        from lazybag.bagging.default.distillation import distill_model

        self._check_fitted()
        with progress_bar(bool(self.verbose)) as progress:
            model = distill_model(self._fit.model, X, seed_from(self.random_state), self.n_jobs, progress)
        return type(self)(**self.get_params(deep=False))._adopt(Fit(model))

    def save(self, path: str | Path) -> None:
        """Write the model to one safetensors file, which `load` opens."""
        self._check_fitted()
        save_model(self._fit.model, path)

    def report(self, path: str | Path | None = None, X: Any = None, y: Any = None) -> "Report":
        """Describe the model on one HTML page, written to `path` if given.

        With rows, it adds each column's importance and the rows most likely to be mislabelled.
        The result shows inline in a notebook, and its ``facts`` hold the same as data.
        """
        from lazybag.report.page import make_report

        self._check_fitted()
        if (X is None) != (y is None):
            raise ValueError("Give report both X and y, or neither.")
        rows = None if X is None else evaluate(self._fit, X, flat_labels(y), self.n_jobs)
        return make_report(self._fit.model, path, rows)

    def to_onnx(self, path: str | Path) -> None:
        """Write one ONNX graph from raw columns to labels and probabilities. Needs the ``onnx`` extra."""
        from lazybag.export.onnx import save_onnx

        self._check_fitted()
        save_onnx(self._fit.model, path)


def load(path: str | Path) -> LazyBagClassifier:
    """Open a model that `LazyBagClassifier.save` or ``lazybag fit`` wrote. This runs no code from the file."""
    model = load_model(path)
    return LazyBagClassifier(**vars(Settings.from_json(model.settings)))._adopt(Fit(model))
