"""The bounds that punctuation sets: of sentences, and of an answer between brackets."""

import re

import regex

from a3net.text.segmentation import Segmentation

# A longer stretch with no stop ends at its last comma or space, or else at the limit.
_LONGEST = 150
_STOPS = r"。！？!?；;\n"
_SENTENCE = re.compile(
    rf"(?=\S)(?:[^{_STOPS}]{{0,{_LONGEST}}}(?:[{_STOPS}]{{1,9}}[”’」』）]{{0,3}}|\Z)"
    rf"|.{{1,{_LONGEST}}}[，,\s]|.{{1,{_LONGEST}}})"
)
# Where words have spaces, sentences have more characters, and a point may end an abbreviation.
_CLOSERS = r'[\p{Pe}\p{Pf}"]*'
_POINT = rf"(?:(?<!\b\p{{Lu}}\p{{Ll}}?)\.+|[!?]+)(?={_CLOSERS}\s+[^\p{{Ll}}\s])"
_ANY_SENTENCE = regex.compile(
    rf"(?s)(?=\S)(?:.{{1,500}}?(?:(?=[.!?。！？؟।\n])(?:[。！？؟।\n]+|{_POINT}){_CLOSERS}|\Z)"
    r"|.{1,500}[，,\s]|.{1,500})"
)

_OPENING, _CLOSING = '《〈「『【“‘（(["', '》〉」』】”’）)]"'
_CLOSER = dict(zip(_OPENING, _CLOSING, strict=True))
_OPENER = dict(zip(_CLOSING, _OPENING, strict=True))

Bounds = tuple[int, int]


def sentence_bounds(string: str, segmentation: Segmentation | None = "jieba") -> list[Bounds]:
    """Each sentence's start and end. Between them they hold all but whitespace."""
    sentence = _ANY_SENTENCE if segmentation == "unicode" else _SENTENCE
    return [match.span() for match in sentence.finditer(string)]


def trim_brackets(text: str, start: int, end: int) -> Bounds:
    """Drop the marks at a span's ends that enclose all of it, or lack their partner in it."""
    while end - start > 1 and (text[start] in _CLOSER or text[end - 1] in _OPENER):
        first, inner, last = text[start], text[start + 1 : end - 1], text[end - 1]
        if _CLOSER.get(first) == last and inner.strip() and last not in inner:
            start, end = start + 1, end - 1
        elif first in _CLOSER and _CLOSER[first] not in inner + last:
            start += 1
        elif last in _OPENER and _OPENER[last] not in first + inner:
            end -= 1
        else:
            break
        kept = text[start:end]
        start, end = end - len(kept.lstrip()), start + len(kept.rstrip())
    return start, end
