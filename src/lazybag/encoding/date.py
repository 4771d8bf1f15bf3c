"""A date is a number, its seconds since 1970, and its place in each cycle that training went round."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lazybag.encoding import number
from lazybag.encoding.column import Graph
from lazybag.encoding.scaling import Feature, Part, Scaling, scaled_feature
from lazybag.tables.dates import CYCLES, DAY, cycle
from lazybag.utils.checks import require

PARTS = number.PARTS | {part: Part(7 if part == "weekday" else 0, derive=partial(cycle, part)) for part in CYCLES}


class Date(number.Number):
    styles = ("dmy", "mdy", "ymd")
    found_styles = ("m.d.y", "seconds")

    def _value_features(self, at: int, values: np.ndarray, scaling: Scaling) -> list[Feature]:
        features = super()._value_features(at, values, scaling)
        for part, (_, period) in CYCLES.items():
            position, levels = cycle(part, values), PARTS[part].levels
            if np.ptp(values) > period and np.ptp(position) > 0:
                features.append(
                    Feature(at, part, levels, fill=-1.0) if levels else scaled_feature(at, part, position, scaling)
                )
        return features

    @property
    def parts(self) -> dict[str, Part]:
        return PARTS

    def check(self) -> None:
        super().check()
        require(not self.codes, "categories")

    def node(self, graph: Graph, inputs: Sequence[str], part: str) -> str:
        if part not in CYCLES:
            return super().node(graph, inputs, part)
        shift, period = CYCLES[part]
        signed = graph("Mod", graph("Add", inputs[0], shift), period, fmod=1)
        days = graph("Div", graph("Mod", graph("Add", signed, period), period, fmod=1), DAY)
        return days if part == "time" else graph("Sub", days, graph("Mod", days, 1.0, fmod=1))
