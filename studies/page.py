"""docs/papers.md, from the summary that each study leaves in studies/results."""

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from benchmarks.data import table_names
from benchmarks.records import ROOT
from studies.common import Estimate

PAGE, RESULTS = ROOT / "docs/papers.md", Path(__file__).with_name("results")


def _plain(value: Any) -> Any:
    """Figures to the two places that the page prints, so that a verdict follows from what stands beside it."""
    value = value._asdict() if isinstance(value, Estimate) else value
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return round(float(value), 2) + 0.0 if isinstance(value, float) else value


def _revived(entry: dict[str, Any]) -> Any:
    return Estimate(**entry) if tuple(entry) == Estimate._fields else entry


def keep(name: str, summary: Any) -> None:
    entry = {"bundled": "bcw" not in table_names("paper"), "summary": _plain(summary)}
    (RESULTS / f"{name}.json").write_text(json.dumps(entry, ensure_ascii=False) + "\n", "utf-8")


def render() -> str:
    kept = {path.stem: json.loads(path.read_text("utf-8"), object_hook=_revived) for path in RESULTS.glob("*.json")}
    found = {name: entry["summary"] for name, entry in kept.items()}
    found["bundled"] = sorted(name for name, entry in kept.items() if entry["bundled"])
    pages = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    return pages.from_string(Path(__file__).with_name("papers.md.jinja").read_text("utf-8")).render(found)
