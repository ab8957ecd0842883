"""Where a text's sentences are."""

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

Bounds = tuple[int, int]


def sentence_bounds(string: str, segmentation: Segmentation | None = "jieba") -> list[Bounds]:
    """Each sentence's start and end. Between them they hold all but whitespace."""
    sentence = _ANY_SENTENCE if segmentation == "unicode" else _SENTENCE
    return [match.span() for match in sentence.finditer(string)]
