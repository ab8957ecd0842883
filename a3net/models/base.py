"""What training and inference ask of any model."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from a3net.errors import InputError
from a3net.inference.model import Around, Calibration, Decoded
from a3net.models.inputs import Corpus, Inputs, VocabularyInputs
from a3net.text.pairs import Pair


class Model(nn.Module, ABC):
    """A kind of model is a subclass, its `Inputs`, its `ModelConfig` and an entry in `KINDS`."""

    inputs_class: ClassVar[type[Inputs]]

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.inputs, self.config = inputs, inputs.config
        self.calibration: Calibration | None = None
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

    @torch.no_grad()
    def decode_pairs(
        self, pairs: Sequence[Pair], identities: np.ndarray, count: int, around: Around
    ) -> list[Decoded]:
        """Makes every `Model` a `ReadingModel`."""
        self.eval()
        batch = self.inputs.collate(pairs, identities, 0).to(self.device)
        with around(batch):
            return self.decode(batch, count)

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


def new_embedding(inputs: VocabularyInputs) -> nn.Embedding:
    embedding = nn.Embedding(len(inputs.vocabulary), inputs.config.embedding)
    nn.init.normal_(embedding.weight, std=inputs.config.embedding_deviation)
    return embedding
