"""The symbols that a model has embeddings for: characters, words or pieces of words."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from a3net.text.characters import code_points, hash_strings, hash_words

UNKNOWN = 0
# Rarer symbols share the unknown embedding, which thereby gets trained.
MIN_COUNT = 2


class Vocabulary:
    """`symbols[i]` has the id `i + 1`."""

    def __init__(self, symbols: Iterable[str]) -> None:
        self.symbols = list(symbols)
        hashes = hash_strings(self.symbols)
        order = np.argsort(hashes, kind="stable")
        self._hashes = np.append(hashes[order], 0)
        self._ids = np.append(order + 1, UNKNOWN)

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], keeping: Iterable[str] = ()) -> Self:
        """The frequent symbols, after those in `keeping`, whose ids stay as they were."""
        folded: Counter[str] = Counter()
        for symbol, count in counts.items():
            folded["".join(map(chr, code_points(symbol)))] += count
        frequent = [symbol for symbol, count in folded.most_common() if count >= MIN_COUNT]
        return cls(dict.fromkeys([*keeping, *frequent]))

    def __len__(self) -> int:
        return len(self.symbols) + 1

    def of_words(self, hashes: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self._hashes[:-1], hashes)
        return np.where(self._hashes[places] == hashes, self._ids[places], UNKNOWN)

    def of_characters(self, codes: np.ndarray) -> np.ndarray:
        return self.of_words(hash_words(codes, np.ones(len(codes), np.int64)))
