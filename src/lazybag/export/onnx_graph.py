"""Building an ONNX graph, a node at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("Exporting needs the onnx package. Install it with: pip install onnx") from error

FLOAT, DOUBLE, INT64, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
BLOCK = 1024  # rows. A runtime holds every unit of every member for them, and more would leave its caches.


class Graph:
    """Collects nodes. ``graph("Add", a, b)`` names the result; an operand that is no name becomes a constant."""

    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[Any, Any] = {}
        self.domains = {"ai.onnx.ml"}
        self._taken = taken
        self._built: dict[tuple[str, ...], Any] = {}

    def name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def __call__(self, operator: str, *operands: Any, result: str = "", **attributes: Any) -> str:
        result = self.name(result or f"{operator}/{len(self._taken)}")
        self.nodes.append(helper.make_node(operator, list(map(self._operand, operands)), [result], **attributes))
        self.domains.add(self.nodes[-1].domain)
        return result

    def double(self, operand: str) -> str:
        return self("Cast", operand, to=DOUBLE)

    def once(self, build: Callable[..., Any], *operands: str) -> Any:
        """What `build` makes of some inputs, however many features ask for it."""
        if (key := (build.__name__, *operands)) not in self._built:
            self._built[key] = build(self, *operands)
        return self._built[key]

    def in_blocks(self, build: Callable[[str], str], matrix: str, widths: tuple[int, int], text: bool = False) -> str:
        """What `build` makes of each row, worked out in equal blocks of at most `BLOCK` rows.

        It takes doubles, or strings if `text`, and gives doubles. `widths` has the number of columns of each.
        """
        outer, self.nodes = self.nodes, []
        block = helper.make_tensor_value_info(self.name("block"), STRING if text else DOUBLE, [None, widths[0]])
        result = helper.make_tensor_value_info(build(block.name), DOUBLE, [None, widths[1]])
        words = [  # onnx does not know the runtime's Tokenizer, and cannot infer shapes past it without these
            helper.make_tensor_value_info(node.output[0], STRING, [None, None])
            for node in self.nodes
            if node.op_type == "Tokenizer"
        ]
        body, self.nodes = helper.make_graph(self.nodes, block.name, [block], [result], value_info=words), outer
        n_rows = self("Shape", matrix, end=1)
        n_blocks = self("Add", self("Div", n_rows, [BLOCK]), [1])
        if text:  # which ONNX Runtime's Pad does not take
            shape = self("Concat", self("Mod", self("Neg", n_rows), n_blocks), [widths[0]], axis=0)
            padded = self("Concat", matrix, self("Expand", np.array([""]), shape), axis=0)
        else:
            padded = self("Pad", matrix, self("Mod", self("Mul", n_rows, [0, 0, -1, 0]), n_blocks))
        blocks = self("Reshape", padded, self("Concat", n_blocks, [-1, widths[0]], axis=0))
        return self("Slice", self("Flatten", self("Scan", blocks, body=body, num_scan_inputs=1), axis=2), [0], n_rows)

    def _operand(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, self.name(f"constant/{len(self.constants)}"))
        return str(self.constants[key].name)
