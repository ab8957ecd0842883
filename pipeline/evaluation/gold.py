"""Gold answers, from a data set's split or from a file, and what a model's answers earn on them."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np

from a3net.errors import InputError, suggest
from a3net.scoring import Lexicon
from a3net.scoring.metrics import Answers, Metric
from pipeline.console import say, warn
from pipeline.data.dataset import Dataset
from pipeline.ingest import (
    DataFile,
    Passage,
    Question,
    ReadLog,
    ReadOptions,
    Source,
    find_source,
    read_questions,
)

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Gold:
    questions: Sequence[Question]
    lexicon: Lexicon

    @classmethod
    def of_split(cls, dataset: Dataset, name: str) -> Self:
        split = dataset.split(name)
        columns = ["question_id", "question", "passage_id", "passage", "kind", "answers"]
        rows = zip(split.question_numbers, split.table.select(columns).to_pylist(), strict=True)
        questions = []
        for _, group in itertools.groupby(rows, lambda numbered: numbered[0]):
            own = [row for _, row in group]
            passages = (
                Passage(r["passage_id"], r["passage"], r["kind"], tuple(r["answers"])) for r in own
            )
            questions.append(Question(own[0]["question_id"], own[0]["question"], tuple(passages)))
        return cls(questions, dataset.lexicon())

    def labelled(self) -> Self:
        return self._where(lambda passage: bool(passage.answers))

    def positives(self) -> Self:
        return self._where(lambda passage: passage.kind == "positive")

    def _where(self, keep: Callable[[Passage], bool]) -> Self:
        kept = (replace(q, passages=tuple(filter(keep, q.passages))) for q in self.questions)
        return replace(self, questions=[question for question in kept if question.passages])

    @cached_property
    def pairs(self) -> list[tuple[Question, Passage]]:
        return [(question, passage) for question in self.questions for passage in question.passages]

    @cached_property
    def ids(self) -> list[str]:
        return [passage.id for _, passage in self.pairs]

    @property
    def text(self) -> str:
        """A sample, to tell the language by."""
        return " ".join(f"{question.text} {passage.text}" for question, passage in self.pairs[:500])

    @cached_property
    def originals(self) -> dict[int, int]:
        """For each pair that is a variant of another, that one's place.

        As in AddSent, a variant has the original's question, and its id followed by a hyphen.
        """
        places = {(p.id, q.text): place for place, (q, p) in enumerate(self.pairs)}
        stems = ((p.id.partition("-")[0], q.text) for q, p in self.pairs)
        return {n: places[stem] for n, stem in enumerate(stems) if places.get(stem, n) != n}

    @cached_property
    def question_numbers(self) -> np.ndarray:
        """For each pair. Variants are not independent, so they count as one question."""
        numbers = np.arange(len(self.questions)).repeat([len(q.passages) for q in self.questions])
        numbers[list(self.originals)] = numbers[list(self.originals.values())]
        return np.unique(numbers, return_inverse=True)[1]

    def credits(self, metric: Metric, answers: Answers) -> np.ndarray:
        """What each pair earns, from 0 to 1."""
        pairs = zip(self.pairs, answers, strict=True)
        return np.array([self._credit(metric, p.answers, tuple(own)) for (_, p), own in pairs])

    @cached_property
    def _credit(self) -> Callable[[Metric, tuple[str, ...], tuple[str, ...]], float]:
        # Runs mostly give the same answers, and Fuzzy matching is slow.
        return cache(lambda metric, golds, answers: metric.credit(golds, answers, self.lexicon))

    def worst_variants(self, metric: Metric, answers: Answers) -> list[int]:
        """For each question, the pair that scores lowest. As in Jia and Liang's script, the
        original counts only where there is no variant."""
        credits, worst = self.credits(metric, answers), dict[int, int]()
        is_original = np.array([pair not in self.originals for pair in range(len(credits))])
        for pair in np.lexsort((credits, is_original)).tolist():
            worst.setdefault(self.originals.get(pair, pair), pair)
        return sorted(worst.values())


def read_gold(
    path: StrPath,
    split: str | None = None,
    lexicon: StrPath | None = None,
    options: ReadOptions | None = None,
    need_passages: bool = True,
) -> tuple[Gold, ReadLog]:
    """The questions of a labelled file, folder or zip, and the log of its reading."""
    path = Path(path).expanduser()
    source, log = find_source(path, options), ReadLog()
    word_lists, file = _find_lexicon(lexicon, path, source), choose_split(source, split, path)
    gold = Gold(list(read_questions(file, log, need_passages=need_passages)), word_lists)
    report_reading(log)
    if not any(passage.answers for _, passage in gold.pairs):
        raise InputError(
            f"{log.file} has no gold answers to score against. Give a labelled file, or name its "
            "answers with --columns."
        )
    return gold, log


def report_reading(log: ReadLog) -> None:
    say(f"Read {log.summary()}")
    for message in log.warnings():
        warn(message)


def choose_split(source: Source, split: str | None, path: Path) -> DataFile:
    if split is None and len(source.splits) == 1:
        return next(iter(source.splits.values()))
    if "all" in source.splits:
        raise InputError(f"{path} has no splits. Leave out --split.")
    split = split or "test"
    if split not in source.splits:
        raise InputError(f"{path} has no '{split}' for --split. {suggest(split, source.splits)}")
    say(f"Reading {source.splits[split]}")
    return source.splits[split]


def _find_lexicon(named: StrPath | None, path: Path, source: Source) -> Lexicon:
    if named:
        return Lexicon.load(Path(named).expanduser())
    with source.evaluation_folder() as beside:
        if beside:
            say(f"Using the lexicon in evaluation/ beside {path}")
            return Lexicon.load(beside)
    return Lexicon.builtin()
