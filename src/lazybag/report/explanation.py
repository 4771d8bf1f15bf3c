"""What `explain` returns, and its chart."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lazybag.inference.shapley import Explainer
from lazybag.model.amounts import Amount
from lazybag.model.bag import Model
from lazybag.tables.frames import Table, as_text, spell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = 12  # columns in a chart


@dataclass(frozen=True, eq=False)
class Explanation:
    """Shapley values of the raw columns. Index it for some rows, or for one. shap's plots take it as it is.

    Attributes
    ----------
    values : array of shape (n_rows, n_columns), or (n_rows, n_columns, n_classes) for several classes
        Each column's part in the score. An ignored column's is zero.
    base_values : array of shape (n_rows,), or (n_rows, n_classes)
        The mean score of the background. With a row's `values`, it sums to the row's score.
    data : array of shape (n_rows, n_columns)
        The cells.
    feature_names : list of str
    output_names : list of str, or None
        The classes, if there are several.
    """

    values: np.ndarray
    base_values: np.ndarray
    data: np.ndarray
    feature_names: list[str]
    output_names: list[str] | None
    unit: str

    def plot(self, path: str | Path | None = None) -> "Figure":
        """One row's reasons, or each column's mean effect over many rows. Saved if given a `path`."""
        from lazybag.report.charts import reasons_chart, save_figure

        values, data = (self.values[None], self.data[None]) if self.data.ndim == 1 else (self.values, self.data)
        names, label = self.feature_names, f"Mean size of effect, in {self.unit}"
        sizes = np.abs(values).reshape(*data.shape, -1).mean(axis=(0, 2))
        if len(data) == 1:
            own = values[0].reshape(len(names), -1)
            best = int((own.sum(axis=0) + np.ravel(self.base_values)).argmax())
            whose = f" of “{self.output_names[best]}”" if self.output_names else ""
            names = [f"{name} = {spelt_cell(cell)}" for name, cell in zip(names, data[0], strict=True)]
            sizes, label = own[:, best], f"Effect, in {self.unit}{whose}"
        order = np.argsort(-np.abs(sizes), kind="stable")[:SHOWN]
        figure = reasons_chart([names[at] for at in order], sizes[order], label)
        if path is not None:
            save_figure(figure, path)
        return figure

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple) or self.data.ndim == 1:
            return self._as_shap()[rows]
        return Explanation(**vars(self) | {name: vars(self)[name][rows] for name in ("values", "base_values", "data")})

    # shap's plots insist on its own class. Once the user has imported shap, this passes for one.
    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return getattr(sys.modules.get("shap"), "Explanation", Explanation)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "shap" not in sys.modules:
            raise AttributeError(f"'Explanation' object has no attribute {name!r}")
        return getattr(self._as_shap(), name)

    def __reduce__(self) -> Any:
        return Explanation, tuple(vars(self).values())

    def _as_shap(self) -> Any:
        if "shap" not in sys.modules:
            raise IndexError("An explanation is indexed by rows. Index its values for more, or import shap first.")
        names = {"feature_names": self.feature_names, "output_names": self.output_names}
        return self.__class__(self.values, self.base_values, self.data, **names)


def explain_table(model: Model, explainer: Explainer, table: Table) -> Explanation:
    encoder, decision, table = model.encoder, model.decision, model.encoder.view(table)
    found = explainer(encoder.transform(table))
    values = np.zeros((table.n_rows, len(encoder.columns), found.shape[2]))
    values[:, encoder.used] = found
    for at, own in encoder.differences.items():
        values[:, [own.first, own.second]] += values[:, [at]] / 2
    values = values[:, : len(encoder.own_columns)]
    base, names = np.tile(explainer.base, (table.n_rows, 1)), [column.name for column in encoder.own_columns]
    if isinstance(decision, Amount):
        unit = "the target's units"
    elif decision.positive is None:
        return Explanation(values, base, _cells(model, table), names, list(map(spell, model.classes.tolist())), "score")
    else:
        unit = f"log odds of “{spell(model.classes.tolist()[decision.positive])}”"
    return Explanation(values[:, :, 0], base[:, 0], _cells(model, table), names, None, unit)


def _cells(model: Model, table: Table) -> np.ndarray:
    """Floats if all are numbers. The columns that the model ignores need not be there, so they are gaps."""
    raws = dict(zip(model.encoder.needed, map(table.column, model.encoder.locate(table).tolist()), strict=True))
    numbers = {at for at, raw in raws.items() if isinstance(raw, np.ndarray) and raw.dtype.kind in "iuf"}
    cells = np.full((table.n_rows, len(model.encoder.own_columns)), np.nan, float if numbers == set(raws) else object)
    for at, raw in raws.items():
        if at in numbers:
            cells[:, at] = raw
        elif isinstance(raw, np.ndarray):
            cells[:, at] = np.where(raw == raw, np.datetime_as_string(raw, "auto"), "")
        else:
            text = as_text(raw)
            cells[:, at] = np.array(text.spellings, dtype=object)[text.codes]
    return cells


def spelt_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return (cell if len(cell) <= 60 else cell[:59] + "…") or "empty"
    return "empty" if cell != cell else f"{cell:,.7g}" if abs(cell) < 1e7 or abs(cell) > 1e15 else f"{cell:,.0f}"


def spelt_reasons(explanation: Explanation, answers: np.ndarray, count: int) -> list[list[str | None]]:
    """For each of the `count` largest effects, its text in each row. Of several classes, those on the answer."""
    values, rows = explanation.values, np.arange(len(explanation))
    values = values if values.ndim == 2 else values[rows, :, answers]
    columns = []
    for places in np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count].T:
        parts = zip(
            places.tolist(), explanation.data[rows, places].tolist(), values[rows, places].tolist(), strict=True
        )
        columns.append(
            [
                f"{explanation.feature_names[at]} = {spelt_cell(cell)} ({float(f'{effect:.2g}'):+,.15g})"
                if effect
                else None
                for at, cell, effect in parts
            ]
        )
    return columns + [[None] * len(rows)] * (count - len(columns))
