"""Read the files into splits: hold questions out where splits are missing, and find overlaps."""

import hashlib
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from a3net.errors import InputError
from pipeline.data.preprocess.serialise import QUESTION, to_line, to_row
from pipeline.data.schema import SPLITS
from pipeline.ingest import Question

HELD_OUT_SHARE = 0.1
_QUESTIONS_AT_ONCE = 64


class Entry(NamedTuple):
    """One question with its passages."""

    id: str
    key: str
    characters: int
    line: bytes
    row: pa.RecordBatch


def question_key(text: str) -> str:
    """Equal for questions that differ only in punctuation, spacing, width or case."""
    plain = "".join(unicodedata.normalize("NFKC", text).lower().split())
    return "".join(c for c in plain if unicodedata.category(c)[0] != "P") or plain


def to_entries(questions: Iterable[Question]) -> Iterator[Entry]:
    stream = iter(questions)
    # In groups: Arrow converts many rows at once far faster, and holds them in far less memory.
    while group := list(itertools.islice(stream, _QUESTIONS_AT_ONCE)):
        rows = list(map(to_row, group))
        batch = pa.RecordBatch.from_pylist(rows, QUESTION)
        for number, (question, row) in enumerate(zip(group, rows, strict=True)):
            characters = sum(len(question.text) + len(p.text) for p in question.passages)
            key = question_key(question.text)
            yield Entry(question.id, key, characters, to_line(row), batch.slice(number, 1))


def missing_splits(given: Mapping[str, object]) -> list[str]:
    """The splits to hold out of the training questions."""
    if "all" in given:
        return ["validation", "test"]
    return [] if "validation" in given else ["validation"]


def complete_splits(given: Mapping[str, list[Entry]], seed: int) -> dict[str, list[Entry]]:
    """The splits in their usual order, the missing ones drawn from the training questions.

    The draw depends on each question's text and the seed, so it ignores the file's order, and a
    question that is asked twice stays on one side.
    """
    splits = {"train" if name == "all" else name: entries for name, entries in given.items()}
    if missing := missing_splits(given):
        pool = splits["train"]
        keys = sorted(
            {entry.key for entry in pool},
            key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest(),
        )
        if len(keys) < 2:
            raise InputError(
                "The data has only one distinct question, so none can be held out for validation. "
                "Add questions, or give --train and --validation."
            )
        size = max(1, round(HELD_OUT_SHARE * len(keys)))
        places = [name for name in missing for _ in range(size)][: len(keys) - 1]
        place_of = dict(zip(keys, places, strict=False))
        for name in ("train", *missing):
            splits[name] = [entry for entry in pool if place_of.get(entry.key, "train") == name]
    return {name: splits[name] for name in SPLITS if splits.get(name)}


def find_overlaps(splits: Mapping[str, list[Entry]]) -> list[dict[str, Any]]:
    """For each two splits, the ids of the later one's questions that the earlier one asks too."""
    overlaps = []
    for first, second in itertools.combinations(splits, 2):
        if second == f"{first}_ir":  # the same questions by design, with retrieved passages
            continue
        asked = {entry.key for entry in splits[first]}
        if ids := [entry.id for entry in splits[second] if entry.key in asked]:
            overlaps.append({"splits": [first, second], "questions": len(ids), "ids": ids})
    return overlaps
