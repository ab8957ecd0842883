"""Predictions files: ours, and those that other tools write."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from a3net.errors import InputError, check_format
from pipeline.ingest import (
    BadRecord,
    Place,
    RawRecord,
    ReadLog,
    list_of,
    pairs_of,
    read_json,
    text_of,
)
from pipeline.storage import Location

FORMAT = 1

_ALWAYS_WRITTEN = {"format", "id", "question_id", "answers", "spans"}
_EVER_WRITTEN = _ALWAYS_WRITTEN | {"presence", "question_answers"}
# Ours, then other tools'. A gold file's "answer" is not among them, so that a swap is noticed.
_ANSWER_KEYS = ("answers", "prediction_text", "prediction", "predictions", "predicted_answer")
_EXAMPLE = 'Each line should be like {"id": "passage id", "answers": ["text"]}.'
_ORDER = "The gold file comes first on the command line."


@dataclass(frozen=True, slots=True)
class Prediction:
    """The answers found in one passage, and perhaps those for its question as a whole."""

    answers: tuple[str, ...] = ()
    question_answers: tuple[str, ...] | None = None


def by_id(answers: Iterable[tuple[str, str]]) -> bytes:
    """SQuAD's {id: text}. It has no room for a marker, so its spacing tells that it is ours."""
    text = json.dumps(dict(answers), ensure_ascii=False, indent="\t", separators=(",", " : "))
    return f"{text}\n".encode()


def is_ours(file: Location) -> bool:
    """Whether `predict` wrote this file, in either format."""
    if file.size() > 1 << 30:
        return False
    content = file.read_bytes()
    if content.startswith(b"{\n\t"):
        answers = json.loads(content)
        return {*map(type, answers.values())} == {str} and by_id(answers.items()) == content
    lines = map(json.loads, content.splitlines())
    return all(_ALWAYS_WRITTEN <= line.keys() <= _EVER_WRITTEN for line in lines)


def read_predictions(path: Path) -> dict[str, Prediction]:
    """Predictions by passage id, from JSON lines, a JSON list, or an object with ids for keys."""
    predictions: dict[str, Prediction] = {}
    places: dict[str, str] = {}
    for record in _records(path):
        try:
            key, prediction = _parse(record)
        except BadRecord as problem:
            raise record.place.error(f"{problem}. {_EXAMPLE} {_ORDER}") from None
        if key in places:
            raise record.place.error(
                f"the id {key!r} was already used at {places[key]}. "
                "Give each passage one line, with all of its answers."
            )
        predictions[key], places[key] = prediction, record.place.name
    if not predictions:
        raise InputError(f"{path} holds no predictions as JSON. {_EXAMPLE} {_ORDER}")
    return predictions


def _records(path: Path) -> Iterator[RawRecord]:
    log = ReadLog(str(path))
    records = read_json(path, log)
    if log.bad:
        place, problem = log.bad[0]
        problem = "not valid text; save it as UTF-8" if "undecodable" in log.skipped else problem
        raise InputError(f"{path}, {place}: {problem}. {_EXAMPLE}")
    value = records[0].value if len(records) == 1 else None
    if not isinstance(value, dict) or value.keys() & {"id", "answers"}:
        yield from records
        return
    for key, answers in pairs_of(value):
        yield RawRecord(log.place(f"at {key!r}"), {"id": key, "prediction": answers})


def _parse(record: RawRecord) -> tuple[str, Prediction]:
    place, value = record.place, record.value
    if not isinstance(value, dict) or len(pairs_of(value)) > len(value):
        raise BadRecord("malformed", "not a JSON object with each key once")
    version = str(value.get("format", FORMAT))
    number = int(version) if re.fullmatch("[0-9]{1,9}", version) else None
    check_format(number, FORMAT, f"{place.log.file}, {place.name}")
    key = next((key for key in _ANSWER_KEYS if key in value), None)
    if value.get("id") is None or key is None:
        raise BadRecord("malformed", 'no "id"' if value.get("id") is None else 'no "answers"')
    answers = value[key] if key == "answers" else _best_candidate(value[key])
    combined = value.get("question_answers")
    return text_of(value["id"], "id", place), Prediction(
        _texts(answers, place), None if combined is None else _texts(combined, place)
    )


def _best_candidate(value: Any) -> Any:
    """The text of the best in an n-best list. Any other value stays as it is."""
    candidates = list_of(value)
    if not candidates or not all(isinstance(each, dict) for each in candidates):
        return value

    def probability(candidate: dict[str, Any]) -> float:
        try:
            return float(candidate.get("probability", candidate.get("score", 0)))
        except (TypeError, ValueError, OverflowError):
            raise BadRecord("malformed", "a candidate's probability is not a number") from None

    best = max(candidates, key=probability)
    return best.get("text", best.get("answer", best))


def _texts(value: Any, place: Place) -> tuple[str, ...]:
    return tuple(text_of(item, "answer", place) for item in list_of(value) if value != "")


def json_lines(lines: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()
