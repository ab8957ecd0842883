"""WebQA as released: text already cut into words, with word labels and features."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

from a3net.scoring.matching import NO_ANSWER
from a3net.text.surrogates import SURROGATE
from pipeline.ingest.layouts.nested import read_passages
from pipeline.ingest.names import fold
from pipeline.ingest.read_log import BadRecord, Place, quoted
from pipeline.ingest.records import Kind, Passage, Question
from pipeline.ingest.values import Fields, RawRecord, fields_of, id_of, list_of, text_of

_KINDS: dict[str, Kind] = {
    "positive": "positive",
    "hit_answer_negative": "hit_negative",
    "other_negative": "negative",
}


def matches(fields: Fields) -> bool:
    return "question_tokens" in fields and "passages" in fields


def read(record: RawRecord, fields: Fields) -> Iterator[Question]:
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
