"""What calamine, which reads the values of a workbook, does not say of its sheets."""

import datetime
import io
import itertools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from a3net.sheets.number_formats import BUILT_IN, DAY_ZERO
from a3net.text.office_xml import is_on, main_part, parse, related, value_of
from a3net.text.typography import join_runs

UNCALCULATED = "#CALC!"
_DAY_ZERO_ON_A_MAC = datetime.datetime(1904, 1, 1)
_COLUMNS = 16_384
_NOTHING = ";;;"  # the format of a cell that is struck out
_TRUE = "1", "true"


class TooManyCells(Exception):
    pass


class Style(NamedTuple):
    code: str = ""  # its number format
    is_bold: bool = False


@dataclass
class Looks:
    """Of one sheet. Cells are given by row and column, from 0."""

    day_zero: datetime.datetime = DAY_ZERO
    styles: dict[tuple[int, int], Style] = field(default_factory=dict)
    texts: dict[tuple[int, int], str] = field(default_factory=dict)  # in place of their values
    failures: dict[tuple[int, int], str] = field(default_factory=dict)  # of formulas
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    height: int = 0
    width: int = 0

    def reach(self, row: int, column: int, most_cells: int) -> None:
        """calamine allocates every cell between a sheet's corners, and aborts when it cannot."""
        self.height, self.width = max(self.height, row + 1), max(self.width, column + 1)
        if self.height * self.width > most_cells:
            raise TooManyCells


def of_xlsx(archive: zipfile.ZipFile, most_cells: int) -> Iterator[tuple[str, Looks]]:
    book, links = parse(archive, main := main_part(archive)), related(archive, main)
    parts = dict(links.values())
    styles = _styles(parse(archive, parts["styles"])) if "styles" in parts else {}
    rich: dict[str | None, str] = {}
    if "sharedStrings" in parts and _has_marked_runs(archive.read(parts["sharedStrings"])):
        strings = enumerate(parse(archive, parts["sharedStrings"]))
        rich = {str(n): text for n, item in strings if (text := _rich_text(item)) is not None}
    is_mac = any(found.get("date1904") in _TRUE for found in book.iter("workbookPr"))
    for sheet in book.iter("sheet"):
        looks = Looks(_DAY_ZERO_ON_A_MAC if is_mac else DAY_ZERO)
        if link := links.get(sheet.get("id", "")):
            xml = archive.read(link.part)
            if xml.count(b"</c>") > most_cells:
                raise TooManyCells
            _scan(xml, looks, styles, rich, most_cells)
        yield sheet.get("name", ""), looks


def _styles(root: Element) -> dict[str, Style]:
    codes = {str(number): code for number, code in BUILT_IN.items()}
    codes |= {f.get("numFmtId", ""): f.get("formatCode", "") for f in root.findall("numFmts/*")}
    fonts = {str(n): font for n, font in enumerate(root.findall("fonts/font"))}
    styles = {}
    for n, style in enumerate(root.findall("cellXfs/xf")):
        font, code = fonts.get(style.get("fontId", ""), style), codes.get(style.get("numFmtId", ""))
        styles[str(n)] = Style(_NOTHING if is_on(font, "strike") else code or "", is_on(font, "b"))
    return {n: style for n, style in styles.items() if any(style)}


def _has_marked_runs(xml: bytes) -> bool:
    return b"superscript" in xml or b"strike" in xml


def _rich_text(item: Element) -> str | None:
    """None unless a part of it is raised or struck out."""
    runs = item.findall("{*}r")
    kept = [
        (run.findtext("{*}t", ""), value_of(run, "{*}rPr/{*}vertAlign") == "superscript")
        for run in runs
        if not is_on(run, "{*}rPr/{*}strike")
    ]
    is_marked = len(kept) < len(runs) or any(is_raised for _, is_raised in kept)
    return join_runs(kept).replace("_x000D_", "") if is_marked else None


