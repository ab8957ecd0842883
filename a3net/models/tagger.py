"""LSTM+CRF and LSTM+softmax (Li et al. 2016), which label every word of the passage."""

import re

import numpy as np
import torch
from torch import Tensor, nn

from a3net.config import TaggerConfig
from a3net.inference.model import Decoded, Span
from a3net.models.base import Model, new_embedding
from a3net.models.inputs import Corpus
from a3net.models.word_inputs import WordInputs
from a3net.nn.batch import PackedBatch
from a3net.nn.crf import CRF
from a3net.nn.layers import LSTM, Dropout
from a3net.nn.target import Target

BEGIN, INSIDE, BEFORE, AFTER = range(4)  # BEFORE and AFTER the first answer: O1 and O2
_CHUNK = re.compile(b"[%c%c]%c*" % (BEGIN, INSIDE, INSIDE))
_FLAG_WIDTH = 2
_UNLIKELY = -8.0


class Tagger(Model):
    inputs_class = WordInputs
    config: TaggerConfig

    def __init__(self, inputs: WordInputs) -> None:
        super().__init__(inputs)
        config = self.config
        self.embedding, self.w_p, self.h_p = new_embedding(inputs), Target(), Target()
        e, d = config.embedding, config.hidden
        self.embedding.weight.requires_grad_(config.frozen_words is not True)
        self.question = LSTM(e, d)
        self.salience = nn.Sequential(nn.Linear(d, d), nn.Tanh(), nn.Linear(d, 1, bias=False))
        self.in_question, self.in_others = (nn.Embedding(2, _FLAG_WIDTH) for _ in range(2))
        self.first = LSTM(e + d + 2 * _FLAG_WIDTH, d)
        self.second = LSTM(d, d, backward=True)
        self.third = LSTM(2 * d, d)
        self.dropouts = nn.ModuleList(Dropout(config.dropout) for _ in range(4))
        self.scores = nn.Linear(d, 4)

    def load_pretrained(self, corpus: Corpus) -> None:
        if self.config.frozen_words and (vectors := corpus.word_vectors()):
            self.embedding.weight.data.copy_(torch.tensor(vectors[1]))

    def forward(self, batch: PackedBatch) -> Tensor:
        """[B, T, 4] each label's score."""
        p, q, flags = batch.passage.rows, batch.question.rows, batch.passage.features
        assert flags is not None
        asked = self.dropouts[0](self.question(self.embedding(batch.question.symbols), q), q)
        question = p.tile(q.pool(asked, self.salience(asked)[:, 0]))
        words = self.w_p(self.embedding(batch.passage.symbols), p)
        x = [words, question, self.in_question(flags[:, 0]), self.in_others(flags[:, 1])]
        first = self.dropouts[1](self.first(torch.cat(x, dim=1), p), p)
        second = self.dropouts[2](self.second(first, p), p)
        third = self.dropouts[3](self.third(torch.cat([first, second], dim=1), p), p)
        return p.pad(self.scores(self.h_p(third, p)))

    def loss(self, batch: PackedBatch) -> Tensor:
        return self.loss_and_logits(batch)[0]

    def loss_and_logits(self, batch: PackedBatch) -> tuple[Tensor, list[Tensor]]:
        scores = self(batch)
        return self._loss(scores, word_labels(batch), _real(batch)), [scores]

    def _loss(self, scores: Tensor, labels: Tensor, real: Tensor) -> Tensor:
        return -(scores.log_softmax(2).gather(2, labels[..., None])[..., 0] * real).sum(1)

    def decode(self, batch: PackedBatch, count: int) -> list[Decoded]:
        scores, real = self(batch), _real(batch)
        best = self._best_labels(scores, real)
        labels = best.masked_fill(~real, AFTER).cpu().numpy().astype(np.uint8)
        beliefs = scores.softmax(2)[..., [BEGIN, INSIDE]].sum(2).cpu().numpy()
        return [
            Decoded(
                [
                    Span(int(bounds[i, 0]), int(bounds[j - 1, 1]), float(belief[i:j].mean()))
                    for i, j in (chunk.span() for chunk in _CHUNK.finditer(row.tobytes()))
                ]
            )
            for row, bounds, belief in zip(labels, batch.bounds, beliefs, strict=True)
        ]

    def _best_labels(self, scores: Tensor, real: Tensor) -> Tensor:
        return scores.argmax(2)


class CRFTagger(Tagger):
    def __init__(self, inputs: WordInputs) -> None:
        super().__init__(inputs)
        # It starts out avoiding the sequences that no gold labelling has. From zeros, RMSProp would
        # need thousands of steps to move the transitions this far.
        self.crf = crf = CRF(4)
        with torch.no_grad():
            crf.first[[INSIDE, AFTER]] = _UNLIKELY
            crf.transition[[BEGIN, INSIDE, AFTER], BEFORE] = _UNLIKELY
            crf.transition[[BEFORE, AFTER], INSIDE] = _UNLIKELY
            crf.transition[BEFORE, AFTER] = _UNLIKELY

    def _loss(self, scores: Tensor, labels: Tensor, real: Tensor) -> Tensor:
        return self.crf.loss(scores, labels, real)

    def _best_labels(self, scores: Tensor, real: Tensor) -> Tensor:
        return self.crf.best_labels(scores, real)


def word_labels(batch: PackedBatch) -> Tensor:
    """[B, T] the gold labels."""
    position = torch.arange(batch.passage.rows.longest, device=batch.answers.device)
    first, last = batch.answers[..., None].unbind(2)
    begins = (position == first).any(1)
    labels = torch.where(begins.cumsum(1) > 0, AFTER, BEFORE)
    labels = labels.masked_fill(((position > first) & (position <= last)).any(1), INSIDE)
    return labels.masked_fill(begins, BEGIN)


def _real(batch: PackedBatch) -> Tensor:
    rows = batch.passage.rows
    return rows.pad(torch.ones_like(rows.owner, dtype=torch.bool), False)
