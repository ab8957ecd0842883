"""Documents split into the passages that are ranked and read."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

from a3net.documents.blocks import LONGEST_LABEL, Block, Document, Kind
from a3net.text.punctuation import Bounds, sentence_bounds

LONGEST_WHOLE = 1000  # characters; a longer text, or one with headings or tables, is split
PASSAGE_LENGTH = {"jieba": 160, "unicode": 500}  # of its parts, which overlap by about half
_BY_ITSELF = Kind.HEADING, Kind.CAPTION, Kind.ROW
_STOPS = "。！？；：，、!?;:,."


def split(document: Document) -> tuple[list[Bounds], bool]:
    """Where the passages are, and whether one is the whole document. Between them and their
    headings they hold every character but white space. None runs on into the next clause."""
    passages: list[Bounds] = []
    has_children = set(document.parents)
    clauses = list(itertools.accumulate(block.is_clause for block in document.blocks))
    groups = itertools.groupby(
        enumerate(document.blocks),
        lambda b: (b[1].kind in _BY_ITSELF, b[1].is_aside, clauses[b[0]]),
    )
    for (is_apart, *_), group in groups:
        members = list(group)
        if is_apart:
            passages += [
                (document.starts[n], document.starts[n + 1] - 1)
                for n, block in members
                if block.text and (n not in has_children or len(block.text) > LONGEST_LABEL)
            ]
            continue
        bounds = document.starts[members[0][0]], document.starts[members[-1][0] + 1] - 1
        sentences = _sentences(document, *bounds)
        is_all = len(members) == len(document.blocks)
        if is_all and 0 < sum(end - start for start, end in sentences) <= LONGEST_WHOLE:
            return [(sentences[0][0], sentences[-1][1])], True
        passages += _overlapping(sentences, PASSAGE_LENGTH[document.segmentation])
    return passages, False


def _sentences(document: Document, start: int, end: int) -> list[Bounds]:
    """A sentence that is said several times in a row is there once."""
    text, starts = document.text, document.starts
    sentences = []
    for block in range(document.block_at(start), document.block_at(end) + 1):
        first = max(start, starts[block])
        inside = sentence_bounds(
            text[first : min(end, starts[block + 1] - 1)], document.segmentation
        )
        sentences += [(first + a, first + b) for a, b in inside]
    runs = itertools.groupby(sentences, lambda bounds: text[bounds[0] : bounds[1]].strip())
    return [next(copies) for _, copies in runs]


def _overlapping(sentences: Sequence[Bounds], length: int) -> Iterator[Bounds]:
    first = size = 0
    for number, (start, end) in enumerate(sentences):
        if number - first > 1 and size + end - start > length:
            yield sentences[first][0], sentences[number - 1][1]
            while number - first > 1 and size > length / 2:
                size -= sentences[first][1] - sentences[first][0]
                first += 1
        size += end - start
    if sentences:
        yield sentences[first][0], sentences[-1][1]


@dataclass(frozen=True)
class DocumentPassage:
    """`document.text[start:end]`, with what says what it is about. Offsets are the document's,
    unless they are said to be in `string`."""

    document: Document
    start: int
    end: int
    name: str = ""  # of the file, without its folder and extension
    owner: int = 0  # the document's number

    @cached_property
    def block(self) -> Block:
        """The one in which the passage starts."""
        return self.document.blocks[self.document.block_at(self.start)]

    @cached_property
    def labels(self) -> list[str]:
        """The file's name, the title, the headings, and what leads into a list or table."""
        above = [self.document.text[start:end] for start, end in self._above]
        return [label for label in (self.name, self.document.title, *above) if label]

    @property
    def cells(self) -> list[tuple[str, str]]:
        """Each header and value, if this is a table's row."""
        text = self.block.text
        return [(text[header:start][:-1], text[start:end]) for header, start, end in self._cells]

    @property
    def all_cells(self) -> list[tuple[str, str]]:
        """`cells`, and then the empty ones."""
        return [*self.cells, *((header, "") for header in self.block.empty)]

    @property
    def cell_bounds(self) -> list[Bounds]:
        return [(self.start + start, self.start + end) for _, start, end in self._cells]

    @property
    def string(self) -> str:
        """What the model reads."""
        return self._layout[0]

    @property
    def ranked_string(self) -> str:
        """What the index holds. A sentence is there once, so that repeating it gains nothing."""
        sentences = (self.document.text[start:end].strip() for start, end in self._sentences)
        return "\n".join(dict.fromkeys([*self.labels, *sentences, *self.block.empty]))

    @cached_property
    def repeats_itself(self) -> bool:
        """Whether a sentence or heading is there twice."""
        texts = [self.document.text[a:b].strip() for a, b in (*self._above, *self._sentences)]
        return len(set(texts)) < len(texts)

    def locate(self, start: int, end: int) -> Bounds | None:
        """Where a span of `string` stands, cut down to the block or cell that has most of it."""
        best, stretches = (0, 0), self._layout[1]
        low, high = (bisect.bisect(stretches, at, key=itemgetter(0)) for at in (start, end))
        for offset, first, stop in stretches[max(0, low - 1) : high]:
            shift = first - offset
            if start >= offset and end + shift <= stop:  # as nearly all spans are
                best = start + shift, end + shift
                break
            inside = max(first, start + shift), min(stop, end + shift)
            best = max(best, inside, key=lambda bounds: bounds[1] - bounds[0])
        text = self.document.text[best[0] : best[1]]
        if not text.strip():
            return None
        return best[1] - len(text.lstrip()), best[0] + len(text.rstrip())

    def sentence(self, start: int, end: int) -> Bounds:
        """The sentences that a span touches, or its table row."""
        if self._cells and start >= self.start:
            return self.start, self.end
        touched = [b for b in (*self._above, *self._sentences) if b[0] < end and start < b[1]]
        first, stop = min([(start, end), *touched])[0], max([end, *(b[1] for b in touched)])
        return first, first + len(self.document.text[first:stop].rstrip())

    @property
    def _cells(self) -> Sequence[tuple[int, int, int]]:
        return self.block.cells

    @cached_property
    def _sentences(self) -> list[Bounds]:
        return _sentences(self.document, self.start, self.end)

    @cached_property
    def _above(self) -> list[Bounds]:
        document, bounds = self.document, []
        for number in document.above(document.block_at(self.start)):
            block, start = document.blocks[number], document.starts[number]
            first, end = 0, len(block.text)
            if end > LONGEST_LABEL and block.kind == Kind.PARAGRAPH:
                first, end = sentence_bounds(block.text, document.segmentation)[-1]
            bounds.append((start + first, start + min(end, first + LONGEST_LABEL)))
        return bounds

    @cached_property
    def _layout(self) -> tuple[str, list[tuple[int, int, int]]]:
        """`string`, and for each stretch of it that can hold an answer: its offset there, and its
        start and end in the document."""
        document = self.document
        stop = "。" if document.segmentation == "jieba" else ". "
        is_named = self._above or document.title or self.name.isascii()
        above = [document.text[start:end] for start, end in self._above]
        title = document.title_over(above) if is_named else self.name
        string, stretches = title and title[:LONGEST_LABEL] + stop, []
        runs = self._runs()
        for number, (start, end) in enumerate([*self._above, *runs], 1 - len(self._above)):
            if number > 0 and self._cells:
                stretches += [(len(string) + a - start, a, b) for a, b in self.cell_bounds]
            else:
                stretches.append((len(string), start, end))
            text = document.text[start:end]
            # The model sees no white space, so the end of a block needs a mark.
            string += text
            if number < len(runs):
                string += stop[1:] if text.rstrip()[-1:] in _STOPS else stop
        return string, stretches

    def _runs(self) -> list[Bounds]:
        """The passage's unbroken stretches. Each lies in one block."""
        if self._cells:
            return [(self.start, self.end)]
        document = self.document
        runs: list[Bounds] = []
        for start, end in self._sentences:
            block = document.block_at(start)
            is_next = runs and not document.text[runs[-1][1] : start].strip()
            if is_next and runs[-1][0] >= document.starts[block]:
                start = runs.pop()[0]
            runs.append((start, end))
        return runs
