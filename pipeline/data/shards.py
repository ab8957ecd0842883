"""The workers' task: cut a run of questions into words, find the answers, and make one shard."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from a3net.text import Text, join_words, segment
from pipeline.data import lines
from pipeline.data.answers import Span, find_occurrences, trim
from pipeline.data.schema import SHARD, pack_bits, to_ipc


@dataclass(frozen=True)
class Batch:
    """The input of one shard: whole questions, as `lines.encode` wrote them."""

    file: str
    split: str
    lines: bytes


@dataclass(frozen=True)
class Shard:
    file: str
    split: str
    content: bytes
    counts: dict[str, int]
    words: dict[str, int]  # counted in the training split only


def build_shard(batch: Batch) -> Shard:
    rows: list[dict[str, Any]] = []
    counts: Counter[str] = Counter()
    vocabulary: Counter[str] = Counter()
    for question in lines.decode(batch.lines):
        asked = _text(question.content)
        texts = [_text(passage.content) for passage in question.passages]
        words = [_words(text) for text in texts]
        if batch.split == "train":
            for some in (_words(asked), *words):
                vocabulary.update(some)
        counts["questions"] += 1
        counts["question_words"] += len(asked)
        shared = _shared_words(words)
        for number, (passage, text) in enumerate(zip(question.passages, texts, strict=True)):
            counts["passages"] += 1
            counts["passage_words"] += len(text)
            spans = _answer_spans(passage, text, counts) if passage.kind == "positive" else []
            if passage.in_others is not None:
                in_others = _own_features(passage.in_others, passage.content, text)
            elif len(texts) > 1:
                flags = bytes(map(shared.__contains__, words[number]))
                in_others = pack_bits(np.frombuffer(flags, np.uint8)[None])
            else:
                in_others = b""
            rows.append(
                {
                    "question_id": question.id,
                    "passage_id": passage.id,
                    "passage_number": number,
                    "kind": passage.kind,
                    "answers": passage.answers,
                    **_text_columns("question", asked),
                    **_text_columns("passage", text),
                    "passage_length": len(text.string),
                    "answer_spans": [offset for span in spans for offset in span],
                    "in_question": _own_features(passage.in_question, passage.content, text),
                    "in_others": in_others,
                }
            )
    content = to_ipc(pa.Table.from_pylist(rows, SHARD)).to_pybytes()
    return Shard(batch.file, batch.split, content, dict(counts), dict(vocabulary))


def _text(content: str | Sequence[str]) -> Text:
    return segment(content) if isinstance(content, str) else join_words(content)


def _words(text: Text) -> list[str]:
    string = text.string
    bounds = zip(text.starts.tolist(), text.ends.tolist(), strict=True)
    return [string[start:end] for start, end in bounds]


def _text_columns(name: str, text: Text) -> dict[str, Any]:
    return {
        name: text.string,
        f"{name}_starts": text.starts,
        f"{name}_ends": text.ends,
        f"{name}_tags": text.tags,
    }


def _shared_words(passages: list[list[str]]) -> set[str]:
    """The words that stand in two or more of the passages."""
    seen: set[str] = set()
    shared: set[str] = set()
    for words in passages:
        shared |= seen.intersection(words)
        seen.update(words)
    return shared


def _own_features(encoded: str | None, words: Sequence[str], text: Text) -> bytes:
    """A file's features for its words, moved to ours: blank words go, and very long ones split."""
    if not encoded:
        return b""
    sources = np.searchsorted(np.cumsum(list(map(len, words))), text.starts, side="right")
    return pack_bits(lines.decode_features(encoded, len(words))[:, sources])


def _answer_spans(passage: lines.LinePassage, text: Text, counts: Counter[str]) -> list[Span]:
    """A positive passage's answers, counted by how well a reader could give them."""
    found = find_occurrences(text.string, passage.answers)
    spans = trim(text.string, passage.marked or ()) or found
    starts, ends = set(text.starts.tolist()), set(text.ends.tolist())
    on_words = any(start in starts and end in ends for start, end in found)
    counts["positives"] += 1
    counts["positive_words"] += len(text)
    counts["answer_not_found"] += not spans
    counts["answer_repeated"] += len(spans) > 1
    counts["answer_on_words"] += on_words
    counts["answer_inside_word"] += bool(found) and not on_words
    return spans
