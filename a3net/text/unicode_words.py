"""Words in any script, by Unicode's rules (UAX #29), and the forms in which a model reads them."""

import functools
import unicodedata
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import regex

_BOUNDARY = regex.compile(r"\b", regex.WORD | regex.V1)
# Unicode leaves these to each language. An answer often leaves them out: Luther's, l'état.
_CLITIC = regex.compile(r"(?i)(?<=\w)(?=['’]s$)|(?<=^(?:[cdjlmnst]|qu)['’])(?=[aeiouhàâéèêîô])")
# Their characters are syllables, and no space tells a word from its neighbour or its particle.
_SYLLABLES = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}가-힣]")
_MARKS = regex.compile(r"\p{M}")
_ENDING = regex.compile(r"(?<=\w{3})(?:ing|[sed]+)$")
_DIGIT = regex.compile(r"\d")
MOST_PIECES = 3
_STEM_LETTERS, _SUFFIX_LETTERS = 6, 3
# Numbers that no character has, and that fit the 21 bits which features give one.
_STEM_CODES = range(0x110000, 1 << 21)

_HAN, _LETTER = regex.compile(r"\p{Han}"), regex.compile(r"\p{L}")
KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_KANA_OR_HANGUL = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_BEYOND_JIEBA = regex.compile(r"[\p{L}--[\p{Han}\p{ASCII}\uff00-\uffef]]", regex.V1)
# Shares of a Chinese data set's examples.
_MOST_FOREIGN, _MOST_MIXED = 0.01, 0.5


class Word(NamedTuple):
    folded: str  # the same in any case, and however its accents are encoded
    in_syllables: bool  # whether each character is a token of its own
    code: int  # stands for it where features compare characters; the same for play and plays
    pieces: tuple[str, ...]  # the symbols whose embeddings it gets, `folded` first


@functools.lru_cache(maxsize=1 << 16)
def cut_words(stretch: str) -> tuple[str, ...]:
    """The words of a text that holds no whitespace."""
    words = _BOUNDARY.split(stretch)
    return tuple(part for word in words if word for part in _CLITIC.split(word))


@functools.lru_cache(maxsize=1 << 16)
def analyse(word: str) -> Word:
    folded = unicodedata.normalize("NFKC", word).casefold().replace("’", "'")
    if _SYLLABLES.search(word) and not _MARKS.search(word):
        return Word(folded, True, 0, ())
    if len(folded) == 1:
        return Word(folded, False, ord(folded), (folded,))
    stem = folded
    if not _DIGIT.search(folded):
        stem = _ENDING.sub("", _MARKS.sub("", folded))[:_STEM_LETTERS]
    code = _STEM_CODES[zlib.crc32(stem.encode("utf-8", "surrogatepass")) % len(_STEM_CODES)]
    shape = _DIGIT.sub("0", folded)
    affixes = f"{shape[: _STEM_LETTERS - 2]}##", f"##{shape[-_SUFFIX_LETTERS:]}"
    return Word(folded, False, code, (folded, *affixes))


def is_foreign(text: str) -> bool:
    """Whether it is plainly not Chinese. Latin words and quoted names do not make it so."""
    han, letters = len(_HAN.findall(text)), len(_LETTER.findall(text))
    return 10 * han < letters or 2 * len(_KANA_OR_HANGUL.findall(text)) > han


def is_all_chinese(examples: Iterable[str]) -> bool:
    """Whether next to none is foreign, and most have no word that jieba would cut apart."""
    texts = list(examples)
    foreign, mixed = sum(map(is_foreign, texts)), sum(bool(_BEYOND_JIEBA.search(t)) for t in texts)
    return foreign <= _MOST_FOREIGN * len(texts) and mixed <= _MOST_MIXED * len(texts)