def _scan(
    xml: bytes, looks: Looks, styles: dict[str, Style], rich: dict[str | None, str], most_cells: int
) -> None:
    row = -1
    for _, element in iterparse(io.BytesIO(xml)):
        space, _, tag = element.tag.rpartition("}")
        if tag == "col" and (element.get("hidden") in _TRUE or element.get("width") == "0"):
            last = min(int(element.get("max", 0)), _COLUMNS)
            looks.hidden_columns.update(range(int(element.get("min", 1)) - 1, last))
        if tag != "row":
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        if element.get("hidden") in _TRUE or element.get("ht") == "0":
            looks.hidden_rows.add(row)
        for cell in element:
            column += 1
            if letters := cell.get("r", "").upper().rstrip("0123456789"):
                column = sum((ord(c) - 64) * 26**n for n, c in enumerate(letters[::-1])) - 1
            if not len(cell):
                continue
            place, kind, value = (row, column), cell.get("t"), cell.findtext(space + "}v")
            if row >= looks.height or column >= looks.width:
                looks.reach(row, column, most_cells)
            if style := styles.get(cell.get("s", "0")):
                looks.styles[place] = style
            if kind == "s" and value in rich:
                looks.texts[place] = rich[value]
            elif kind == "inlineStr" and (text := _rich_text(cell[-1])) is not None:
                looks.texts[place] = text
            elif kind == "e" or (not value and kind != "str" and cell[0].tag.endswith("}f")):
                looks.failures[place] = value or UNCALCULATED
        element.clear()


def of_xls(data: bytes, most_cells: int) -> Iterator[tuple[str, Looks]]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=data,
        logfile=io.StringIO(),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
    )
    styles = []
    for style in book.xf_list:
        key, font = style.format_key, book.font_list[style.font_index]
        code = book.format_map[key].format_str
        if code == xlrd.formatting.std_format_strings.get(key):
            code = BUILT_IN.get(key, "")
        styles.append(Style(_NOTHING if font.struck_out else code or "", font.weight >= 700))
    for sheet in book:
        looks = Looks(_DAY_ZERO_ON_A_MAC if book.datemode else DAY_ZERO)
        looks.hidden_rows = {n for n, row in sheet.rowinfo_map.items() if row.hidden}
        looks.hidden_columns = {n for n, column in sheet.colinfo_map.items() if column.hidden}
        for row in range(sheet.nrows):
            for column, value in enumerate(sheet.row_values(row)):
                if value != "":
                    looks.reach(row, column, most_cells)
                    looks.styles[row, column] = styles[sheet.cell_xf_index(row, column)]
        for place, runs in sheet.rich_text_runlist_map.items():
            looks.texts[place] = _xls_text(sheet.cell_value(*place), runs, book.font_list)
        yield sheet.name, looks
        book.unload_sheet(sheet.name)


def _xls_text(text: str, runs: list[tuple[int, int]], fonts: list[Any]) -> str:
    return join_runs(
        (text[start:end], fonts[font].escapement == 1)
        for (start, font), (end, _) in itertools.pairwise([(0, 0), *runs, (len(text), 0)])
        if not fonts[font].struck_out
    )


def of_ods(archive: zipfile.ZipFile, most_cells: int) -> Iterator[tuple[str, Looks]]:
    """Its cells hold the text that they show."""

    def spread(parent: Element, paths: str, count: str) -> Iterator[tuple[range, Element]]:
        end = 0
        for element in parent.iterfind(paths):
            if element.tag in ("table-row", "table-column") or element.tag.endswith("table-cell"):
                yield range(end, end := end + int(element.get(count, 1))), element

    for table in parse(archive, "content.xml").iterfind("body/spreadsheet/table"):
        looks = Looks()
        for columns, element in spread(table, ".//table-column", "number-columns-repeated"):
            if element.get("visibility", "visible") != "visible":
                looks.hidden_columns.update(columns[: max(0, _COLUMNS - columns.start)])
        for rows, row in spread(table, ".//table-row", "number-rows-repeated"):
            for columns, cell in spread(row, "*", "number-columns-repeated"):
                if kind := cell.get("value-type"):
                    looks.reach(rows[-1], columns[-1], most_cells)
                    looks.hidden_rows.update(rows if row.get("visibility") else ())
                    if kind != "string" and (shown := cell.find("p")) is not None:
                        places = itertools.product(rows, columns)
                        looks.texts |= dict.fromkeys(places, "".join(shown.itertext()))
        yield table.get("name", ""), looks
