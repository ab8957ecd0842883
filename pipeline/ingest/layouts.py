"""The layouts of data files: how a record's fields become questions with passages."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from a3net.scoring.matching import NO_ANSWER
from a3net.text.surrogates import SURROGATE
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
_KINDS: dict[str, Kind] = {
    "positive": "positive",
    "hit_answer_negative": "hit_negative",
    "other_negative": "negative",
}


def is_table(fields: Fields) -> bool:
    return "question" in fields and "passage" in fields


def is_question_alone(fields: Fields) -> bool:
    return "question" in fields


def read_table(record: RawRecord, fields: Fields) -> Iterator[Question]:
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


def is_repack(fields: Fields) -> bool:
    return "question" in fields and isinstance(fields.get("passages"), dict)


def is_passage_list(fields: Fields) -> bool:
    return "question" in fields and isinstance(fields.get("passages"), list)


def read_nested(record: RawRecord, fields: Fields) -> Iterator[Question]:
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


def is_original(fields: Fields) -> bool:
    return "question_tokens" in fields and "passages" in fields


def read_original(record: RawRecord, fields: Fields) -> Iterator[Question]:
    place = record.place
    text, words = _words(fields.get("question_tokens"), "question", place)
    name = id_of(place, fields.get("question_id"), fields.get("id"), record.key)
    yield Question(name, text, read_passages(fields, name, place, _passage), words)


def _passage(key: str | None, entry: Any, place: Place) -> Passage:
    fields = fields_of(entry)
    name = id_of(place, fields.get("passage_id"), key)
    text, words = _words(fields.get("evidence_tokens"), "passage", place)
    kind, answers = _labels(fields, place)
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


def _labels(fields: Fields, place: Place) -> tuple[Kind, tuple[str, ...]]:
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
    return _kind_named(kind), answers


@functools.lru_cache(maxsize=16)
def _kind_named(name: str) -> Kind:
    for known, kind in _KINDS.items():
        if fold(known) == fold(name):
            return kind
    raise BadRecord("malformed", f"the type {quoted(name)} is none of {', '.join(_KINDS)}")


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


@dataclass(frozen=True)
class Layout:
    name: str
    # Whether a record with these fields is in this layout.
    matches: Callable[[Fields], bool]
    # The questions of a record, with "" for each id that the file lacks. May raise BadRecord.
    read: Callable[[RawRecord, Fields], Iterable[Question]]
    # Whether a record is one passage, to be gathered with the others of its question.
    gathered: bool = False


# The first that matches a file's first recognisable record is the file's layout.
LAYOUTS = (
    Layout("original", is_original, read_original),
    Layout("repack", is_repack, read_nested),
    Layout("passage list", is_passage_list, read_nested),
    Layout("SQuAD", is_paragraph, read_paragraph),
    Layout("flat SQuAD", is_flat, read_flat),
    Layout("table", is_table, read_table, gathered=True),
)
# Where passages are not needed, for a file in none of those.
QUESTIONS_ALONE = Layout("questions", is_question_alone, read_question_alone, gathered=True)
