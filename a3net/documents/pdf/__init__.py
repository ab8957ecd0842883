"""PDF files: what is drawn on pages, put together again into headings, paragraphs and tables."""

import io
import itertools
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import cast

from a3net.documents import limits
from a3net.documents.blocks import GUESSED, LONGEST_LABEL, Block, Document, Kind, Mark
from a3net.documents.outline import UNNUMBERED, by_looks, outlined, starts_anew
from a3net.documents.pdf.columns import in_order
from a3net.documents.pdf.lines import LARGER, Page, Span, joined, paragraph, paragraphs, rows_of
from a3net.documents.pdf.margins import take_margins
from a3net.documents.pdf.streams import check_streams
from a3net.documents.pdf.tables import Table, find_unruled, take_ruled

_MOST_UNDECODED = 0.3  # the share of a line that may be, before the line is skipped
_MATTERS = 0.01  # the share of a file's text whose loss is worth a warning
_CONTINUED = re.compile(r".{0,30}(?:续.{0,2}表.{0,8}|[(（](?:续|[Cc]ontinued)[)）])")
_PDFIUM = threading.Lock()  # the library cannot be used by two threads at once


def read_pdf(data: bytes, note: limits.Note) -> Document:
    with _PDFIUM:
        pages = _pages(data, note)
    _drop_undecoded(pages, note)
    sizes: Counter[float] = Counter()
    for span in (span for page in pages for span in page.spans if not span.angle):
        sizes[round(span.size, 1)] += len(span.text)
    # Tables can hold most of the text, and are often in smaller type than the body.
    body = max((size for size in sizes if sizes[size] > sizes.total() / 5), default=0)
    body = body or max(sizes, key=sizes.__getitem__, default=0)
    aside = take_margins(pages, body)
    scanned = [page.number for page in pages if page.is_image and not page.spans]
    if any(page.spans for page in pages) and scanned and (scanned != [1] or len(pages) < 5):
        note(f"has only images on {_listed(scanned)}. If they are scans, run OCR on it first.")
    blocks = outlined(_blocks(_flow(pages, body, aside), body))
    if aside:  # an empty heading keeps them out of the last section
        blocks.append(Block(Kind.HEADING, "", [Mark(0, 1, 1)], 1))
        blocks += (paragraph(lines)._replace(is_aside=True) for lines in paragraphs(aside))
    return Document(blocks)


def _pages(data: bytes, note: limits.Note) -> list[Page]:
    import pypdfium2
    from pypdfium2 import raw

    from a3net.documents.pdf.drawing import read_page

    check_streams(data)
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        raise limits.Unreadable(
            limits.LOCKED if "password" in str(error) else "is damaged or truncated. Save it again."
        ) from None
    pages, damaged, size = [], [], 0
    with closing(pdf):
        if raw.FPDF_GetSecurityHandlerRevision(pdf.raw) >= 0:  # it has an owner's password
            pdf.save(copy := io.BytesIO(), flags=raw.FPDF_REMOVE_SECURITY)
            check_streams(copy.getvalue())
        if pdf.get_formtype() == raw.FORMTYPE_ACRO_FORM:
            pdf.init_forms()
        for number in range(1, len(pdf) + 1):
            try:
                with closing(pdf[number - 1]) as page:
                    pages.append(read_page(page, number))
            except pypdfium2.PdfiumError:
                damaged.append(number)
                continue
            size += sum(len(span.text) for span in pages[-1].spans)
            limits.check_unpacked(size, len(data))
    if damaged:
        note(f"is damaged on {_listed(damaged)}.")
    return pages


def _listed(numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers[:10]))
    more = f" and {len(numbers) - 10} more" * (len(numbers) > 10)
    return f"page{'s' * (len(numbers) > 1)} {listed}{more}"


