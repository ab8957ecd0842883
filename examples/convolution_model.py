"""A plugin with a model: convolutions over the passage's characters.

a3net-pipeline train --plugin examples/convolution_model.py --preset quick \
    --set model.kind=convolution --set adversarial.epsilon.embedding=0.02
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from a3net.plugins import Batch, Decoded, Inputs, Model, ModelConfig, Span, register_model

PADDING, UNKNOWN = 0, 1
LONGEST_ANSWER = 12


class ConvolutionConfig(ModelConfig):
    """Each field is a setting, such as `model.channels`."""

    TARGETS = ("embedding",)  # the submodules that may be given an ε

    channels: PositiveInt = 32


@dataclass(frozen=True)
class CharacterBatch(Batch):
    characters: Tensor  # [B, T]
    in_question: Tensor  # [B, T]
    answers: Tensor  # [B, 2] the first and last character, or 0 where there is no answer
    origins: list[int]  # where each window starts in its passage


class CharacterInputs(Inputs):
    def __init__(self, config: ConvolutionConfig, alphabet: str) -> None:
        self.config, self.alphabet = config, alphabet
        self._ids = {character: id for id, character in enumerate(alphabet, UNKNOWN + 1)}

    @classmethod
    def fit(cls, config: ConvolutionConfig, corpus: Any, earlier: Self | None) -> Self:
        return cls(config, earlier.alphabet if earlier else "".join(corpus.characters()))

    def collate(self, pairs: Sequence[Any], identities: np.ndarray, salt: int) -> CharacterBatch:
        characters, in_question, answers, origins = [], [], [], []
        for pair in pairs:
            # A window is a run of words. Offsets refer to the whole passage.
            origin = int(pair.passage.starts[0])
            window = pair.passage.string[origin : pair.passage.ends[-1]]
            characters.append(torch.tensor([self._ids.get(c, UNKNOWN) for c in window]))
            in_question.append(torch.tensor([c in pair.question.string for c in window]))
            start, end = pair.answers[0].tolist() if len(pair.answers) else (origin, origin + 1)
            answers.append([start - origin, end - 1 - origin])
            origins.append(origin)
        padded = (pad_sequence(rows, batch_first=True) for rows in (characters, in_question))
        return CharacterBatch(*padded, torch.tensor(answers), origins)

    def save(self) -> dict[str, Any]:
        return {"alphabet": self.alphabet}

    @classmethod
    def load(cls, config: ConvolutionConfig, saved: dict[str, Any]) -> Self:
        return cls(config, saved["alphabet"])


class Convolution(Model):
    inputs_class = CharacterInputs

    def __init__(self, inputs: CharacterInputs) -> None:
        super().__init__(inputs)
        channels = self.config.channels
        self.embedding = nn.Embedding(len(inputs.alphabet) + 2, channels, padding_idx=PADDING)
        self.context = nn.Conv1d(channels + 1, channels, 15, padding="same")
        self.pointer = nn.Sequential(nn.ReLU(), nn.Dropout(0.1), nn.Conv1d(channels, 2, 1))

    def forward(self, batch: CharacterBatch) -> Tensor:
        """[B, 2, T] the log-probabilities of the start and the end."""
        real = (batch.characters != PADDING)[:, None]
        x = torch.cat([self.embedding(batch.characters).mT, batch.in_question[:, None]], 1) * real
        return self.pointer(self.context(x)).masked_fill(~real, -torch.inf).log_softmax(2)

    def loss(self, batch: CharacterBatch) -> Tensor:
        return self.loss_and_logits(batch)[0]

    def loss_and_logits(self, batch: CharacterBatch) -> tuple[Tensor, list[Tensor]]:
        """Only `vat` and `rdrop` need this."""
        logits = self(batch)
        return -logits.gather(2, batch.answers[..., None]).sum((1, 2)), [logits]

    def decode(self, batch: CharacterBatch, count: int) -> list[Decoded]:
        decoded = []
        for (start, end), origin in zip(self(batch), batch.origins, strict=True):
            first = int(start.argmax())
            last = first + int(end[first : first + LONGEST_ANSWER].argmax())
            score = (start[first] + end[last]).exp().item()
            decoded.append(Decoded([Span(origin + first, origin + last + 1, score)]))
        return decoded


register_model("convolution", ConvolutionConfig, Convolution)
