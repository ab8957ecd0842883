"""The order in which a page is read."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from a3net.documents.pdf.lines import Span, pieces, rows_of

_NARROWEST = 8  # column of prose, in heights of its type
_DEEPEST = 8  # columns in columns
_TRIED = 8  # places at which a column may start


def in_order(spans: Sequence[Span], depth: int = 0) -> Iterator[list[Span]]:
    """Rows of pieces, one column after the other. A table is given as a span with no text."""
    rows = [pieces(row) for row in rows_of(span for span in spans if span.text)]
    rows = sorted([*rows, *([span] for span in spans if not span.text)], key=lambda r: r[0].base)
    everything = [span for row in rows for span in row]
    margin = min((span.right for span in everything), default=0)
    starts = Counter(round(span.left) for span in everything if span.left > margin)
    best: list[list[Span]] = []
    for edge in (start - 1.5 for start, _ in starts.most_common(_TRIED * (depth < _DEEPEST))):
        done = 0
        crosses = (any(span.left < edge < span.right for span in row) for row in rows)
        for _, group in itertools.groupby(zip(crosses, rows, strict=True), lambda pair: pair[0]):
            band = [span for _, row in group for span in row]
            if len(band) > sum(map(len, best[1:-1])) and (parts := _columns(band, edge)):
                best = [everything[:done], *parts, everything[done + len(band) :]]
            done += len(band)
    for part in best:
        yield from in_order(part, depth + 1)
    yield from () if best else rows


def _columns(spans: Sequence[Span], edge: float) -> list[list[Span]] | None:
    """What is on either side of `edge`, in order, if these are columns and not rows of cells."""
    left, right = [s for s in spans if s.right <= edge], [s for s in spans if s.left >= edge]
    # Numbers and bullets that hang beside their paragraphs are no column.
    if len(left) + len(right) < len(spans) or not all(
        any(s.right - s.left > 5 * s.size for s in side) for side in (left, right)
    ):
        return None
    drawn = sorted(spans, key=lambda span: span.order)
    runs = [list(run) for _, run in itertools.groupby(drawn, lambda span: span.left >= edge)]
    end = max(span.right for span in left)
    inner = (
        [s for s in left if s.right > end - max(2 * s.size, (s.right - s.left) / 6)],
        [s for s in right if s.left < edge + 3 * s.size],
    )
    full = [[s for s in side if s.right - s.left > _NARROWEST * s.size] for side in inner]
    if min(s.base for s in right) > max(s.base for s in left) + 5:  # one is under the other
        return None
    if (
        len(runs) <= max(2, len({span.line for span in spans}) / 3)
        and len(left) > 1
        and drawn[0].order >= 0
    ):
        is_apart = any(full) or not all(span.text for span in spans)
        return (runs if len(runs) > 2 else [left, right]) if is_apart else None
    # Drawn row by row: both sides must be prose, and about equally wide.
    widths = [max((s.right - s.left for s in side), default=0) for side in full]
    wrapped = [s for s in full[0] if s.text and s.text[-1] not in "。；！？.;"]
    is_prose = all(re.search("[，。]|[a-z][,.] ", " ".join(s.text for s in side)) for side in full)
    is_filled = len(wrapped) >= max(2, len({s.line for s in left}) / 2.5)
    return [left, right] if is_prose and is_filled and max(widths) < 2.2 * min(widths) else None
