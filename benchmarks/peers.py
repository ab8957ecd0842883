"""The paper's network as it is usually written: padded [B, T, ...] tensors, masks, and a library's
recurrent layers. The peers get our embeddings, word pooling and loss, which cost them little."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from a3net.models.character_inputs import FeatureInputs
from a3net.models.pointer import PointerModel, Pointers, pool_words
from a3net.nn.batch import PackedBatch, Side
from a3net.nn.layers import BiLSTM
from a3net.nn.packing import Packing


class Shape(NamedTuple):
    padding: Tensor  # [B, T] true after a sequence's end
    lengths: Tensor  # [B] on the host
    rows: Packing


class PackageSRU(nn.Module):
    """The `sru` package, with its mask, set to the 2017 cell that we use."""

    def __init__(self, width: int, hidden: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        with warnings.catch_warnings(action="ignore"):
            from sru import SRU

            cell = {"v1": True, "use_tanh": True, "rescale": True}
            self.stack = SRU(width, hidden, layers, dropout, bidirectional=True, **cell)

    def forward(self, x: Tensor, shape: Shape) -> Tensor:
        x, padding = self.dropout(x).transpose(0, 1).contiguous(), shape.padding.T.contiguous()
        with warnings.catch_warnings(action="ignore"):  # it asks if we mean to train on a CPU
            return self.stack(x, mask_pad=padding)[0].transpose(0, 1)


class PackedLSTM(nn.Module):
    """A bidirectional `nn.LSTM` on packed sequences, as PyTorch's manual has it."""

    def __init__(self, width: int, hidden: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.stack = nn.LSTM(width, hidden, layers, dropout=dropout, bidirectional=True)

    def forward(self, x: Tensor, shape: Shape) -> Tensor:
        packed = pack_padded_sequence(self.dropout(x), shape.lengths, True, enforce_sorted=False)
        return pad_packed_sequence(self.stack(packed)[0], batch_first=True)[0]


class PaddedLSTM(nn.Module):
    """`nn.LSTM` as our baselines use it: each direction alone, on padded batches. It does more
    arithmetic than `PackedLSTM`, but only this way does PyTorch use a fused kernel on a CPU."""

    def __init__(self, width: int, hidden: int, layers: int, dropout: float) -> None:
        super().__init__()
        widths = [width] + [2 * hidden] * (layers - 1)
        self.layers = nn.ModuleList(BiLSTM(inputs, hidden, dropout) for inputs in widths)

    def forward(self, x: Tensor, shape: Shape) -> Tensor:
        x = shape.rows.unpad(x)
        for layer in self.layers:
            x = layer(x, shape.rows)
        return shape.rows.pad(x)


class PaddedA3Net(PointerModel):
    def __init__(self, inputs: FeatureInputs, recurrent: Callable[..., nn.Module]) -> None:
        super().__init__(inputs)
        config = inputs.config
        e, d, rate = config.embedding, config.hidden, config.dropout
        self.passage_encoder = recurrent(2 * e, d, config.encoder_layers, rate)
        self.question_encoder = recurrent(e, d, config.encoder_layers, rate)
        self.similarity = nn.Parameter(torch.empty(3, 2 * d).uniform_(-1, 1) / (6 * d) ** 0.5)
        self.fusion = recurrent(6 * d, d, config.fusion_layers, rate)
        self.dropout = nn.Dropout(rate)
        self.logits = nn.Linear(4 * d, 2, bias=False)
        self.start_to_end = nn.Parameter(torch.zeros(()))

    def forward(self, batch: PackedBatch) -> Pointers:
        p, q = _shape(batch.passage.rows), _shape(batch.question.rows)
        u_p, u_q = self._embed(batch.passage), self._embed(batch.question)
        u_hat_p = _softmax(u_p @ u_q.mT, q) @ u_q

        v_p = self.passage_encoder(torch.cat([u_p, u_hat_p], 2), p)
        v_q = self.question_encoder(u_q, q)
        w_p, w_q, w_pq = self.similarity
        s = (v_p @ w_p)[:, :, None] + (v_q @ w_q)[:, None] + (v_p * w_pq) @ v_q.mT
        v_hat_p1 = _softmax(s, q) @ v_q
        best = s.masked_fill(q.padding[:, None], -torch.inf).max(2).values
        v_hat_p2 = (_softmax(best[:, None], p) @ v_p).expand_as(v_p)

        h_p = self.fusion(torch.cat([v_hat_p1, v_hat_p2, v_p], 2), p)
        h_hat_p = _softmax(h_p @ h_p.mT, p) @ h_p
        start, end = self.logits(self.dropout(torch.cat([h_hat_p, v_hat_p1], 2))).unbind(2)
        end = end + self.start_to_end * _softmax(start[:, None], p)[:, 0]
        return Pointers(p.rows.unpad(start), p.rows.unpad(end))

    def _embed(self, side: Side) -> Tensor:
        return side.rows.pad(pool_words(self.embedding(side.symbols), side))


def _shape(rows: Packing) -> Shape:
    lengths = rows.offsets.diff()
    padding = torch.arange(rows.longest, device=lengths.device) >= lengths[:, None]
    return Shape(padding, lengths.cpu(), rows)


def _softmax(scores: Tensor, keys: Shape) -> Tensor:
    return scores.masked_fill(keys.padding[:, None], -torch.inf).softmax(2)
