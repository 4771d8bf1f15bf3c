"""`NetClassifier` and `error_signal`: the first paper."""

import json
from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lazybag.bagging.fit import seed_from
from lazybag.bagging.prepare import prepare
from lazybag.encoding.basis import plain_basis
from lazybag.encoding.encoder import warn_of_columns
from lazybag.encoding.labels import as_vector, distinct
from lazybag.encoding.scaling import sample_rows
from lazybag.encoding.storage import describe_encoder, rebuild_encoder
from lazybag.estimators.base import Classifier, TableEstimator, flat_labels
from lazybag.inference.compiled import scorer
from lazybag.model.bag import Layer, Stack
from lazybag.model.heads import normalised_outputs, sigmoid
from lazybag.model.net_recipe import NetRecipe, Schedule, softprop
from lazybag.model.objectives import RIVALS, find_objective
from lazybag.model.packing import LANES, aligned_zeros, padded
from lazybag.tables.frames import as_table
from lazybag.training.rows import where
from lazybag.utils.checks import check_choice, check_number, warn
from lazybag.utils.threads import Threads

if TYPE_CHECKING:
    from lazybag.training.online import Net

PICKLE_VERSION = 1  # of the private attributes, `Net.snapshot` among them


class NetClassifier(Classifier, TableEstimator):
    """One sigmoid net with one hidden layer, trained on-line (Rimer and Martinez).

    Numbers are scaled to [0, 1], and categories are one-hot. Training ends when no training row is
    misclassified, or after `patience` epochs without a fall in training error.

    Parameters
    ----------
    objective : {"cb-ce", "cb-sse", "ce", "sse"}, default="cb-ce"
    margin : float, list or callable, default=0.1
        CB1's margin, from -1 to 1. A list gives one per epoch, and its last value stays. A function
        is called with the epoch, from 0.
    rivals : {"all", "top"}, default="all"
        Which of the rivals within the margin CB1 pushes down: all of them, as the paper prints, or
        only the highest, as we infer from its published figures.
    blend : float, list, callable or "softprop", default=0.0
        The share of the plain error that is mixed into CB1's, given as `margin` is.
        ``"softprop"`` goes from 1 to 0 over 50 epochs.
    width : int, default=16
        Hidden units, in each net if there are several.
    topology : {"shared", "per-class", "single"}, default="shared"
        One net for all classes; one net for each, trained together; or one output for two classes.
    nodes_per_class : int, default=1
        Outputs for each class. The highest speaks for the class.
    learning_rate : float, default=0.1
    momentum : float, default=0.5
    tolerance : float, default=0.1
        A plain error smaller than this counts as none.
    init_range : float, default=0.1
        Weights start uniform within this of zero.
    patience : int, default=500
    max_epochs : int, optional
    validation_fraction : float, optional
        Hold out this share of each class, and keep the weights that do best on it. By default the
        weights with the best training accuracy are kept.
    shuffle : bool, default=True
    column_types : dict, optional
        As for `LazyBagClassifier`.
    random_state : int, optional

    Attributes
    ----------
    coefs_, intercepts_ : list of two arrays
        Shaped as in scikit-learn's MLP. Per-class nets sit side by side, with zeros between them.
    history_ : list of dict
        For each epoch: ``epoch``, ``accuracy``, ``mse``, ``rows_updated``, ``hidden_weight_size``,
        ``output_weight_size`` and, with held-out rows, ``held_out_accuracy``.
    n_iter_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> NetClassifier(margin=0.3, random_state=0).fit(X, y).history_[-1]["accuracy"]
    1.0
    """

    def __init__(
        self,
        objective: str = "cb-ce",
        *,
        margin: Schedule = 0.1,
        rivals: str = "all",
        blend: Schedule | str = 0.0,
        width: int = 16,
        topology: str = "shared",
        nodes_per_class: int = 1,
        learning_rate: float = 0.1,
        momentum: float = 0.5,
        tolerance: float = 0.1,
        init_range: float = 0.1,
        patience: int = 500,
        max_epochs: int | None = None,
        validation_fraction: float | None = None,
        shuffle: bool = True,
        column_types: Mapping[str | int, str] | None = None,
        random_state: Any = None,
    ) -> None:
        self.objective = objective
        self.margin = margin
        self.rivals = rivals
        self.blend = blend
        self.width = width
        self.topology = topology
        self.nodes_per_class = nodes_per_class
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.tolerance = tolerance
        self.init_range = init_range
        self.patience = patience
        self.max_epochs = max_epochs
        self.validation_fraction = validation_fraction
        self.shuffle = shuffle
        self.column_types = column_types
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, row_margin: Any = None) -> Self:
        """Train until the paper's rule ends it. `row_margin` gives each row a margin of its own."""
        from lazybag.training.online import Draw, Net, collapse_warning, with_terms

        recipe, rng = self._recipe(), np.random.default_rng(seed_from(self.random_state))
        prepared = prepare(X, flat_labels(y), "range", sample_weight, column_types=self.column_types)
        warn_of_columns(prepared.encoder)
        data = with_terms(prepared.rows)
        net = Net(recipe, data.features.shape[1], data.n_classes, rng)
        held = self._held_out(data.labels, rng)
        margins = _row_margins(row_margin, prepared.table.n_rows, prepared.counted)
        draw = Draw(where(~held), where(held), margins)
        with Threads(data, 1) as threads:
            list(threads.map(net.fit, [draw]))
        self._encoder = prepared.encoder
        self._describe_input(prepared.encoder)
        self.classes_ = prepared.classes
        self._adopt(net)
        if weakness := collapse_warning(
            recipe, sigmoid(self._scores(prepared.rows.features[sample_rows(len(held), 1000)]))
        ):
            warn(weakness)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, row_margin: Any = None
    ) -> Self:
        """Train for one epoch, from `coefs_` and `intercepts_`.

        The first call fixes the scaling and the classes. Give it `classes` if `y` lacks some.
        """
        from lazybag.training.online import Draw, Net, with_terms

        recipe, table, y = self._recipe(), as_table(X), flat_labels(y)
        if classes is not None:
            classes = distinct(np.asarray(classes), "classes")[0]
        if "classes_" in vars(self):
            if classes is not None and classes.tolist() != self.classes_.tolist():
                raise ValueError(f"classes={classes.tolist()} differs from the first call's {self.classes_.tolist()}.")
            prepared = prepare(table, y, self._encoder, sample_weight, classes=self.classes_)
            data, net = with_terms(prepared.rows), Net.resumed(recipe, self._snapshot, self.coefs_, self.intercepts_)
        else:
            prepared = prepare(table, y, "range", sample_weight, column_types=self.column_types, classes=classes)
            warn_of_columns(prepared.encoder)
            data = with_terms(prepared.rows)
            net = Net(
                recipe, data.features.shape[1], data.n_classes, np.random.default_rng(seed_from(self.random_state))
            )
        margins = _row_margins(row_margin, table.n_rows, prepared.counted)
        draw = Draw(np.arange(len(data.labels), dtype=np.int32), None, margins)
        with Threads(data, 1) as threads:
            list(threads.map(lambda data, draw, halt: net.train(data, draw, 1, halt), [draw]))
        self._encoder = prepared.encoder
        self._describe_input(prepared.encoder)
        self.classes_ = prepared.classes
        return self._adopt(net)

    @property
    def history_(self) -> list[dict[str, float]]:
        from lazybag.training.online import records

        self._check_fitted()
        return records(self._snapshot["history"])

    def __getstate__(self) -> dict[str, Any]:
        """Plain arrays and builtins, which later releases can open."""
        encoder = {"_encoder": json.dumps(describe_encoder(self._encoder, {}))} if "_encoder" in vars(self) else {}
        return vars(self) | encoder | {"_version": PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("_version") != PICKLE_VERSION:
            raise ValueError("This NetClassifier was pickled by another version of lazybag. Use that one, or refit.")
        self.__dict__.update(vars(NetClassifier()) | state)  # a setting that is newer than the pickle takes its default
        del self.__dict__["_version"]
        if "_encoder" in state:
            self._encoder = rebuild_encoder(json.loads(state["_encoder"]), {})

    def outputs(self, X: Any) -> np.ndarray:
        """Each class's sigmoid output, of shape (n_rows, n_classes)."""
        self._check_fitted()
        return sigmoid(self._scores(self._encoder.transform(X)))

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row's highest output."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The outputs, scaled to sum to one. They are not calibrated: CB1 keeps them close together."""
        self._check_fitted()
        return normalised_outputs(self._scores(self._encoder.transform(X)))

    def _scores(self, features: np.ndarray) -> np.ndarray:
        layers = tuple(Layer(w[None], b[None]) for w, b in zip(self.coefs_, self.intercepts_, strict=True))
        if [layer.coefs.shape for layer in layers] != self._shapes:  # the kernel checks no bounds
            raise ValueError("coefs_ must keep the shapes that fit gave them.")
        scores = scorer(Stack(plain_basis(self._encoder.levels), layers), sigmoid_units=True)(features)[0].astype(float)
        if scores.shape[1] == 1:
            return np.hstack([-scores, scores])
        return scores.reshape(len(features), len(self.classes_), -1).max(axis=2)

    def _recipe(self) -> NetRecipe:
        settings = {field.name: getattr(self, field.name) for field in fields(NetRecipe)}
        settings["objective"] = find_objective(self.objective, softmax=False)
        if isinstance(self.blend, str) and self.blend == "softprop":
            settings["blend"] = softprop
        return NetRecipe(**settings)

    def _held_out(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        held = np.zeros(len(labels), dtype=bool)
        if self.validation_fraction is not None:
            check_number("validation_fraction", self.validation_fraction, 0.001, 0.9)
            for rows in (np.flatnonzero(labels == label) for label in range(labels.max() + 1)):
                held[rng.permutation(rows)[: min(round(self.validation_fraction * len(rows)), len(rows) - 1)]] = True
            if not held.any():
                raise ValueError(f"validation_fraction={self.validation_fraction} holds out no row. Raise it.")
        return held

    def _adopt(self, net: "Net") -> Self:
        layers = net.layers()
        self._shapes = [layer.coefs.shape for layer in layers]
        self._snapshot, self.n_iter_ = net.snapshot(), len(net.history)
        self.coefs_: list[np.ndarray] = [layer.coefs[0] for layer in layers]
        self.intercepts_: list[np.ndarray] = [layer.intercepts[0] for layer in layers]
        return self


def _row_margins(row_margin: Any, n_rows: int, counted: np.ndarray | None) -> np.ndarray | None:
    if row_margin is None:
        return None
    margins = as_vector(row_margin, "row_margin", n_rows).astype(np.float32)
    if not (np.abs(margins) <= 1).all():
        raise ValueError("Every row_margin must be from -1 to 1.")
    return margins if counted is None else margins[counted]


def error_signal(
    outputs: Any, target: int, objective: str, margin: float = 0.0, tolerance: float = 0.1, rivals: str = "all"
) -> np.ndarray:
    """The error of each of one row's outputs, from the kernel that training uses.

    Parameters
    ----------
    outputs : array of shape (n_classes,), from 0 to 1
        A lone output stands for the second of two classes, as in the ``"single"`` topology.
    target : int
        The index of the true class.
    objective : {"cb-ce", "cb-sse", "ce", "sse", "softmax"}
    margin : float from -1 to 1, default=0.0
    tolerance : float, default=0.1
        For the objectives without a margin.
    rivals : {"all", "top"}, default="all"
        As for `NetClassifier`. Of equal rivals, the first is the top one.

    Examples
    --------
    >>> error_signal([0.1, 0.4, 0.3], 2, "cb-ce", 0.25).round(2).tolist()
    [-0.05, -0.35, 0.35]
    >>> error_signal([0.1, 0.4, 0.3], 2, "cb-ce", 0.25, rivals="top").round(2).tolist()
    [0.0, -0.35, 0.35]
    """
    from lazybag.kernels.objective_row import row_error
    from lazybag.kernels.objectives import ERRORS, OUTPUTS

    outputs = np.asarray(outputs, dtype=float)
    if outputs.ndim != 1 or not len(outputs) or not ((outputs >= 0) & (outputs <= 1)).all():
        raise ValueError("outputs must be one row's values, each from 0 to 1.")
    check_number("target", target, 0, max(len(outputs) - 1, 1), whole=True)
    check_number("margin", margin, -1, 1)
    check_number("tolerance", tolerance, 0, 1)
    check_choice("rivals", rivals, RIVALS)
    signal = aligned_zeros(3, padded(len(outputs), LANES))
    signal[OUTPUTS, : len(outputs)] = outputs
    rule = int(find_objective(objective)), rivals == "top"
    row_error(*rule, len(outputs), int(target), float(margin), float(tolerance), signal)
    return signal[ERRORS, : len(outputs)].astype(float) + 0.0
