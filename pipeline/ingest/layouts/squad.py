"""SQuAD 1 and 2, by paragraph or flat. A question belongs to its one passage, and shares its id."""

from collections.abc import Iterator

from pipeline.ingest.labels import labelled_passage
from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.records import Question
from pipeline.ingest.values import Fields, RawRecord, fields_of, id_of, list_of, required_text


def is_paragraph(fields: Fields) -> bool:
    return "qas" in fields


def is_flat(fields: Fields) -> bool:
    answers = list_of(fields.get("answer"))
    structured = any(isinstance(answer, dict) for answer in answers)
    return "question" in fields and "passage" in fields and structured


def read_paragraph(record: RawRecord, fields: Fields) -> Iterator[Question]:
    passage = required_text(fields, "passage", record.place)
    entries = list_of(fields.get("qas"))
    if not entries:
        record.place.note("passed over a paragraph that has no questions")
    for number, entry in enumerate(entries, 1):
        place = record.place.inside("question", number)
        try:
            asked = fields_of(entry)
            place.id = asked.get("id")
            # CMRC 2018 has such pairs. Its scores count them, so they need an answer too.
            if asked.get("question") == "" and asked.get("id"):
                place.note("kept a pair whose question is empty, with '?' as the question")
                asked["question"] = "?"
            yield _pair(asked, passage, place)
        except BadRecord as problem:
            place.skip_question(problem)


def read_flat(record: RawRecord, fields: Fields) -> Iterator[Question]:
    yield _pair(fields, required_text(fields, "passage", record.place), record.place, record.key)


def _pair(fields: Fields, passage: str, place: Place, key: str | None = None) -> Question:
    text = required_text(fields, "question", place)
    name = id_of(place, fields.get("id"), fields.get("question_id"), key)
    return Question(name, text, (labelled_passage(name, passage, fields, place),))
