"""BM25 on characters, Latin words and their pairs, which needs no segmentation.

Training finds its near misses with this, so a change here changes the weights of a trained reader.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from a3net.text.characters import code_points, hash_words
from a3net.text.script import to_simplified

K1, B = 0.9, 0.4
_WORD_WEIGHT = 2.0  # a Latin word or a number is one term, where a Chinese word is three or more
_CHARACTERS_AT_ONCE = 300_000
_COUNT_BITS = 4
_MIX = np.uint64(0x9E3779B97F4A7C15)
_OTHER, _JOINER, _SPACE, _LETTER, _DIGIT, _CHARACTER = range(6)
_ASKING = re.compile(
    "[是为在有从于]?(?:什么(?:时候|时间|地方)?|多[少久长大]|哪[一个些里儿天年位]?|怎[么样]+|如何|何时)"
    "|是谁|谁|几|请问|是否|[吗呢]"
)


class Terms(NamedTuple):
    """Each occurrence of a term in some strings."""

    owners: np.ndarray  # the number of its string
    hashes: np.ndarray  # uint32
    weights: np.ndarray


def subject_of(question: str) -> str:
    """A question without the words that only ask, which its answer's passage will not have."""
    return _ASKING.sub("\n", to_simplified(question))


def terms_of(strings: Sequence[str]) -> Terms:
    """The units (characters, Latin words, numbers), the pairs of units that follow each other,
    and whole identifiers such as max-store-down-time."""
    strings = [string.lower() for string in strings]
    codes = code_points(to_simplified("\n".join(["", *strings, ""])))
    kinds = _kinds()[np.minimum(codes, 0x20000)]
    inner = kinds[1:-1]
    inner[(codes[1:-1] == ord(".")) & (kinds[:-2] == _DIGIT) & (kinds[2:] == _DIGIT)] = _DIGIT
    ends = np.cumsum([len(string) + 1 for string in strings])

    places = np.flatnonzero(kinds >= _LETTER)
    if not len(places):
        return Terms(places, places.astype(np.uint32), places)
    firsts = np.flatnonzero((kinds[places] == _CHARACTER) | (kinds[places] != kinds[places - 1]))
    starts, lengths = places[firsts], np.diff(firsts, append=len(places))
    units = hash_words(codes[places], lengths).view(np.uint64)
    is_latin = kinds[starts] != _CHARACTER
    gaps, between = starts[1:] - starts[:-1] - lengths[:-1], kinds[starts[1:] - 1]
    follows = (gaps == 0) | ((gaps == 1) & (between != _OTHER))
    pairs = _mixed(units[:-1]) + units[1:]

    joins = follows & is_latin[:-1] & is_latin[1:] & (between != _SPACE)
    heads = np.flatnonzero(np.r_[True, ~joins])
    parts = np.diff(heads, append=len(units))
    wholes = hash_words(_mixed(units), parts).view(np.uint64)[parts > 2]

    at = np.concatenate([starts, starts[1:][follows], starts[heads[parts > 2]]])
    hashes = _mixed(np.concatenate([units, pairs[follows], wholes])) >> np.uint64(32)
    weights = np.ones(len(at))
    weights[: len(units)][is_latin] = weights[len(at) - len(wholes) :] = _WORD_WEIGHT
    return Terms(np.searchsorted(ends, at), hashes.astype(np.uint32), weights)


def _mixed(values: np.ndarray) -> np.ndarray:
    return (values ^ (values >> np.uint64(29))) * _MIX


@functools.cache
def _kinds() -> np.ndarray:
    kinds = np.zeros(0x20001, np.uint8)
    kinds[[code for code in range(0x10000) if chr(code).isalnum()] + [0x20000]] = _CHARACTER
    kinds[ord("a") : ord("z") + 1], kinds[ord("0") : ord("9") + 1] = _LETTER, _DIGIT
    kinds[list(b"._-")], kinds[ord(" ")] = _JOINER, _SPACE
    return kinds


