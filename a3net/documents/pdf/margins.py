"""What is on a page but no part of its text: watermarks, headers, footers and page numbers."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from a3net.documents.outline import starts_anew
from a3net.documents.pdf.lines import LARGER, Page, Span, joined, pieces, rows_of

PAGE_NUMBER = re.compile(r"[-—–·\s第]*(?:Page )?(?:\d{1,4}|[IVXivx]+)[-—–·\s页/，,共of\d]*")
_SENTENCE = re.compile(r"[。，；]|\w[.,] \w")
_MOST_ROWS = 6  # of a header or footer
_NEAR = 3  # points


class _Repeats:
    """Which texts stand at the same height on several pages, or differ only as page numbers do."""

    def __init__(self, spans: Iterable[Span], pages: int) -> None:
        self._pages = pages
        self._seen: dict[Hashable, set[int]] = defaultdict(set)
        for span in spans:
            for key in self._keys(span):
                for step in -1, 0, 1:
                    self._seen[key, round(span.base / _NEAR) + step].add(span.page)

    def key(self, span: Span) -> Hashable | None:
        """What a repeated text shares with its copies. A chapter's header is on adjacent pages."""
        for key in self._keys(span):
            pages = self._seen[key, round(span.base / _NEAR)]
            is_next = not pages.isdisjoint(span.page + step for step in (-2, -1, 1, 2))
            if is_next or len(pages) > max(1, self._pages / 3):
                return key
        return None

    def _keys(self, span: Span) -> Iterator[Hashable]:
        yield span.text
        if len(span.text) < 200 and not starts_anew(span.text):
            for n in re.finditer(r"\d{1,4}", span.text):
                yield span.text[: n.start()].strip(), int(n[0]) - span.page, span.text[n.end() :]


def take_margins(pages: Sequence[Page], body: float) -> list[Span]:
    """Removes them from the pages, and gives one copy of each. `body` is the usual size of type."""
    kept: dict[Hashable, Span] = {}
    repeats = _Repeats((s for p in pages for s in p.spans if _stands_out(s, body)), len(pages))
    for page in pages:
        marks = {span: None for span in page.spans if _is_watermark(span, page, body, repeats)}
        page.spans = [span for span in page.spans if span not in marks]
        for span in marks:
            kept.setdefault(span.text, span)

    rows = [rows_of(span for span in page.spans if not span.angle) for page in pages]
    for own in rows:
        for number, row in enumerate(own, 1):
            for span in row:
                span.line = number
    outer = (row for own in rows for row in (*own[: _MOST_ROWS + 1], *own[-_MOST_ROWS - 1 :]))
    repeats = _Repeats(map(joined, outer), len(pages))
    for page, own in zip(pages, rows, strict=True):
        taken = set()
        for edge, inwards in (page.top, own), (page.bottom, own[::-1]):
            for row in _running(inwards[: _MOST_ROWS + 1], edge, page, body, repeats):
                key = repeats.key(line := joined(row)) or line.text
                if line.size > LARGER * body and kept.setdefault(key, line) is line:
                    continue  # a title, which is a heading where it first stands
                taken.update(row)
                if not PAGE_NUMBER.fullmatch(line.text):
                    kept.setdefault(key, line)
        page.spans = [span for span in page.spans if span not in taken]
    return list(kept.values())


def _stands_out(span: Span, body: float) -> bool:
    return span.is_pale or span.size > 2 * body


def _is_watermark(span: Span, page: Page, body: float, repeats: _Repeats) -> bool:
    if span.angle % 90 or (span.is_pale and span.size > 2 * body):
        return True
    is_central = 0.3 < (span.base - page.top) / (page.bottom - page.top) < 0.8
    is_faint = span.is_pale and span.size > body
    return (is_faint or is_central) and _stands_out(span, body) and repeats.key(span) == span.text


def _running(
    rows: Sequence[list[Span]], edge: float, page: Page, body: float, repeats: _Repeats
) -> Sequence[list[Span]]:
    """Those of `rows`, which run inwards from an edge of the page, that are in its margin."""
    lines = list(map(joined, rows))
    keys, count = list(map(repeats.key, lines)), 0
    for n, (line, key) in enumerate(zip(lines[:_MOST_ROWS], keys, strict=False)):
        depth = abs(line.base - edge) / (page.bottom - page.top)
        gap = abs(lines[n + 1].base - line.base) if n + 1 < len(lines) else float("inf")
        is_apart, is_small = gap > 1.8 * line.size, line.size < 0.92 * body
        is_number = PAGE_NUMBER.fullmatch(line.text) and not line.has_gaps and (is_apart or key)
        is_alone = n == 0 and len(lines) > 1 and is_apart and is_small and depth < 0.07
        if not (is_number or is_alone or (key and depth < 0.25)):
            break
        # The body can repeat too: a table's header, a sentence, a line that counts, a whole page.
        is_over_body = edge == page.top and depth > 0.06 and gap < 3 * line.size and not keys[n + 1]
        if (
            is_over_body
            and key == line.text
            and len(pieces(rows[n])) > 1 < len(pieces(rows[n + 1]))
        ):
            break
        is_doubtful = key != line.text or _SENTENCE.search(line.text) or all(keys)
        is_outside = is_apart or is_small
        is_outside &= depth < 0.12 and line.size < LARGER * body and not (n and all(keys))
        if is_number or is_outside or not is_doubtful:
            count = n + 1
    return rows[:count]
