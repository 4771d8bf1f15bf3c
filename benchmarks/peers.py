"""The models that lazybag is measured against, each ready to take a raw pandas table."""

from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, early_stopping
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def text_columns(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes(exclude=["number", "bool"]).columns)


def as_categories(X: pd.DataFrame, coded: Sequence[str] = ()) -> pd.DataFrame:
    """Text and the `coded` columns as pandas categories, with a gap as one more category, and each date as four
    numbers, under plain column names."""
    for name in X.select_dtypes("datetime").columns:
        date, seconds = X[name].dt, (X[name] - pd.Timestamp(0)).dt.total_seconds()
        X = X.assign(
            **{name: seconds}, **{f"{name} {part}": getattr(date, part) for part in ("month", "weekday", "hour")}
        )
    X = X.astype(dict.fromkeys(coded, "string"))
    X = X.assign(**{name: X[name].fillna("(gap)").astype("category") for name in text_columns(X)})
    X = X.astype(dict.fromkeys(X.select_dtypes("bool").columns, int))
    return X.set_axis([f"c{position}" for position in range(X.shape[1])], axis=1)


class FoldAverage:
    """A booster as a careful user runs it: five folds, each stopped early, averaged."""

    def __init__(self, fit_fold: Callable[..., Any]) -> None:
        self.fit_fold = fit_fold

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.n_classes = y.max() + 1
        self.models = []
        for train, held in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
            held = held[np.isin(y[held], y[train])]
            self.models.append(self.fit_fold(X.iloc[train], y[train], (X.iloc[held], y[held])))
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        total = np.zeros((len(X), self.n_classes))
        for model in self.models:
            total[:, model.classes_] += model.predict_proba(X)
        return total / len(self.models)


class AutoGluon:
    """Its default preset for a minute. It reads text and dates itself, so it is given the table as it came."""

    def __init__(self) -> None:
        from autogluon.tabular import TabularPredictor

        self.folder = TemporaryDirectory()
        self.predictor = TabularPredictor("label", eval_metric="log_loss", path=self.folder.name, verbosity=0)

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.predictor.fit(X.assign(label=y), time_limit=60, num_cpus=1, num_gpus=0)
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.predictor.predict_proba(X).sort_index(axis=1).to_numpy()


def with_words(X: pd.DataFrame, coded: Sequence[str]) -> pd.DataFrame:
    """Categories, and once more as strings those with many levels that often hold several words."""
    X = as_categories(X, coded)
    strings = X[text_columns(X)].astype(str)
    wordy = [name for name, own in strings.items() if own.nunique() > 40 and own.str.contains(" ").mean() > 0.1]
    return X.join(strings[wordy].astype(object).add_prefix("words_"))


def table_for(peer: str, X: pd.DataFrame, coded: Sequence[str]) -> pd.DataFrame:
    if peer == "autogluon":
        return X.astype(dict.fromkeys(coded, "category"))
    return with_words(X, coded) if peer == "catboost-text" else as_categories(X, coded)


def catboost(X: pd.DataFrame, y: np.ndarray, seed: int, **settings: Any) -> Any:
    text = [name for name in text_columns(X) if name not in settings.get("text_features", ())]
    if y.max() > 1 and len(text) * (y.max() + 1) > 30:
        # Target statistics for so many columns and classes take minutes, which would flatter us.
        settings["one_hot_max_size"] = 16
    return CatBoostClassifier(
        cat_features=text, random_seed=seed, verbose=0, allow_writing_files=False, thread_count=1, **settings
    )


def lightgbm(X: pd.DataFrame, y: np.ndarray, seed: int, **settings: Any) -> Any:
    return LGBMClassifier(random_state=seed, n_jobs=1, verbose=-1, **settings)


def catboost_folds(X: pd.DataFrame, y: np.ndarray, seed: int) -> FoldAverage:
    return FoldAverage(lambda X, y, held: catboost(X, y, seed, early_stopping_rounds=50).fit(X, y, eval_set=held))


def lightgbm_folds(X: pd.DataFrame, y: np.ndarray, seed: int) -> FoldAverage:
    return FoldAverage(
        lambda X, y, held: lightgbm(X, y, seed, learning_rate=0.05, n_estimators=2000).fit(
            X, y, eval_set=[held], callbacks=[early_stopping(50, verbose=False)]
        )
    )


def on_numbers(model: Any) -> Any:
    """The usual preparation for a model that takes only scaled numbers."""
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
    )
    return make_pipeline(columns, model)


def pytabkit(name: str, X: pd.DataFrame, seed: int) -> Any:
    import pytabkit

    medians = X.median(numeric_only=True)  # pytabkit refuses gaps in numbers
    model = getattr(pytabkit, name)(random_state=seed, n_threads=1, device="cpu", verbosity=0)
    return make_pipeline(FunctionTransformer(lambda X: X.fillna(medians)), model)


PEERS: dict[str, Callable[[pd.DataFrame, np.ndarray, int], Any]] = {
    "catboost": catboost,
    "catboost-folds": catboost_folds,
    "lightgbm": lightgbm,
    "lightgbm-folds": lightgbm_folds,
    "forest": lambda X, y, seed: on_numbers(RandomForestClassifier(random_state=seed)),
    "mlp": lambda X, y, seed: on_numbers(MLPClassifier(random_state=seed)),
    "bagged-mlp": lambda X, y, seed: on_numbers(BaggingClassifier(MLPClassifier(), random_state=seed)),
    "realmlp": lambda X, y, seed: pytabkit("RealMLP_TD_Classifier", X, seed),
    "tabm": lambda X, y, seed: pytabkit("TabM_D_Classifier", X, seed),
}
FIELD_PEERS: dict[str, Callable[[pd.DataFrame, np.ndarray, int], Any]] = {
    "autogluon": lambda X, y, seed: AutoGluon(),
    "catboost-text": lambda X, y, seed: catboost(X, y, seed, text_features=list(X.filter(like="words_"))),
}
ALL_PEERS = PEERS | FIELD_PEERS
