"""What every format becomes: blocks, each with its place, and the document that they make."""

import bisect
import itertools
import json
import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

from a3net.text.segmentation import Segmentation
from a3net.text.unicode_words import is_foreign

LONGEST_LABEL = 80  # characters of a heading or caption that are read with a passage
GUESSED = 10  # the least level of a heading that its format does not mark as one
_LEADS_IN = re.compile(r"[:：]\s*$|如下|下列|以下|下表")


class Kind(IntEnum):
    PARAGRAPH = 0
    HEADING = 1
    ITEM = 2
    CODE = 3
    ROW = 4
    CAPTION = 5  # a heading for the table rows that follow it


class Mark(NamedTuple):
    """From `offset` on, a block's text is on this page and line."""

    offset: int
    page: int | None
    line: int


class Cell(NamedTuple):
    """In a row's text, the header starts at `header` and the value is `start:end`."""

    header: int
    start: int
    end: int


class Block(NamedTuple):
    kind: Kind
    text: str
    marks: Sequence[Mark]
    level: int = 0  # how deep a heading, caption or list item is
    cells: Sequence[Cell] = ()
    links: int = 0  # how many, if it holds nothing else
    is_aside: bool = False  # in a menu, sidebar or footer, or not displayed
    number: int = 0  # the length of the clause's or item's number that starts the text
    tier: int = 0  # how deep that number is in the outline
    empty: Sequence[str] = ()  # the headers of a row's empty cells

    @property
    def is_clause(self) -> bool:
        """A numbered paragraph, to which the paragraphs after it belong."""
        return self.kind == Kind.PARAGRAPH and self.tier > 0


def join_blocks(blocks: Iterable[Block], separator: str) -> Block:
    """One paragraph, in which each part keeps its place."""
    texts, marks, offset = [], [], 0
    for block in blocks:
        texts.append(block.text)
        marks += [Mark(offset + at, page, line) for at, page, line in block.marks]
        offset += len(block.text) + len(separator)
    return Block(Kind.PARAGRAPH, separator.join(texts), marks)


class Document:
    """Its text is its blocks' texts, with a line break between each two.

    `title` is one that is no part of the text, such as that of front matter.
    """

    def __init__(self, blocks: Sequence[Block], title: str = "") -> None:
        self.blocks, self.title = blocks, title
        self.text = "\n".join(block.text for block in blocks)
        self.starts = [0, *itertools.accumulate(len(block.text) + 1 for block in blocks)]

    @classmethod
    def from_string(cls, text: str) -> Self:
        starts = [0, *(match.end() for match in re.finditer("\n", text))]
        marks = [Mark(start, None, line) for line, start in enumerate(starts, 1)]
        return cls([Block(Kind.PARAGRAPH, text, marks)])

    def to_json(self) -> bytes:
        content = json.dumps([self.blocks, self.title], ensure_ascii=False, separators=(",", ":"))
        return content.encode(errors="surrogatepass")

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        blocks, title = json.loads(content)
        return cls([Block(*fields) for fields in blocks], title)

    @cached_property
    def segmentation(self) -> Segmentation:
        """Whose rules find its sentences."""
        return "unicode" if is_foreign(self.text[:: len(self.text) // 2000 + 1]) else "jieba"

    def block_at(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset) - 1

    def place(self, offset: int) -> tuple[int | None, int]:
        """The page and line of a character."""
        number = self.block_at(offset)
        marks, inside = self.blocks[number].marks, offset - self.starts[number]
        _, page, line = marks[max(0, bisect.bisect_right(marks, inside, key=lambda m: m[0]) - 1)]
        return page, line

    def above(self, number: int) -> list[int]:
        """The blocks that say what a block is about, outermost first: its headings, and the
        clauses, captions, list items and paragraph that lead into it."""
        chain: list[int] = []
        while (number := self.parents[number]) >= 0:
            chain.append(number)
        return chain[::-1]

    def heading(self, offset: int) -> str:
        """The title and headings over a character, and the numbers of its clause and item."""
        own = self.block_at(offset)
        above = [self.blocks[number] for number in self.above(own)]
        names = [b.text if b.kind in _NAMING else b.text[: b.number] for b in above]
        if (block := self.blocks[own]).kind not in _NAMING:
            names.append(block.text[: block.number])
        title = self.title_over([block.text for block in above if block.kind in _NAMING])
        names = [" ".join(name.split()) for name in [title, *names]]
        return " > ".join(name for name, _ in itertools.groupby(filter(None, names)))

    def title_over(self, headings: Sequence[str]) -> str:
        """The title, unless a heading says most of it again."""
        is_repeated = any(h in self.title and len(h) > len(self.title) / 2 for h in headings)
        return "" if is_repeated else self.title

    @cached_property
    def parents(self) -> list[int]:
        """For each block, the one directly above it, or -1."""
        blocks, parents = self.blocks, [-1] * len(self.blocks)
        main: list[tuple[tuple[int, int], int]] = []  # the depth and number of possible parents
        open_ = main
        for number, block in enumerate(blocks):
            if not (block.kind == Kind.HEADING or block.text.strip()):
                continue
            if (open_ is main) == block.is_aside:  # an aside's headings end with it
                open_ = main.copy() if block.is_aside else main
            # Of two headings that open a document, the first is its title.
            is_second = number == 1 and block.kind == blocks[0].kind == Kind.HEADING
            if is_second and blocks[0].text and not blocks[0].tier:
                open_[:] = [((0, -1), 0)]
            depth = _depth(block)
            # Numbers nest as the outline says, unless the file gives a heading's level.
            tier = 0 if depth < (0, GUESSED) else block.tier
            if tier:
                inner = (at for at, (_, n) in enumerate(open_) if blocks[n].tier >= tier)
                del open_[next(inner, len(open_)) :]
            while open_ and open_[-1][0] >= depth:
                above = blocks[open_[-1][1]]
                if tier and above.tier and (above.kind != Kind.ITEM or block.kind == Kind.ITEM):
                    break
                open_.pop()
            if not block.text.strip():
                continue
            parents[number] = parent = open_[-1][1] if open_ else -1
            # A table's name is often followed by a line for its date or unit.
            if block.kind in (Kind.ROW, Kind.CAPTION) and 0 < parent == number - 1:
                pair = blocks[parent - 1 : number]
                if all(_depth(b) == (2, 0) and not b.is_aside and _can_lead(b) for b in pair):
                    parents[parent] = parent - 1
            if _can_lead(block):
                open_.append((depth, number))
        return parents


def _depth(block: Block) -> tuple[int, int]:
    if block.is_clause:
        return 1, 0
    if block.kind == Kind.PARAGRAPH and block.level:  # it continues a list item
        return _DEPTHS[Kind.ITEM], block.level + 1
    return _DEPTHS[block.kind], block.level


_NAMING = Kind.HEADING, Kind.CAPTION
_DEPTHS = {Kind.HEADING: 0} | {
    kind: depth
    for depth, kind in enumerate([Kind.PARAGRAPH, Kind.ITEM, Kind.CAPTION, Kind.ROW, Kind.CODE], 2)
}


def _can_lead(block: Block) -> bool:
    if block.kind == Kind.PARAGRAPH and not block.is_clause:
        is_label = len(block.text) <= LONGEST_LABEL // 2 and block.text[-1:] not in "。！？.!?"
        return is_label or bool(_LEADS_IN.search(block.text[-LONGEST_LABEL // 2 :]))
    return block.kind not in (Kind.ROW, Kind.CODE)
