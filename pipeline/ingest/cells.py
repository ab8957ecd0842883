"""Undo what typing and saving did to a table's answers and offsets."""

import re
from typing import Any

from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.spellings import as_written
from pipeline.ingest.values import parse_literal, without_point

# How data frames, databases and people write an empty cell.
_MISSING = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "无", "無", "暂无", "空"}
_DASHES = re.compile("[-—–－/]+")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_NUMBERS = re.compile(r"[\[(]\s*(-?\d+(\.\d+)?(\s*,\s*|\s+|(?=[\])])))*+[\])]")
_EXPONENT = re.compile(r"-?\d(\.\d+)?[eE][-+]?\d\d?")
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
    if spelling := respelled(text, passage, place):
        return cell if spelling == text else spelling
    if text in passage or len(text) > _LONGEST_LIST:
        return cell
    if text.lower() in _MISSING or _DASHES.fullmatch(text):
        place.note(f"took {text[:10]} for an empty answer")
        return None
    if without_point(text) in passage:
        return without_point(text)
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


def respelled(value: str, passage: str, place: Place) -> str | None:
    spelling = as_written(value, passage)
    if spelling and spelling not in (value, without_point(value)):
        place.note("respelled a number, date or time in an answer as its passage writes it")
    return spelling


def offsets_in_cell(cell: str) -> Any:
    """From 7, [7], [7, 9], [7 9] or 7|9."""
    if cell.strip().lower() in _MISSING:
        return None
    if _EXPONENT.fullmatch(cell):
        return str(float(cell))
    return cell if re.search(r"[^-\d\s.,;|\[\]()，；、]", cell) else _NUMBER.findall(cell)
