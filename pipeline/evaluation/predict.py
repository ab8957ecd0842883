"""The `predict` stage: a model's answers for any readable data file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress, SpinnerColumn, TextColumn

from a3net import Documents
from a3net.errors import InputError
from a3net.inference.reading import CANDIDATES, read
from a3net.models.base import Model
from a3net.models.inputs import Inputs
from a3net.reader import Reader, check_abstention
from a3net.text.pairs import Pair
from a3net.text.segmentation import Text
from pipeline.answering import load_documents
from pipeline.console import messages
from pipeline.data.words import in_other_passages, source_words, tokenise
from pipeline.evaluation.given_answers import prediction_lines
from pipeline.evaluation.gold import StrPath, choose_split, report_reading
from pipeline.evaluation.prediction_files import FORMAT, by_id, is_ours, json_lines
from pipeline.experiment.model_folders import files_of, find_model, open_model
from pipeline.ingest import Passage, Question, ReadLog, ReadOptions, find_source, read_questions
from pipeline.outputs import OutputFile, Place
from pipeline.storage import Location

_PAIRS_AT_ONCE = 2000
_SPAN_KEYS = "start", "end", "score"
_PLACE_KEYS = "document", "page", "line", "heading", "sentence"


def predict_file(
    workspace: Location,
    model: StrPath,
    file: StrPath,
    out: Place,
    *,
    squad: bool = False,
    documents: StrPath | Sequence[StrPath] = (),
    index: StrPath | None = None,
    as_answer: bool = False,
    abstain: bool = False,
    split: str | None = None,
    options: ReadOptions | None = None,
    plugins: Sequence[Path] = (),
    force: bool = False,
    device: str = "auto",
) -> dict[str, Any]:
    """Write a model's answers to `out`, which may be none of the inputs, and count them."""
    file, documents = Path(file).expanduser(), paths_of(documents)
    source, folder = find_source(file, options), find_model(workspace, model)
    chosen = choose_split(source, split, file)
    data = [path for each in source.splits.values() for path in each.paths]
    inputs: list[Place] = [*data, *documents, *plugins, *files_of(folder)]
    output = OutputFile(out, is_ours, inputs=inputs, force=force)
    loaded = open_model(folder, device)
    library = open_documents(documents, chosen.options, index)
    log, parts, firsts = ReadLog(), [], []
    questions = read_questions(chosen, log, need_passages=not documents)
    for line in predict_all(loaded, questions, abstain, library, as_answer):
        parts.append(b"" if squad else json_lines([line]))
        firsts.append((line["id"], (*line["answers"], "")[0]))
    report_reading(log)
    output.write(by_id(firsts) if squad else b"".join(parts))
    return {
        "out": str(output),
        "is_stdout": output.is_stdout,
        "questions": log.questions,
        "passages": log.passages,
        "answered": sum(bool(answer) for _, answer in firsts),
        "skipped": dict(log.skipped),
        "columns": log.columns,
    }


def paths_of(given: StrPath | Sequence[StrPath]) -> list[Path]:
    several = [given] if isinstance(given, str | os.PathLike) else given
    return [Path(each).expanduser() for each in several]


def open_documents(
    paths: Sequence[Path], options: ReadOptions | None, index: StrPath | None
) -> Documents | None:
    if index and not paths:
        raise InputError("--index keeps what --document reads. Leave it out, or add --document.")
    encoding, folder = options.encoding if options else None, Path(index) if index else None
    return load_documents(paths, encoding, folder) if paths else None


def predict_all(
    model: Model,
    questions: Iterable[Question],
    abstain: bool = False,
    documents: Documents | None = None,
    as_answer: bool = False,
) -> Iterator[dict[str, Any]]:
    """The lines of a predictions file, for any number of questions, with a progress display.

    With `documents` or `as_answer`, they hold exactly what `Reader.answer` gives.
    """
    check_abstention(model, abstain)
    columns = SpinnerColumn(), TextColumn("{task.completed:,} questions answered")
    with Progress(
        *columns, console=messages, transient=True, disable=not messages.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        for chunk in _chunks(questions):
            if documents is None and not as_answer:
                yield from predict(model, chunk, abstain)
            else:
                yield from _as_answer(Reader(model), chunk, documents, abstain)
            bar.advance(task, len(chunk))


def predict(
    model: Model, questions: Sequence[Question], abstain: bool = False
) -> list[dict[str, Any]]:
    """The lines of a predictions file."""
    pairs = [pair for question in questions for pair in _pairs(question, model.inputs)]
    readings = iter(read(model, pairs, CANDIDATES if len(pairs) > len(questions) else 1))
    lines = []
    for question in questions:
        ids = [passage.id for passage in question.passages]
        lines += prediction_lines(model, question.id, ids, [next(readings) for _ in ids], abstain)
    return lines


def _as_answer(
    reader: Reader, questions: Sequence[Question], documents: Documents | None, abstain: bool
) -> Iterator[dict[str, Any]]:
    """With documents, the file's passages are not read, but each keeps its line for `score`."""
    if documents is None:
        alone = [(q.text, passage.text) for q in questions for passage in q.passages]
        several = [(q.text, [p.text for p in q.passages]) for q in questions if q.passages[1:]]
        by_passage = iter(reader.answer_many(alone, abstain=abstain))
        by_question = iter(reader.answer_many(several, abstain=abstain))
    else:
        found = reader.answer_many([(q.text, documents) for q in questions], abstain=abstain)
        both = list(zip(questions, found, strict=True))
        by_passage = (answers for question, answers in both for _ in question.passages)
        by_question = (answers for question, answers in both if question.passages[1:])
    keys = _SPAN_KEYS if documents is None else _SPAN_KEYS + _PLACE_KEYS
    for question in questions:
        shared = {}
        if question.passages[1:]:
            shared["question_answers"] = [answer.text for answer in next(by_question)]
        for passage, answers in zip(question.passages, by_passage, strict=False):
            yield {
                "format": FORMAT,
                "id": passage.id,
                "question_id": question.id,
                "answers": [answer.text for answer in answers],
                "spans": [{key: getattr(answer, key) for key in keys} for answer in answers],
                **shared,
            }


def _chunks(questions: Iterable[Question]) -> Iterator[list[Question]]:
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


def _pairs(question: Question, inputs: Inputs) -> list[Pair]:
    asked = tokenise(question.words or question.text, inputs.segmentation)
    texts = [tokenise(p.words or p.text, inputs.segmentation) for p in question.passages]
    if not inputs.uses_word_flags:
        return [Pair(asked, text) for text in texts]
    shared = in_other_passages([text.words() for text in texts])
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
