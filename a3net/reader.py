"""A trained model that answers questions about the user's own text."""

import itertools
import os
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from a3net.documents.collection import Documents
from a3net.errors import InputError
from a3net.inference.evidence import Answer, combine
from a3net.inference.reading import CANDIDATES, Reading, read
from a3net.model_io import load_model
from a3net.models.base import Model, Span
from a3net.nn.devices import available_device
from a3net.nn.kernels.cpu import forks
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment

LONGEST_QUESTION = 2000
_QUESTIONS_AT_ONCE = 1000

Passages = str | Iterable[str] | Documents

forks.guard()


class Reader:
    """`Reader.load(folder).answer(question, passages)`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str = "cpu") -> Self:
        """Open a folder that `build-reader` or `train --export` wrote."""
        return cls(load_model(Path(folder).expanduser()).to(available_device(device)))

    def answer(
        self, question: str, passages: Passages, *, top_k: int = 1, abstain: bool = False
    ) -> list[Answer]:
        """Up to `top_k` distinct answers, best first, on the evidence of the passages.

        Many passages, or long ones, are ranked first. With `abstain`, those that seem to hold no
        answer are left out, and the list is empty if all are.
        """
        return self.answer_many([(question, passages)], top_k=top_k, abstain=abstain)[0]

    def answer_many(
        self, pairs: Iterable[tuple[str, Passages]], *, top_k: int = 1, abstain: bool = False
    ) -> list[list[Answer]]:
        """For each `(question, passages)`, what `answer` gives, computed in batches."""
        if top_k < 1:
            raise InputError(f"top_k must be at least 1, not {top_k}.")
        threshold, count = abstention_threshold(self._model, abstain), max(top_k, CANDIDATES)
        answers, waiting = [], map(_Query, pairs)
        while queries := list(itertools.islice(waiting, _QUESTIONS_AT_ONCE)):
            readings = iter(read(self._model, [p for query in queries for p in query.pairs], count))
            for query in queries:
                answers.append(query.answers(readings, threshold)[:top_k])
        return answers


class _Query:
    """A question, and the passages retrieved for it."""

    def __init__(self, pair: tuple[str, Passages]) -> None:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"Each pair must be (question, passages), not {reprlib.repr(pair)}.")
        question, passages = pair
        _check_question(question)
        self._texts = passages if isinstance(passages, Documents) else Documents(passages)
        self._found = self._texts._retrieve(question)
        asked = segment(question)
        self.pairs = [Pair(asked, segment(p.string(self._texts[p.text]))) for p in self._found]

    def answers(self, readings: Iterator[Reading], threshold: float) -> list[Answer]:
        """Takes as many readings as it has pairs."""
        located = []
        for passage, reading in zip(self._found, readings, strict=False):
            text = self._texts[passage.text]
            spans = [Span(*passage.locate(text, s.start, s.end), s.score) for s in reading.spans]
            located.append(Reading(text, spans, reading.presence))

        def sentence(number: int, span: Span) -> str:
            return self._found[number].sentence_at(located[number].passage, span.start)

        answers = combine(located, threshold, source=sentence)
        return [replace(answer, passage=self._found[answer.passage].text) for answer in answers]


def _check_question(question: object) -> None:
    if not isinstance(question, str):
        raise InputError("The question and every passage must be strings.")
    if not question.strip():
        raise InputError("The question is empty.")
    if len(question) > LONGEST_QUESTION:
        raise InputError(
            f"The question has {len(question):,} characters; the limit is "
            f"{LONGEST_QUESTION:,}. Were it and the passage swapped?"
        )


def abstention_threshold(model: Model, abstain: bool) -> float:
    if abstain and not model.config.can_abstain:
        raise InputError(
            "This model has not learned to abstain. Train one with --preset plus, or with "
            "model.no_answer and train.negatives set."
        )
    return model.threshold if abstain else 0.0
