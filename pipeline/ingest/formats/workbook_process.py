"""Run as a script: a workbook on standard input becomes JSON on standard output.

calamine allocates every cell between a sheet's corners, and aborts its process when it cannot.
So it runs here, under a memory limit. The arguments are the limits on memory and on cells. The
output is a list of each sheet's name, visibility and rows, or else an error's message.
"""

import contextlib
import datetime
import io
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterator

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

# A formula with no saved result. One whose result is empty text has t="str".
_NO_RESULT = re.compile(
    rb'<c( r="\w+")?(?![^>]*t="str")[^>]*><f\b(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def _sheets(content: bytes, most_cells: int) -> Iterator[tuple[str, bool, list[list[str]]]]:
    book = CalamineWorkbook.from_filelike(_with_failures_as_text(content))
    for entry in book.sheets_metadata:
        if entry.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(entry.name)
        last_row, last_column = sheet.end or (0, 0)
        if (last_row + 1) * (last_column + 1) > most_cells:
            raise MemoryError
        rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        # A cell that is merged downwards holds for each of its rows.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1] if left <= last_column else ():
                row[left] = rows[top][left]
        yield entry.name, entry.visible == SheetVisibleEnum.Visible, rows


def _with_failures_as_text(content: bytes) -> io.BytesIO:
    """calamine gives "" for a failed formula, and an empty answer would mark a negative."""
    if not content.startswith(b"PK"):
        return io.BytesIO(content)
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            part = old.read(name)
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                part = re.sub(rb'(<c [^>]*)t="e"', rb'\1t="str"', part)
                part = _NO_RESULT.sub(rb'<c\1 t="str"><v>#CALC!</v></c>', part)
            new.writestr(name, part)
    out.seek(0)
    return out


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
    try:
        result: object = list(_sheets(sys.stdin.buffer.read(), most_cells))
    except MemoryError:
        raise
    except Exception as error:
        result = str(error)
    sys.stdout.buffer.write(json.dumps(result, ensure_ascii=False).encode())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
