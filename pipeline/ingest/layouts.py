"""The layouts of data files: how a record's fields become questions with passages."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from a3net.scoring.matching import NO_ANSWER
from a3net.text.encoding import SURROGATE
from pipeline.ingest.labels import answers_in_cell, is_labelled, labelled_passage, offsets_in_cell
from pipeline.ingest.names import fold, recognise
from pipeline.ingest.read_log import BadRecord, Place, quoted
from pipeline.ingest.records import (
    Fields,
    Kind,
    Passage,
    Question,
    RawRecord,
    fields_of,
    id_of,
    list_of,
    pairs_of,
    passage_id,
    required_text,
    text_of,
)

_MOST_NOTES = 50
_FAILED_FORMULA = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!)")
_TYPES: dict[str, Kind] = {
    "positive": "positive",
    "hit_answer_negative": "hit_negative",
    "other_negative": "negative",
}
_KINDS = {fold(name): kind for name, kind in _TYPES.items()}


def layout_of(fields: Fields) -> str | None:
    """The key in LAYOUTS for a record with these fields."""
    passages = fields.get("passages")
    if "question_tokens" in fields and "passages" in fields:
        return "original"
    if "question" in fields and isinstance(passages, dict | list):
        return "repack" if isinstance(passages, dict) else "passage list"
    if "qas" in fields:
        return "SQuAD"
    if "question" in fields and "passage" in fields:
        is_structured = any(isinstance(answer, dict) for answer in list_of(fields.get("answer")))
        return "flat SQuAD" if is_structured else "table"
    return "questions" if "question" in fields else None


def _read_row(record: RawRecord, fields: Fields, has_passage: bool = True) -> Iterator[Question]:
    """One pair of question and passage, from a table in any format."""
    place = record.place
    passage = required_text(fields, "passage", place) if has_passage else ""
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


def _read_paragraph(record: RawRecord, fields: Fields) -> Iterator[Question]:
    """SQuAD 1 and 2. A question belongs to its one passage, and shares its id."""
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


def _read_flat(record: RawRecord, fields: Fields) -> Iterator[Question]:
    yield _pair(fields, required_text(fields, "passage", record.place), record.place, record.key)


def _pair(fields: Fields, passage: str, place: Place, key: str | None = None) -> Question:
    text = required_text(fields, "question", place)
    name = id_of(place, fields.get("id"), fields.get("question_id"), key)
    return Question(name, text, (labelled_passage(name, passage, fields, place),))


def _read_nested(record: RawRecord, fields: Fields) -> Iterator[Question]:
    """A question that holds its passages: under their ids (repack) or in order (passage list)."""
    text = required_text(fields, "question", record.place)
    name = id_of(record.place, fields.get("question_id"), fields.get("id"), record.key)
    # An answer given beside the question holds for each passage that has none of its own.
    shared = {name: value for name, value in fields.items() if name.partition(" ")[0] == "answer"}

    def read_passage(key: str | None, entry: Any, place: Place) -> Passage:
        own = {"passage": entry} if isinstance(entry, str) else fields_of(entry)
        own_name = id_of(place, key, own.get("passage_id"), own.get("id"))
        labels = shared | own if shared and not is_labelled(own) else own
        return labelled_passage(own_name, required_text(own, "passage", place), labels, place)

    yield Question(name, text, _read_passages(fields, name, record.place, read_passage))


def _read_passages(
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
        inside = Place(place.log, "passage", number + 1, key, place)
        try:
            passage = read_passage(key, entry, inside)
        except BadRecord as problem:
            inside.skip_passage(problem)
            continue
        if question_id and not passage.id:
            passage.id = passage_id(question_id, number)
        passages.append(passage)
    return tuple(passages)


def _read_original(record: RawRecord, fields: Fields) -> Iterator[Question]:
    """WebQA as released: text already cut into words, with word labels and features."""
    place = record.place
    text, words = _words(fields.get("question_tokens"), "question", place)
    name = id_of(place, fields.get("question_id"), fields.get("id"), record.key)
    yield Question(name, text, _read_passages(fields, name, place, _segmented_passage), words)


def _segmented_passage(key: str | None, entry: Any, place: Place) -> Passage:
    fields = fields_of(entry)
    name = id_of(place, fields.get("passage_id"), key)
    text, words = _words(fields.get("evidence_tokens"), "passage", place)
    kind, answers = _kind_and_answers(fields, place)
    return Passage(
        name,
        text,
        kind,
        answers,
        words,
        _marked(fields.get("golden_labels"), words, place),
        _feature(fields.get("q-e.comm_features"), len(words), place),
        _in_others(fields.get("eecom_features_list"), name, len(words), place),
    )


def _words(tokens: Any, what: str, place: Place) -> tuple[str, tuple[str, ...]]:
    if not isinstance(tokens, list | None):
        raise BadRecord("malformed", f"the {what}'s tokens are not a list")
    words = tuple(tokens or ())
    if {*map(type, words)} != {str} or SURROGATE.search("".join(words)):
        words = tuple(text_of(word, "token", place) for word in words)
    text = "".join(words)
    if not text.strip():
        raise BadRecord(f"no_{what}")
    return text, words


def _kind_and_answers(fields: Fields, place: Place) -> tuple[Kind, tuple[str, ...]]:
    """`type` alone gives the kind. The scorer sees the answers, which a negative may have too."""
    if fields.get("golden_answers") is None:
        return "unlabelled", ()
    answers = tuple(
        "".join(text_of(word, "answer", place) for word in list_of(answer))
        for answer in list_of(fields["golden_answers"]) or [""]
    )
    kind = text_of(fields.get("type"), "type", place)
    if not kind.strip():
        return "positive" if set(answers) - {"", NO_ANSWER} else "negative", answers
    if fold(kind) not in _KINDS:
        raise BadRecord("malformed", f"the type {quoted(kind)} is none of {', '.join(_TYPES)}")
    return _KINDS[fold(kind)], answers


def _marked(
    labels: Any, words: tuple[str, ...], place: Place
) -> tuple[tuple[int, int], ...] | None:
    if labels is None:
        return None
    if not isinstance(labels, list) or len(labels) != len(words):
        place.note("ignored golden_labels that are not one for each token")
        return None
    spans: list[tuple[int, int]] = []
    ends = itertools.accumulate(map(len, words))
    for word, label, end in zip(words, labels, ends, strict=True):
        if label not in ("b", "i", "B", "I"):
            continue
        if label in "iI" and spans and spans[-1][1] == end - len(word):
            spans[-1] = spans[-1][0], end
        else:
            spans.append((end - len(word), end))
    return tuple(spans)


def _in_others(entries: Any, name: str, length: int, place: Place) -> tuple[bytes, ...] | None:
    if entries is None:
        return None
    features = []
    for entry in list_of(entries):
        if not isinstance(entry, dict):
            features.append(_feature(entry, length, place))
        # The training file compares each passage with itself too, which gives all ones.
        elif entry.get("other_evi_key") != name:
            features.append(_feature(entry.get("e-e.comm_features", []), length, place))
    return tuple(feature for feature in features if feature is not None)


def _feature(values: Any, length: int, place: Place) -> bytes | None:
    if values is None:
        return None
    try:
        # Through bytearray, which takes a list twice as fast as bytes does.
        feature = bytes(bytearray(values)) if isinstance(values, list) else b""
    except (TypeError, ValueError):
        feature = b""
    if len(feature) == length and not feature.strip(b"\0\1"):
        return feature
    place.note("ignored a feature list that is not a 0 or 1 for each token")
    return None


# Each gives a record's questions, with "" for each id that the file lacks, or raises BadRecord.
LAYOUTS: dict[str, Callable[[RawRecord, Fields], Iterable[Question]]] = {
    "original": _read_original,
    "repack": _read_nested,
    "passage list": _read_nested,
    "SQuAD": _read_paragraph,
    "flat SQuAD": _read_flat,
    "table": _read_row,
    "questions": functools.partial(_read_row, has_passage=False),
}
