"""`lazybag.encoding.tokens` as a graph. It takes ONNX Runtime's Tokenizer: ONNX cannot split by a pattern."""

import sys
from typing import Any

import numpy as np

from lazybag.encoding.column import Graph
from lazybag.encoding.lookup import Lookup, recode
from lazybag.encoding.tokens import END, FACTORS, FIRST, LONGEST, PIECES, PRIME, SECOND, WORD, fold

RUNTIME = "com.microsoft"
LAST_CASED = 0x1FFFF
STRANGE = sys.maxunicode  # any letter that is in no token


def token_nodes(graph: Graph, strings: str, lookup: Lookup, letters: np.ndarray) -> tuple[str, str]:
    """From strings (rows, 1) to double: their numbers of words, (rows, 1), and total weights, (rows, scores)."""
    width = 1 + max(lookup.weights.shape[1], 1)
    both = graph.in_blocks(
        lambda block: graph("Concat", *_block_nodes(graph, block, lookup, letters), axis=1), strings, (1, width), True
    )
    return graph("Slice", both, [0], [1], [1]), graph("Slice", both, [1], [width], [1])


def _block_nodes(graph: Graph, strings: str, lookup: Lookup, letters: np.ndarray) -> tuple[str, str]:
    # One more cell, with the longest word, gives every tensor a known width and keeps it from being empty.
    cells = graph("Concat", graph("Reshape", strings, [-1]), np.array(["x" * LONGEST]), axis=0)
    padded = _split(graph, cells, tokenexp=WORD.replace("\0", r"\x00"))
    present = recode(graph, padded, [""], [0], other=1)
    places = graph("Reshape", graph("NonZero", graph("Reshape", present, [-1])), [-1])
    spelt = _split(graph, graph("Gather", graph("Reshape", padded, [-1]), places), separators=[""])
    points = recode(graph, spelt, *_alphabet(letters), other=STRANGE)
    keys = graph("MatMul", points, FACTORS[0])
    sizes = graph("ReduceSum", present, [1], keepdims=0)
    ends = graph("CumSum", sizes, np.int64(0))
    starts = graph("Sub", ends, sizes)

    def total(weights: str, ends: str) -> str:
        """For each cell, of the weights from its start up to `ends`."""
        running = graph("CumSum", weights, np.int64(0), exclusive=1)
        return graph("Sub", *(graph("Gather", running, graph("Slice", own, [0], [-1])) for own in (ends, starts)))

    totals = graph("Sum", lookup.node(graph, keys), _pieces(graph, points, lookup)) if len(lookup.keys) else ""
    sizes = graph("Unsqueeze", graph.double(graph("Slice", sizes, [0], [-1])), [1])
    if not totals:
        return sizes, sizes
    keys = graph("Mod", keys, np.int64(PRIME))
    following = graph("Concat", graph("Slice", keys, [1], [sys.maxsize]), [0], axis=0)
    pairs = graph("Add", graph("Mul", keys, np.int64(FIRST)), graph("Mul", following, np.int64(SECOND)))
    lasts = graph("Max", graph("Sub", ends, np.int64(1)), starts)
    return sizes, graph("Add", total(totals, ends), total(lookup.node(graph, pairs), lasts))


def _split(graph: Graph, strings: str, **how: Any) -> str:
    return graph("Tokenizer", strings, domain=RUNTIME, mark=0, mincharnum=1, pad_value="", **how)


def _alphabet(letters: np.ndarray) -> tuple[list[str], list[int]]:
    """Every way to write each of `letters`, and the code point that it stands for."""
    known = set(letters.tolist()) - set(range(0xD800, 0xE000))  # half of a surrogate pair cannot be written in UTF-8
    points = {chr(point): fold(point) for point in sorted({*range(LAST_CASED), *known}) if fold(point) in known}
    return ["", *points], [0, *points.values()]


def _pieces(graph: Graph, points: str, lookup: Lookup) -> str:
    """(words, scores). What reaches beyond a word's end has two ends side by side, and so is no token."""
    ended = graph("Max", graph("Pad", points, [0, 1, 0, 1]), np.int64(END))
    bands = [
        np.pad(factors[:size], (start, LONGEST + 2 - size - start))
        for size, factors in zip(PIECES, FACTORS[1:], strict=True)
        for start in range(LONGEST + 3 - size)
    ]
    return graph("ReduceSum", lookup.node(graph, graph("MatMul", ended, np.column_stack(bands))), [1], keepdims=0)
