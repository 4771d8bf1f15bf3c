"""What both estimators owe to scikit-learn."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags

import lazybag
from lazybag.encoding.encoder import Encoder


class TableClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that takes raw tables."""

    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label of each row, as labels were given to `fit`."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _describe_input(self, encoder: Encoder, classes: np.ndarray) -> None:
        self.classes_ = classes
        self.n_features_in_ = len(encoder.columns)
        self.column_types_ = {column.name: column.type for column in encoder.columns}
        if encoder.named:
            self.feature_names_in_ = np.array(list(self.column_types_), dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _check_fitted(self) -> None:
        if "classes_" not in vars(self):  # check_is_fitted costs as much as predicting a row
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __reduce__(self) -> Any:
        """A pickle names no inner module, since those may move. A user's own subclass is named as usual."""
        kind = type(self)
        maker = (
            (lazybag._blank, (kind.__name__,)) if kind.__module__.startswith("lazybag.") else (kind.__new__, (kind,))
        )
        return *maker, self.__getstate__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def flat_labels(y: Any) -> Any:
    """A column of labels as a vector, with scikit-learn's usual warning."""
    if y is not None and len(shape := np.asarray(y).shape) == 2 and shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        return np.asarray(y).ravel()
    return y
