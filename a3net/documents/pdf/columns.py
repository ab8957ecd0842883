"""The order in which a page is read."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from a3net.documents.pdf.lines import Span, pieces, rows_of

_NARROWEST = 8  # column of prose, in heights of its type
_TRIED = 8  # places at which a column may start


def in_order(spans: Sequence[Span], depth: int = 0) -> Iterator[list[Span]]:
    """Rows of pieces, one column after the other. A table is given as a span with no text."""
    rows = [pieces(row) for row in rows_of(span for span in spans if span.text)]
    rows = sorted([*rows, *([span] for span in spans if not span.text)], key=lambda r: r[0].base)
    everything = [span for row in rows for span in row]
    margin = min((span.right for span in everything), default=0)
    starts = Counter(round(span.left) for span in everything if span.left > margin)
    for start, _ in starts.most_common(_TRIED) if depth < 6 else ():
        edge = start - 1.5
        bands = [
            list(band)
            for _, band in itertools.groupby(
                rows, lambda row, x=edge: any(s.left < x < s.right for s in row)
            )
        ]
        sides = [_columns([span for row in band for span in row], edge) for band in bands]
        if any(sides):
            rest: list[Span] = []
            for band, columns in zip(bands, sides, strict=True):
                if columns:
                    for part in (rest, *columns):
                        yield from in_order(part, depth + 1)
                rest = [] if columns else rest + [span for row in band for span in row]
            yield from in_order(rest, depth + 1)
            return
    yield from rows


def _columns(spans: Sequence[Span], edge: float) -> tuple[list[Span], list[Span]] | None:
    """What is left and right of `edge`, if these are columns and not the cells of rows."""
    left, right = [s for s in spans if s.right <= edge], [s for s in spans if s.left >= edge]
    if len(left) + len(right) < len(spans) or not left or not right:
        return None
    drawn = [span.left >= edge for span in sorted(spans, key=lambda span: span.order)]
    changes = sum(a != b for a, b in itertools.pairwise(drawn))
    end = max(span.right for span in left)
    inner = (
        [s for s in left if s.right > end - max(2 * s.size, (s.right - s.left) / 6)],
        [s for s in right if s.left < edge + 3 * s.size],
    )
    full = [[s for s in side if s.right - s.left > _NARROWEST * s.size] for side in inner]
    if min(s.base for s in right) > max(s.base for s in left) + 5:  # one is under the other
        return None
    if changes <= max(1, len(spans) / 10) and len(left) > 1 and all(s.order >= 0 for s in spans):
        return (left, right) if any(full) or not all(span.text for span in spans) else None
    # Drawn row by row: both sides must be prose, and about equally wide.
    widths = [max((s.right - s.left for s in side), default=0) for side in full]
    wrapped = [s for s in full[0] if s.text and s.text[-1] not in "。；！？.;"]
    is_prose = all(re.search("[，。]|[a-z][,.] ", " ".join(s.text for s in side)) for side in full)
    is_filled = len(wrapped) >= max(2, len({s.line for s in left}) / 2.5)
    return (left, right) if is_prose and is_filled and max(widths) < 2.2 * min(widths) else None
