"""A labelled table in; a small, calibrated bag of neural networks out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lazybag.estimators.classifier import LazyBagClassifier
    from lazybag.estimators.loading import load
    from lazybag.estimators.net import NetClassifier, error_signal
    from lazybag.estimators.regressor import LazyBagRegressor
    from lazybag.estimators.selection import select_width
    from lazybag.files.reading import read_table

__version__ = "0.3.0"
__all__ = [
    "LazyBagClassifier",
    "LazyBagRegressor",
    "NetClassifier",
    "error_signal",
    "load",
    "read_table",
    "select_width",
]

# Imported on first use, so that the command line starts without scikit-learn.
_HOMES = {
    "LazyBagClassifier": "estimators.classifier",
    "LazyBagRegressor": "estimators.regressor",
    "load": "estimators.loading",
    "NetClassifier": "estimators.net",
    "error_signal": "estimators.net",
    "select_width": "estimators.selection",
    "read_table": "files.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lazybag' has no attribute {name!r}")
    return getattr(import_module(f"lazybag.{_HOMES[name]}"), name)


def _blank(name: str) -> Any:
    """An estimator for a pickle to fill. Every pickle calls this, so its name and place are fixed."""
    return object.__new__(__getattr__(name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
