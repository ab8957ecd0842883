"""The sheets of an Excel or OpenDocument workbook, as rows of text."""

import io
import zipfile
from collections.abc import Iterator
from typing import NamedTuple

from a3net.sheets.looks import Looks, TooManyCells, of_ods, of_xls, of_xlsx
from a3net.sheets.number_formats import general, plain, shown
from a3net.text.office_xml import main_part


class Sheet(NamedTuple):
    name: str
    is_visible: bool
    rows: list[list[str]]  # from A1, and equally long
    merged: list[tuple[int, int, int, int]]  # top, left, bottom and right, from 0 and inclusive
    looks: Looks


def read_sheets(data: bytes, most_cells: int, as_shown: bool) -> Iterator[Sheet]:
    """`as_shown` gives what a person sees: visible sheets, with `most_cells` between them, and
    values in their formats. Otherwise each sheet may have `most_cells`, values are plain, and a
    formula that failed is its error, such as #REF!."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    all_looks, cells = {}, 0
    for name, looks in _looks(data, most_cells, as_shown):
        all_looks[name], cells = looks, cells + looks.height * looks.width
        if as_shown and cells > most_cells:
            raise TooManyCells
    written = general if as_shown else plain
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for entry in book.sheets_metadata:
        is_visible = entry.visible == SheetVisibleEnum.Visible
        if entry.typ != SheetTypeEnum.WorkSheet or (as_shown and not is_visible):
            continue
        sheet, looks = book.get_sheet_by_name(entry.name), all_looks.get(entry.name) or Looks()
        looks.reach(*(sheet.end or (0, 0)), most_cells)
        values = sheet.to_python(skip_empty_area=False)
        rows = [[*map(written, row), *[""] * (looks.width - len(row))] for row in values]
        rows += [[""] * looks.width for _ in range(looks.height - len(rows))]
        for (row, column), (code, _) in looks.styles.items() if as_shown else ():
            if code and rows[row][column]:
                rows[row][column] = shown(values[row][column], code, looks.day_zero)
        for (row, column), text in (looks.texts if as_shown else looks.failures).items():
            rows[row][column] = text
        merged = [
            (top, left, min(bottom, looks.height - 1), min(right, looks.width - 1))
            for (top, left), (bottom, right) in sheet.merged_cell_ranges or ()
            if top < looks.height and left < looks.width
        ]
        if sum((m[2] - m[0] + 1) * (m[3] - m[1] + 1) for m in merged) > most_cells:
            raise TooManyCells
        yield Sheet(entry.name, is_visible, rows, merged, looks)


def _looks(data: bytes, most_cells: int, as_shown: bool) -> Iterator[tuple[str, Looks]]:
    if not data.startswith(b"PK"):
        yield from of_xls(data, most_cells) if as_shown else ()
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if main_part(archive).endswith(".xml"):
            yield from of_xlsx(archive, most_cells)
        elif as_shown:
            yield from of_ods(archive, most_cells)
