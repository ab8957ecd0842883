"""What training and inference ask of any model."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor, nn

from a3net.config import ModelConfig
from a3net.nn.batch import Batch
from a3net.text.vocabulary import Vocabulary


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


class Model(nn.Module, ABC):
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = vocabulary
        self.embedding = nn.Embedding(len(vocabulary), config.embedding)
        nn.init.normal_(self.embedding.weight, std=config.embedding_deviation)
        # Passages less likely than this to hold the answer get none, when abstaining is asked for.
        self.threshold = 0.5

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """[B] each example's negative log-likelihood."""

    @abstractmethod
    def decode(self, batch: Batch, count: int) -> list[Decoded]:
        """Each example's answers: a pointer's `count` best, or all that a tagger marks."""

    def unaffected_by(self, targets: Collection[str]) -> list[nn.Module]:
        """The costly parts whose output stays the same when `targets` are perturbed."""
        return []
