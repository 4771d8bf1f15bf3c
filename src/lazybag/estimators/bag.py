"""The methods of a bag, whatever it predicts."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lazybag.bagging.fit import fit_model, seed_from
from lazybag.estimators.base import TableEstimator, flat_labels
from lazybag.export.model_file import from_bytes, save_model, to_bytes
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


class TableBag(TableEstimator):
    """All that the classifier and the regressor share."""

    _task: ClassVar[str]
    _parameters: ClassVar[type[Parameters]]
    n_jobs: int | None
    random_state: Any
    verbose: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the bag.

        Parameters
        ----------
        X : NumPy array, SciPy sparse matrix, or pandas or polars frame, of shape (n_rows, n_columns)
            Numbers, text, booleans, categories, dates and gaps.
        y : array of shape (n_rows,)
            For a classifier, text, whole numbers or booleans. For a regressor, numbers.
        sample_weight : array of shape (n_rows,), optional
            A row of weight zero has no influence at all.
        groups : array of shape (n_rows,), optional
            Rows of one group are left out together, so the out-of-bag figures hold for new groups.
        """
        settings = Settings(**self.get_params(deep=False), task=self._task)
        with progress_bar(bool(self.verbose)) as progress:
            return self._adopt(fit_model(X, flat_labels(y), settings, sample_weight, groups, progress))

    @classmethod
    def _around(cls, fit: Fit, settings: Settings) -> Self:
        return cls(**{name: getattr(settings, name) for name in vars(cls._parameters())})._adopt(fit)

    def _adopt(self, fit: Fit) -> Self:
        model = fit.model
        self._fit, self._predictor = fit, Predictor(model)
        self._describe_input(model.encoder)
        self.oob_score_: float = model.summary.oob.score
        self.width_, self.n_members_, self.summary_ = model.width, model.bag.n_members, as_plain(model.summary)
        self.time_column_ = model.time_column
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The model file's bytes and the public attributes, which later releases can open."""
        state = {name: value for name, value in vars(self).items() if name not in ("_fit", "_predictor")}
        if "_fit" in vars(self):
            state["_file"] = to_bytes(self._fit.model), self._fit.oob, self._fit.counted
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(
            vars(self._parameters()) | state
        )  # a setting that is newer than the pickle takes its default
        if saved := self.__dict__.pop("_file", None):
            self._adopt(Fit(from_bytes(saved[0], "The pickled model"), *saved[1:]))

    def explain(self, X: Any, background: Any = None) -> "Explanation":
        """Each column's part in each row's score: its Shapley value.

        The score is the positive class's log odds, each of several classes' centred score, or a regressor's answer.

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
        from lazybag.inference.shapley import Explainer
        from lazybag.report.explanation import explain_table

        self._check_fitted()
        model = self._fit.model
        rows = None if background is None else model.encoder.transform(background)
        return explain_table(model, Explainer(self._predictor, rows, self.n_jobs), as_table(X))

    def distill(self, X: Any) -> Self:
        """A new model of one net, which answers nearly as this bag does and mostly sooner.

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

        With rows, it adds each column's importance, and the rows that look wrong.
        The result shows inline in a notebook, and its ``facts`` hold the same as data.
        """
        from lazybag.report.page import make_report

        self._check_fitted()
        if (X is None) != (y is None):
            raise ValueError("Give report both X and y, or neither.")
        rows = None if X is None else evaluate(self._fit, X, flat_labels(y), self.n_jobs)
        return make_report(self._fit.model, path, rows)
