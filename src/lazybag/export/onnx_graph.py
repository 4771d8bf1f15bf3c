"""Building an ONNX graph, a node at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("Exporting needs the onnx package. Install it with: pip install onnx") from error

FLOAT, DOUBLE, INT64, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING


class Graph:
    """Collects nodes. ``graph("Add", a, b)`` names the result; an operand that is no name becomes a constant."""

    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[Any, Any] = {}
        self._taken = taken
        self._built: dict[tuple[str, ...], Any] = {}

    def name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def __call__(self, operator: str, *operands: Any, result: str = "", **attributes: Any) -> str:
        result = self.name(result or f"{operator}/{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, list(map(self._operand, operands)), [result], **attributes))
        return result

    def double(self, operand: str) -> str:
        return self("Cast", operand, to=DOUBLE)

    def once(self, build: Callable[..., Any], *operands: str) -> Any:
        """What `build` makes of some inputs, however many features ask for it."""
        if (key := (build.__name__, *operands)) not in self._built:
            self._built[key] = build(self, *operands)
        return self._built[key]

    def _operand(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, self.name(f"constant/{len(self.constants)}"))
        return str(self.constants[key].name)
