"""A trained model that answers questions about the user's own text."""

import itertools
import os
import reprlib
from collections.abc import Iterable
from typing import Self

from a3net.documents.collection import Documents
from a3net.documents.cues import check_question
from a3net.documents.query import Query
from a3net.errors import InputError
from a3net.inference.evidence import Answer
from a3net.inference.model import ReadingModel
from a3net.inference.reading import CANDIDATES, read
from a3net.model_io import load_for_reading
from a3net.models.hub import model_folder
from a3net.nn import forks

_QUESTIONS_AT_ONCE = 256

Passages = str | Iterable[str] | Documents

forks.guard()


class Reader:
    """`Reader.load(folder).answer(question, passages)`."""

    def __init__(self, model: ReadingModel) -> None:
        self._model = model

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str = "cpu") -> Self:
        """Open a folder that `build-reader` or `train --export` wrote, or a reader that
        `transformers` saved. A name such as "owner/model" is downloaded from the hub."""
        return cls(load_for_reading(model_folder(folder), device))

    @property
    def can_abstain(self) -> bool:
        return self._model.config.can_abstain

    def answer(
        self, question: str, passages: Passages, *, top_k: int = 1, abstain: bool = False
    ) -> list[Answer]:
        """Up to `top_k` distinct answers, best first, on the evidence of the passages.

        Many passages, or long ones, are ranked first. With `abstain`, the list is empty if the
        best answer is doubtful.
        """
        return self.answer_many([(question, passages)], top_k=top_k, abstain=abstain)[0]

    def answer_many(
        self, pairs: Iterable[tuple[str, Passages]], *, top_k: int = 1, abstain: bool = False
    ) -> list[list[Answer]]:
        """For each `(question, passages)`, what `answer` gives, computed in batches."""
        if top_k < 1:
            raise InputError(f"top_k must be at least 1, not {top_k}.")
        check_abstention(self._model, abstain)
        count = max(top_k, CANDIDATES)
        answers, waiting = [], (_query(pair, self._model) for pair in pairs)
        while queries := list(itertools.islice(waiting, _QUESTIONS_AT_ONCE)):
            together = [pair for query in queries for pair in query.pairs]
            readings = iter(read(self._model, together, count, distinct=False))
            for query in queries:
                answers.append(query.answers(self._model, readings, count, abstain, top_k))
        return answers


def _query(pair: tuple[str, Passages], model: ReadingModel) -> Query:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"Each pair must be (question, passages), not {reprlib.repr(pair)}.")
    question, passages = pair
    check_question(question)
    documents = passages if isinstance(passages, Documents) else Documents(passages)
    return Query(question, documents, model.inputs.segmentation)


def check_abstention(model: ReadingModel, abstain: bool) -> None:
    if abstain and not model.config.can_abstain:
        raise InputError(
            "This model has not learned to abstain. Train one with --preset plus, or with "
            "model.no_answer and train.negatives set."
        )
