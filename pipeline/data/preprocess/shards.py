"""The workers' task: segment a chunk of questions, find the answers, and make one shard."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from a3net.text.segmentation import Text
from pipeline.data.occurrences import Span, answer_occurrences, trim
from pipeline.data.preprocess.serialise import QUESTION, Row, content_of
from pipeline.data.schema import SHARD, BitRows, pack_bits
from pipeline.data.words import in_other_passages, source_words, tokenise


@dataclass(frozen=True)
class Shard:
    file: str
    split: str
    rows: pa.Table  # of the schema SHARD
    counts: dict[str, int]
    words: dict[str, int]  # counted in the training split only


def build_shard(batch: pa.Table) -> Shard:
    """`batch` is one of `Content.batches`."""
    file, split, segmentation = (batch[c][0].as_py() for c in ("file", "split", "segmentation"))
    rows: list[dict[str, Any]] = []
    counts: Counter[str] = Counter()
    vocabulary: Counter[str] = Counter()
    for question in batch.select(QUESTION.names).to_pylist():
        asked, passages = tokenise(content_of(question), segmentation), question["passages"]
        texts = [tokenise(content_of(passage), segmentation) for passage in passages]
        words = list(map(Text.words, texts))
        if split == "train":
            for some in (asked.words(), *words):
                vocabulary.update(some)
        counts["questions"] += 1
        counts["question_words"] += len(asked)
        lacks_flags = any(passage["in_others"] is None for passage in passages)
        shared = in_other_passages(words) if lacks_flags and len(texts) > 1 else []
        for number, (passage, text) in enumerate(zip(passages, texts, strict=True)):
            counts["passages"] += 1
            counts["passage_words"] += len(text)
            spans = _answer_spans(passage, text, counts) if passage["kind"] == "positive" else []
            if passage["in_others"] is not None:
                in_others = _own_features(passage["in_others"], passage["words"], text)
            elif shared:
                in_others = pack_bits(shared[number][None])
            else:
                in_others = b""
            rows.append(
                {
                    "question_id": question["id"],
                    "passage_id": passage["id"],
                    "passage_number": number,
                    "kind": passage["kind"],
                    "answers": passage["answers"],
                    **_text_columns("question", asked),
                    **_text_columns("passage", text),
                    "passage_length": len(text.string),
                    "answer_spans": [offset for span in spans for offset in span],
                    "in_question": _own_features(passage["in_question"], passage["words"], text),
                    "in_others": in_others,
                }
            )
    return Shard(file, split, pa.Table.from_pylist(rows, SHARD), dict(counts), dict(vocabulary))


def _text_columns(name: str, text: Text) -> dict[str, Any]:
    return {
        name: text.string,
        f"{name}_starts": text.starts,
        f"{name}_ends": text.ends,
        f"{name}_tags": text.tags,
    }


def _own_features(packed: bytes | None, words: Sequence[str], text: Text) -> bytes:
    if not packed:
        return b""
    flags = BitRows(np.frombuffer(packed, np.uint8), len(words))[:]
    return pack_bits(flags[:, source_words(words, text)])


def _answer_spans(passage: Row, text: Text, counts: Counter[str]) -> list[Span]:
    """A positive passage's answers, counted by how well a reader could give them."""
    # In raw text, an empty list of marks means an answer such as "yes", which is not a span.
    not_a_span = passage["marked"] == [] and not passage["words"]
    found = [] if not_a_span else answer_occurrences(text, passage["answers"])
    spans = trim(text.string, passage["marked"] or ()) or found
    starts, ends = set(text.starts.tolist()), set(text.ends.tolist())
    on_words = any(start in starts and end in ends for start, end in found)
    counts["positives"] += 1
    counts["positive_words"] += len(text)
    counts["answer_not_found"] += not spans
    counts["answer_repeated"] += len(spans) > 1
    counts["answer_on_words"] += on_words
    counts["answer_inside_word"] += bool(found) and not on_words
    return spans
