"""Read the questions of a data file."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.readers.files import DataFile
from pipeline.readers.log import ReadLog
from pipeline.readers.records import NO_ANSWER, Kind, Passage, Question
from pipeline.readers.text import open_text

_KINDS: dict[str, Kind] = {"positive": "positive", "hit_answer_negative": "hit_negative"}


def read_questions(file: DataFile | Path, log: ReadLog | None = None) -> Iterator[Question]:
    """The questions of a file in the original or the repack layout."""
    with open_text(file) as text:
        first = text.readline()
        if '"question_tokens"' in first:
            yield from (_original(json.loads(line)) for line in itertools.chain([first], text))
        else:
            yield from itertools.starmap(_repack, json.loads(first + text.read()).items())


def _repack(key: str, record: dict[str, Any]) -> Question:
    passages = (
        Passage(
            name,
            entry["evidence"],
            "negative" if entry["answer"] == [NO_ANSWER] else "positive",
            tuple(entry["answer"]),
        )
        for name, entry in record["evidences"].items()
    )
    return Question(key, record["question"], tuple(passages))


def _original(record: dict[str, Any]) -> Question:
    words = tuple(record["question_tokens"])
    passages = tuple(map(_evidence, record["evidences"]))
    return Question(record["q_key"], "".join(words), passages, words)


def _evidence(entry: dict[str, Any]) -> Passage:
    words = tuple(entry["evidence_tokens"])
    spans: list[tuple[int, int]] = []
    start = 0
    for word, label in zip(words, entry.get("golden_labels", ()), strict=False):
        if label in ("b", "i"):
            spans.append((spans.pop()[0] if label == "i" else start, start + len(word)))
        start += len(word)
    return Passage(
        entry["e_key"],
        "".join(words),
        _KINDS.get(entry["type"], "negative"),
        tuple("".join(answer) for answer in entry["golden_answers"]),
        words,
        tuple(spans) if "golden_labels" in entry else None,
        bytes(entry["q-e.comm_features"]),
        tuple(
            bytes(other["e-e.comm_features"])
            for other in entry["eecom_features_list"]
            if other["other_evi_key"] != entry["e_key"]
        ),
    )
