"""Undo what typing and saving did to a table's answers and offsets."""

import decimal
import re
from collections.abc import Iterator
from typing import Any

from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.values import parse_literal, without_point

# How data frames, databases and people write an empty cell.
_MISSING = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "无", "無", "暂无", "空"}
_DASHES = re.compile("[-—–－/]+")
_GROUPED = re.compile(r"\d{1,3}([,.'\s]\d{3})+")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_NUMBERS = re.compile(r"[\[(]\s*(-?\d+(\.\d+)?(\s*,\s*|\s+|(?=[\])])))*+[\])]")
_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)")
_LIST_OR_OBJECT = re.compile(r"""[\[{]\s*+\{?\s*["'].*[\]}]""", re.DOTALL)
_LONGEST_LIST = 10_000
# The surest first. A comma or slash inside a number or a date separates nothing.
_SEPARATORS = [
    re.compile(pattern)
    for pattern in (
        "[|｜]",
        "\n",
        "[;；]",
        "、",
        *(rf"(?<!\d){c}|{c}(?!\d{{1,3}}(?!\d))" for c in ("[,，]", "/")),
    )
]


def answers_in_cell(cell: str, passage: str, place: Place) -> Any:
    """The cell as it is if the passage has its text, and otherwise what it most likely was."""
    text = cell.strip()
    if text in passage or len(text) > _LONGEST_LIST:
        return cell
    if text.lower() in _MISSING or _DASHES.fullmatch(text):
        place.note(f"took {text[:10]} for an empty answer")
        return None
    if without_point(text) in passage:
        return without_point(text)
    for spelling in _other_spellings(text):
        if re.search(rf"(?<!\d)(?<!\d\.){re.escape(spelling)}(?!\d)", passage):
            place.note("respelled a number or a date in an answer as its passage writes it")
            return spelling
    if _NUMBERS.fullmatch(text):
        numbers = [n if n in passage else without_point(n) for n in _NUMBER.findall(text)]
        # Alone, [1] may be a reference mark.
        return numbers if len(numbers) != 1 or numbers[0] in _NUMBER.findall(passage) else cell
    if (value := parse_literal(text)) is not None:
        return value
    if _LIST_OR_OBJECT.fullmatch(text):
        raise BadRecord("malformed", "the answer looks like a list, and is not a valid one")
    inside = text[1:-1] if text[0] + text[-1] == "[]" else text
    for separator in _SEPARATORS:
        parts = [part.strip() for part in separator.split(inside) if part.strip()]
        if parts and all(part in passage for part in parts):
            place.note("split an answer that is not in its passage into parts that are")
            return parts
    return cell


def offsets_in_cell(cell: str) -> Any:
    """From 7, [7], [7, 9], [7 9] or 7|9."""
    if cell.strip().lower() in _MISSING:
        return None
    return cell if re.search(r"[^-\d\s.,;|\[\]()，；、]", cell) else _NUMBER.findall(cell)


def _other_spellings(text: str) -> Iterator[str]:
    """What may have been typed where a spreadsheet saved `text`."""
    if _GROUPED.fullmatch(text):
        yield re.sub(r"\D", "", text)
    elif date := _DATE.fullmatch(text):
        year, month, day = map(int, date.groups())
        for m, d in ((str(month), str(day)), (f"{month:02}", f"{day:02}")):
            yield from (f"{year}年{m}月{d}日", *(f"{year}{s}{m}{s}{d}" for s in "-/."))
        # A spreadsheet fills in the day or the year that was not typed.
        if day == 1:
            yield f"{year}年{month}月"
        yield f"{month}月{day}日"
    if _NUMBER.fullmatch(text) and len(text) < 20:
        number = decimal.Decimal(without_point(text))
        yield f"{number:,}"
        yield from (f"{(100 * number).normalize():f}{sign}" for sign in "%％")
