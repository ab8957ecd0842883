"""A kind of model that shares nothing with ours: its own tokeniser, padding and `nn.Dropout`."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from a3net.config import Kind, ModelConfig
from a3net.inference.model import Decoded, Span
from a3net.models.base import Model
from a3net.models.inputs import Inputs
from a3net.nn.batch import Batch


class ToyConfig(ModelConfig):
    TARGETS = ("embedding",)

    width: int = 16


@dataclass(frozen=True)
class ToyBatch(Batch):
    tokens: torch.Tensor  # [B, T], padded with 0
    answers: torch.Tensor  # [B, 2] first and last token
    places: list  # each token's offset in its passage


class ToyInputs(Inputs):
    """A token is a character, together with whether the question has it."""

    def __init__(self, config, alphabet):
        self.config, self.alphabet = config, alphabet

    @classmethod
    def fit(cls, config, corpus, earlier):
        return cls(config, earlier.alphabet if earlier else "".join(corpus.characters()))

    def collate(self, pairs, identities, salt):
        rows, answers, places = [], [], []
        for pair in pairs:
            text, asked = pair.passage.string, pair.question.string
            own = range(pair.passage.starts[0], pair.passage.ends[-1])
            codes = [2 * self.alphabet.find(text[i]) + 3 + (text[i] in asked) for i in own]
            rows.append(torch.tensor(codes))
            answers.append(pair.answers[0] - own[0] - [0, 1] if len(pair.answers) else [0, 0])
            places.append(own)
        tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        return ToyBatch(tokens, torch.tensor(np.array(answers)), places)

    def save(self):
        return {"alphabet": self.alphabet}

    @classmethod
    def load(cls, config, saved):
        return cls(config, saved["alphabet"])


class Toy(Model):
    inputs_class = ToyInputs

    def __init__(self, inputs):
        super().__init__(inputs)
        width = self.config.width
        self.embedding = nn.Embedding(2 * len(inputs.alphabet) + 3, width, padding_idx=0)
        self.pointer = nn.Sequential(nn.Dropout(0.3), nn.Conv1d(width, 2, 9, padding="same"))

    def forward(self, batch):
        logits = self.pointer(self.embedding(batch.tokens).mT)
        return logits.masked_fill(batch.tokens[:, None] == 0, -1e9).log_softmax(2)

    def loss(self, batch):
        return -self(batch).gather(2, batch.answers[..., None]).sum((1, 2))

    def decode(self, batch, count):
        decoded = []
        for (start, end), places in zip(self(batch), batch.places, strict=True):
            first = int(start.argmax())
            last = first + int(end[first : first + 8].argmax())
            score = (start[first] + end[last]).exp().item()
            decoded.append(Decoded([Span(places[first], places[last] + 1, score)]))
        return decoded


KIND = Kind(ToyConfig, Toy)
