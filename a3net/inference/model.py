"""What reading asks of a model, whether it computes with torch or with NumPy."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from a3net.config import ModelConfig
from a3net.text.pairs import Pair
from a3net.text.segmentation import Segmentation

# Makes the context in which a batch is decoded, as a stress test does to perturb it.
Around = Callable[[Any], AbstractContextManager[object]]


class Span(NamedTuple):
    """Characters `start:end` of a passage, with a score between 0 and 1."""

    start: int
    end: int
    score: float


class Decoded(NamedTuple):
    spans: list[Span]
    # How strongly the model believes that the answer is here, as a logit. It is a probability's
    # logit if the model has learned `no_answer`; otherwise it only ranks a passage's windows.
    presence: float = 0.0


class Calibration(NamedTuple):
    """The weights that turn an answer's evidence, and the presence of the best answer's passage,
    into the chance that it is right."""

    evidence: float
    presence: float
    bias: float

    @staticmethod
    def terms(evidence: float, presence: float) -> tuple[float, float, float]:
        odds = max(evidence, 1e-30) / (1 - evidence + 1e-3)
        return math.log(odds), math.log(max(presence, 1e-3)), 1.0

    def chance(self, evidence: float, presence: float) -> float:
        terms = zip(self, self.terms(evidence, presence), strict=True)
        logit = sum(weight * term for weight, term in terms)
        return math.exp(min(logit, 0)) / (1 + math.exp(-abs(logit)))


class Normaliser(Protocol):
    @property
    def segmentation(self) -> Segmentation: ...

    def normalise(self, pair: Pair) -> Pair: ...


class ReadingModel(Protocol):
    calibration: Calibration | None
    # Abstaining withholds an answer whose score is lower or, with no calibration, whose passage's
    # presence is.
    threshold: float

    @property
    def config(self) -> ModelConfig: ...

    @property
    def inputs(self) -> Normaliser: ...

    def decode_pairs(
        self, pairs: Sequence[Pair], identities: np.ndarray, count: int, around: Around
    ) -> list[Decoded]:
        """One batch's answers: a pointer's `count` best for each pair, or all that a tagger marks.
        The pairs are normalised, and each fits in a window."""
