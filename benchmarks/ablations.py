"""The default recipe with one ingredient changed."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple
from unittest.mock import patch

from lazybag.model.kinds import KINDS


class Ablation(NamedTuple):
    settings: dict[str, Any] = {}
    constant: str = ""  # where it is read, below `lazybag`
    value: Any = None

    def in_force(self) -> AbstractContextManager[Any]:
        return patch(f"lazybag.{self.constant}", self.value) if self.constant else nullcontext()


def _with_kinds(kinds: list[Any]) -> Ablation:
    return Ablation({}, "bagging.default.race.KINDS", tuple(kinds))


DISTILLED = "distilled into one net"
ABLATIONS = {
    "CB1 in every kind": Ablation({"objective": "cb-ce"}),
    "softmax in every kind": Ablation({"objective": "softmax"}),
    "softmax, no row skipped": Ablation({"objective": "softmax"}, "model.kinds.Kind.tolerance", 0.0),
    "the first kind alone": _with_kinds([KINDS[0]]),
    **{f"no {kind.name} kind": _with_kinds([other for other in KINDS if other is not kind]) for kind in KINDS},
    "one curve a column": _with_kinds([replace(kind, rank=min(kind.rank, 1)) for kind in KINDS]),
    "no lasso on curves": _with_kinds([replace(kind, curve_lasso=0) for kind in KINDS]),
    **{
        f"no {name}": _with_kinds([replace(kind, **{name: 0}) for kind in KINDS])
        for name in ("bins", "dropout", "lasso", "scatter")
    },
    "no rests": _with_kinds([replace(kind, rests=(0,)) for kind in KINDS]),
    "no priors": _with_kinds([replace(kind, prior=0, curve_prior=0) for kind in KINDS]),
    "no averaging of weights": Ablation({}, "training.minibatch.MEMORY", 10**9),
    "no kind pruned for its small gain": Ablation({}, "bagging.default.assembly.LEAST_GAIN", -1),
    "no thinning": Ablation({}, "bagging.default.thinning.TRIES", 0),
    DISTILLED: Ablation(),
}
