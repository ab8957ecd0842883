"""Tables, found by their rules or by text that lines up."""

import bisect
import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from a3net.documents import limits
from a3net.documents.blocks import Block
from a3net.documents.outline import starts_anew
from a3net.documents.pdf.lines import Page, Rule, Span, joined, paragraph, room_for, rows_of
from a3net.documents.tables import TableCell, is_figure, table_blocks

_SNAP = 3  # points within which rules meet
_MOST_CROSSINGS = 4_000_000  # a page with more is a drawing


@dataclass(eq=False)
class Box:
    """A cell. A merged one is one object, at each of its places in a grid."""

    width: float
    lines: list[Span]

    def wraps_into(self, line: Span) -> bool:
        last = self.lines[-1]
        is_full = last.right - last.left > 0.95 * self.width - room_for(line)
        return is_full and last.text[-1] not in "。；" and not starts_anew(line.text)


@dataclass(eq=False)
class Table:
    grid: list[list[Box]]
    edges: list[float]  # of its columns
    place: Span  # where it stands among the page's text

    def blocks(self) -> Iterator[Block]:
        limits.check_cells(len(self.grid) * len(self.grid[0]))
        cells = {box: _cell(box) for box in {box for row in self.grid for box in row}}
        return table_blocks([[cells[box] for box in row] for row in self.grid])

    def take(self, rest: "Table") -> bool:
        """Add the rows of a table at the top of the next page or column, if it goes on this one."""
        edges = [edge - rest.edges[0] + self.edges[0] for edge in rest.edges]
        rows = rest.grid
        if all(min(abs(edge - own) for own in self.edges) < _SNAP for edge in edges):
            middles = [(a + b) / 2 for a, b in itertools.pairwise(self.edges)]
            columns = [bisect.bisect(edges[1:-1], middle) for middle in middles]
            rows = [[row[n] for n in columns] for row in rows]
        elif len(edges) != len(self.edges) or _texts(rows[0]) != _texts(self.grid[0]):
            return False
        headers = list(map(_texts, self.grid[:3]))
        rows = list(itertools.dropwhile(lambda row: _texts(row) in headers, rows))
        if rows and _is_rest_of(self.grid[-1], rows[0]):
            for above, box in dict(zip(self.grid[-1], rows[0], strict=True)).items():
                above.lines += box.lines
            same = dict(zip(rows[0], self.grid[-1], strict=True))
            rows = [[same.get(box, box) for box in row] for row in rows[1:]]
        self.grid += rows
        self.place = rest.place
        return True


def _texts(row: Sequence[Box]) -> list[str]:
    return ["".join(line.text for line in box.lines) for box in row]


def _cell(box: Box) -> TableCell:
    groups: list[Box] = []
    for line in box.lines:
        last = groups[-1].lines[-1].text if groups else ""
        are_figures = last[-1:].isdigit() and line.text[0].isdigit() and len(last) < 6
        if not groups or are_figures or not (groups[-1].wraps_into(line) or len(last) == 1):
            groups.append(Box(box.width, []))
        groups[-1].lines.append(line)
    return TableCell([paragraph(group.lines) for group in groups])


def _is_rest_of(above: Sequence[Box], row: Sequence[Box]) -> bool:
    """Whether a row only holds what the cells above it had no room for."""
    pairs = [
        (upper, box) for upper, box in zip(above, row, strict=True) if upper.lines or box.lines
    ]
    going_on = [
        len(last := upper.lines[-1].text if upper.lines else "") > 3
        and (upper.wraps_into(box.lines[0]) or (last[-1] in "。；" and not row[0].lines))
        and not (last + box.lines[0].text).isdigit()
        for upper, box in pairs
        if box.lines
    ]
    return all(going_on) and len(going_on) < len(pairs)


def take_ruled(page: Page) -> list[Table]:
    """The page's tables that have rules between their columns. Their text is taken off the page."""
    across, down = (_merged([r for r in page.rules if r.is_upright == u]) for u in (False, True))
    page.rules = across
    if not 0 < len(across) * len(down) <= _MOST_CROSSINGS:
        return []
    (y, left, right), (x, top, bottom) = (np.array(rules)[:, 1:].T for rules in (across, down))
    meets = (left[:, None] - _SNAP <= x) & (x <= right[:, None] + _SNAP)
    meets &= (top - _SNAP <= y[:, None]) & (y[:, None] <= bottom + _SNAP)
    tables, free = [], meets.sum(1) > 0
    while free.any():
        rows, count = np.arange(len(free)) == free.argmax(), 0
        while count < (count := rows.sum()):
            columns = meets[rows].any(0)
            rows = meets[:, columns].any(1)
        free &= ~rows
        own = list(itertools.compress(across, rows)), list(itertools.compress(down, columns))
        if table := _ruled(page, *own):
            tables.append(table)
    return tables


