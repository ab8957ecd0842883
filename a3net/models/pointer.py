"""The models that point at an answer's start and end."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from a3net.config import PointerConfig, TransformerConfig
from a3net.inference.decoding import best_spans
from a3net.inference.model import Decoded
from a3net.models.base import Model, new_embedding
from a3net.models.character_inputs import CharacterInputs
from a3net.nn.batch import PackedBatch, Side
from a3net.nn.kernels import backend
from a3net.nn.packing import Packing

_NEVER = -1e9  # a logit; at -inf, logcumsumexp has no gradient


class Pointers(NamedTuple):
    start: Tensor  # [N] logits
    end: Tensor  # [N] logits
    inside: Tensor | None = None  # [N] what a token adds to the logit of any span that holds it
    presence: Tensor | None = None  # [B] the logit of "this passage holds the answer"


def pool_words(w: Tensor, side: Side) -> Tensor:
    """Character vectors to token vectors."""
    return w if side.words is None else backend(w).max_pool(w, side.words)


class SpanModel(Model):
    """A model whose `forward` returns `Pointers`."""

    config: PointerConfig | TransformerConfig

    def loss(self, batch: PackedBatch) -> Tensor:
        return self._loss(self(batch), batch)

    def loss_and_logits(self, batch: PackedBatch) -> tuple[Tensor, list[Tensor]]:
        pointers: Pointers = self(batch)
        start, end, _ = _normalised(pointers, batch.passage.rows)
        if pointers.inside is not None:  # the two ends' marginals over all spans
            after = end.clamp_min(_NEVER).flip(1).logcumsumexp(1).flip(1)
            start, end = start + after, start.logcumsumexp(1) + end
        logits = [start, end]
        if pointers.presence is not None:
            logits.append(torch.nn.functional.pad(pointers.presence[:, None], (1, 0)))
        return self._loss(pointers, batch), logits

    def _loss(self, pointers: Pointers, batch: PackedBatch) -> Tensor:
        """Minus the log of the total probability of the answer's occurrences."""
        log_start, log_end, _ = _normalised(pointers, batch.passage.rows)
        first, last = batch.answers.unbind(2)
        likelihoods = log_start.gather(1, first.clamp_min(0)) + log_end.gather(1, last.clamp_min(0))
        likelihoods = likelihoods.masked_fill(first < 0, torch.finfo(likelihoods.dtype).min)
        answerable = first[:, 0] >= 0
        loss = torch.where(answerable, -likelihoods.logsumexp(1), 0)
        if pointers.presence is None:
            return loss
        wanted = answerable.to(loss.dtype)
        return loss + binary_cross_entropy_with_logits(pointers.presence, wanted, reduction="none")

    def decode(self, batch: PackedBatch, count: int) -> list[Decoded]:
        pointers: Pointers = self(batch)
        log_start, log_end, log_total = _normalised(pointers, batch.passage.rows)
        presence = log_total if pointers.presence is None else pointers.presence
        longest, by_sum = int(self.config.longest_answer), self.config.decoding == "sum"
        starts, ends = log_start.cpu().numpy(), log_end.cpu().numpy()
        return [
            Decoded(best_spans(start, end, bounds, longest, count, by_sum, _exp), logit)
            for start, end, bounds, logit in zip(
                starts, ends, batch.bounds, presence.tolist(), strict=True
            )
        ]


class PointerModel(SpanModel):
    """What A3Net and BiDAF share: they read embeddings of characters."""

    inputs_class = CharacterInputs
    config: PointerConfig

    def __init__(self, inputs: CharacterInputs) -> None:
        super().__init__(inputs)
        self.embedding = new_embedding(inputs)


def _exp(x: np.ndarray) -> np.ndarray:
    """NumPy's can differ in the last bit. That would reach a trained model's calibration, and so
    the ids of the runs that start from it."""
    return torch.from_numpy(x).exp().numpy()


def _normalised(pointers: Pointers, rows: Packing) -> tuple[Tensor, Tensor, Tensor]:
    """Two [B, T] terms whose sum is a span's log-probability, and the [B] log of the total that
    normalised them. The terms are log-probabilities themselves unless spans are scored whole."""
    end = rows.pad(pointers.end, -torch.inf)
    if pointers.inside is None:
        start = rows.pad(pointers.start, -torch.inf)
        return start.log_softmax(1), end.log_softmax(1), start.logsumexp(1) + end.logsumexp(1)
    # A sum over a span is a difference of running sums, so it splits between the two ends.
    inside = rows.pad(pointers.inside)
    running = inside.cumsum(1)
    start, end = rows.pad(pointers.start) - (running - inside), end + running
    log_total = (start.logcumsumexp(1) + end).logsumexp(1)
    return start, end - log_total[:, None], log_total
