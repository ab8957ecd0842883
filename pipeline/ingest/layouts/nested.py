"""A question that holds its passages: under their ids (repack) or in order (passage list)."""

from collections.abc import Callable, Iterator
from typing import Any

from pipeline.ingest.ids import passage_id
from pipeline.ingest.labels import is_labelled, labelled_passage
from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.records import Passage, Question
from pipeline.ingest.values import Fields, RawRecord, fields_of, id_of, pairs_of, required_text


def is_repack(fields: Fields) -> bool:
    return "question" in fields and isinstance(fields.get("passages"), dict)


def is_passage_list(fields: Fields) -> bool:
    return "question" in fields and isinstance(fields.get("passages"), list)


def read(record: RawRecord, fields: Fields) -> Iterator[Question]:
    text = required_text(fields, "question", record.place)
    name = id_of(record.place, fields.get("question_id"), fields.get("id"), record.key)
    # An answer given beside the question holds for each passage that has none of its own.
    shared = {name: value for name, value in fields.items() if name.partition(" ")[0] == "answer"}

    def read_passage(key: str | None, entry: Any, place: Place) -> Passage:
        own = {"passage": entry} if isinstance(entry, str) else fields_of(entry)
        own_name = id_of(place, key, own.get("passage_id"), own.get("id"))
        labels = shared | own if shared and not is_labelled(own) else own
        return labelled_passage(own_name, required_text(own, "passage", place), labels, place)

    yield Question(name, text, read_passages(fields, name, record.place, read_passage))


def read_passages(
    fields: Fields,
    question_id: str,
    place: Place,
    read_passage: Callable[[str | None, Any, Place], Passage],
) -> tuple[Passage, ...]:
    """A question's usable passages. A bad one is skipped and leaves the others' made ids alone."""
    entries = fields.get("passages")
    if not entries or not isinstance(entries, dict | list):
        raise BadRecord("no_passage")
    keyed = pairs_of(entries) if isinstance(entries, dict) else [(None, item) for item in entries]
    passages = []
    for number, (key, entry) in enumerate(keyed):
        inside = place.inside("passage", number + 1, key)
        try:
            passage = read_passage(key, entry, inside)
        except BadRecord as problem:
            inside.skip_passage(problem)
            continue
        if question_id and not passage.id:
            passage.id = passage_id(question_id, number)
        passages.append(passage)
    return tuple(passages)
