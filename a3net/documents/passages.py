"""Texts split into the passages that are ranked and read."""

from collections.abc import Iterator
from dataclasses import dataclass

from a3net.text.sentences import Bounds, sentence_bounds

LONGEST_WHOLE = 1000  # characters; a longer text is split
PASSAGE_LENGTH = 160  # of its parts, which overlap by about half


@dataclass(frozen=True, slots=True)
class Passage:
    """Distinct sentences of text number `text`, in order."""

    text: int
    sentences: tuple[Bounds, ...]
    is_whole: bool

    def string(self, text: str) -> str:
        return "".join(text[start:end] for start, end in self._runs(text))

    def locate(self, text: str, start: int, end: int) -> Bounds:
        """Where a span of `string` stands in the text. It ends where a repeat was left out."""
        for first, stop in self._runs(text):
            if first + start < stop:
                return first + start, first + start + len(text[first:stop][start:end].rstrip())
            start, end = start - (stop - first), end - (stop - first)
        raise IndexError(start)

    def sentence_at(self, text: str, offset: int) -> str:
        return next(text[start:end].strip() for start, end in self.sentences if offset < end)

    def _runs(self, text: str) -> list[Bounds]:
        runs: list[Bounds] = []
        for start, end in self.sentences:
            if runs and not text[runs[-1][1] : start].strip():
                start = runs.pop()[0]
            runs.append((start, end))
        return runs


def split(number: int, text: str) -> list[Passage]:
    """A passage holds a sentence once, so that repeating it gains nothing."""
    sentences = [(text[start:end].strip(), (start, end)) for start, end in sentence_bounds(text)]
    is_whole = sum(map(len, dict(sentences))) <= LONGEST_WHOLE
    groups = _overlapping(sentences, LONGEST_WHOLE if is_whole else PASSAGE_LENGTH)
    return [Passage(number, group, is_whole) for group in groups]


def _overlapping(sentences: list[tuple[str, Bounds]], length: int) -> Iterator[tuple[Bounds, ...]]:
    held: dict[str, Bounds] = {}
    size = 0
    for sentence, bounds in sentences:
        if sentence in held:
            continue
        if len(held) > 1 and size + len(sentence) > length:
            yield tuple(held.values())
            while len(held) > 1 and size > length / 2:
                size -= len(oldest := next(iter(held)))
                del held[oldest]
        held[sentence] = bounds
        size += len(sentence)
    if held:
        yield tuple(held.values())
