"""The kernels in plain PyTorch: their definition, and the fallback on any device."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.optim.adadelta import adadelta as torch_adadelta

from a3net.nn.hashing import UNIFORM_BITS
from a3net.nn.packing import Packing

NAME = "reference"


def sru(u: Tensor, highway: Tensor, bias: Tensor, scale: float, rows: Packing) -> Tensor:
    """Both directions of the 2017 SRU cell, given its projections. Returns h, [N, 2, d].

    `u` is [N, 3, 2, d]: the candidate, forget gate and reset gate of each direction.
    `highway` is [N, 2, d], and `bias` is [2, 2, d] for the two gates.
    """
    forget = torch.sigmoid(u[:, 1] + bias[0])
    reset = torch.sigmoid(u[:, 2] + bias[1])

    def reading_order(x: Tensor) -> Tensor:
        return torch.stack([x[:, 0], rows.reverse(x[:, 1])], dim=1)

    kept = rows.pad(reading_order(forget)).unbind(1)
    added = rows.pad(reading_order((1 - forget) * u[:, 0])).unbind(1)
    states = [torch.zeros_like(kept[0])]
    for keep, add in zip(kept, added, strict=True):
        states.append(keep * states[-1] + add)
    c = reading_order(rows.unpad(torch.stack(states[1:], dim=1)))
    return reset * torch.tanh(c) + (1 - reset) * highway * scale


def dropout(x: Tensor, rate: float, site: int, rows: Packing) -> Tensor:
    """Inverted dropout of [N, width], with the mask that `rows` and `site` determine."""
    keep = rows.random_bits(x.shape[1], site) >= int(rate * 2**UNIFORM_BITS)
    return x * keep * (1 / (1 - rate))


def dropped_linear(
    x: Tensor, weight: Tensor, rate: float, site: int, rows: Packing,
    dropout: Callable[..., Tensor] = dropout,
) -> Tensor:  # fmt: skip
    """Dropout, then a linear layer with few outputs and no bias."""
    return (dropout(x, rate, site, rows) if rate else x) @ weight.T


def sru_layer(
    x: Tensor, weight: Tensor, projection: Tensor | None, bias: Tensor, scale: float,
    rate: float, site: int, rows: Packing,
    dropout: Callable[..., Tensor] = dropout, sru: Callable[..., Tensor] = sru,
) -> Tensor:  # fmt: skip
    """[N, width] to [N, 2d]. With no `projection` the highway is x itself, spared by dropout."""
    dropped, d = dropout(x, rate, site, rows) if rate else x, bias.shape[2]
    u = (dropped @ weight).view(-1, 3, 2, d)
    highway = x if projection is None else dropped @ projection
    return sru(u, highway.reshape(-1, 2, d), bias, scale, rows).flatten(1)


def attend(a: Tensor, b: Tensor, a_rows: Packing, b_rows: Packing) -> tuple[Tensor, Tensor]:
    """For each row of `a`: its example's rows of `b`, averaged under the softmax of their inner
    products with it; and the largest of those products."""
    padded = b_rows.pad(b)
    padding = b_rows.pad(b.new_zeros(len(b)), -torch.inf)
    scores = torch.baddbmm(padding[:, None], a_rows.pad(a), padded.transpose(1, 2))
    return a_rows.unpad(scores.softmax(2) @ padded), a_rows.unpad(scores.max(2).values)


def pool(x: Tensor, salience: Tensor, bonus: Tensor, rows: Packing) -> Tensor:
    """For each row: its sequence's mean of `x` under the softmax of `x @ salience + bonus`."""
    return rows.tile(rows.pool(x, x @ salience + bonus))


def max_pool(x: Tensor, rows: Packing) -> Tensor:
    """Each sequence's largest value of each feature. In a tie the first row gets the gradient."""
    return rows.pad(x, -torch.inf).max(1).values


@torch.no_grad()
def adadelta(state: list[list[Tensor]], lr: float, rho: float, eps: float) -> None:
    """Update in place. `state` holds the weights, their gradients, the running means of squared
    gradients and of squared steps, and the counts of steps."""
    weights, gradients, squares, steps, counts = state
    torch_adadelta(
        weights, gradients, squares, steps, counts,
        foreach=True, lr=lr, rho=rho, eps=eps, weight_decay=0, maximize=False,
    )  # fmt: skip


def weight_cache() -> AbstractContextManager[None]:
    """In the block, passes may share work on the weights, for as long as those stay the same."""
    return nullcontext()
