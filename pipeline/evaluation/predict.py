"""The `predict` stage: a model's answers for any readable data file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress, SpinnerColumn, TextColumn

from a3net.errors import InputError
from a3net.inference.reading import read
from a3net.models.base import Model
from a3net.reader import CANDIDATES, abstention_threshold
from a3net.text.pairs import Pair
from a3net.text.segmentation import Text
from pipeline.console import messages, warn
from pipeline.data.words import in_other_passages, source_words, tokenise, words_of
from pipeline.evaluation.predictions import json_lines, prediction_lines
from pipeline.ingest import DataFile, Passage, Question, ReadLog, read_questions
from pipeline.storage import Location

_PAIRS_AT_ONCE = 2000


def predict_file(model: Model, file: DataFile, out: Location, abstain: bool) -> dict[str, Any]:
    if out.local and out.local.exists() and Path(file.path).samefile(out.local):
        raise InputError(f"--out {out} is the data file itself. Name another file.")
    threshold = abstention_threshold(model, abstain)
    log, parts = ReadLog(), []
    counts = {"questions": 0, "passages": 0, "answered": 0}
    columns = SpinnerColumn(), TextColumn("{task.completed:,} passages read")
    with Progress(
        *columns, console=messages, transient=True, disable=not messages.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        for questions in _chunks(read_questions(file, log)):
            lines = predict(model, questions, threshold)
            parts.append(json_lines(lines))
            counts["questions"] += len(questions)
            counts["passages"] += len(lines)
            counts["answered"] += sum(bool(line["answers"]) for line in lines)
            bar.advance(task, len(lines))
    for message in log.warnings():
        warn(message)
    out.write_bytes(b"".join(parts))
    return {"out": str(out), **counts, "skipped": dict(log.skipped)}


def predict(
    model: Model, questions: Sequence[Question], threshold: float = 0.0
) -> list[dict[str, Any]]:
    """The lines of a predictions file."""
    pairs = [
        pair for question in questions for pair in _pairs(question, model.inputs.uses_word_flags)
    ]
    readings = iter(read(model, pairs, CANDIDATES if len(pairs) > len(questions) else 1))
    lines = []
    for question in questions:
        ids = [passage.id for passage in question.passages]
        lines += prediction_lines(model, question.id, ids, [next(readings) for _ in ids], threshold)
    return lines


def _chunks(questions: Iterator[Question]) -> Iterator[list[Question]]:
    chunk: list[Question] = []
    size = 0
    for question in questions:
        chunk.append(question)
        size += len(question.passages)
        if size >= _PAIRS_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _pairs(question: Question, with_flags: bool) -> list[Pair]:
    asked = tokenise(question.words or question.text)
    texts = [tokenise(passage.words or passage.text) for passage in question.passages]
    if not with_flags:
        return [Pair(asked, text) for text in texts]
    shared = in_other_passages([words_of(text) for text in texts])
    return [
        _with_flags(asked, *each) for each in zip(texts, question.passages, shared, strict=True)
    ]


def _with_flags(asked: Text, text: Text, passage: Passage, shared: np.ndarray) -> Pair:
    """The file's own flags are used where it has them."""

    def moved(flags: bytes) -> np.ndarray:
        return np.frombuffer(flags, np.uint8)[source_words(passage.words or (), text)]

    in_question = moved(passage.in_question) if passage.in_question else None
    in_others = [shared] if passage.in_others is None else list(map(moved, passage.in_others))
    return Pair(asked, text, in_question=in_question, in_others=in_others)
