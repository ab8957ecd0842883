"""PDF files: lines of characters, put together again into paragraphs and headings."""

import itertools
import math
import re
import statistics
import threading
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from a3net.documents import limits
from a3net.documents.blocks import LONGEST_LABEL, Block, Document, Kind, Mark, join_blocks
from a3net.documents.outline import by_looks, outlined, starts_anew

_UNKNOWN = "\ufffd"
_UNDECODED = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
_SYMBOL_BULLET = re.compile("^[\uf020-\uf0ff](?![\ue000-\uf8ff])")
_MOST_UNDECODED = 0.3  # the share of a line that may be, before the line is skipped
_PAGE_NUMBER = re.compile(r"[-—–\s第]*(?:Page )?(?:\d+|[IVXivx]+)[-—–\s页/，,共of\d]*")
_STREAM = re.compile(rb"stream\r?\n")
_LARGER = 1.15  # a heading's type, against the body's
_SHORTEST_WRAPPED = 12  # a line's width, in heights of its type
_PDFIUM = threading.Lock()  # the library cannot be used by two threads at once


class _Line(NamedTuple):
    text: str
    page: int
    number: int
    left: float
    right: float
    bottom: float
    size: float
    has_columns: bool  # as a table's row has


def read_pdf(data: bytes, note: Callable[[str], None]) -> Document:
    """`note` is told what was skipped, as the rest of a sentence that starts with the name."""
    import pypdfium2

    _check_streams(data)
    pages, undecoded, scanned, size = [], [], [], 0
    with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as pdf:
        for number, page in enumerate(pdf, 1):
            with closing(page):
                lines = list(_lines(page, number))
                images = page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
                if all(_PAGE_NUMBER.fullmatch(line.text) for line in lines) and any(images):
                    scanned.append(number)
            pages.append([line for line in lines if _is_decoded(line.text)])
            if len(pages[-1]) < len(lines):
                undecoded.append(number)
            limits.check_unpacked(size := size + sum(len(line.text) for line in lines), len(data))
    if undecoded:
        cause = f"has text on {_pages(undecoded)} in a font that cannot be decoded. Run OCR on it."
        if not any(pages):
            raise limits.Unreadable(cause)
        note(cause)
    if scanned and any(pages):
        note(f"has only images on {_pages(scanned)}. If they are scans, run OCR on it first.")
    body, running = _without_running_lines(pages)
    blocks = outlined(_blocks(body))
    if running:  # an empty heading keeps them out of the last section
        blocks += [Block(Kind.HEADING, "", [Mark(0, 1, 1)], 1), *map(_block, running)]
    return Document(blocks)


def _pages(numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers[:10]))
    more = f" and {len(numbers) - 10} more" * (len(numbers) > 10)
    return f"page{'s' * (len(numbers) > 1)} {listed}{more}"


def _check_streams(data: bytes) -> None:
    """PDFium unpacks a stream whole, whatever its size. It leaves images packed."""
    view, unpacked = memoryview(data), 0
    for match in _STREAM.finditer(data):
        described = data[max(0, match.start() - 1000) : match.start()].rpartition(b" obj")[2]
        if described.endswith(b"end") or re.search(rb"/Subtype\s*/Image", described):
            continue
        with suppress(zlib.error):
            parts: Iterator[Any] = (view[n : n + 4096] for n in range(match.end(), len(data), 4096))
            for _ in range(max(1, described.count(b"/FlateDecode"))):
                parts = _inflated(parts)
            for part in parts:
                limits.check_unpacked(unpacked := unpacked + len(part), len(data))


