"""Run as a script: a workbook on standard input becomes JSON lines on standard output.

calamine allocates every cell between a sheet's corners, and aborts its process when it cannot.
So it runs here, under a memory limit. Each line is ["sheet", name], ["row", cells], or a last
["cells", name] or ["error", message]. The arguments are the limits on memory and on cells.
"""

import contextlib
import datetime
import io
import json
import resource
import sys
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def _lines(content: bytes, most_cells: int) -> Iterator[tuple[str, Any]]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for entry in sorted(book.sheets_metadata, key=lambda s: s.visible != SheetVisibleEnum.Visible):
        if entry.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(entry.name)
        last_row, last_column = sheet.end or (0, 0)
        if (last_row + 1) * (last_column + 1) > most_cells:
            yield "cells", entry.name
            return
        rows = sheet.to_python(skip_empty_area=False)
        # A cell that is merged downwards holds for each of its rows.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1] if left <= last_column else ():
                row[left] = rows[top][left]
        yield "sheet", entry.name
        yield from (("row", list(map(_text, row))) for row in rows)


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n")
    if isinstance(cell, float):
        return f"{cell:.15g}" if abs(cell) < 1e15 else f"{cell:.0f}"  # Excel's precision
    if isinstance(cell, datetime.timedelta):  # what 25:30 becomes
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell).upper() if isinstance(cell, bool) else str(cell).removesuffix(" 00:00:00")


def main(memory: int, most_cells: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # a lower limit is in force, or the system has none
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    with open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as out:
        try:
            for line in _lines(sys.stdin.buffer.read(), most_cells):
                print(json.dumps(line, ensure_ascii=False), file=out)
        except (CalamineError, OSError, ValueError) as error:
            print(json.dumps(("error", str(error))), file=out)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
