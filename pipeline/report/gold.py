"""Labelled pairs, and which of them a model's answers get right."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from a3net.scoring import Lexicon, judge
from pipeline.data.dataset import Dataset
from pipeline.report.intervals import Counts

KINDS = ("strict", "fuzzy")

Answers = Sequence[Sequence[str]]  # for each pair


@dataclass
class Gold:
    """Each list has an entry for every pair."""

    ids: list[str]
    questions: list[str]
    passages: list[str]
    answers: Answers
    question_numbers: np.ndarray
    lexicon: Lexicon

    def __post_init__(self) -> None:
        # Runs mostly give the same answers, and Fuzzy matching is slow.
        self._judge = functools.cache(functools.partial(judge, lexicon=self.lexicon))

    @classmethod
    def of_split(cls, dataset: Dataset, name: str) -> Self:
        split = dataset.split(name)
        columns = "passage_id", "question", "passage", "answers"
        ids, questions, passages, answers = (split.table[c].to_pylist() for c in columns)
        return cls(ids, questions, passages, answers, split.question_numbers, dataset.lexicon())

    def correct(self, given: Answers) -> dict[str, np.ndarray]:
        """By measure, whether each pair is right."""
        pairs = zip(self.answers, given, strict=True)
        judged = np.array([self._judge(tuple(golds), tuple(own)) for golds, own in pairs])
        return dict(zip(KINDS, judged.T, strict=True))

    def counts(self, given: Answers) -> dict[str, Counts]:
        by_question = functools.partial(np.bincount, self.question_numbers)
        produced, pairs = by_question([len(own) for own in given]), by_question()
        return {
            kind: Counts(by_question(correct), produced, pairs)
            for kind, correct in self.correct(given).items()
        }

    def clearest_changes(self, gains: np.ndarray, most: int) -> list[tuple[int, list[int]]]:
        """The pairs that gain in the most seeds, one a question, each with those seeds' places.

        `gains` is 1, 0 or -1, by seed and pair.
        """
        net = gains.sum(axis=0)
        by_question: dict[int, int] = {}
        for pair in np.argsort(-net, kind="stable")[: (net > 0).sum()].tolist():
            by_question.setdefault(self.question_numbers[pair], pair)
        pairs = list(by_question.values())[:most]
        return [(pair, np.flatnonzero(gains[:, pair] > 0).tolist()) for pair in pairs]
