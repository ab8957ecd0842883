"""Find the occurrences of an answer in a passage."""

from collections.abc import Collection, Iterable, Sequence
from unicodedata import normalize

from a3net.scoring import normalise
from a3net.text.segmentation import Text

Span = tuple[int, int]


def find_occurrences(passage: str, answers: Iterable[str]) -> list[Span]:
    """Every span, in order, that the scorer would take for one of `answers`. Some may overlap."""
    normalised = normalise(passage)
    # Normalising drops whitespace, and turns every other character into exactly one.
    origins: Sequence[int] = range(len(passage))
    if len(normalised) < len(passage):
        blanks = {character for character in set(passage) if not normalise(character)}
        origins = [place for place, character in enumerate(passage) if character not in blanks]
    spans = set()
    for answer in filter(None, map(normalise, answers)):
        found = -1
        while (found := normalised.find(answer, found + 1)) >= 0:
            spans.add((origins[found], origins[found + len(answer) - 1] + 1))
    return sorted(spans)


def answer_occurrences(passage: Text, answers: Collection[str]) -> list[Span]:
    """Those to learn from: not the "Kunst" in "Kunsthalle"."""
    if passage.segmentation == "unicode":  # an accent may be part of its letter, or follow it
        answers = {*answers, *(normalize(form, a) for a in answers for form in ("NFC", "NFD"))}
    spans = find_occurrences(passage.string, answers)
    return [span for span in spans if not any(map(passage.splits_a_word, span))]


def trim(passage: str, spans: Iterable[Sequence[int]]) -> list[Span]:
    """The spans without the whitespace at their ends, which belongs to no word."""
    return [
        (end - len(text.lstrip()), start + len(text.rstrip()))
        for start, end in spans
        if (text := passage[start:end]).strip()
    ]
