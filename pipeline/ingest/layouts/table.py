"""A row for each pair of question and passage, from CSV, TSV or JSON."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from pipeline.ingest.labels import labelled_passage
from pipeline.ingest.names import recognise
from pipeline.ingest.read_log import BadRecord, Place, quoted
from pipeline.ingest.records import Question
from pipeline.ingest.values import Fields, Fraction, Record, id_of, required_text, without_point

# How data frames and databases write an empty cell.
_MISSING = {"NaN", "nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N"}
_GROUPED = re.compile(r"\d{1,3}([,.'\s]\d{3})+")
_NUMBER = re.compile(r"\d+")
_LONGEST_LIST = 10_000
_LIST_OR_OBJECT = re.compile(r"""\[\s*\]|[\[{]\s*+\{?\s*["'].*[\]}]""", re.DOTALL)
# Python would read the ['a' 'b'] of a NumPy array as ['ab'].
_NUMPY_GAP = re.compile(r"(?<=[^,\[:]')\s+(?=')")
_NUMPY_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s*dtype=[^)]*)?\)", re.DOTALL)


def matches(fields: Fields) -> bool:
    return "question" in fields and "passage" in fields


def read(record: Record, fields: Fields) -> Iterator[Question]:
    place = record.place
    text = required_text(fields, "question", place)
    passage = required_text(fields, "passage", place)
    if type(fields.get("answer")) is str:
        fields["answer"] = _answer_in_cell(fields["answer"], passage, place)
    elif "answer" not in fields and len(record.value) > len(fields):
        _note_unread(record)
    name = id_of(place, fields.get("id"), fields.get("passage_id"), record.key)
    labelled = labelled_passage(name, passage, fields, place)
    yield Question(id_of(place, fields.get("question_id")), text, (labelled,))


def _note_unread(record: Record) -> None:
    """An answer column under a name that we don't know must not pass for unlabelled data."""
    read = recognise(tuple(record.value)).values()
    unread = [name for name in record.value if name not in read and name not in ("", "title")]
    if unread and len(record.place.log.notes) < 50:
        names = ", ".join(map(quoted, unread[:10]))
        record.place.note(f"found no column called 'answer', and did not read {names}")


def _answer_in_cell(cell: str, passage: str, place: Place) -> Any:
    """Undo what saving did to a gap, a number or a list, unless the passage has the cell's text."""
    text = cell.strip()
    if text in passage:
        return cell
    if text in _MISSING:
        place.note(f"took {text} for an empty answer")
        return None
    if without_point(text) in passage:
        return without_point(text)
    if _GROUPED.fullmatch(text) and (digits := re.sub(r"\D", "", text)) in _NUMBER.findall(passage):
        place.note("took the thousands separators out of an answer, as its passage has none")
        return digits
    if len(text) > _LONGEST_LIST or not _LIST_OR_OBJECT.fullmatch(text):
        return cell
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_NUMPY_GAP.sub(",", _NUMPY_ARRAY.sub(r"\1", text)))
        # Through JSON, so that it holds nothing that a JSON file could not.
        return json.loads(json.dumps(value), parse_float=Fraction)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise BadRecord(
            "malformed", "the answer looks like a list, and is not a valid one"
        ) from None
