"""The rows of a CSV or TSV file, as records under the names in its header."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from a3net.errors import InputError
from a3net.sheets.csv_text import SEPARATORS, csv_rows, likely_separator
from a3net.text.encoding import SURROGATE
from pipeline.ingest import limits
from pipeline.ingest.columns import describe
from pipeline.ingest.names import field_of, fold
from pipeline.ingest.read_log import BadRecord, Place, quoted
from pipeline.ingest.records import RawRecord, make_object

HeaderTest = Callable[[Sequence[str]], bool]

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


def find_header(lines: list[str], tests: Sequence[HeaderTest]) -> Header | None:
    for test, line in itertools.product(tests, lines):
        for separator in SEPARATORS if len(line) < _LONGEST_HEADER else "":
            if test(names := _cells(line, separator)):
                padded = f"{separator} " in line or f" {separator}" in line
                return Header(line, separator, tuple(names), padded)
    return None


def split_lines(lines: list[str]) -> list[list[str]]:
    lines = [line[:_LONGEST_HEADER] for line in lines]
    separator = likely_separator("\n".join(lines))
    return [_cells(line, separator) for line in lines]


def no_header(file: str, rows: list[list[str]], is_text: bool = False) -> InputError:
    """Shows the first full row as the header, so that the user can name its columns."""
    top = max(range(min(len(rows), 5)), key=lambda n: min(3, sum(map(bool, rows[n]))))
    record = dict(zip(rows[top], [*rows, []][top + 1] + [""] * len(rows[top]), strict=False))
    message = f"{file} {'is not JSON, and ' * is_text}has no header that names a question column "
    message += "and a passage column. If it has no header at all, add one."
    if is_text:
        message += f" It starts with {quoted(rows[0][0])}; if that is garbled, use --encoding."
    return InputError(f"{message} {describe(record)}")


def is_filler(cells: Sequence[str]) -> bool:
    return all(map(_FILLER.fullmatch, cells))


def is_header(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a row repeats the header, as where files were joined."""
    if cells[0].strip('\ufeff "') != names[0]:  # first, because this is asked of every row
        return False
    return all(fold(a).strip('"') == fold(b) for a, b in zip(cells, names, strict=False))


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.lstrip("\ufeff")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells] or [""]


def table_records(lines: Iterator[tuple[Place, str]], header: Header) -> Iterator[RawRecord]:
    for place, line in lines:
        if line.strip() == header.line.strip():
            break
        if line.strip():
            place.note("passed over a line above the header")
    named = [column for column, name in enumerate(header.names) if name]
    # Text under unnamed columns at the end has slipped there.
    width = 1 + named[-1]
    needed = 1 + max((c for c in named if field_of(header.names[c])), default=named[-1])
    seen_short = False

    def check_length(place: Place, length: int) -> None:
        place.check_length("record", length, limits.RECORD)

    for place, cells, ended, quote in csv_rows(
        lines, header.separator, header.padded, check_length
    ):
        if quote == "cut" or (quote == "open" and header.separator != "\t"):
            raise place.error(
                "a quote opens in this row and never closes. Either the file is truncated, "
                "or the cell needs quotes around it and its own quote doubled."
            )
        if quote:
            place.note("read a row's quotes as text, because they are not valid CSV quoting")
        if header.padded:
            cells = [cell.strip(" ") for cell in cells]
        if is_filler(cells):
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
        elif any(cell.strip() for cell in cells[width:]):
            place.skip_question(BadRecord("extra_cells"))
        elif is_header(cells, header.names):
            place.note("passed over a repeat of the header")
        else:
            if short:
                place.note("took the missing cells of a short row as empty")
            cells += [""] * (len(header.names) - len(cells))
            yield RawRecord(place, make_object(list(zip(header.names, cells, strict=False))))
