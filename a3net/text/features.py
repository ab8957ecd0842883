"""Optional input features, which the paper does not have.

Each group maps the characters of one side of a batch (passages or questions), and those of the
other side, to [characters, width] values. A new group is one function and one entry in `GROUPS`.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from a3net.text.alignment import ASKING_CODES, BANDS, QUESTION_TYPES, alignment, question_type
from a3net.text.characters import Characters, Tokens, code_points, contains
from a3net.text.chinese_words import dictionary
from a3net.text.segmentation import TAGS
from a3net.text.vocabulary import UNKNOWN, Vocabulary

_TAG_SLOTS = 64  # leaves `TAGS` room to grow without changing a stored model's shapes
_REACHES = (2, 5, 12)
_COMMONEST = 14.0  # the logarithm of a count that no word in the dictionary reaches
_RARE_RANK = 5000
_CLAUSE_ENDS, _SENTENCE_ENDS = ",.;:!?。", ";!?。"
_OTHER_STOPS = ".؟।"


def _match(own: Characters, other: Characters) -> np.ndarray:
    """Whether the other side has this character, its word, and the pairs that it is part of."""
    character = contains(other.keys, own.keys)
    word = contains(other.word_keys, own.word_keys)[own.word]
    share = own.word_means(character[:, None].astype(np.float32))[own.word, 0]
    with_next = contains(_bigrams(other), _bigrams(own)) & _shift(own, character, -1)
    return np.stack([character, word, share, with_next, _shift(own, with_next, 1)], axis=1)


def _context(own: Characters, other: Characters) -> np.ndarray:
    """How much of the other side stands nearby, and whether the neighbours here are those of its
    question word."""
    matched = contains(other.keys, own.keys)
    weights, whole = matched * own.weights, np.bincount(other.owner, other.weights)
    columns = [sums / reach for reach in _REACHES for sums in _sums_nearby(own, weights, reach)]

    opens = own.places == 0
    for ends in (_CLAUSE_ENDS, _SENTENCE_ENDS):
        ends += _OTHER_STOPS * isinstance(own, Tokens)
        part = np.cumsum(_shift(own, contains(code_points(ends), own.codes), 1) | opens)
        distinct, first = np.unique((part << 21 | own.codes)[matched], return_index=True)
        covered = np.bincount(distinct >> 21, weights[matched][first], part[-1] + 1)[part]
        most = np.maximum.reduceat(covered, np.flatnonzero(opens))[own.owner]
        columns += [covered / whole[own.owner], covered / np.maximum(most, 1)]

    asks = contains(ASKING_CODES, other.codes)
    before = _shift(other, asks, -1) | _shift(other, asks, -2)
    after = _shift(other, asks, 1) | _shift(other, asks, 2) | _shift(other, asks, 3)
    last = other.places_to_end < 4
    columns += [
        contains(np.where(near, other.keys, -1), own.keys) for near in (before, after, last)
    ]
    return np.stack(columns, axis=1)


def _boundary(own: Characters, other: Characters) -> np.ndarray:
    """Where the character stands in its word, and the word's length."""
    length = own.word_lengths[own.word]
    edges = (own.place_in_word == 0) + 2 * (own.place_in_word == length - 1)
    return np.hstack([_one_hot(edges, 4), _one_hot(np.minimum(length, 4) - 1, 4)])


def _tag(own: Characters, other: Characters) -> np.ndarray:
    """The word's part of speech."""
    assert len(TAGS) <= _TAG_SLOTS
    return _one_hot(own.tags[own.word], _TAG_SLOTS)


def _repeat(own: Characters, other: Characters) -> np.ndarray:
    """How often the word, and the pairs that the character is part of, occur in this text."""
    with_next = np.log(_occurrences(_bigrams(own)))
    word = np.log(_occurrences(own.word_keys))[own.word]
    return np.stack([word, with_next, _shift(own, with_next, 1)], axis=1)


def _rarity(own: Characters, other: Characters) -> np.ndarray:
    """How common the word is, and how much of the other side's rare words stands nearby: a shared
    name says more than a shared particle."""
    commonness = _commonness(own)
    weight = contains(other.word_keys, own.word_keys) * (_COMMONEST - commonness) / _COMMONEST
    weight = (weight / own.word_lengths)[own.word]
    columns = [weight, *_sums_nearby(own, weight, 8)]
    bands = np.minimum(np.ceil(commonness / 2), 6).astype(np.int64)[own.word]
    return np.hstack([np.stack(columns, axis=1), _one_hot(bands, 7)])


def weigh(tokens: Tokens, vocabulary: Vocabulary) -> None:
    """By Zipf's law, a word's information grows with the logarithm of its rank in training."""
    ranks = vocabulary.of_words(tokens.word_hashes)
    rarity = np.minimum(np.log1p(np.where(ranks == UNKNOWN, np.inf, ranks)) / np.log(_RARE_RANK), 1)
    tokens.weights = np.where(tokens.word_is_whole, rarity**2, 1)[tokens.word]


def _commonness(side: Characters) -> np.ndarray:
    """[words] by jieba's dictionary, or for a word between spaces by its weight."""
    whole = side.word_is_whole if isinstance(side, Tokens) else np.zeros(len(side.tags), bool)
    commonness = np.zeros(len(whole))
    commonness[whole] = _COMMONEST * (1 - side.weights[whole[side.word]])
    if not whole.all():
        words, log_counts = _dictionary()
        commonness[~whole] = log_counts[words.of_words(side.word_hashes[~whole])]
    return commonness


@functools.cache
def _dictionary() -> tuple[Vocabulary, np.ndarray]:
    """jieba's words, and the logarithm of each one's count by its id."""
    words, counts, _ = dictionary()
    return Vocabulary(words), np.log1p([0, *counts])


GROUPS: dict[str, tuple[Callable[[Characters, Characters], np.ndarray], int]] = {
    "match": (_match, 5),
    "context": (_context, 2 * len(_REACHES) + 7),
    "boundary": (_boundary, 8),
    "tag": (_tag, _TAG_SLOTS),
    "repeat": (_repeat, 3),
    "rarity": (_rarity, 10),
    "alignment": (alignment, len(BANDS) + 3),
    "question_type": (question_type, len(QUESTION_TYPES)),
}


def feature_width(groups: Sequence[str]) -> int:
    return sum(GROUPS[group][1] for group in groups)


def compute_features(groups: Sequence[str], own: Characters, other: Characters) -> np.ndarray:
    return np.hstack([GROUPS[group][0](own, other) for group in groups], dtype=np.float32)


def _bigrams(side: Characters) -> np.ndarray:
    return side.keys << 21 | _shift(side, side.codes, -1)


def _shift(side: Characters, values: np.ndarray, by: int) -> np.ndarray:
    """Move values `by` characters to the right within each text; zeros come in."""
    inside = side.places >= by if by > 0 else side.places_to_end >= -by
    return values.take(np.arange(-by, len(values) - by), mode="clip") * inside


def _sums_nearby(side: Characters, values: np.ndarray, reach: int) -> list[np.ndarray]:
    """The sums over the `reach` characters before each one, and after it, within its text."""
    totals, here = np.concatenate([[0], np.cumsum(values)]), np.arange(len(values))
    before = totals[:-1] - totals[here - np.minimum(side.places, reach)]
    return [before, totals[here + 1 + np.minimum(side.places_to_end, reach)] - totals[1:]]


def _occurrences(keys: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[inverse]


def _one_hot(values: np.ndarray, width: int) -> np.ndarray:
    return np.eye(width, dtype=np.float32)[values]
