"""What all the estimators owe to scikit-learn."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags

import lazybag
from lazybag.encoding.encoder import Encoder


class TableEstimator(BaseEstimator):
    """An estimator that takes raw tables."""

    def _describe_input(self, encoder: Encoder) -> None:
        self.n_features_in_ = len(encoder.input_names)
        self.column_types_ = {column.name: column.type for column in encoder.own_columns}
        if encoder.named:
            self.feature_names_in_ = np.array(list(self.column_types_), dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _check_fitted(self) -> None:
        if "n_features_in_" not in vars(self):  # check_is_fitted costs as much as predicting a row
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


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        is_strings = isinstance(y, np.ndarray) and y.dtype.kind == "T"  # which scikit-learn cannot compare
        return float(super().score(X, y.astype(object) if is_strings else y, sample_weight))


def flat_labels(y: Any) -> Any:
    """A column of labels as a vector, with scikit-learn's usual warning."""
    with suppress(ValueError):  # lists of uneven length, which `as_vector` names
        if y is not None and len(shape := np.asarray(y).shape) == 2 and shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
            return np.asarray(y).ravel()
    return y
