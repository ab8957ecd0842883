"""Pieces of text on a page, put together into lines, paragraphs and headings."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from a3net.documents.blocks import Block, Kind, Mark, join_blocks
from a3net.documents.outline import IN_CONTENTS, starts_anew
from a3net.text.typography import caret

GAP = 1.2  # in heights of the type; a wider one may part two cells or columns
LARGER = 1.15  # a heading's type, against the body's
_SHORTEST_WRAPPED = 9  # a line's width, in heights of its type


@dataclass(slots=True, eq=False)
class Span:
    text: str
    left: float
    right: float
    base: float
    size: float
    page: int
    order: int  # in which it was drawn
    is_bold: bool = False
    is_pale: bool = False
    angle: int = 0  # against the page's other text
    space: str = ""  # whether one was drawn or guessed before it
    line: int = 1  # counted from the top of the page
    has_gaps: bool = False  # as a table's row has


class Rule(NamedTuple):
    is_upright: bool
    at: float
    start: float
    end: float


@dataclass
class Page:
    number: int
    top: float
    bottom: float
    spans: list[Span]
    rules: list[Rule]
    is_image: bool  # for the most part


def is_wide(text: str) -> bool:
    """Whether it ends in a script that has no spaces."""
    return "\u2e80" <= text[-1] < "\uac00" or text[-1] >= "\uf900" or text[-1] in "“”…—"


def rows_of(spans: Iterable[Span]) -> list[list[Span]]:
    """Those that stand side by side, from the top and from the left."""
    rows: list[list[Span]] = []
    largest = None
    for span in sorted(spans, key=lambda span: span.base):
        small, large = sorted((span.size, largest.size if largest else 0))
        if largest and span.base - largest.base < min(0.55 * large, 0.8 * small):
            rows[-1].append(span)
            largest = span if span.size > largest.size else largest
        else:
            rows.append([largest := span])
    return [sorted(row, key=lambda span: span.left) for row in rows]


def pieces(row: Sequence[Span]) -> list[Span]:
    """A row, cut only at wide gaps, and between columns that were drawn one after the other."""
    groups = [[row[0]]]
    for before, span in itertools.pairwise(row):
        is_next = abs(span.order - before.order) < 2 or -1 in (span.order, before.order)
        if span.left - before.right > max(span.size, before.size) * (GAP if is_next else 0.6):
            groups.append([])
        groups[-1].append(span)
    return list(map(joined, groups))


def joined(row: Sequence[Span]) -> Span:
    """One line. It has the size of most of its text."""
    main, parts, wide = max(row, key=lambda span: len(span.text) * span.size**2), [row[0].text], 0
    for n, (before, span) in enumerate(itertools.pairwise(row)):
        gap = (span.left - before.right) / before.size
        is_latin = not is_wide(before.text) and not is_wide(span.text[0])
        least = (0.1, 0.2) if is_latin else (0.4, 0.7)  # justified Chinese has gaps too
        if span.space == "real" or gap > least[not span.space]:
            parts.append(" ")
        elif before.base - span.base > before.size / 5 and span.size <= before.size:
            parts.append(caret(before.text, span.text))
        parts.append(span.text)
        wide += gap > (1.6 if n else 3)  # the first gap may follow a bullet or a number
    right, is_bold = max(span.right for span in row), all(span.is_bold for span in row)
    return replace(
        main,
        text="".join(parts),
        left=row[0].left,
        right=right,
        order=row[0].order,
        space=row[0].space,
        is_bold=is_bold,
        has_gaps=bool(wide),
    )


def paragraph(lines: Sequence[Span]) -> Block:
    """With the space that a line's end stands for between two Latin words."""
    parts = []
    for line, after in itertools.zip_longest(lines, lines[1:]):
        ends = line.text[-1] + after.text[0] if after else "-"
        is_spaced = ends[0] != "-" and not ends.isdigit() and not any(map(is_wide, ends))
        marks = [Mark(0, line.page, line.line)]
        parts.append(Block(Kind.PARAGRAPH, line.text + " " * is_spaced, marks))
    return join_blocks(parts, "")


def paragraphs(lines: Sequence[Span]) -> Iterator[list[Span]]:
    start = 0
    for n in range(1, len(lines) + 1):
        nearby = lines[max(0, n - 12) : n + 12]
        if n == len(lines) or not _goes_on(lines[start], lines[n - 1], lines[n], nearby):
            yield list(lines[start:n])
            start = n


def room_for(line: Span) -> float:
    """How much room the line before may have left, and still have been full."""
    word = re.match(r"[!-~]*", line.text)
    return line.size * (2.5 + 0.6 * len(word[0] if word else ""))


def _goes_on(first: Span, line: Span, after: Span, nearby: Sequence[Span]) -> bool:
    """Whether a line was wrapped: it fills its column, and the next starts nothing new.
    `first` is the first line of its paragraph."""
    size, width = line.size, line.right - line.left
    if max(size, after.size) > LARGER**2 * min(size, after.size):
        return False
    if (
        line.has_gaps
        or after.has_gaps
        or (line.page == after.page and after.base - line.base > 3 * size)
    ):
        return False
    if IN_CONTENTS.search(line.text[-20:]):
        return False
    edges = [o.right for o in nearby if abs(o.left - line.left) < 6 * size and o is not line]
    is_flush = width > 20 * size and line.right > max(edges, default=0) - size
    if line.text[-1] in "。！？":  # only an indent shows where such a paragraph ends
        is_indented = size < first.left - after.left < 3 * size
        return is_flush and is_indented and not starts_anew(after.text)
    if starts_anew(after.text):  # 1.5 or 第三条 can also start a line inside a sentence
        is_open = line.text[-1].isalpha() and is_wide(line.text) and not starts_anew(line.text)
        return is_flush and is_open and any(abs(edge - line.right) < size for edge in edges)
    if line.is_bold and not after.is_bold and starts_anew(line.text):
        return False
    return width > _SHORTEST_WRAPPED * size and line.right > max(edges, default=0) - room_for(after)
