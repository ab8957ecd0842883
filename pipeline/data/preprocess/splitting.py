"""Read the files into splits: hold questions out where splits are missing, and find overlaps."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from a3net.errors import InputError
from pipeline.console import say, warn
from pipeline.data.groups import Links, numbered, text_key
from pipeline.data.preprocess.serialise import QUESTION, content_of, to_line, to_row
from pipeline.data.schema import SPLITS
from pipeline.ingest import Question
from pipeline.ingest.read_log import quoted

HELD_OUT_SHARE = 0.1
_QUESTIONS_AT_ONCE = 64


class Entry(NamedTuple):
    """One question with its passages."""

    id: str
    key: str
    characters: int
    line: bytes
    row: pa.RecordBatch
    passages: tuple[int, ...]  # a hash of each one's `text_key`
    positive: tuple[bool, ...]


def to_entries(questions: Iterable[Question]) -> Iterator[Entry]:
    stream = iter(questions)
    # In groups: Arrow converts many rows at once far faster, and holds them in far less memory.
    while group := list(itertools.islice(stream, _QUESTIONS_AT_ONCE)):
        rows = list(map(to_row, group))
        batch = pa.RecordBatch.from_pylist(rows, QUESTION)
        for number, (question, row) in enumerate(zip(group, rows, strict=True)):
            yield Entry(
                question.id,
                text_key(question.text),
                sum(len(question.text) + len(p.text) for p in question.passages),
                to_line(row),
                batch.slice(number, 1),
                tuple(hash(text_key(p.text)) for p in question.passages),
                tuple(p.kind == "positive" for p in question.passages),
            )


def missing_splits(given: Mapping[str, object]) -> list[str]:
    """The splits to hold out of the training questions."""
    if "all" in given:
        return ["validation", "test"]
    return [] if "validation" in given else ["validation"]


def complete_splits(given: Mapping[str, list[Entry]], seed: int) -> dict[str, list[Entry]]:
    """The splits in their usual order, the missing ones drawn from the training questions."""
    splits = {"train" if name == "all" else name: entries for name, entries in given.items()}
    if missing := missing_splits(given):
        pool, names = splits["train"], ["train", *missing]
        sides = _draw_sides(pool, len(missing), seed)
        if dropped := np.count_nonzero(sides < 0):
            say(
                f"Common passages, such as {_commonest_passage(pool)}, link most questions. Each "
                f"is kept in one split alone, which leaves out {dropped:,} question-passage pairs."
            )
        splits |= {name: [] for name in names}
        ends = np.cumsum([len(entry.passages) for entry in pool])
        for entry, own in zip(pool, np.split(sides, ends[:-1]), strict=True):
            splits[names[own.max()]].append(entry if own.min() >= 0 else _only(entry, own >= 0))
    return {name: splits[name] for name in SPLITS if splits.get(name)}


def _draw_sides(pool: list[Entry], parts: int, seed: int) -> np.ndarray:
    """Each pair's side, as in `Links.hold_out`. It depends on the seed, not on the file's order."""
    keys = sorted({entry.key for entry in pool})
    if len(keys) < 2:
        raise InputError(
            "The data has only one distinct question, so none can be held out for validation. "
            "Add questions, or give --train and --validation."
        )
    number_of = {key: number for number, key in enumerate(keys)}
    order = np.argsort([hashlib.sha256(f"{seed} {key}".encode()).hexdigest() for key in keys])
    records = np.repeat(np.arange(len(pool)), [len(entry.passages) for entry in pool])
    questions = np.array([number_of[entry.key] for entry in pool])[records]
    passages = numbered(passage for entry in pool for passage in entry.passages)
    positive = np.array([flag for entry in pool for flag in entry.positive])
    size, parts = max(1, round(HELD_OUT_SHARE * len(keys))), min(parts, len(keys) - 1)

    links = Links(questions, passages, records, positive)
    sides = links.hold_out(order, size, parts)
    if sides is None and size == 1 and parts > 1:
        sides = links.hold_out(order, size)  # a trial file can go without a test split
    if sides is not None:
        return sides
    cause = (
        f"So many of the {len(keys):,} questions share a passage, such as "
        f"{_commonest_passage(pool)}, that every split would have it on two sides."
    )
    if size > 1:
        raise InputError(
            f"{cause} Add questions on other passages, cut a long text into its paragraphs, or "
            "give splits of your own with --train and --validation."
        )
    # One question's score measures nothing in any case, so a trial file is let through.
    warn(f"{cause} These few are split by question: enough to try the commands, not to score.")
    sides = Links(questions, questions, records, positive).hold_out(order, size, parts)
    assert sides is not None
    return sides


def _commonest_passage(pool: list[Entry]) -> str:
    ((key, _),) = Counter(key for entry in pool for key in entry.passages).most_common(1)
    entry = next(entry for entry in pool if key in entry.passages)
    passage = entry.row.to_pylist()[0]["passages"][entry.passages.index(key)]
    return f"{quoted(''.join(content_of(passage)))} of question {quoted(entry.id)}"


def _only(entry: Entry, kept: np.ndarray) -> Entry:
    """The entry with some of its passages."""
    (row,) = entry.row.to_pylist()
    row["passages"] = list(itertools.compress(row["passages"], kept))
    asked, *lengths = (sum(map(len, content_of(text))) for text in (row, *row["passages"]))
    return entry._replace(
        characters=sum(asked + length for length in lengths),
        line=to_line(row),
        row=pa.RecordBatch.from_pylist([row], entry.row.schema),
        passages=tuple(itertools.compress(entry.passages, kept)),
        positive=tuple(itertools.compress(entry.positive, kept)),
    )


def trained_passages(splits: Mapping[str, list[Entry]], name: str) -> int:
    """How many of that split's passages the training split has too."""
    trained = {key for entry in splits["train"] for key in entry.passages}
    return sum(key in trained for entry in splits[name] for key in entry.passages)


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
