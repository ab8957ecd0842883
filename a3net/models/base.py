"""What training and inference ask of any model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from a3net.errors import InputError
from a3net.models.inputs import Corpus, Inputs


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


class Model(nn.Module, ABC):
    """A kind of model is a subclass, its `Inputs`, its `ModelConfig` and an entry in `KINDS`."""

    inputs_class: ClassVar[type[Inputs]]

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.inputs, self.config = inputs, inputs.config
        self.calibration: Calibration | None = None
        # Abstaining withholds an answer whose score is lower or, with no calibration, whose
        # passage's presence is.
        self.threshold = 0.5

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def loss(self, batch: Any) -> Tensor:
        """[B] each example's negative log-likelihood."""

    @abstractmethod
    def decode(self, batch: Any, count: int) -> list[Decoded]:
        """Each example's answers: a pointer's `count` best, or all that a tagger marks."""

    def loss_and_logits(self, batch: Any) -> tuple[Tensor, list[Tensor]]:
        """`loss`, and from the same pass the [B, ..., classes] logits of each distribution that
        the model puts out. Padding is -inf among classes, and constant among positions."""
        raise InputError(
            f"This method compares output distributions, so {type(self).__name__} must define "
            "loss_and_logits."
        )

    def unaffected_by(self, targets: Collection[str]) -> list[nn.Module]:
        """The costly parts whose output stays the same when `targets` are perturbed."""
        return []

    def load_pretrained(self, corpus: Corpus) -> None:
        """Replace random weights before a training from scratch. A stored model never needs it."""

    def adopt(self, earlier: Self) -> None:
        """Take the weights of a model to fine-tune. A new symbol starts as row 0, the unknown one
        that stood for it, so the model reads as it did."""
        weights = earlier.state_dict()
        try:
            for name, module in self.named_modules():
                if isinstance(module, nn.Embedding):
                    known = weights[f"{name}.weight"]
                    added = known[:1].expand(module.num_embeddings - len(known), -1)
                    weights[f"{name}.weight"] = torch.cat([known, added])
            self.load_state_dict(weights)
        except (RuntimeError, KeyError) as error:
            raise InputError(
                "--init: these settings give the model other shapes than its weights have. "
                "Leave the model's sizes and parts as they are."
            ) from error
        self.calibration, self.threshold = earlier.calibration, earlier.threshold
