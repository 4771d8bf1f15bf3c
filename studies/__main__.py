"""``python -m studies [NAME ...]``: run these studies, or all, then write docs/papers.md from every study's summary."""

import argparse
import warnings

from studies import fresh_widths, ocr, traces, uci, widths
from studies.page import PAGE, keep, render

STUDIES = {
    "table_3": uci.table_3,
    "three_classes": uci.three_classes,
    "table_4": uci.table_4,
    "excess": uci.excess_width,
    "both": uci.both_objectives,
    "future_work": uci.future_work,
    "surfaces": traces.decision_surfaces,
    "traces": traces.output_traces,
    "ocr": ocr.stand_in,
    "widths": widths.criteria,
    "factors": widths.factors,
    "fresh": fresh_widths.judged,
}

parser = argparse.ArgumentParser("python -m studies", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(STUDIES))
parser.add_argument("--page", action="store_true", help="run nothing: only write the page")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(STUDIES):
    parser.error(f"There is no study {min(unknown)!r}. Choose from {', '.join(STUDIES)}.")
warnings.simplefilter("ignore", UserWarning)  # some runs are meant to collapse
for name in [] if arguments.page else arguments.names or STUDIES:
    if summary := STUDIES[name]():
        keep(name, summary)
PAGE.write_text(render(), "utf-8")
