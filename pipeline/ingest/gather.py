"""Gather a table's rows into questions, wherever in the file they stand."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from a3net.errors import InputError
from pipeline.ingest.ids import repeated_id
from pipeline.ingest.read_log import Place
from pipeline.ingest.records import Passage, Question

_IN_MEMORY = 32 << 20


def gather(rows: Iterable[tuple[Place, Question]]) -> Iterator[tuple[Place, Question]]:
    """Join rows with the same question id or, where they have none, the same question.

    No question is complete before the last row is read, so the passages wait in a temporary file.
    """
    firsts: dict[tuple[str, str], tuple[Place, str, list[int]]] = {}
    try:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as waiting:
            for place, row in rows:
                key = (row.id, "") if row.id else ("", row.text)
                _, text, offsets = firsts.setdefault(key, (place, row.text, []))
                if text != row.text:
                    raise repeated_id(row.id, "question", place)
                offsets.append(waiting.tell())
                _save(row.passages[0], waiting)
            for (name, _), (place, text, offsets) in firsts.items():
                passages = tuple(_load(waiting, offset, name, len(offsets)) for offset in offsets)
                yield place, Question(name or passages[0].id, text, passages)
    except OSError as error:
        raise InputError(
            f"A large table is sorted in {tempfile.gettempdir()}, which failed: {error.strerror}. "
            "Free some space there, or set TMPDIR to another folder."
        ) from None


def _save(passage: Passage, file: IO[bytes]) -> None:
    values = passage.id, passage.text, passage.kind, passage.answers, passage.marked
    file.write(json.dumps(values, ensure_ascii=False).encode() + b"\n")


def _load(file: IO[bytes], offset: int, question_id: str, rows: int) -> Passage:
    file.seek(offset)
    name, text, kind, answers, marked = json.loads(file.readline())
    # A question's only row goes by the question's id, as in SQuAD.
    name = name or (question_id if rows == 1 else "")
    return Passage(name, text, kind, tuple(answers), marked=marked and tuple(map(tuple, marked)))
