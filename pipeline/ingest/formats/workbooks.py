"""The rows of an Excel or OpenDocument workbook's table, which may go on over several sheets."""

import itertools
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from a3net.errors import InputError
from pipeline.ingest import limits
from pipeline.ingest.files import DataFile
from pipeline.ingest.formats.csv_text import HeaderTest, is_filler, is_header, no_header
from pipeline.ingest.names import field_of
from pipeline.ingest.read_log import Place, ReadLog, quoted
from pipeline.ingest.records import RawRecord, make_object
from pipeline.ingest.sources import split_named

Rows = list[tuple[Place, list[str]]]


def workbook_records(
    file: DataFile, log: ReadLog, tests: Sequence[HeaderTest]
) -> Iterator[RawRecord]:
    first, seen = None, []
    earlier: set[tuple[str, ...]] = set()  # the rows of the sheets before, and their ids
    for sheet, is_visible, rows in _sheets(file, log):
        seen.append([cells for _, cells in rows[: limits.HEADER_LINES]])
        top = next((n for test in tests for n, row in enumerate(seen[-1]) if test(row)), None)
        if top is None:
            continue
        names = [name.strip() for name in rows[top][1]]
        # A sheet called "test" must never be added to one called "train".
        table = split_named(sheet), is_visible, set(filter(None, names))
        if table != (first := first or table):
            rows[top][0].note(
                "did not read a sheet that is hidden, has other columns or is named after "
                "another split; save it as a file of its own"
            )
            continue
        for place, _ in rows[:top]:
            place.note("passed over a line above the header")
        yield from _records(sheet, names, rows[top + 1 :], earlier)
    if any(seen) and not first:
        raise no_header(str(file), max(seen, key=len))


def _records(
    sheet: str, names: list[str], rows: Rows, earlier: set[tuple[str, ...]]
) -> Iterator[RawRecord]:
    own: set[tuple[str, ...]] = set()
    for place, cells in rows:
        named = tuple(itertools.compress(cells, names))
        if is_header(cells, names):
            place.note("passed over a repeat of the header")
        elif named in earlier:
            place.note("passed over a row that an earlier sheet has too")
        elif not is_filler(named):
            pairs = list(zip(filter(None, names), named, strict=True))
            ids = {pair for pair in pairs if field_of(pair[0]) in ("id", "question_id") and pair[1]}
            own |= {named, *ids}
            if taken := ids & earlier:
                place.note("put the sheet's name before an id that an earlier sheet has too")
                pairs = [(k, f"{sheet}#{v}" if (k, v) in taken else v) for k, v in pairs]
            yield RawRecord(place, make_object(pairs))
    earlier |= own


def _sheets(file: DataFile, log: ReadLog) -> Iterator[tuple[str, bool, Rows]]:
    """Each sheet's name, whether it is visible, and its rows that are not blank. Visible first."""
    script = Path(__file__).with_name("workbook_process.py")
    command = [
        sys.executable,
        "-P",
        *map(str, (script, limits.WORKBOOK_MEMORY, limits.SHEET_CELLS)),
    ]
    process = subprocess.run(command, input=file.read_bytes(), capture_output=True)
    # calamine has a higher limit on cells of its own.
    if process.returncode or "Cell limit" in (sheets := json.loads(process.stdout)):
        raise InputError(
            f"{file} is damaged, or is past the limit of {limits.SHEET_CELLS:,} cells in a sheet "
            f"or that of {limits.WORKBOOK_MEMORY // 10**9} GB of memory. Delete stray cells far "
            "from the table, or save the sheet as CSV."
        )
    if isinstance(sheets, str):
        raise InputError(
            f"{file} cannot be read as a workbook ({sheets[:200]}). It may be truncated, locked "
            "with a password, another kind of document, or a zip inside a zip. "
            "Save it as .xlsx or CSV."
        )
    for name, is_visible, rows in sorted(sheets, key=lambda sheet: not sheet[1]):
        place = log.place(f"sheet {quoted(name)}")
        numbered = [(place.inside("row", n), row) for n, row in enumerate(rows, 1) if any(row)]
        yield name, is_visible, numbered
