"""Run what is not stored in build/studies yet, then write docs/papers.md and its figures."""

import warnings
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from benchmarks.data import table_names
from benchmarks.records import ROOT
from studies import ocr, traces, uci, widths

warnings.simplefilter("ignore", UserWarning)  # some runs are meant to collapse
found = {
    "bundled": "bcw" not in table_names("paper"),
    "table_3": uci.table_3(),
    "table_4": uci.table_4(),
    "excess": uci.excess_width(),
    "both": uci.both_objectives(),
    "future_work": uci.future_work(),
    "surfaces": traces.decision_surfaces(),
    "traces": traces.output_traces(),
    "ocr": ocr.stand_in(),
    "widths": widths.criteria(),
    "factors": widths.factors(),
}
pages = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
template = pages.from_string(Path(__file__).with_name("papers.md.jinja").read_text())
(ROOT / "docs/papers.md").write_text(template.render(found))
