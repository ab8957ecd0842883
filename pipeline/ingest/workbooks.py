"""The rows of the first sheet of an Excel or OpenDocument workbook that holds a table."""

import functools
import itertools
import json
import re
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from a3net.errors import InputError
from pipeline.ingest import limits
from pipeline.ingest.data_files import DataFile
from pipeline.ingest.read_log import Place, ReadLog, quoted
from pipeline.ingest.table_records import HeaderTest, is_filler, no_header
from pipeline.ingest.values import RawRecord, make_object

_SCRIPT = Path(__file__).with_name("workbook_process.py")
_SMALLER = "Delete stray cells far from the table, or save the sheet as CSV."
# In an .xlsx sheet: an error value, or a formula with no saved result. calamine gives "" for both.
_FAILED_CELL = re.compile(rb' t="e"|</f>(?:</c>|<v ?/>|<v></v>)')


def workbook_records(
    file: DataFile, log: ReadLog, tests: Sequence[HeaderTest]
) -> Iterator[RawRecord]:
    chosen, seen = False, []
    with closing(_rows(file, log)) as rows:
        for _, group in itertools.groupby(rows, key=lambda row: row[0]):
            sheet = ((place, cells) for _, place, cells in group)
            first = list(itertools.islice(sheet, limits.HEADER_LINES))
            seen.append([cells for _, cells in first])
            top = next((n for test in tests for n, row in enumerate(seen[-1]) if test(row)), None)
            if top is not None and chosen:
                first[top][0].note("read only the first sheet with a table; save others apart")
            elif top is not None:
                chosen = True
                for place, _ in first[:top]:
                    place.note("passed over a line above the header")
                yield from _records(itertools.chain(first[top:], sheet))
    if seen and not chosen:
        raise no_header(str(file), max(seen, key=len))


def _records(rows: Iterator[tuple[Place, list[str]]]) -> Iterator[RawRecord]:
    names = [name.strip() for name in next(rows)[1]]
    for place, cells in rows:
        if [cell.strip() for cell in cells] == names:
            place.note("passed over a repeat of the header")
        elif not is_filler(named := list(itertools.compress(cells, names))):
            yield RawRecord(place, make_object(list(zip(filter(None, names), named, strict=True))))


def _rows(file: DataFile, log: ReadLog) -> Generator[tuple[str, Place, list[str]]]:
    """Each row that is not blank, after its sheet's name and its place."""
    arguments = map(str, (_SCRIPT, limits.WORKBOOK_MEMORY, limits.SHEET_CELLS))
    with file.seekable() as stream:
        with (
            suppress(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
            zipfile.ZipFile(stream) as archive,
        ):
            _check_unpacked(file, sum(entry.file_size for entry in archive.infolist()))
            _note_failed_cells(archive, log)
        _check_unpacked(file, stream.seek(0, 2))
        stream.seek(0)
        content = stream.read()
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", *arguments]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin
        assert process.stdout
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(content)
            size = 0
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), process.stdout):
                _check_unpacked(file, size := size + len(line))
                kind, value = json.loads(line)
                if kind == "sheet":
                    sheet, numbers = value, itertools.count(1)
                elif kind != "row":
                    raise _refusal(file, kind, value)
                elif (number := next(numbers)) and any(value):
                    yield sheet, log.place(f"sheet {quoted(sheet)}, row {number}"), value
            if process.wait():
                raise _refusal(file, "memory", "")
        finally:
            process.kill()


def _note_failed_cells(archive: zipfile.ZipFile, log: ReadLog) -> None:
    for name in archive.namelist():
        if name.startswith("xl/worksheets/sheet"):
            with archive.open(name) as sheet:
                if any(map(_FAILED_CELL.search, iter(functools.partial(sheet.read, 1 << 22), b""))):
                    log.place(Path(name).stem).note(
                        "read an error value, or a formula with no saved result, as an empty cell"
                    )


def _check_unpacked(file: DataFile, size: int) -> None:
    if size > limits.WORKBOOK:
        raise InputError(
            f"{file} unpacks to more than the limit of {limits.WORKBOOK // 10**6} MB for a "
            "workbook. Save the sheet as CSV."
        )


def _refusal(file: DataFile, kind: str, detail: str) -> InputError:
    cells = f"the limit of {limits.SHEET_CELLS:,} cells"
    if kind == "cells" or "Cell limit" in detail:  # calamine has a higher limit of its own
        return InputError(f"{file} has a sheet that spans more than {cells}. {_SMALLER}")
    if kind == "memory":
        return InputError(
            f"{file} is damaged, or a sheet is past {cells} or that of "
            f"{limits.WORKBOOK_MEMORY // 10**9} GB of memory. {_SMALLER}"
        )
    return InputError(
        f"{file} cannot be read as a workbook ({detail[:200]}). It may be truncated, locked with "
        "a password, another kind of document, or a zip inside a zip. Save it as .xlsx or CSV."
    )