def _merged(rules: Sequence[Rule]) -> list[Rule]:
    """Rules are often drawn a cell at a time, or double."""
    stops, merged = _stops([rule.at for rule in rules]), list[Rule]()
    for rule in sorted(r._replace(at=stops[bisect.bisect(stops, r.at) - 1]) for r in rules):
        if merged and merged[-1].at == rule.at and rule.start <= merged[-1].end + _SNAP:
            merged[-1] = merged[-1]._replace(end=max(rule.end, merged[-1].end))
        else:
            merged.append(rule)
    return merged


def _stops(values: Sequence[float]) -> list[float]:
    stops: list[float] = []
    for value in sorted(values):
        if not stops or value > stops[-1] + _SNAP:
            stops.append(value)
    return stops


def _ruled(page: Page, across: Sequence[Rule], down: Sequence[Rule]) -> Table | None:
    def walls(rules: Sequence[Rule], at: list[float], along: list[float]) -> set[tuple[int, int]]:
        middles = [(a + b) / 2 for a, b in itertools.pairwise(along)]
        return {
            (bisect.bisect(at, rule.at) - 1, n)
            for rule in rules
            for n in range(bisect.bisect(middles, rule.start), bisect.bisect(middles, rule.end))
        }

    xs, ys = (
        _stops([*(r.at for r in own), min(r.start for r in other), max(r.end for r in other)])
        for own, other in ((down, across), (across, down))
    )
    if len(xs) < 3 or len(ys) < 2:
        return None
    sides, tops = walls(down, xs, ys), walls(across, ys, xs)
    grid: list[list[Box]] = []
    for r in range(len(ys) - 1):
        row: list[Box] = []
        grid.append(row)
        for c in range(len(xs) - 1):
            is_below = r and (r, c) not in tops
            box = row[-1] if c and (c, r) not in sides else grid[r - 1][c] if is_below else None
            row.append(box or Box(0, []))
            row[-1].width += (xs[c + 1] - xs[c]) * (not r or row[-1] is not grid[r - 1][c])
    inside: dict[Box, list[Span]] = defaultdict(list)
    outside: list[Span] = []
    for span in page.spans:
        c = bisect.bisect(xs, span.left + min(span.size, span.right - span.left) / 2) - 1
        r = bisect.bisect(ys, span.base - span.size / 3) - 1
        (inside[grid[r][c]] if 0 <= r < len(grid) and 0 <= c < len(row) else outside).append(span)
    for box, spans in inside.items():
        box.lines = [*map(joined, rows_of(s for s in spans if not s.angle))]
        box.lines += [span for span in spans if span.angle]
    is_frame = any(row[0] is row[-1] and len(row[0].lines) > 12 for row in grid)
    if len(inside) < 2 or is_frame or (len(grid) < 4 and any(map(_lacks_rules, grid))):
        return None
    page.spans = outside
    first = min((span for spans in inside.values() for span in spans), key=lambda s: s.order)
    return Table(grid, xs, Span("", xs[0], xs[-1], ys[0] + 5, 1, page.number, first.order))


def _lacks_rules(row: Sequence[Box]) -> bool:
    """Whether it holds several rows, in a table that is ruled only under its header."""
    lines = [{line.line for line in box.lines} for box in dict.fromkeys(row)]
    is_wrapped = all(
        Box(row[0].width, [a]).wraps_into(b) for a, b in itertools.pairwise(row[0].lines)
    )
    return len(lines[0]) > 2 and lines[0] in lines[1:] and not is_wrapped


