"""A table of any format, as a block for each row that pairs headers with values."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from a3net.documents import limits
from a3net.documents.blocks import GUESSED, LONGEST_LABEL, Block, Cell, Kind, Mark, join_blocks

_MOST_HEADER_ROWS = 3
_GROUP = 4  # the level of a caption for some of a table's rows
_LONGEST_CELL = 3000  # characters; a table with a longer one only lays out a page
_FIGURE = re.compile(r"[-+±~约<>≤≥¥￥$]?\s*\d[\d.,:/\s-]*\D{0,4}")
_PERIOD = re.compile(r"(?:19|20)\d\d\s*年?(?:度|\d+月)?|\d+\s*(?:月份?|季度)")
_DITTO = "同上", "〃"
HEADER_END, CELL_END = "：", "；"
HEADER_ROW = 1  # the level of a row that is probably its table's header


@dataclass(eq=False)
class TableCell:
    """A merged cell is one object, at each of its places in a grid."""

    blocks: list[Block] = field(default_factory=list)
    is_header: bool = False
    columns: int = 1
    rows: int = 1
    text: str = ""  # `table_blocks` sets it


Row = Sequence[TableCell]


def place_cells(rows: Sequence[Row]) -> list[list[TableCell]]:
    """The grid of rows that list a merged cell only where it starts, as in HTML."""
    placed: list[dict[int, TableCell]] = [{} for _ in rows]
    covered = 0
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in placed[top]:
                left += 1
            below = placed[top : top + cell.rows]
            limits.check_cells(covered := covered + len(below) * cell.columns)
            for places in below:
                places.update(dict.fromkeys(range(left, left + cell.columns), cell))
    width, empty = max((max(places, default=-1) + 1 for places in placed), default=0), TableCell()
    limits.check_cells(width * len(rows))
    return [[places.get(column, empty) for column in range(width)] for places in placed]


def table_blocks(grid: Sequence[Row]) -> Iterator[Block]:
    cells = list(dict.fromkeys(itertools.chain.from_iterable(grid)))
    for cell in cells:
        cell.text = "\n".join(block.text for block in cell.blocks)
    rows = _without_empty(grid)
    if _is_layout(rows, cells):
        yield from (block for cell in cells for block in cell.blocks)
        return
    if all(cell.is_header for cell in cells if cell.text):  # then the mark says nothing
        for cell in cells:
            cell.is_header = False
    nested = [block for row in rows for block in _take_nested(row)]
    size = captions = 0
    for block in _form(rows) if _is_form(rows) else _under_headers(rows):
        limits.check_unpacked(size := size + len(block.text), limits.FILE)
        # Each of several captions in a row stays over the next.
        yield block._replace(level=block.level + captions) if block.kind == Kind.CAPTION else block
        captions = min(captions + 1, _GROUP - 2) if block.kind == Kind.CAPTION else 0
    yield from nested


def _take_nested(row: Row) -> list[Block]:
    """The rows of tables inside a row's cells, under the name of that row."""
    nested = []
    for cell in row:
        if inner := [block for block in cell.blocks if block.kind == Kind.ROW]:
            nested += inner
            cell.blocks = [block for block in cell.blocks if block.kind != Kind.ROW]
            cell.text = "\n".join(block.text for block in cell.blocks)
    return [_caption(filled(row)[:2], level=_GROUP), *nested] if nested and filled(row) else nested


def _without_empty(grid: Sequence[Row]) -> list[Row]:
    """Without the rows and columns that are empty, or only continue merged cells."""
    for _ in range(2):
        pairs = itertools.pairwise([(), *map(tuple, grid)])
        lines = [line for before, line in pairs if line != before and any(c.text for c in line)]
        grid = list(zip(*lines, strict=True))
    return list(grid)


def _is_layout(rows: Sequence[Row], cells: Sequence[TableCell]) -> bool:
    if not rows or len(rows[0]) == 1 or (len(rows) == 1 and not _is_form(rows)):
        return True
    largest = max(cells, key=lambda cell: len(cell.text))
    is_most = len(largest.text) > sum(len(cell.text) for cell in cells) / 2
    if is_most and not any(cell.is_header for cell in cells) and _is_an_article(largest):
        return True
    return any(
        len(cell.blocks) > 1
        and (
            len(cell.text) > _LONGEST_CELL
            or any(block.kind == Kind.HEADING and block.level < GUESSED for block in cell.blocks)
        )
        for cell in cells
    )


