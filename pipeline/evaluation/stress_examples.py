"""The pairs that `stress` scores: positive passages. A driver reads them without loading torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from a3net.errors import InputError
from a3net.scoring import Lexicon
from pipeline.console import warn
from pipeline.data.dataset import KINDS, Split
from pipeline.evaluation.score import choose_split, find_lexicon
from pipeline.ingest import ReadLog, ReadOptions, find_source, read_questions

EPSILONS = (1e-4, 1e-3, 1e-2, 3e-2, 1e-1)


@dataclass(frozen=True)
class Example:
    question: str
    passage: str
    answers: Sequence[str]


def examples_of_file(
    path: Path, split: str | None, lexicon: Path | None, options: ReadOptions | None = None
) -> tuple[list[Example], Lexicon]:
    source, log = find_source(path, options), ReadLog()
    examples = [
        Example(question.text, passage.text, passage.answers)
        for question in read_questions(choose_split(source, split, path), log)
        for passage in question.passages
        if passage.kind == "positive"
    ]
    for message in log.warnings():
        warn(message)
    if not examples:
        raise InputError(f"{path} has no passage that is labelled with its answer.")
    return examples, find_lexicon(lexicon, path, source)


def examples_of_split(split: Split) -> list[Example]:
    positives = split.table.filter(split.kinds == KINDS.index("positive"))
    rows = positives.select(["question", "passage", "answers"]).to_pylist()
    return [Example(**row) for row in rows]
