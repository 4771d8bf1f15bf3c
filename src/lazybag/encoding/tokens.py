"""From text to tokens: words, pairs of words, and pieces of words. Each is known by a number, its key.

Every step can be taken by an ONNX graph too: one pattern that Python and RE2 read alike, a case for each letter by
itself, and sums of whole numbers that never overflow.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from hashlib import shake_128
from itertools import chain, count
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from lazybag.tables.words import GAP_WORDS

LONGEST = 24  # letters. A longer run is several words.
BREAKS = "\x00-/:-@\\[-`{-\xbf\u060c\u0964\u2000-\u206f\u3000-\u303f\ufeff\uff00-\uff0f\uff1a-\uff20"
ALONE = "!?$%\u2600-\u27bf\u3040-\u9fff\U0001f000-\U0003ffff"  # signs, and scripts that are written without spaces
WORD = f"[{ALONE}]|[^{BREAKS}{ALONE}]{{1,{LONGEST}}}"
PIECES = (3, 4)  # their lengths, in which the two ends of a word count as letters
END = ord(" ")
PRIME = 2**40 - 87
# A key is the sum of the letters' code points, each times a factor. Row 0 is for words, and the others for pieces.
FACTORS = (np.frombuffer(shake_128(b"lazybag").digest(8 * 3 * LONGEST), "<u8") >> 28).astype(np.int64).reshape(3, -1)
FIRST, SECOND = 1_000_003, 2_796_203  # the factors of a pair's words, modulo the prime


def fold(point: int) -> int:
    """A letter in lower case, whatever stands beside it."""
    return ord(chr(point).upper()[0].lower()[0])


class _Folds(dict[int, int]):
    def __missing__(self, point: int) -> int:
        return self.setdefault(point, fold(point))


FOLDS = _Folds()


class Tokens(NamedTuple):
    """Of some cells. Pieces are found once for each distinct word, which is ten times less work in prose."""

    sizes: np.ndarray  # (cells,): how many words each has
    words: np.ndarray  # (all their words,): the index of each among the distinct ones
    letters: np.ndarray  # (distinct words, letters): code points in lower case, then zeros

    @property
    def cells(self) -> np.ndarray:
        """For each of `words`, its cell."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def word_keys(self) -> np.ndarray:
        return self.letters @ FACTORS[0, : self.letters.shape[1]]

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The cell and the key of each two words that follow one another."""
        keys, cells = (self.word_keys() % PRIME)[self.words], self.cells
        within = cells[1:] == cells[:-1]
        return cells[1:][within], (keys[:-1] * FIRST + keys[1:] * SECOND)[within]

    def parts(self, digits: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct word's own key and those of its pieces, with the word's index."""
        lengths = np.count_nonzero(self.letters, axis=1)
        ended = np.full((len(lengths), self.letters.shape[1] + 2), END, dtype=np.int32)
        np.maximum(self.letters, END, out=ended[:, 1:-1])
        if not digits:
            lengths[((ended >= ord("0")) & (ended <= ord("9"))).any(axis=1)] = 0
        owners, keys = [np.arange(len(lengths))], [self.word_keys()]
        for size, factors in zip(PIECES, FACTORS[1:], strict=True):
            word, start = np.nonzero(np.arange(ended.shape[1]) + size <= lengths[:, None] + 2)
            owners.append(word)
            keys.append(ended[word[:, None], start[:, None] + np.arange(size)] @ factors[:size])
        return np.concatenate(owners), np.concatenate(keys)


def tokenise(cells: Sequence[str]) -> Tokens:
    """A gap word, such as N/A, is a cell without words."""
    index: dict[str, int] = defaultdict(count().__next__)
    find, sizes = re.compile(WORD).findall, list[int]()

    def words_of(cell: str) -> list[str]:
        found = [] if cell.strip().casefold() in GAP_WORDS else find(normalize("NFC", cell))
        sizes.append(len(found))
        return found

    words = np.fromiter(map(index.__getitem__, chain.from_iterable(map(words_of, cells))), np.int32)
    folded = np.array(" ".join(index).translate(FOLDS).split(" ") if index else [], dtype=str)
    return Tokens(np.array(sizes, dtype=int), words, folded.view(np.int32).reshape(len(index), folded.itemsize // 4))