def _is_an_article(cell: TableCell) -> bool:
    has_table = any(block.kind == Kind.ROW for block in cell.blocks)
    return has_table or (cell.text.count("\n") > 1 and "。" in cell.text)


def filled(row: Row) -> list[TableCell]:
    return [cell for cell in dict.fromkeys(row) if cell.text]


def _is_banner(row: Row) -> bool:
    """A title, a note or the name of a group of rows."""
    own = filled(row)
    return len(own) == 1 and (row[0] is row[-1] or (len(row) > 2 and own[0] is row[0]))


def is_figure(cell: TableCell) -> bool:
    return bool(_FIGURE.fullmatch(cell.text)) and not _PERIOD.fullmatch(cell.text)


def _is_form(rows: Sequence[Row]) -> bool:
    """Whether each value follows its own label, and columns have no headers."""
    lines = [cells for row in rows if len(cells := filled(row)) > 1]
    if not lines or len(lines[0]) % 2 or all(cell.is_header for cell in lines[0]):
        return False
    labels, values = lines[0][::2], lines[0][1::2]
    if any(len(cell.text) > LONGEST_LABEL or len(cell.blocks) > 2 for cell in labels):
        return False
    if all(cell.is_header or cell.text.endswith((":", "：")) for cell in labels):
        return True
    if any(is_figure(cell) for cells in lines for cell in cells[::2]):
        return False
    if any(is_figure(cell) or len(cell.text) > LONGEST_LABEL // 4 for cell in values):
        return True
    # A column holds one kind of value; a form has figures and words under each other.
    columns = list(zip(*(cells for cells in lines[1:] if len(cells) == len(lines[0])), strict=True))
    kinds = [{bool(re.search(r"\d", cell.text)) for cell in column} for column in columns]
    return len(kinds) > 2 and kinds == [{False}, {False, True}] * len(labels)


def _form(rows: Sequence[Row]) -> Iterator[Block]:
    for row in rows:
        if _is_banner(row):
            yield _caption(row, level=1)
        elif filled(row):
            yield _labelled(row)


def _labelled(row: Row) -> Block:
    """A row in which labels and values take turns. The rest of an odd number name its group."""
    cells = [cell for n, cell in enumerate(row) if not (cell.text and n and cell is row[n - 1])]
    if not all(cell.is_header for cell in cells) and any(cell.is_header for cell in cells):
        is_label = [cell.is_header for cell in cells]
    else:
        odd = len(cells) % 2
        is_label = [n < odd or (n - odd) % 2 == 0 for n in range(len(cells))]
    pairs, labels = [], []
    for cell, labels_next in zip(cells, is_label, strict=True):
        if labels_next:
            labels.append(cell)
        else:
            is_pair = cell.text and sum(len(label.text) for label in labels) <= LONGEST_LABEL
            pairs += [(_name(labels), cell)] if is_pair else [("", c) for c in (*labels, cell)]
            labels = []
    return _row([*pairs, *(("", label) for label in labels)])


def _under_headers(rows: Sequence[Row]) -> Iterator[Block]:
    headers: list[str] = []
    header_texts: list[list[str]] = []
    above: Row = ()  # the last row of values
    number = 0
    while number < len(rows):
        row, taken = rows[number], 1
        if _is_banner(row) or (not headers and len(row) > 2 and _is_note(rows, number)):
            yield _caption(row, level=_GROUP if headers else 1)
        elif [cell.text for cell in row] in header_texts or not filled(row):
            pass  # the header again, as on each printed page
        elif not headers or _is_another_header(row, rows[number - 1], above):
            top = _header_rows(rows[number : number + _MOST_HEADER_ROWS + 1])
            headers, taken, above = _headers(top), len(top), ()
            header_texts = [[cell.text for cell in line] for line in top]
            yield _header_row(top, rows[number + 1 : number + 4])
        else:
            above = _filled_down(row, above)
            yield from _data_rows(headers, above)
        number += taken


def _is_another_header(row: Row, before: Row, values: Row) -> bool:
    if any(map(is_figure, row)):
        return False
    is_full = all(cell.text for cell in row)
    starts_a_part = _is_banner(before) and is_full and sum(map(is_figure, values)) > 1
    return starts_a_part or all(cell.is_header for cell in filled(row))


def _filled_down(row: Row, above: Row) -> Row:
    """Empty cells that start a row continue those above, as CSV writes merged ones."""
    first = next(n for n, cell in enumerate(row) if cell.text)
    pairs = enumerate(zip(row, above or row, strict=True))
    return [
        upper if (n < first and not is_figure(upper)) or cell.text in _DITTO else cell
        for n, (cell, upper) in pairs
    ]


def _data_rows(headers: list[str], row: Row) -> Iterator[Block]:
    """One, or several where a long table is folded so that its headers repeat across the page."""
    width = len(headers)
    periods = (n for n in range(2, width) if not width % n and headers[n:] == headers[:-n])
    period = next(periods, width) if len(set(headers)) > 1 else width
    for left in range(0, width, period):
        names: dict[TableCell, list[str]] = {}
        for header, cell in zip(headers[:period], row[left:], strict=False):
            names.setdefault(cell, []).append(header)
        if any(cell.text for cell in names):
            yield _row([("/".join(dict.fromkeys(n)), cell) for cell, n in names.items()])


def _is_note(rows: Sequence[Row], number: int) -> bool:
    """A line such as "单位：元" above the header, in any column."""
    own = filled(rows[number])
    is_alone = len(own) == 1 and rows[number].count(own[0]) == 1
    return number + 2 < len(rows) and (is_alone or all("：" in cell.text for cell in own))


def _header_rows(rows: Sequence[Row]) -> list[Row]:
    """The first row, and those under it that divide its headers further."""
    top = [rows[0]]
    for above, row, below in zip(rows, rows[1:], rows[2:], strict=False):
        own = filled(row)
        texts = [cell.text for cell in above]
        # The columns that share a header with the one to their left, merged or not.
        start = next((n for n, text in enumerate(texts) if text), len(texts))
        shared = {n for n in range(start + 1, len(row)) if texts[n] in ("", texts[n - 1])}
        divides = any(row[n].text and row[n] is not row[n - 1] for n in shared)
        # Under a header of one column, a second row of headers seldom has anything new.
        alone = (n for n in range(len(row)) if texts[n] and not {n, n + 1} & shared)
        is_blank = all(row[n].text in ("", texts[n]) for n in alone)
        is_second = divides and (is_blank or any(map(is_figure, below)))
        is_marked = all(cell.is_header for cell in own) and not _is_banner(row)
        if not (is_marked or (is_second and not any(map(is_figure, own)))):
            break
        top.append(row)
    return top


def _headers(top: Sequence[Row]) -> list[str]:
    rows = [list(row) for row in top]
    for row in rows[:-1]:  # as CSV and Markdown write a merged header
        for n in range(1, len(row)):
            if not row[n].text and top[-1][n].text and top[-1][n - 1].text:
                row[n] = row[n - 1]
    return [_name(column) for column in zip(*rows, strict=True)]


def _name(cells: Row) -> str:
    parts = dict.fromkeys(" ".join(cell.text.split()).rstrip(":： ") for cell in cells)
    return " ".join(filter(None, parts))[:LONGEST_LABEL]


def _header_row(top: Sequence[Row], below: Sequence[Row]) -> Block:
    """A narrow table may have no header at all, so its first row can answer too."""
    is_narrow = len(top[0]) in (2, 4) and not any(is_figure(c) for row in below for c in row[2:3])
    if len(top) == 1 and is_narrow and all(cell.text for cell in top[0]):
        return _labelled(top[0])._replace(level=HEADER_ROW)
    cells = dict.fromkeys(cell for row in top for cell in filled(row))
    return _row([("", cell) for cell in cells])._replace(level=HEADER_ROW)


def _caption(row: Row, level: int) -> Block:
    joined = join_blocks((block for cell in filled(row) for block in cell.blocks), "\n")
    is_short = len(joined.text) <= LONGEST_LABEL
    return joined._replace(kind=Kind.CAPTION, level=level) if is_short else joined


def _row(pairs: Sequence[tuple[str, TableCell]]) -> Block:
    marks: list[Mark] = []
    texts, cells, offset = [], [], 0
    for header, cell in pairs:
        if not cell.text:
            continue
        label = header and header + HEADER_END
        start = offset + len(label)
        texts.append(label + cell.text)
        for at, page, line in join_blocks(cell.blocks, "\n").marks:
            if not marks or marks[-1][1:] != (page, line):
                marks.append(Mark(start + at if at else offset, page, line))
        cells.append(Cell(offset, start, start + len(cell.text)))
        offset = start + len(cell.text) + len(CELL_END)
    empty = [header for header, cell in pairs if header and not cell.text]
    return Block(Kind.ROW, CELL_END.join(texts), marks, cells=cells, empty=empty)
