"""The words of a column, as the design of a linear model."""

import numpy as np

from lazybag.bagging.scores.linear import SHARED, Design, sparse
from lazybag.encoding.tokens import Tokens

PIECE = 0.3  # a piece's prior, beside a word's or a pair's. At 1 the log loss is 2% higher.
RARITY = 1.25  # the power of the inverse document frequency in a token's prior
MOST_WEIGHTS, LEAST_TOKENS = 2**20, 2**16  # the commonest tokens are kept


def word_design(tokens: Tokens, codes: np.ndarray, n_outputs: int, digits: bool) -> Design:
    """`codes` gives each row's cell. Without `digits`, a word with any has no pieces: a key's would tell its row."""
    (pair_cells, pair_keys), (owners, part_keys), n_words = tokens.pairs(), tokens.parts(digits), len(tokens.letters)
    pair_keys, pairs = np.unique(pair_keys, return_inverse=True)
    n_units, cells = n_words + len(pair_keys), np.concatenate([tokens.cells, pair_cells])
    units = sparse(
        cells,
        np.concatenate([tokens.words, n_words + pairs]),
        (len(tokens.sizes), n_units),
        (1 / np.sqrt(tokens.sizes + 1, dtype=np.float32))[cells],
    )[codes]
    keys, places = np.unique(np.concatenate([part_keys, pair_keys]), return_inverse=True)
    parts = sparse(np.concatenate([owners, np.arange(n_words, n_units)]), places, (n_units, len(keys)))
    priors = np.ones(len(keys))
    priors[places[n_words : len(owners)]] = PIECE
    design, counts = Design(units, keys, priors, parts).shared(max(MOST_WEIGHTS // n_outputs, LEAST_TOKENS))
    used = np.flatnonzero(np.diff(design.parts.indptr))  # half of all pairs are those of a single row
    return Design(units[:, used], design.keys, design.priors * rarity(counts, len(codes)), design.parts[used])


def rarity(counts: np.ndarray, n_rows: int) -> np.ndarray:
    return (1 + np.log(np.maximum(n_rows / counts, 1))) ** RARITY


def shared_letters(tokens: Tokens, codes: np.ndarray) -> np.ndarray:
    """The code points that a token with a weight can have."""
    uses = np.bincount(tokens.words, np.bincount(codes, minlength=len(tokens.sizes))[tokens.cells])
    word, place = np.nonzero(tokens.letters)
    return np.flatnonzero(np.bincount(tokens.letters[word, place], uses[word]) >= SHARED).astype(np.int64)
