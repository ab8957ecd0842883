"""A question's two forms: a typed Arrow row for the workers, and the JSON line that ids hash.

Both depend on the content alone, never on the file's format.
"""

import base64
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.data.schema import pack_bits
from pipeline.ingest import Question

_PASSAGE = pa.struct(
    {
        "id": pa.string(),
        "text": pa.string(),  # null where the file gives words
        "words": pa.list_(pa.string()),
        "kind": pa.string(),
        "answers": pa.list_(pa.string()),
        "marked": pa.list_(pa.list_(pa.int32())),  # [start, end] of each span that the file marks
        "in_question": pa.binary(),  # the file's features as `pack_bits` rows, if it has any
        "in_others": pa.binary(),
    }
)
QUESTION = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "words": pa.list_(pa.string()),
        "passages": pa.list_(_PASSAGE),
    }
)

Row = dict[str, Any]

_to_json = json.JSONEncoder(
    ensure_ascii=False,
    check_circular=False,
    separators=(",", ":"),
    default=lambda packed: base64.b64encode(packed).decode(),
).encode


def to_row(question: Question) -> Row:
    passages = [
        {
            "id": passage.id,
            "text": None if passage.words else passage.text,
            "words": passage.words,
            "kind": passage.kind,
            "answers": passage.answers,
            "marked": passage.marked,
            "in_question": None if passage.in_question is None else _pack([passage.in_question]),
            "in_others": None if passage.in_others is None else _pack(passage.in_others),
        }
        for passage in question.passages
    ]
    text = None if question.words else question.text
    return {"id": question.id, "text": text, "words": question.words, "passages": passages}


def content_of(row: Row) -> str | Sequence[str]:
    """A question's or passage's words if the file gives them, or else its raw text."""
    return row["words"] or row["text"]


def to_line(row: Row) -> bytes:
    """Any change to these bytes changes every data set's id."""
    passages = [
        (
            p["id"],
            content_of(p),
            p["kind"],
            p["answers"],
            p["marked"],
            p["in_question"],
            p["in_others"],
        )
        for p in row["passages"]
    ]
    return _to_json((row["id"], content_of(row), passages)).encode() + b"\n"


def _pack(rows: Sequence[bytes]) -> bytes:
    if not rows:
        return b""
    return pack_bits(np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1))
