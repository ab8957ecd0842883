"""The kernels on a GPU: torch operators, with their own backward, over `programs`.

Every grid follows from shapes alone, so the host never waits for the card.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from a3net.nn.hashing import UNIFORM_BITS, derive
from a3net.nn.kernels import reference
from a3net.nn.kernels.gpu import programs
from a3net.nn.packing import Packing

NAME = "triton"
adadelta, weight_cache = reference.adadelta, reference.weight_cache
# Padding costs a card little, and cuBLAS's batched products are hard to beat in float32.
attend = reference.attend
pool = reference.pool


def sru(u: Tensor, highway: Tensor, bias: Tensor, scale: float, rows: Packing) -> Tensor:
    # Under autocast the projections arrive in half precision.
    return _SRU.apply(u.float(), highway.float(), bias.float(), float(scale), rows.offsets)


def dropout(x: Tensor, rate: float, site: int, rows: Packing) -> Tensor:
    return _Dropout.apply(x, rows.keys, int(derive(rows.salt, site)), float(rate))


dropped_linear = partial(reference.dropped_linear, dropout=dropout)
sru_layer = partial(reference.sru_layer, dropout=dropout, sru=sru)


def max_pool(x: Tensor, rows: Packing) -> Tensor:
    return _MaxPool.apply(x, rows)


class _SRU(Function):
    @staticmethod
    def forward(
        ctx: Any, u: Tensor, highway: Tensor, bias: Tensor, scale: float, offsets: Tensor
    ) -> Tensor:
        c, h, d = _like(highway), _like(highway), u.shape[-1]
        ctx.grid, ctx.scalars = (len(offsets) - 1, _blocks(d), 2), (scale, d)
        _launch(programs.sru_forward, ctx.grid, offsets, u, highway, bias, c, h, *ctx.scalars)
        ctx.save_for_backward(offsets, u, highway, bias, c)
        return h

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dh: Tensor) -> tuple[Tensor | None, ...]:
        offsets, u, highway, bias, c = ctx.saved_tensors
        du, dhighway, dbias = _like(u), _like(highway), bias.new_empty(ctx.grid[0], *bias.shape)
        tensors = offsets, u, highway, bias, c, dh, du, dhighway, dbias
        _launch(programs.sru_backward, ctx.grid, *tensors, *ctx.scalars)
        return du, dhighway, dbias.sum(0), None, None


class _Dropout(Function):
    """No mask is stored: the backward pass hashes it again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, keys: Tensor, salt: int, rate: float) -> Tensor:
        ctx.mask = keys, salt, rate
        out, (height, width) = _like(x), x.shape
        grid = -(-height // programs.DROPOUT_ROWS.value), _blocks(width)
        threshold, gain = int(rate * 2**UNIFORM_BITS), 1 / (1 - rate)
        _launch(programs.dropout, grid, keys, x, out, salt, threshold, gain, height, width)
        return out

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        return _Dropout.apply(dout, *ctx.mask), None, None, None


class _MaxPool(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Packing) -> Tensor:
        width = x.shape[1]
        top, best = x.new_empty(len(rows), width), rows.owner.new_empty(len(rows), width)
        grid = len(rows), _blocks(width)
        _launch(programs.max_pool_forward, grid, rows.offsets, x, top, best, width)
        ctx.save_for_backward(rows.owner, best)
        return top

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dtop: Tensor) -> tuple[Tensor, None]:
        owner, best = ctx.saved_tensors
        width = dtop.shape[1]
        dx, grid = dtop.new_empty(len(owner), width), (len(owner), _blocks(width))
        _launch(programs.max_pool_backward, grid, owner, best, dtop, dx, width)
        return dx, None


def _like(x: Tensor) -> Tensor:
    return x.new_empty(x.shape)  # contiguous, whatever x is


def _blocks(features: int) -> int:
    return -(-features // programs.FEATURES.value)


def _launch(program: Any, grid: tuple[int, ...], index: Tensor, *arguments: object) -> None:
    # Triton launches on the current card, wherever the tensors are.
    with torch.cuda.device_of(index):
        program[grid](index, *(x.contiguous() if isinstance(x, Tensor) else x for x in arguments))
