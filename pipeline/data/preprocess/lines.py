"""A question as one line of JSON that depends on its content alone, never on the file's form.

These lines are what a data set's id hashes, and what travels to the workers.
"""

import base64
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.data.schema import BitRows, pack_bits
from pipeline.ingest import Question

_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class LinePassage(NamedTuple):
    id: str
    content: str | list[str]  # raw text, or the file's words
    kind: str
    answers: list[str]
    marked: list[list[int]] | None
    in_question: str | None  # see `decode_features`
    in_others: str | None


class LineQuestion(NamedTuple):
    id: str
    content: str | list[str]
    passages: list[LinePassage]


def encode(question: Question) -> bytes:
    passages = [
        (
            passage.id,
            passage.words or passage.text,
            passage.kind,
            passage.answers,
            passage.marked,
            None if passage.in_question is None else _encode_features([passage.in_question]),
            None if passage.in_others is None else _encode_features(passage.in_others),
        )
        for passage in question.passages
    ]
    return _to_json((question.id, question.words or question.text, passages)).encode() + b"\n"


def decode(lines: bytes) -> Iterator[LineQuestion]:
    for line in lines.splitlines():
        identifier, content, passages = json.loads(line)
        yield LineQuestion(identifier, content, [LinePassage(*fields) for fields in passages])


def _encode_features(rows: Sequence[bytes]) -> str:
    if not rows:
        return ""
    flags = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)
    return base64.b64encode(pack_bits(flags)).decode()


def decode_features(encoded: str, words: int) -> np.ndarray:
    """[rows, words] zeros and ones."""
    return BitRows(np.frombuffer(base64.b64decode(encoded), np.uint8), words)[:]
