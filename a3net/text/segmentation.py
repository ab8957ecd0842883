"""Text cut into words, as code-point offsets into the string that the user gave."""

import functools
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from a3net.text.chinese_words import Segmenter
from a3net.text.unicode_words import KANA, analyse, cut_words

# How text is cut. "jieba" is for data that is all Chinese: it cuts other scripts into letters.
# "unicode" follows Unicode's rules, and asks jieba only about runs of Chinese characters.
Segmentation = Literal["jieba", "unicode"]

# jieba's longer words (URLs, hashes) are cut into pieces, so that none can blow up a batch.
LONGEST_WORD = 32

# jieba's parts of speech, and shapes for other words. A tag's position here is stored in shards
# and models: only append.
TAGS = (  # noqa: SIM905
    "unknown number latin symbol n nr nrfg nrt ns nt nz ng v vn vd vg vi vq a ad ag an b c d df dg "
    "e f g h i j k l m mg mq o p q r rg rr rz s t tg u ud ug uj ul uv uz x y z zg "
    "capitalised capitals year"
).split()
_TAG_IDS = {tag: number for number, tag in enumerate(TAGS)}

# Unbroken text is cut a stretch at a time, which bounds the segmenter's working memory.
_STRETCH = re.compile(r"\S{1,2000}")
_CHINESE_RUN = re.compile(r"([\u4e00-\u9fd5]+)")
_YEAR = re.compile(r"(?:1\d|20)\d\ds?")


@dataclass(frozen=True, slots=True)
class Text:
    """A string and its words: word `i` is `string[starts[i]:ends[i]]`, of part of speech `tags[i]`.

    Words are in order, hold no whitespace, and between them cover every other character.
    """

    string: str
    starts: np.ndarray  # int32
    ends: np.ndarray  # int32
    tags: np.ndarray  # uint8
    segmentation: Segmentation | None = None  # None for words that were given

    def __len__(self) -> int:
        return len(self.starts)

    def words(self) -> list[str]:
        string, bounds = self.string, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [string[start:end] for start, end in bounds]

    def only(self, words: slice | np.ndarray) -> "Text":
        """Some of the words. Offsets still refer to the whole string."""
        return Text(
            self.string, self.starts[words], self.ends[words], self.tags[words], self.segmentation
        )

    def splits_a_word(self, place: int) -> bool:
        """Whether this offset lies within a word of a script that has spaces."""
        number = np.searchsorted(self.ends, place, side="right")
        if self.segmentation != "unicode" or number == len(self) or self.starts[number] >= place:
            return False
        return not analyse(self.string[self.starts[number] : self.ends[number]]).in_syllables


def segment(string: str, segmentation: Segmentation = "jieba") -> Text:
    stretches = _STRETCH.findall(string)
    if segmentation == "jieba":
        cut = _segmenter().cut
        return _from_words(string, [word for part in stretches for word in cut(part)], "jieba")
    words = [word for stretch in stretches for word in cut_words(stretch)]
    if _CHINESE_RUN.search(string) and not KANA.search(string):  # jieba knows no Japanese
        words = [word for stretch in stretches for word in _with_chinese_words(stretch)]
        known = _segmenter().parts_of_speech(string)
        tags = [
            _TAG_IDS.get(known.get(word, ""), 0) if _CHINESE_RUN.match(word) else _shape(word)
            for word in words
        ]
    else:
        tags = list(map(_shape, words))
    return _located(string, list(map(len, words)), tags, "unicode")


def recut(text: Text, segmentation: Segmentation) -> Text:
    """Cut anew if other rules cut it. Words that were given stay."""
    return text if text.segmentation in (None, segmentation) else segment(text.string, segmentation)


def join_words(words: Iterable[str]) -> Text:
    """Text that is already cut into words. Its string is the words joined with nothing between."""
    words = list(words)
    return _from_words("".join(words), _STRETCH.findall(" ".join(words)), None)


def _with_chinese_words(stretch: str) -> list[str]:
    """Unicode's rules leave each Chinese character alone."""
    words: list[str] = []
    runs = itertools.groupby(cut_words(stretch), lambda word: bool(_CHINESE_RUN.fullmatch(word)))
    for is_chinese, run in runs:
        words += _segmenter().cut("".join(run)) if is_chinese else run
    return words


def _from_words(string: str, words: list[str], segmentation: Segmentation | None) -> Text:
    """`words` spell out `string` without its whitespace."""
    known = _segmenter().parts_of_speech(string).get
    tags = [_TAG_IDS.get(known(word) or _guess_tag(word), 0) for word in words]
    lengths = list(map(len, words))
    if max(lengths, default=0) > LONGEST_WORD:
        pieces = [
            (min(LONGEST_WORD, length - start), tag)
            for length, tag in zip(lengths, tags, strict=True)
            for start in range(0, length, LONGEST_WORD)
        ]
        lengths, tags = map(list, zip(*pieces, strict=True))
    return _located(string, lengths, tags, segmentation)


def _located(
    string: str, lengths: list[int], tags: list[int], segmentation: Segmentation | None
) -> Text:
    bounds = np.array([0, *itertools.accumulate(lengths)], np.int32)
    starts, ends = bounds[:-1], bounds[1:]
    if bounds[-1] < len(string):
        places = np.array([i for i, c in enumerate(string) if not c.isspace()], np.int32)
        starts, ends = places[starts], places[ends - 1] + 1
    return Text(string, starts, ends, np.array(tags, np.uint8), segmentation)


def _guess_tag(word: str) -> str:
    if word[0].isdigit():
        return "number"
    if not word[0].isalpha():
        return "symbol"
    return "latin" if word.isascii() else "unknown"


@functools.lru_cache(maxsize=1 << 16)
def _shape(word: str) -> int:
    if _YEAR.fullmatch(word):
        return _TAG_IDS["year"]
    if word[0].isupper():
        return _TAG_IDS["capitals" if len(word) > 1 and word.isupper() else "capitalised"]
    return _TAG_IDS["latin" if word[0].islower() else _guess_tag(word)]


_segmenter = functools.cache(Segmenter)
