"""`load`."""

from pathlib import Path

from lazybag.estimators.classifier import LazyBagClassifier
from lazybag.estimators.regressor import LazyBagRegressor
from lazybag.export.model_file import load_model
from lazybag.model.bag import Fit
from lazybag.model.settings import Settings


def load(path: str | Path) -> LazyBagClassifier | LazyBagRegressor:
    """Open a model that `save` or ``lazybag fit`` wrote. This runs no code from the file."""
    model = load_model(path)
    kind = LazyBagRegressor if model.task == "regression" else LazyBagClassifier
    return kind._around(Fit(model), Settings.from_json(model.settings))
