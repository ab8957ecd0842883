"""CSV files and Excel workbooks, as tables."""

import csv
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal

from a3net.documents import limits
from a3net.documents.blocks import Block, Document, Kind, Mark
from a3net.documents.tables import Row, TableCell, table_blocks

_SEPARATORS = "\t,;|，"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\n')
_REFERENCE = re.compile(rb"""<(?:\w+:)?(?:c|mergeCell|hyperlink)\s[^>]*?\br(?:ef)?=["']([\w:]+)""")
_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_CORNER = re.compile(rb"([A-Z]*)(\d*)")
_DEFAULT_NAME = re.compile(r"(?:Sheet|工作表)\s*\d*", re.IGNORECASE)
_DIGITS = re.compile(r"[#0,]*0(?:\.(0*)(#*))?")
_NOT_SHOWN = re.compile(r'\[(?!\$)[^\]]*\]|\[\$|-[0-9A-F]+\]|[_*].|["\\\]]')
_EMPTY = TableCell()

Range = tuple[int, int, int, int]  # top, left, bottom and right, from 0 and inclusive


def read_csv(text: str) -> Document:
    stated = _SEPARATOR_LINE.match(text)
    if stated:
        text = "\n" + text[stated.end() :]
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE))
    separator = stated[1] if stated else _separator(text)
    try:
        rows = list(_csv_rows(text, separator, csv.QUOTE_MINIMAL))
    except csv.Error:  # a stray quote would swallow the rows after it
        rows = list(_csv_rows(text, separator, csv.QUOTE_NONE))
    return Document(list(_sheet_blocks(rows, ())))


def _separator(text: str) -> str:
    """The one that splits the most of the first lines into equally many cells."""

    def agreement(separator: str) -> int:
        rows = itertools.islice(csv.reader(io.StringIO(text[:100_000]), delimiter=separator), 50)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    return max(_SEPARATORS, key=agreement)


def _csv_rows(text: str, separator: str, quoting: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def read_xlsx(data: bytes, note: Callable[[str], None]) -> Document:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_archive(archive, len(data))
        cells = uncalculated = 0
        for part in map(archive.read, archive.infolist()):
            limits.check_cells(cells := cells + _extent(part))
            uncalculated += len(_UNCALCULATED.findall(part))
    if uncalculated:
        note(f"has formulas with no stored value ({uncalculated}). Open it in Excel, and save it.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True, keep_links=False)
    blocks: list[Block] = []
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            rows = [[_shown(c.value, c.number_format) for c in row] for row in sheet.iter_rows()]
            ranges = sheet.merged_cells.ranges
            merged = [(r.min_row - 1, r.min_col - 1, r.max_row - 1, r.max_col - 1) for r in ranges]
            blocks += _named_sheet(sheet.title, rows, merged)
    return Document(blocks)


def read_xls(data: bytes, note: Callable[[str], None]) -> Document:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if not data.startswith(b"\xd0\xcf\x11\xe0"):
        raise limits.Unreadable("is not an Excel 97 workbook. Save it as .xlsx or CSV.")
    book, blocks, cells = CalamineWorkbook.from_filelike(io.BytesIO(data)), [], 0
    for entry in book.sheets_metadata:
        sheet = book.get_sheet_by_name(entry.name)
        if entry.visible == SheetVisibleEnum.Visible and sheet.end:
            limits.check_cells(cells := cells + (sheet.end[0] + 1) * (sheet.end[1] + 1))
            rows = [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
            merged = [(*first, *last) for first, last in sheet.merged_cell_ranges or ()]
            blocks += _named_sheet(entry.name, rows, merged)
    return Document(blocks)


def _extent(xml: bytes) -> int:
    """openpyxl makes an object for every cell up to the furthest, and for each merged one."""
    height = width = 0
    for reference in _REFERENCE.finditer(xml):
        letters, digits = _CORNER.findall(reference[1].rpartition(b":")[2].upper())[0]
        column = sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1]))
        height, width = max(height, int(digits or 1 << 20)), max(width, column)
    return height * width


