"""CSV files and workbooks: the tables that stand on a sheet."""

import io
import itertools
import re
from collections.abc import Iterator, Sequence

from a3net.documents import limits
from a3net.documents.blocks import Block, Document, Kind, Mark
from a3net.documents.tables import Row, TableCell, filled, is_figure, table_blocks
from a3net.sheets.csv_text import csv_rows, extent, likely_separator
from a3net.sheets.looks import UNCALCULATED
from a3net.sheets.workbooks import read_sheets

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\n')
_DEFAULT_NAME = re.compile(r"(?:Sheet|工作表)\s*\d*", re.IGNORECASE)
_TITLE = re.compile(r".+(?:表|清单|名单|名录|一览)(?:[(（].*[)）])?|表\s*\d.*")
_EMPTY = TableCell()


def read_csv(text: str) -> Document:
    if stated := _SEPARATOR_LINE.match(text):
        text = "\n" + text[stated.end() :]
    separator = stated[1] if stated else likely_separator(text)
    limits.check_cells(extent(text, separator))
    rows = list(csv_rows(enumerate(io.StringIO(text), 1), separator, is_padded=True))
    limits.check_cells((width := max((len(row.cells) for row in rows), default=0)) * len(rows))
    grid = [
        [_cell(text, row.place) for text in row.cells] + [_EMPTY] * (width - len(row.cells))
        for row in rows
    ]
    return Document(list(_blocks(grid, set())))


def read_workbook(data: bytes, note: limits.Note) -> Document:
    blocks, uncalculated = [], 0
    for name, _, rows, merged, looks in read_sheets(data, limits.CELLS, as_shown=True):
        grid = [[_cell(text, line) for text in row] for line, row in enumerate(rows, 1)]
        bold = {grid[r][c] for (r, c), style in looks.styles.items() if style.is_bold}
        for top, left, bottom, right in merged:
            for row in grid[top : bottom + 1]:
                row[left : right + 1] = [grid[top][left]] * (right + 1 - left)
        columns = [n for n in range(looks.width) if n not in looks.hidden_columns]
        shown = [[r[n] for n in columns] for m, r in enumerate(grid) if m not in looks.hidden_rows]
        if own := list(_blocks(shown, bold)):
            title = "" if _DEFAULT_NAME.fullmatch(name) else name
            blocks += [Block(Kind.HEADING, title, [Mark(0, None, 1)], 1), *own]
        uncalculated += sum(failure == UNCALCULATED for failure in looks.failures.values())
    if uncalculated:
        note(f"has formulas with no stored value ({uncalculated}). Open it in Excel, and save it.")
    return Document(blocks)


def _cell(text: str, line: int) -> TableCell:
    if not (text := text.strip()):
        return _EMPTY
    return TableCell([Block(Kind.PARAGRAPH, text, [Mark(0, None, line)])], text=text)


def _blocks(grid: Sequence[Row], bold: set[TableCell]) -> Iterator[Block]:
    for part in _side_by_side(grid):
        for table in _stacked(part, bold):
            yield from table_blocks(table)


def _side_by_side(grid: Sequence[Row]) -> list[Sequence[Row]]:
    """Empty columns part tables that each have a title. Otherwise they only space one out."""
    columns = itertools.groupby(zip(*grid, strict=True), lambda column: bool(filled(column)))
    parts: list[Sequence[Row]] = [list(zip(*own, strict=True)) for used, own in columns if used]
    tops = [[count for row in part if (count := len(filled(row)))][:2] for part in parts]
    return parts if all(top[0] == 1 < top[-1] for top in tops) else [grid]


def _stacked(grid: Sequence[Row], bold: set[TableCell]) -> Iterator[Sequence[Row]]:
    """Another table may start after empty rows or a title, with a row that could be its header."""
    counts = [len(filled(row)) for row in grid]
    full = [n for n, count in enumerate(counts) if count > 1]
    start, has_groups, is_header = 0, False, True
    for last, n in itertools.pairwise(full):
        titles = [m for m in range(last + 1, n) if counts[m]]
        gaps = [m for m in range(last + 1, n) if not counts[m]]
        if is_header:  # a table with groups of rows names the first group too
            has_groups, is_header = bool(titles), False
        elif n > last + 1 and n < full[-1] and not any(map(is_figure, grid[n])):
            cells, above = filled(grid[n]), filled(grid[last])
            is_set_off = bold.issuperset(cells) and not bold.issuperset(above)
            is_titled = any(_TITLE.fullmatch(filled(grid[m])[0].text) for m in titles)
            is_titled |= bool(gaps and titles) and titles[-1] > gaps[0] and not _has_digits(cells)
            has_lost_figures = bool(gaps) and _has_digits(above) > _has_digits(cells)
            if is_set_off or has_lost_figures or (is_titled and not has_groups):
                yield grid[start : (end := gaps[0] if gaps else last + 1)]
                start, is_header = end, True
    yield grid[start:]


def _has_digits(cells: Row) -> bool:
    return any(cell.text[0].isdigit() for cell in cells)
