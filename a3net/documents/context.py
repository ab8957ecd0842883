"""The text that a person needs to check an answer: its paragraph, clause, list or row."""

from typing import NamedTuple

from a3net.documents.blocks import Block, Document, Kind
from a3net.text.punctuation import Bounds, sentence_bounds

LONGEST = 600  # characters, beyond which only part of a clause or list is shown
_LONGEST_LEAD_IN = 150
_GAP = "…"


class Context(NamedTuple):
    """`text` has `document.text[start:end]` at `offset`. Before that come the lead-ins."""

    text: str
    start: int
    end: int
    offset: int


def context_of(document: Document, start: int, end: int) -> Context:
    """The context of `document.text[start:end]`. An ellipsis stands for what is left out."""
    first, last = document.block_at(start), document.block_at(max(start, end - 1))
    (low, high), whole = _bounds(document, first, last), None
    if len(document.blocks) > 1 and document.blocks[first].kind != Kind.ROW:
        low, high, whole = _widened(document, first, last)
    if high - low > LONGEST and document.blocks[first].kind != Kind.ROW:
        whole, (low, high) = high, _narrowed(document, low, high, start, end)
    lead_in = _lead_in(document, low)
    rest = _GAP if whole and document.text[high:whole].strip() else ""
    return Context(lead_in + document.text[low:high] + rest, low, high, len(lead_in))


def _is_title(block: Block) -> bool:
    """A heading that ends in a colon is a lead-in."""
    return block.kind in (Kind.HEADING, Kind.CAPTION) and not block.text.endswith((":", "："))


def _is_outermost(block: Block) -> bool:
    return block.is_clause or block.kind == Kind.HEADING


def _bounds(document: Document, first: int, last: int) -> Bounds:
    return document.starts[first], document.starts[last + 1] - 1


def _widened(document: Document, first: int, last: int) -> tuple[int, int, int]:
    """The largest clause or list around some blocks that is short enough, and where it ends.
    If none is, the blocks with as much as fits of what follows them there."""
    blocks, starts = document.blocks, document.starts
    top, shown = first, (first, last)
    while True:
        stop = max(last, _last_under(document, top), _last_under(document, last))
        if starts[stop + 1] - starts[top] > LONGEST:
            break
        shown, parent = (top, stop), document.parents[top]
        if _is_outermost(blocks[top]) or parent < 0 or _is_title(blocks[parent]):
            if blocks[top].kind == Kind.ITEM:  # a list that no paragraph leads into
                top, stop = _list_around(document, top)
                if stop >= last and starts[stop + 1] - starts[top] <= LONGEST:
                    shown = top, stop
            low, high = _bounds(document, *shown)
            return low, high, high
        top = parent
    first, last = shown
    while last < stop and starts[last + 2] - starts[first] <= LONGEST:
        if not (blocks[last + 1].text.strip() or starts[last + 3] - starts[first] <= LONGEST):
            break
        last += 1
    return *_bounds(document, first, last), starts[stop + 1] - 1


def _last_under(document: Document, number: int) -> int:
    """The last block that belongs to this one, or else one that is too far off to be shown."""
    last = number
    for later in range(number + 1, len(document.blocks)):
        if document.blocks[later].text.strip():
            if document.parents[later] < number or document.blocks[later].kind == Kind.HEADING:
                break
            if document.starts[last := later] - document.starts[number] > 20 * LONGEST:
                break
    return last


def _list_around(document: Document, item: int) -> tuple[int, int]:
    """The first and last blocks of an item's list, as far as could be shown."""

    def reach(step: int) -> int:
        edge, number = item, item + step
        while 0 <= number < len(document.blocks) and abs(number - item) <= LONGEST:
            block = document.blocks[number]
            if block.text.strip() and document.parents[number] <= document.parents[item]:
                if block.kind != Kind.ITEM:
                    break
                edge = number
            number += step
        return edge

    return reach(-1), _last_under(document, reach(1))


def _narrowed(document: Document, low: int, high: int, start: int, end: int) -> Bounds:
    """Of a long paragraph, the sentences on either side."""
    first, stop = max(low, start - LONGEST), min(high, end + LONGEST)
    spare = max(0, LONGEST - (end - start)) // 2
    sentences = sentence_bounds(document.text[first:stop], document.segmentation)
    near = [
        (first + a, first + b)
        for a, b in sentences
        if first + b > start - spare and first + a < end + spare
    ]
    return min([(start, end), *near])[0], max([end, *(b for _, b in near)])


def _lead_in(document: Document, start: int) -> str:
    """The paragraphs and items over `start`, up to its clause. Its headings are cited apart."""
    number = document.block_at(start)
    text = _GAP if document.text[document.starts[number] : start].strip() else ""
    while not _is_outermost(document.blocks[number]) and (parent := document.parents[number]) >= 0:
        block = document.blocks[parent]
        if block.kind == Kind.HEADING and _is_title(block):
            break
        if not _is_title(block):
            between = document.text[document.starts[parent + 1] : start]
            text = f"{_clipped(block.text)}\n" + f"{_GAP}\n" * bool(between.strip()) + text
            start = document.starts[parent]
        number = parent
    return text


def _clipped(text: str) -> str:
    half = _LONGEST_LEAD_IN // 2
    return text if len(text) <= _LONGEST_LEAD_IN else text[:half] + _GAP + text[-half:]
