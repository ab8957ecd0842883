"""Question-passage pairs as NumPy arrays, laid end to end. `batch` makes tensors of them."""

from typing import NamedTuple

import numpy as np


class EncodedSide(NamedTuple):
    """The passages or the questions of a batch. A token is one symbol, or a word of several."""

    symbols: np.ndarray  # vocabulary ids
    symbol_counts: np.ndarray  # [B] the symbols of each example
    token_sizes: np.ndarray | None  # [N] the symbols of each token, where it can have several
    counts: np.ndarray  # [B] the tokens of each example
    features: np.ndarray | None  # [N, F]
    vector_ids: np.ndarray | None = None  # [N] rows of the table of word vectors


class Encoded(NamedTuple):
    passage: EncodedSide
    question: EncodedSide
    origins: np.ndarray  # [B] where each passage's offset 0 falls in `starts` and `ends`
    starts: np.ndarray  # [N] of the passages' tokens, in characters
    ends: np.ndarray  # [N]