def find_unruled(rows: Sequence[list[Span]], pages: dict[int, Page]) -> Iterator[Table | Span]:
    """Tables where the pieces of rows line up in columns, and the other rows as lines."""
    start = 0
    while start < len(rows):
        end, columns = _aligned(rows, start)
        grid = _grid(rows[start:end], columns, pages) if len(columns) > 1 else []
        while grid and sum(bool(box.lines) for box in grid[-1]) < 2:  # the text after it
            end -= sum(len(box.lines) for box in grid.pop())
        if len(grid) > 1 and len(grid) + len(columns) > 4 and _has_header(grid):
            yield Table(grid, [left for left, _ in columns], rows[start][0])
        else:
            yield from map(joined, rows[start : (end := max(end, start + 1))])
        start = end


def _aligned(rows: Sequence[list[Span]], start: int) -> tuple[int, list[tuple[float, float]]]:
    """Where the rows that line up with the one at `start` end, and their columns."""
    columns, end = [(span.left, span.right) for span in rows[start]], start + 1
    while len(columns) > 1 and end < len(rows):
        row, above = rows[end], rows[end - 1][0]
        wider: list[tuple[float, float]] = []
        for left, right in sorted([*columns, *((span.left, span.right) for span in row)]):
            if wider and left < wider[-1][1] + row[0].size / 2:
                left, right = wider[-1][0], max(right, wider.pop()[1])
            wider.append((left, right))
        is_far = row[0].page == above.page and row[0].base - above.base > 4 * above.size
        is_text = len(row) == 1 and (starts_anew(row[0].text) or row[0].text[-1] in "：:")
        if len(wider) < max(len(columns), len(row) - 1) or is_far or is_text:
            break
        columns, end = wider, end + 1
    return end, columns


def _grid(
    rows: Sequence[list[Span]], columns: list[tuple[float, float]], pages: dict[int, Page]
) -> list[list[Box]]:
    """A wrapped cell's lines have no rule between them, or are closer than rows, or are alone."""
    lefts = [left for left, _ in columns]
    pairs = [(above[0], row[0]) for above, row in itertools.pairwise(rows)]
    gaps = [b.base - a.base if a.page == b.page and b.base > a.base else 0 for a, b in pairs]
    is_ruled = [
        any(a.base < r.at < b.base and r.start < lefts[1] < r.end for r in pages[a.page].rules)
        for a, b in pairs
    ]
    usual = statistics.median_high([gap for gap in gaps[1:] if gap] or [0])
    is_even = usual < 1.2 * min((gap for gap in gaps if gap), default=0)
    grid: list[list[Box]] = []
    for n, row in enumerate(rows, -1):
        boxes = [Box(right - left, []) for left, right in columns]
        for column, spans in itertools.groupby(row, lambda s: bisect.bisect(lefts, s.left) - 1):
            boxes[column].lines.append(joined(list(spans)))
        if n < 0 or is_ruled[n]:
            goes_on = False
        elif gaps[n] and sum(is_ruled) > max(2, len(rows) / 4):
            goes_on = n < len(is_ruled) - is_ruled[::-1].index(True) or gaps[n] < usual * 0.85
        else:
            is_close = 0 < gaps[n] < max(0.85 * usual, row[0].size)
            is_loose = gaps[n] > 1.1 * usual or (
                not is_even and gaps[n] > 0.95 * usual > 1.6 * row[0].size
            )
            goes_on = is_close or (not is_loose and _is_rest_of(grid[-1], boxes))
        if goes_on:
            for above, box in zip(grid[-1], boxes, strict=True):
                above.lines += box.lines
        else:
            grid.append(boxes)
    # A centred header need not overlap its column.
    kinds = [
        (bool(top.lines), any(b.lines for b in rest)) for top, *rest in zip(*grid, strict=True)
    ]
    for n in range(len(kinds) - 1):
        if {*kinds[n : n + 2]} == {(True, False), (False, True)}:
            grid[0][n], grid[0][n + 1] = grid[0][n + 1], grid[0][n]
            kinds[n] = kinds[n + 1] = True, True
    return grid


def _has_header(grid: Sequence[Sequence[Box]]) -> bool:
    """A numbered list, labels with their values, and rows with no header line up too."""
    header = [text for text in _texts(grid[0]) if text]
    is_list = len(grid[0]) < 4 and (starts_anew(f"{header[0]} ") or not re.search(r"\w", header[0]))
    has_figures = any(is_figure(TableCell(text=text)) for text in header)
    return not (is_list or has_figures) and not any(
        re.search("[：。=]", text) or len(text) > 40 for text in header
    )