def _drop_undecoded(pages: Sequence[Page], note: limits.Note) -> None:
    lost: Counter[int] = Counter()
    total, is_page_lost = 0, False
    for page in pages:
        rows, page.spans, size = rows_of(page.spans), [], 0
        for row in rows:
            text = "".join(span.text for span in row).replace(" ", "")
            unknown = text.count("\ufffd")
            if not text.isprintable():
                unknown += sum(unicodedata.category(c) in ("Cn", "Co") for c in text)
            is_kept = unknown <= _MOST_UNDECODED * len(text)
            page.spans += (s for s in row if is_kept or (len(s.text) > 3 and _is_sound(s.text)))
            lost[page.number] += unknown if is_kept else len(text)
            size += len(text)
        total, is_page_lost = total + size, is_page_lost or lost[page.number] > max(100, size / 2)
    if is_page_lost or lost.total() > _MATTERS * total:
        cause = (
            f"has text on {_listed(list(+lost))} in a font that cannot be decoded. Run OCR on it."
        )
        if not any(page.spans for page in pages):
            raise limits.Unreadable(cause)
        note(cause)


def _is_sound(text: str) -> bool:
    return text.isprintable() and "\ufffd" not in text


def _flow(pages: Sequence[Page], body: float, aside: list[Span]) -> list[Table | Span]:
    """Tables and lines, as they are read. Footnotes and turned text are added to `aside`."""
    ruled: dict[Span, Table] = {}
    rows: list[list[Span]] = []
    for page in pages:
        ruled |= (tables := {table.place: table for table in take_ruled(page)})
        aside += (span for span in page.spans if span.angle)
        own = list(in_order([*(span for span in page.spans if not span.angle), *tables]))
        notes = list(itertools.takewhile(lambda row: 1 < row[0].size < 0.92 * body, own[::-1]))
        rest = own[: len(own) - len(notes)]
        if rest and _is_unfinished(rest[-1][-1], body) and all(len(row) < 3 for row in notes):
            aside += map(joined, notes[::-1])
            own = rest
        rows += own
    flow: list[Table | Span] = []
    by_number = {page.number: page for page in pages}
    for is_ruled, group in itertools.groupby(rows, lambda row: row[0] in ruled):
        if not is_ruled:
            flow += find_unruled(list(group), by_number)
            continue
        for table in (ruled[row[0]] for row in group):
            is_named = flow and isinstance(flow[-1], Span) and _CONTINUED.fullmatch(flow[-1].text)
            last = flow[-2] if is_named and len(flow) > 1 else flow[-1] if flow else None
            is_cut = isinstance(last, Table) and (
                last.place.page < table.place.page or last.place.base > table.place.base - 5
            )
            if not (isinstance(last, Table) and is_cut and last.take(table)):
                flow.append(table)
            elif is_named:
                flow.pop()
    return flow


def _is_unfinished(line: Span, body: float) -> bool:
    return len(line.text) > 20 and line.size < LARGER * body and line.text[-1] not in "。！？：.!?:"


def _blocks(flow: Sequence[Table | Span], body: float) -> Iterator[Block]:
    larger = [s for s in flow if isinstance(s, Span) and s.size > LARGER * body]
    levels = sorted({round(line.size) for line in larger}, reverse=True)
    # Numbered headings nest as their numbers say. Those in smaller type stand under them.
    numbered = max((round(line.size) for line in larger if starts_anew(line.text)), default=0)
    for is_text, items in itertools.groupby(flow, lambda item: isinstance(item, Span)):
        if not is_text:
            yield from (block for table in cast(Iterator[Table], items) for block in table.blocks())
        for lines in paragraphs(list(cast(Iterator[Span], items))):
            block, size = paragraph(lines), round(lines[0].size)
            is_large = lines[0].size > LARGER * body
            if not is_large or len(block.text) > LONGEST_LABEL or "。" in block.text:
                yield by_looks(block, all(line.is_bold for line in lines))
            elif starts_anew(block.text) or size == numbered:
                yield block._replace(kind=Kind.HEADING, level=GUESSED)
            else:
                level = UNNUMBERED if size < numbered else min(9, levels.index(size) + 1)
                yield block._replace(kind=Kind.HEADING, level=level)
