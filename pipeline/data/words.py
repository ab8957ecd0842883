"""A record's words and the taggers' flags for them, the same in `preprocess` and `predict`."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from a3net.text.segmentation import Segmentation, Text, join_words, segment


def tokenise(content: str | Sequence[str], segmentation: Segmentation) -> Text:
    """Raw text is segmented, and a file's own words are kept."""
    return segment(content, segmentation) if isinstance(content, str) else join_words(content)


def vocabulary_of(words: Mapping[str, int]) -> dict[str, dict[str, int]]:
    """The counts of these `words` and of their `characters`, most frequent first."""
    characters: Counter[str] = Counter()
    for word, count in words.items():
        for character in word:
            characters[character] += count
    return {
        unit: dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
        for unit, counts in (("words", words), ("characters", characters))
    }


def in_other_passages(passages: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """For each passage's words, 1 where another of the passages has that word too."""
    seen: set[str] = set()
    shared: set[str] = set()
    for words in passages:
        shared |= seen.intersection(words)
        seen.update(words)
    return [np.frombuffer(bytes(map(shared.__contains__, words)), np.uint8) for words in passages]


def source_words(given: Sequence[str], text: Text) -> np.ndarray:
    """Which of a file's words each of ours came from: blank words go, and very long ones split."""
    return np.searchsorted(np.cumsum(list(map(len, given))), text.starts, side="right")
