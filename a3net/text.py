"""Text cut into words, as code-point offsets into the string that the user gave."""

import functools
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

# Longer words (URLs, hashes) are cut into pieces, so that none can blow up a batch.
LONGEST_WORD = 32

# jieba's parts of speech. A tag's position here is stored in shards and models: only append.
TAGS = (  # noqa: SIM905
    "unknown number latin symbol n nr nrfg nrt ns nt nz ng v vn vd vg vi vq a ad ag an b c d df dg "
    "e f g h i j k l m mg mq o p q r rg rr rz s t tg u ud ug uj ul uv uz x y z zg"
).split()
_TAG_IDS = {tag: number for number, tag in enumerate(TAGS)}

# jieba's time grows with the square of an unbroken run of text.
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
    """Cut raw text into words with jieba."""
    cut, _ = _jieba()
    spans = (
        (stretch.start() + start, word)
        for stretch in _STRETCH.finditer(string)
        for start, word in _laid_end_to_end(cut(stretch.group()))
    )
    return _from_spans(string, spans)


def join_words(words: Iterable[str]) -> Text:
    """Text that is already cut into words. Its string is the words joined with nothing between."""
    words = list(words)
    spans = (
        (start + stretch.start(), stretch.group())
        for start, word in _laid_end_to_end(words)
        for stretch in _STRETCH.finditer(word)
    )
    return _from_spans("".join(words), spans)


def _laid_end_to_end(words: Iterable[str]) -> Iterable[tuple[int, str]]:
    start = 0
    for word in words:
        yield start, word
        start += len(word)


def _from_spans(string: str, spans: Iterable[tuple[int, str]]) -> Text:
    _, tag_of = _jieba()
    starts, ends, tags = [], [], []
    for start, word in spans:
        tag = tag_of.get(word) or _guess_tag(word)
        end = start + len(word)
        while end - start > LONGEST_WORD:
            starts.append(start)
            start += LONGEST_WORD
            ends.append(start)
            tags.append(tag)
        starts.append(start)
        ends.append(end)
        tags.append(tag)
    return Text(
        string, np.array(starts, np.int32), np.array(ends, np.int32), np.array(tags, np.uint8)
    )


def _guess_tag(word: str) -> int:
    if word[0].isdigit():
        return _TAG_IDS["number"]
    if not word[0].isalpha():
        return _TAG_IDS["symbol"]
    return _TAG_IDS["latin" if word.isascii() else "unknown"]


@functools.cache
def _jieba() -> tuple[Callable[[str], Iterable[str]], dict[str, int]]:
    """jieba's cutter, and the part of speech of each word in its dictionary.

    The dictionary is built afresh: jieba would load it, unchecked, from the shared temporary
    folder. Looking tags up is also many times faster than `jieba.posseg`.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import jieba

    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    with tokenizer.get_dict_file() as file:
        fields = file.read().decode().split()
    tags = (_TAG_IDS.get(tag, 0) for tag in fields[2::3])
    return tokenizer.cut, dict(zip(fields[::3], tags, strict=True))
