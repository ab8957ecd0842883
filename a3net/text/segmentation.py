"""Text cut into words, as code-point offsets into the string that the user gave."""

import functools
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from a3net.text.segmenter import Segmenter

# Longer words (URLs, hashes) are cut into pieces, so that none can blow up a batch.
LONGEST_WORD = 32

# jieba's parts of speech. A tag's position here is stored in shards and models: only append.
TAGS = (  # noqa: SIM905
    "unknown number latin symbol n nr nrfg nrt ns nt nz ng v vn vd vg vi vq a ad ag an b c d df dg "
    "e f g h i j k l m mg mq o p q r rg rr rz s t tg u ud ug uj ul uv uz x y z zg"
).split()
_TAG_IDS = {tag: number for number, tag in enumerate(TAGS)}

# Unbroken text is cut a stretch at a time, which bounds the segmenter's working memory.
_STRETCH = re.compile(r"\S{1,2000}")


@dataclass(frozen=True, slots=True)
class Text:
    """A string and its words: word `i` is `string[starts[i]:ends[i]]`, of part of speech `tags[i]`.

    Words are in order, hold no whitespace, and between them cover every other character.
    """

    string: str
    starts: np.ndarray  # int32
    ends: np.ndarray  # int32
    tags: np.ndarray  # uint8

    def __len__(self) -> int:
        return len(self.starts)


def segment(string: str) -> Text:
    """Cut raw text into jieba's words."""
    cut = _segmenter().cut
    words = [word for stretch in _STRETCH.findall(string) for word in cut(stretch)]
    return _from_words(string, words)


def join_words(words: Iterable[str]) -> Text:
    """Text that is already cut into words. Its string is the words joined with nothing between."""
    words = list(words)
    return _from_words("".join(words), _STRETCH.findall(" ".join(words)))


def _from_words(string: str, words: list[str]) -> Text:
    """`words` spell out `string` without its whitespace."""
    known = _segmenter().parts_of_speech.get
    tags = [_TAG_IDS.get(known(word) or _guess_tag(word), 0) for word in words]
    lengths = list(map(len, words))
    if max(lengths, default=0) > LONGEST_WORD:
        pieces = [
            (min(LONGEST_WORD, length - start), tag)
            for length, tag in zip(lengths, tags, strict=True)
            for start in range(0, length, LONGEST_WORD)
        ]
        lengths, tags = map(list, zip(*pieces, strict=True))
    bounds = np.array([0, *itertools.accumulate(lengths)], np.int32)
    starts, ends = bounds[:-1], bounds[1:]
    if bounds[-1] < len(string):
        places = np.array([i for i, c in enumerate(string) if not c.isspace()], np.int32)
        starts, ends = places[starts], places[ends - 1] + 1
    return Text(string, starts, ends, np.array(tags, np.uint8))


def _guess_tag(word: str) -> str:
    if word[0].isdigit():
        return "number"
    if not word[0].isalpha():
        return "symbol"
    return "latin" if word.isascii() else "unknown"


_segmenter = functools.cache(Segmenter)