@dataclass(frozen=True)
class Index:
    """Term `terms[i]` is in the passages `postings[starts[i]:starts[i + 1]]`. A posting is a
    passage's number, and in its low bits how often the term is there."""

    terms: np.ndarray  # uint32, ascending
    starts: np.ndarray  # int64
    postings: np.ndarray  # uint32
    lengths: np.ndarray  # int32: each passage's number of terms

    @classmethod
    def build(cls, strings: Iterable[str]) -> Self:
        keys, lengths, done = [np.zeros(0, np.uint64)], [np.zeros(0, np.int64)], 0
        for batch in _batches(strings):
            owners, hashes, _ = terms_of(batch)
            found = hashes.astype(np.int64) << 32 | (owners + done) << _COUNT_BITS
            distinct, counts = np.unique(found, return_counts=True)
            keys.append((distinct | np.minimum(counts, 2**_COUNT_BITS - 1)).view(np.uint64))
            lengths.append(np.bincount(owners, minlength=len(batch)))
            done += len(batch)
        return cls._from_keys(keys, np.concatenate(lengths))

    @classmethod
    def merge(cls, parts: Sequence[tuple[Self, np.ndarray]], size: int) -> Self:
        """Each index comes with the new number of each of its passages, or -1 to drop it."""
        keys, lengths = [], np.zeros(size, np.int32)
        for index, numbers in parts:
            lengths[numbers[numbers >= 0]] = index.lengths[numbers >= 0]
            moved = numbers.astype(np.int32)[index.postings >> _COUNT_BITS]
            own = np.repeat(index.terms.astype(np.uint64) << np.uint64(32), np.diff(index.starts))
            own |= moved.view(np.uint32) << _COUNT_BITS | index.postings % 2**_COUNT_BITS
            keys.append(own[moved >= 0])
        return cls._from_keys(keys, lengths)

    @classmethod
    def _from_keys(cls, parts: list[np.ndarray], lengths: np.ndarray) -> Self:
        """A key is a term in its upper half and a posting in its lower."""
        keys = np.concatenate(parts)
        parts.clear()
        keys.sort()
        postings = keys.astype(np.uint32)
        keys >>= np.uint64(32)
        firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
        terms, starts = keys[firsts].astype(np.uint32), np.append(firsts, len(keys))
        return cls(terms, starts, postings, lengths.astype(np.int32))

    def weights(self, terms: Terms, floor: float = 0) -> np.ndarray:
        """Greater for rarer terms. One that every passage has gets `floor`."""
        first, stop = self._range(terms.hashes)
        having = stop - first
        rarity = np.log1p((len(self.lengths) - having + 0.5) / (having + 0.5))
        return terms.weights * (floor + rarity)

    def has(self, terms: Terms) -> np.ndarray:
        first, stop = self._range(terms.hashes)
        return stop > first

    def scores(self, terms: Terms, k1: float = K1, floor: float = 0) -> np.ndarray:
        """Of every passage, for terms that are distinct."""
        scores = np.zeros(len(self.lengths), np.float32)
        for first, stop, weight in zip(
            *self._range(terms.hashes), self.weights(terms, floor).tolist(), strict=True
        ):
            postings = self.postings[first:stop]
            passages = (postings >> _COUNT_BITS).astype(np.intp)
            counts = (postings % 2**_COUNT_BITS).astype(np.float32)
            scores[passages] += weight * counts / (counts + k1 * self._relative_lengths[passages])
        return scores

    def _range(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left, right = self.terms.searchsorted(hashes), self.terms.searchsorted(hashes, "right")
        return self.starts[left], self.starts[right]

    @functools.cached_property
    def _relative_lengths(self) -> np.ndarray:
        return (1 - B + B * self.lengths / self.lengths.mean()).astype(np.float32)


def distinct(terms: Terms) -> Terms:
    """Each term once for each string."""
    _, firsts = np.unique(terms.owners << 32 | terms.hashes, return_index=True)
    return Terms(*(values[firsts] for values in terms))


def _batches(strings: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for string in strings:
        batch.append(string)
        if (size := size + len(string)) > _CHARACTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
