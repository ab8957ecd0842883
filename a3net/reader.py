"""A trained model that answers questions about the user's own text."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from a3net.errors import InputError
from a3net.inference.reading import Answer, combine, read
from a3net.model_io import load_model
from a3net.models.base import Model
from a3net.nn.kernels.cpu import forks
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment

LONGEST_QUESTION = 2000
# Each passage offers at least this many answers, so that runners-up can add up across passages.
CANDIDATES = 5

forks.guard()


class Reader:
    """`Reader.load(folder).answer(question, passages)`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str = "cpu") -> Self:
        """Open a folder that `train --export` wrote."""
        return cls(load_model(Path(folder).expanduser()).to(device))

    def answer(
        self, question: str, passages: str | Iterable[str], *, top_k: int = 1, abstain: bool = False
    ) -> list[Answer]:
        """Up to `top_k` distinct answers, best first, on the evidence of all the passages.

        Passages may be of any length. With `abstain`, those that seem to hold no answer are left
        out, and the list is empty if all are.
        """
        passages = [passages] if isinstance(passages, str) else list(passages)
        if not all(isinstance(text, str) for text in (question, *passages)):
            raise InputError("The question and every passage must be strings.")
        if not question.strip():
            raise InputError("The question is empty.")
        if len(question) > LONGEST_QUESTION:
            raise InputError(
                f"The question has {len(question):,} characters; the limit is "
                f"{LONGEST_QUESTION:,}. Were it and the passage swapped?"
            )
        if top_k < 1:
            raise InputError(f"top_k must be at least 1, not {top_k}.")
        threshold = abstention_threshold(self._model, abstain)
        asked = segment(question)
        pairs = [Pair(asked, segment(passage)) for passage in passages]
        return combine(read(self._model, pairs, max(top_k, CANDIDATES)), threshold)[:top_k]


def abstention_threshold(model: Model, abstain: bool) -> float:
    if abstain and not model.config.can_abstain:
        raise InputError(
            "This model has not learned to abstain. Train one with --preset plus, or with "
            "model.no_answer and train.negatives set."
        )
    return model.threshold if abstain else 0.0
