"""Undo what typing and saving did to a table's answers and offsets."""

import datetime
import decimal
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.values import parse_literal, without_point

# How data frames, databases and people write an empty cell.
_MISSING = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "无", "無", "暂无", "空"}
_DASHES = re.compile("[-—–－/]+")
_GROUPED = re.compile(r"\d{1,3}([,.'\s]\d{3})+")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_NUMBERS = re.compile(r"[\[(]\s*(-?\d+(\.\d+)?(\s*,\s*|\s+|(?=[\])])))*+[\])]")
_EXPONENT = re.compile(r"-?\d(\.\d+)?[eE][-+]?\d\d?")
_LIKE_A_DATE = re.compile(r"\w{1,4}[-/. ]\w{1,3}[-/., ]{1,2}\d{1,4}", re.ASCII)
_DATE_FORMATS = ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y")
_SPREADSHEET_DAY_ZERO = datetime.datetime(1899, 12, 30)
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
    # Of a date's readings, such as day first and month first, the passage must have just one.
    readings = [_number_spellings(text), *map(_date_spellings, _dates(text))]
    found = {next((s for s in spellings if _stands_in(s, passage)), "") for spellings in readings}
    if len(found := found - {""}) == 1:
        place.note("respelled a number or a date in an answer as its passage writes it")
        return found.pop()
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
    if _EXPONENT.fullmatch(cell):
        return str(float(cell))
    return cell if re.search(r"[^-\d\s.,;|\[\]()，；、]", cell) else _NUMBER.findall(cell)


def _stands_in(spelling: str, passage: str) -> bool:
    return bool(re.search(rf"(?<!\d)(?<!\d\.){re.escape(spelling)}(?!\d)", passage))


def _number_spellings(text: str) -> Iterator[str]:
    """What may have been typed where a spreadsheet saved `text`."""
    if _GROUPED.fullmatch(text):
        yield re.sub(r"\D", "", text)
    if len(text) < 25 and (_NUMBER.fullmatch(text) or _EXPONENT.fullmatch(text)):
        number = decimal.Decimal(text).normalize()
        yield from (f"{number:f}", f"{number:,f}")
        yield from (f"{(100 * number).normalize():f}{sign}" for sign in "%％")


def _dates(text: str) -> Iterator[datetime.date]:
    if len(text) == 5 and text.isdecimal():
        yield _SPREADSHEET_DAY_ZERO + datetime.timedelta(int(text))
    for form in _DATE_FORMATS if _LIKE_A_DATE.fullmatch(text) else ():
        with suppress(ValueError):
            yield datetime.datetime.strptime(re.sub("[-., ]+", "/", text), form)


def _date_spellings(date: datetime.date) -> Iterator[str]:
    year, month, day = date.year, date.month, date.day
    for m, d in (str(month), str(day)), (f"{month:02}", f"{day:02}"):
        yield from (f"{year}年{m}月{d}日", *(f"{year}{mark}{m}{mark}{d}" for mark in "-/."))
    # A spreadsheet fills in the day or the year that was not typed.
    if day == 1:
        yield f"{year}年{month}月"
    yield f"{month}月{day}日"
