"""The facts as one self-contained page."""

from dataclasses import dataclass, field
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from lazybag.inference.evaluation import Evaluation
from lazybag.model.bag import Model
from lazybag.model.profile import spelt
from lazybag.report.charts import as_image, learning_chart
from lazybag.report.facts import PARTS, gather_facts
from lazybag.utils.atomic import replacing


@dataclass(frozen=True)
class Report:
    """A model's report: `facts` as data, and `html` as a page. It shows inline in a notebook."""

    facts: dict[str, Any] = field(repr=False)
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width:100%;height:40rem;border:0"></iframe>'


@cache
def _pages() -> Environment:
    pages = Environment(
        loader=PackageLoader("lazybag.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    pages.filters["count"] = lambda number: f"{number:,.0f}"
    pages.filters["amount"] = lambda number: spelt(number, "number")
    return pages


def make_report(
    model: Model,
    path: str | Path | None,
    rows: Evaluation | None = None,
    lines: np.ndarray | None = None,
    unit: str = "row index",
) -> Report:
    facts = gather_facts(model, rows, lines, unit)
    html = (
        _pages()
        .get_template(f"{model.task}.html")
        .render(
            facts,
            facts=facts,
            learning_chart=as_image(learning_chart(facts["curve"])),
            **PARTS[model.task].charts(facts),
        )
    )
    if path is not None:
        with replacing(path) as file:
            file.write(html.encode(errors="replace"))
    return Report(facts, html)