def _inflated(parts: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for part in itertools.takewhile(lambda _: not inflater.eof, parts):
        while part and not inflater.eof:
            yield inflater.decompress(part, 1 << 16)
            part = inflater.unconsumed_tail


def _lines(page: Any, page_number: int) -> Iterator[_Line]:
    from pypdfium2 import raw

    text = page.get_textpage()
    characters = [
        _UNKNOWN
        if raw.FPDFText_HasUnicodeMapError(text.raw, n) == 1
        else chr(min(raw.FPDFText_GetUnicode(text.raw, n), 0x10FFFF))
        for n in range(text.count_chars())
    ]
    # PDFium writes a hyphen at a line's end as U+0002, and no line break after it.
    found = re.finditer(r"[^\s\x02][^\r\n\x02]*\x02?", "".join(characters))
    for number, match in enumerate(found, 1):
        line = match[0].rstrip().replace("\x02", "-")
        shown = [match.start() + n for n, character in enumerate(line) if not character.isspace()]
        places = [shown[(len(shown) - 1) * n // 4] for n in range(5)]
        boxes = [text.get_charbox(place, loose=True) for place in (shown[0], shown[-1])]
        size = statistics.median_high(_type_size(text, place) for place in places) or 1.0
        gaps = (
            text.get_charbox(after, loose=True)[0] - text.get_charbox(before, loose=True)[2]
            for before, after in itertools.pairwise(shown)
            if after > before + 1
        )
        # The first gap may follow a bullet or an article's number.
        widths = [gap / size for gap in gaps]
        has_columns = max(widths[:1], default=0) > 3 or max(widths[1:], default=0) > 1.6
        line = line.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        line = _UNDECODED.sub(_UNKNOWN, _SYMBOL_BULLET.sub("•", line))
        (left, bottom, _, _), right = boxes[0], boxes[1][2]
        yield _Line(line, page_number, number, left, right, bottom, size, has_columns)


def _type_size(text: Any, place: int) -> float:
    """In points. The height of a character's box would differ from font to font."""
    from pypdfium2 import raw

    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text.raw, place, matrix)
    return abs(raw.FPDFText_GetFontSize(text.raw, place)) * math.hypot(matrix.c, matrix.d)


def _is_decoded(text: str) -> bool:
    unassigned = sum(unicodedata.category(character) in ("Cn", "Co") for character in text)
    return text.count(_UNKNOWN) + unassigned <= _MOST_UNDECODED * len("".join(text.split()))


def _without_running_lines(pages: Sequence[list[_Line]]) -> tuple[list[_Line], list[_Line]]:
    """The lines without page numbers, headers and footers, and one copy of each of the last two."""

    def edges(lines: list[_Line]) -> set[_Line]:
        ordered = sorted(lines, key=lambda line: line.bottom)
        return {*ordered[:2], *ordered[-2:]}

    def key(line: _Line) -> tuple[str, int]:
        return re.sub(r"第\s*\d+\s*页|\d+\s*/\s*\d+$", "", line.text), round(line.bottom / 4)

    seen = Counter(key(line) for lines in pages for line in edges(lines))
    body: list[_Line] = []
    running: dict[str, _Line] = {}
    for lines in pages:
        outer = edges(lines)
        for line in lines:
            # A line of the body has a neighbour; a header or footer stands apart in the margin.
            is_apart = line in outer and _stands_apart(line, lines)
            if is_apart and _PAGE_NUMBER.fullmatch(line.text):
                continue
            if is_apart and seen[key(line)] > max(1, len(pages) / 3) and line.text[-1] != "。":
                running.setdefault(key(line)[0], line)
            else:
                body.append(line)
    return body, list(running.values())


def _stands_apart(line: _Line, lines: Sequence[_Line]) -> bool:
    rises = [other.bottom - line.bottom for other in lines]
    rises = [rise for rise in rises if abs(rise) > line.size / 2]
    is_outermost = bool(rises) and (min(rises) > 0 or max(rises) < 0)
    return is_outermost and min(map(abs, rises)) > 1.8 * line.size


def _blocks(lines: Sequence[_Line]) -> Iterator[Block]:
    weights: Counter[float] = Counter()
    for line in lines:
        weights[round(line.size, 1)] += len(line.text)
    body = max(weights, key=weights.__getitem__, default=0)
    larger = sorted({round(size) for size in weights if size > _LARGER * body}, reverse=True)
    groups: list[list[_Line]] = []
    for number, line in enumerate(lines):
        if number and _goes_on(lines[number - 1], line, lines[max(0, number - 6) : number + 6]):
            groups[-1].append(line)
        else:
            groups.append([line])
    for group in groups:
        parts = [_block(line, after) for line, after in itertools.zip_longest(group, group[1:])]
        block, size = join_blocks(parts, ""), round(group[0].size, 1)
        if size > _LARGER * body and len(block.text) <= LONGEST_LABEL and "。" not in block.text:
            yield block._replace(kind=Kind.HEADING, level=min(9, larger.index(round(size)) + 1))
        else:
            yield by_looks(block)


def _block(line: _Line, after: _Line | None = None) -> Block:
    """With the space that the line's end stands for between two Latin words."""
    ends = line.text[-1] + after.text[0] if after else ""
    space = ends.isascii() and ends[:1] not in ("", "-") and not ends.isdigit()
    return Block(Kind.PARAGRAPH, line.text + " " * space, [Mark(0, line.page, line.number)])


def _goes_on(line: _Line, after: _Line, nearby: Sequence[_Line]) -> bool:
    """Whether a line was wrapped: it fills its column, and the next starts nothing new."""
    size = line.size
    if max(size, after.size) > _LARGER**2 * min(size, after.size) or line.text[-1] in "。！？":
        return False
    if starts_anew(after.text):
        return False
    if line.has_columns or after.has_columns:
        return False
    if line.page == after.page and line.bottom - after.bottom > 3 * size:
        return False
    column = [o.right for o in nearby if o.page == line.page and abs(o.left - line.left) < 6 * size]
    word = re.match(r"[!-~]*", after.text)
    room = size * (2.5 + 0.6 * len(word[0] if word else ""))
    return line.right - line.left > _SHORTEST_WRAPPED * size and line.right > max(column) - room
