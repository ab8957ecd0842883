"""The rows of a CSV or TSV file, as records under the names in its header."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.ingest import limits
from pipeline.ingest.names import fold, recognise
from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.text_buffer import Window
from pipeline.ingest.values import SURROGATE, Record

_SEPARATORS = "\t,;|，；"
_LONGEST_HEADER = 10_000
# A cell that is empty, or part of a rule drawn under the header.
_FILLER = re.compile(r"[\s\x1a]*+(:?[-=]{3,}:?)?\s*")


@dataclass(frozen=True)
class Header:
    line: str
    separator: str
    names: tuple[str, ...]
    # Spaces beside the header's separators show that spaces beside any separator are layout.
    padded: bool


def find_header(lines: list[str]) -> Header | None:
    """The first of the lines that names a question column and a passage column."""
    for line in lines:
        for separator in _SEPARATORS if len(line) < _LONGEST_HEADER else "":
            cells = next(
                csv.reader([line.lstrip("\ufeff")], delimiter=separator, skipinitialspace=True)
            )
            names = tuple(cell.strip() for cell in cells)
            if {"question", "passage"} <= {field for name in names for field in recognise((name,))}:
                padded = f"{separator} " in line or f" {separator}" in line
                return Header(line, separator, names, padded)
    return None


def table_records(window: Window, header: Header) -> Iterator[Record]:
    lines = window.lines()
    for place, line in lines:
        if line.strip() == header.line.strip():
            break
        if line.strip():
            place.note("passed over a line above the header")
    try:
        known = recognise(header.names).values()
    except BadRecord as problem:
        raise place.error(f"{problem}.") from None
    needed = 1 + max(map(header.names.index, known))
    first_column = header.names.index(next(iter(known)))
    seen_short = False

    for place, cells, ended in _rows(lines, header):
        if header.padded:
            cells = [cell.strip(" ") for cell in cells]
        if all(map(_FILLER.fullmatch, cells)):
            continue
        short = 1 < len(cells) < needed
        if not ended and ((short and not seen_short) or SURROGATE.match(cells[-1][-1:])):
            raise place.error(
                "the file is truncated: it ends in the middle of a row. "
                "Copy or export it again, or complete the row."
            )
        seen_short |= short
        if any(map(SURROGATE.search, cells)):
            place.skip_question(BadRecord("undecodable"))
        elif any(cell.strip() for cell in cells[_width(header) :]):
            place.skip_question(BadRecord("extra_cells"))
        elif _is_header(cells, header, first_column):
            place.note("passed over a repeat of the header")
        else:
            if short:
                place.note("took the missing cells of a short row as empty")
            cells += [""] * (len(header.names) - len(cells))
            yield Record(place, dict(zip(header.names, cells, strict=False)))


def _width(header: Header) -> int:
    """The number of columns, without unnamed ones at the end: text there has slipped."""
    width = len(header.names)
    while not header.names[width - 1]:
        width -= 1
    return width


def _is_header(cells: list[str], header: Header, column: int) -> bool:
    # One cell first, because this is asked of every row.
    if len(cells) <= column or cells[column].strip('\ufeff "') != header.names[column]:
        return False
    return all(fold(a).strip('"') == fold(b) for a, b in zip(cells, header.names, strict=False))


def _rows(
    lines: Iterator[tuple[Place, str]], header: Header
) -> Iterator[tuple[Place, list[str], bool]]:
    """Each row's place, its cells, and whether a line end follows it.

    Many files, and most TSVs, never quote a cell, so a quote that opens one may be text. A row
    that is not valid CSV is therefore split at its separators, with its quotes left in.
    """
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.RECORD))
    again: deque[tuple[Place, str]] = deque()
    taken: list[tuple[Place, str]] = []

    def feed() -> Iterator[str]:
        size = 0
        while line := (again.popleft() if again else next(lines, None)):
            size = len(line[1]) + (size if taken else 0)
            taken.append(line)
            taken[0][0].check_length("record", size, limits.RECORD)
            yield line[1]

    while True:
        reader = csv.reader(
            feed(), delimiter=header.separator, skipinitialspace=header.padded, strict=True
        )
        try:
            for cells in reader:
                yield taken[0][0], cells, taken[-1][1].endswith("\n")
                taken.clear()
            return
        except csv.Error as error:
            place, line = taken[0]
            whole_tsv = header.separator == "\t" and taken[-1][1].endswith("\n")
            if "end of data" in str(error) and not whole_tsv:
                raise place.error(
                    "a quote opens in this row and never closes. Either the file is truncated, "
                    "or the cell needs quotes around it and its own quote doubled."
                ) from None
            again.extendleft(reversed(taken[1:]))
            taken.clear()
            place.note("read a row's quotes as text, because they are not valid CSV quoting")
            yield place, line.removesuffix("\n").split(header.separator), line.endswith("\n")