def _named_sheet(name: str, rows: list[list[str]], merged: Iterable[Range]) -> list[Block]:
    blocks = list(_sheet_blocks(list(enumerate(rows, 1)), merged))
    title = "" if _DEFAULT_NAME.fullmatch(name) else name
    return [Block(Kind.HEADING, title, [Mark(0, None, 1)], 1), *blocks] if blocks else []


def _sheet_blocks(
    rows: Sequence[tuple[int, list[str]]], merged: Iterable[Range]
) -> Iterator[Block]:
    width = max((len(texts) for _, texts in rows), default=0)
    limits.check_cells(width * len(rows))
    grid = [
        [_cell(text.strip(), line) for text in texts] + [_EMPTY] * (width - len(texts))
        for line, texts in rows
    ]
    for top, left, bottom, right in merged:
        for row in grid[top : bottom + 1] if left < width else ():
            row[left : right + 1] = [grid[top][left]] * len(row[left : right + 1])
    for table in _tables(grid):
        yield from table_blocks(table)


def _cell(text: str, line: int) -> TableCell:
    return TableCell([Block(Kind.PARAGRAPH, text, [Mark(0, None, line)])]) if text else _EMPTY


def _tables(grid: Sequence[Row]) -> Iterator[list[Row]]:
    """After an empty row, another table starts if words stand where figures did."""
    table: list[Row] = []
    for is_empty, group in itertools.groupby(grid, lambda row: set(row) <= {_EMPTY}):
        if is_empty:
            continue
        rows = list(group)
        first = next((row for row in rows if len(set(row) - {_EMPTY}) > 1), None)
        if table and first and len(rows) > 1 and _has_digits(table[-1]) > _has_digits(first):
            yield table
            table = []
        table += rows
    yield table


def _has_digits(row: Row) -> bool:
    return any(block.text[0].isdigit() for cell in row for block in cell.blocks)


def _shown(value: object, number_format: str = "General") -> str:
    """A cell's value, much as Excel shows it."""
    if value is None or isinstance(value, str | bool):
        return str(value).upper() if isinstance(value, bool) else value or ""
    if isinstance(value, int | float):
        return _shown_number(Decimal(f"{value:.15g}"), number_format)
    if isinstance(value, datetime.time):
        return f"{value.hour}:{value:%M:%S}" if value.second else f"{value.hour}:{value:%M}"
    if isinstance(value, datetime.datetime) and value.time() != datetime.time():
        return f"{_shown(value.date(), number_format)} {_shown(value.time())}"
    if isinstance(value, datetime.date) and re.search("[年月]", number_format):
        parts = zip((value.year, value.month, value.day), "年月日", strict=True)
        return "".join(f"{number}{unit}" for number, unit in parts if unit in number_format)
    return str(value).removesuffix(" 00:00:00")


def _shown_number(value: Decimal, number_format: str) -> str:
    pattern = _NOT_SHOWN.sub("", number_format.partition(";")[0])
    digits = _DIGITS.search(pattern)
    if not digits or re.search("[0#?]", pattern[digits.end() :]) or pattern.endswith(","):
        return f"{value:f}"
    if "%" in pattern:
        value *= 100
    places, optional = len(digits[1] or ""), len(digits[2] or "")
    rounded = value.scaleb(places + optional).to_integral_value(ROUND_HALF_UP)
    whole, _, fraction = f"{abs(rounded).scaleb(-places - optional):,f}".partition(".")
    if "," not in digits[0]:
        whole = whole.replace(",", "").zfill(digits[0].partition(".")[0].count("0"))
    fraction = fraction.rstrip("0").ljust(places, "0")
    number = "-" * (rounded < 0) + whole + "." * bool(fraction) + fraction
    return (pattern[: digits.start()] + number + pattern[digits.end() :]).strip()
