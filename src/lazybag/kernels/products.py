"""The matrix products of training in batches, which skip what is zero.

Four rows of the result make a *quad*. Its sums stay in registers, so each row of the matrix is read once for all
four. A bit *marks* each term of the sum that is not zero in some row of the quad, and only those are visited.
Most hidden units are silent, so between hidden layers a row by itself skips more, and each row has its own marks.
"""

import numpy as np
from numba import uint64

from lazybag.kernels.compile import called, inline
from lazybag.kernels.objectives import ZERO
from lazybag.kernels.vectors import TILE, Vec, absolute, lanes_above, load, lowest_bit, store
from lazybag.model.packing import STRIP
from lazybag.model.packing import first_row as plain_first_row

QUAD = 4
WORD = 64  # marks in a uint64. So many rows of a matrix also fit in the nearest cache.
HALF_STRIP = STRIP // 2  # AVX2's registers do not hold two whole strips
NONE, BIT = uint64(0), uint64(1)

first_row = inline(plain_first_row)


@inline
def first_bits(count: int) -> int:
    """From 1 to 64 of them."""
    return ~NONE >> uint64(WORD - count)


@inline
def bits_of(picks: np.ndarray) -> int:
    bits = NONE
    for pick in picks:
        bits |= BIT << uint64(pick)
    return bits


@inline
def quad_of(picks: np.ndarray, quad: int) -> tuple[int, int, int, int]:
    """The last pick fills its quad. Its sums are then worked out several times over, to the same end."""
    first, last = QUAD * quad, len(picks) - 1
    return (
        picks[uint64(first)],
        picks[uint64(min(first + 1, last))],
        picks[uint64(min(first + 2, last))],
        picks[uint64(min(first + 3, last))],
    )


@inline
def mark(factors: np.ndarray, picks: np.ndarray, n_terms: int, marks: np.ndarray) -> int:
    """Write these rows' marks, (words, quads), and count the words. Past `n_terms`, `factors` must be zero."""
    n_words = (n_terms + WORD - 1) // WORD
    for quad in range((len(picks) + QUAD - 1) // QUAD):
        p, q, r, s = quad_of(picks, quad)
        for word in range(n_words):
            sizes = absolute(load(factors, p, word * WORD, WORD)) + absolute(load(factors, q, word * WORD, WORD))
            sizes += absolute(load(factors, r, word * WORD, WORD)) + absolute(load(factors, s, word * WORD, WORD))
            marks[word, quad] = lanes_above(sizes, ZERO)
    return n_words


@called
def add_products(
    sums: np.ndarray,
    places: np.ndarray,
    picks: np.ndarray,
    factors: np.ndarray,
    marks: np.ndarray,
    matrix: np.ndarray,
    sources: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """``sums[places[pick]] += factors[pick, k] * matrix[sources[k]]`` in these columns, for each pick and marked k."""
    for unit in range(start, stop, TILE):
        for word in range(len(marks)):
            for quad in range((len(picks) + QUAD - 1) // QUAD):
                marked = marks[word, quad]
                if not marked:
                    continue
                p, q, r, s = quad_of(picks, quad)
                a, b = load(sums, places[p], unit, TILE), load(sums, places[q], unit, TILE)
                c, d = load(sums, places[r], unit, TILE), load(sums, places[s], unit, TILE)
                while marked:
                    k = uint64(word * WORD + lowest_bit(marked))
                    own = load(matrix, sources[k], unit, TILE)
                    a, b = a + own * factors[p, k], b + own * factors[q, k]
                    c, d = c + own * factors[r, k], d + own * factors[s, k]
                    marked &= marked - BIT
                store(sums, places[p], unit, a)
                store(sums, places[q], unit, b)
                store(sums, places[r], unit, c)
                store(sums, places[s], unit, d)


@called
def mark_rows(units: np.ndarray, picks: np.ndarray, width: int, marks: np.ndarray) -> int:
    """As `mark`, but (words, rows). In a pass of their own, they are ready when the products' loops must branch."""
    n_words = (width + WORD - 1) // WORD
    for word in range(n_words):
        for pick in picks:
            marks[word, pick] = lanes_above(absolute(load(units, pick, word * WORD, WORD)), ZERO)
    return n_words


@inline
def row_product(start: Vec, factors: np.ndarray, pick: int, marks: np.ndarray, matrix: np.ndarray, unit: int) -> Vec:
    """``start + factors[pick] @ matrix[:, unit : unit + STRIP]``, to the bit as by quads."""
    for word in range(len(marks)):
        marked = marks[word, pick]
        while marked:
            k = uint64(word * WORD + lowest_bit(marked))
            start += load(matrix, k, unit, STRIP) * factors[pick, k]
            marked &= marked - BIT
    return start


@called
def add_outer_products(
    sums: np.ndarray, picks: np.ndarray, left: np.ndarray, marks: np.ndarray, right: np.ndarray, width: int
) -> None:
    """``sums[:width, :width] += left[picks].T @ right[picks]``, by the `marks` of the rows of `left`."""
    for unit in range(0, width, STRIP):
        for word in range(len(marks)):
            for pick in picks:
                other, marked = unit + HALF_STRIP, marks[word, pick]
                a, b = load(right, pick, unit, HALF_STRIP), load(right, pick, other, HALF_STRIP)
                while marked:
                    k = uint64(word * WORD + lowest_bit(marked))
                    factor = left[pick, k]
                    store(sums, k, unit, load(sums, k, unit, HALF_STRIP) + a * factor)
                    store(sums, k, other, load(sums, k, other, HALF_STRIP) + b * factor)
                    marked &= marked - BIT
