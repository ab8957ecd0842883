"""A row for each pair of question and passage, from any format."""

import re
from collections.abc import Iterator

from pipeline.ingest.cells import answers_in_cell, offsets_in_cell
from pipeline.ingest.labels import is_labelled, labelled_passage
from pipeline.ingest.names import fold, recognise
from pipeline.ingest.read_log import BadRecord, quoted
from pipeline.ingest.records import Question
from pipeline.ingest.values import Fields, RawRecord, id_of, required_text

_MOST_NOTES = 50
_FAILED_FORMULA = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!)")


def matches(fields: Fields) -> bool:
    return "question" in fields and "passage" in fields


def is_question_alone(fields: Fields) -> bool:
    return "question" in fields


def read(record: RawRecord, fields: Fields) -> Iterator[Question]:
    return _row(record, fields, required_text(fields, "passage", record.place))


def read_question_alone(record: RawRecord, fields: Fields) -> Iterator[Question]:
    return _row(record, fields, "")


def _row(record: RawRecord, fields: Fields, passage: str) -> Iterator[Question]:
    place = record.place
    text = required_text(fields, "question", place)
    choice = fields.get("answer")
    if choice in tuple("ABCDEF") and record.value.keys() >= {"A", "B", choice}:
        raise BadRecord("malformed", "the answer is a choice's letter; --columns names another")
    for field, cell in fields.items():
        if type(cell) is not str:
            continue
        # An answer may be such a code, and #N/A is how a look-up says that there is none.
        is_answer = field.startswith("answer")
        if _FAILED_FORMULA.fullmatch(cell) and not (is_answer and cell in f"#N/A {passage}"):
            raise BadRecord("malformed", f"the {field} is a formula with no result ({cell})")
        if is_answer:
            is_offset = field.startswith("answer_")
            fields[field] = (
                offsets_in_cell(cell) if is_offset else answers_in_cell(cell, passage, place)
            )
    if len(record.value) > len(fields) and len(place.log.notes) < _MOST_NOTES:
        _note_unread(record, passage, is_labelled(fields))
    name = id_of(place, fields.get("id"), fields.get("passage_id"), record.key)
    labelled = labelled_passage(name, passage, fields, place)
    yield Question(id_of(place, fields.get("question_id")), text, (labelled,))


def _note_unread(record: RawRecord, passage: str, labelled: bool) -> None:
    """Answers under a name that we don't know must not be dropped in silence."""
    read = recognise(tuple(record.value)).values()
    unread = [name for name in record.value if name not in read and name not in ("", "title")]
    if unread and not labelled:
        names = ", ".join(map(quoted, unread[:10]))
        record.place.note(
            f"found no column called 'answer', and did not read {names}; --columns names one"
        )
    for name in unread if labelled else ():
        cell = record.value[name]
        looks_like_one = isinstance(cell, str) and cell.strip() and cell.strip() in passage
        if looks_like_one and any(word in fold(name) for word in ("answer", "答案")):
            record.place.note(f"did not read {quoted(name)}; --columns takes answer= several times")
