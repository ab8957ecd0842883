"""Layers on packed sequences. See `packing` for the legend of shapes."""

import math
import zlib

import torch
from torch import Tensor, nn

from a3net.nn.kernels import backend
from a3net.nn.packing import Packing

# Without it activations shrink from layer to layer, self-attention starts uniform, and the
# paper's network does not learn.
HIGHWAY_SCALE = math.sqrt(3)


class Dropout(nn.Module):
    """Dropout whose mask is a hash (see `hashing`). `name_dropouts` gives each its own stream."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.site = 0

    @property
    def current_rate(self) -> float:
        return self.rate if self.training else 0

    def forward(self, x: Tensor, rows: Packing) -> Tensor:
        return backend(x).dropout(x, self.rate, self.site, rows) if self.current_rate else x


def name_dropouts(model: nn.Module) -> None:
    for name, module in model.named_modules():
        if isinstance(module, Dropout):
            module.site = zlib.crc32(name.encode())


class SRULayer(nn.Module):
    """One bidirectional SRU layer, [N, width] to [N, 2d]."""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.weight = _unit_variance(width, 6 * hidden)
        self.projection = _unit_variance(width, 2 * hidden) if width != 2 * hidden else None
        self.bias = nn.Parameter(torch.zeros(2, 2, hidden))

    def forward(self, x: Tensor, rows: Packing) -> Tensor:
        weights = self.weight, self.projection, self.bias
        rate, site = self.dropout.current_rate, self.dropout.site
        return backend(x).sru_layer(x, *weights, HIGHWAY_SCALE, rate, site, rows)


def _unit_variance(inputs: int, outputs: int) -> nn.Parameter:
    bound = math.sqrt(3 / inputs)
    return nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))


class BiSRU(nn.Module):
    def __init__(self, width: int, hidden: int, layers: int, dropout: float) -> None:
        super().__init__()
        widths = [width] + [2 * hidden] * (layers - 1)
        self.layers = nn.ModuleList(SRULayer(inputs, hidden, dropout) for inputs in widths)

    def forward(self, x: Tensor, rows: Packing) -> Tensor:
        for layer in self.layers:
            x = layer(x, rows)
        return x


class LSTM(nn.Module):
    """One direction of an LSTM, for the baselines.

    It runs on padded batches, where torch has fused kernels for every device. Padding only ever
    follows the real tokens, in either direction, so it cannot reach them. A CPU pays for padding,
    so there sequences of similar length are run together.
    """

    def __init__(self, width: int, hidden: int, backward: bool = False) -> None:
        super().__init__()
        self.cell = nn.LSTM(width, hidden, batch_first=True)
        self.backward = backward

    def forward(self, x: Tensor, rows: Packing) -> Tensor:
        x = rows.reverse(x) if self.backward else x
        if x.device.type == "cpu":
            order, groups = rows.by_length
            parts = x.index_select(0, order).split([len(group.owner) for group in groups])
            h = torch.cat([self._run(*pair) for pair in zip(parts, groups, strict=True)])
            h = torch.empty_like(h).index_copy_(0, order, h)
        else:
            self.cell.flatten_parameters()  # cuDNN's layout is lost when a model is copied
            h = self._run(x, rows)
        return rows.reverse(h) if self.backward else h

    def _run(self, x: Tensor, rows: Packing) -> Tensor:
        return rows.unpad(self.cell(rows.pad(x))[0])


class BiLSTM(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.directions = nn.ModuleList([LSTM(width, hidden), LSTM(width, hidden, backward=True)])

    def forward(self, x: Tensor, rows: Packing) -> Tensor:
        x = self.dropout(x, rows)
        return torch.cat([lstm(x, rows) for lstm in self.directions], dim=1)


def simple_match(a: Tensor, b: Tensor, a_rows: Packing, b_rows: Packing) -> Tensor:
    """SimAtt. The paper writes softmax(exp(<a, b>)), which overflows; this is softmax(<a, b>)."""
    return backend(a).attend(a, b, a_rows, b_rows)[0]


class BidirectionalAttention(nn.Module):
    """Equation 3, and the question-merged and passage-merged vectors that follow from it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(3 * width)
        self.weight = nn.Parameter(torch.empty(3, width).uniform_(-bound, bound))

    def forward(self, p: Tensor, q: Tensor, p_rows: Packing, q_rows: Packing) -> tuple[Tensor, ...]:
        # S = W·[p; q; p∘q] = w_p·p + <w_q + w_pq∘p, q>, and the first term is the same for all q.
        w_p, w_q, w_pq = self.weight
        question_merged, top = backend(p).attend(torch.addcmul(w_q, w_pq, p), q, p_rows, q_rows)
        return question_merged, backend(p).pool(p, w_p, top, p_rows)
