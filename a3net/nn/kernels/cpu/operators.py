"""The kernels on a CPU: torch operators, with their own backward, over Numba loops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from a3net.nn.hashing import derive
from a3net.nn.kernels.cpu import dropout as cpu_dropout
from a3net.nn.kernels.cpu import loops
from a3net.nn.kernels.cpu import product as cpu_product
from a3net.nn.kernels.cpu import sru as cpu_sru
from a3net.nn.kernels.cpu.compiling import thread_count
from a3net.nn.packing import Packing

NAME = "numba"
# Rows that a thread takes through an SRU layer at once. More would not stay in its cache.
_BLOCK_ROWS = 200
_cache: ContextVar[dict[Tensor, tuple[list[int], "_Matrix"]]] = ContextVar("cache")


@contextmanager
def weight_cache() -> Iterator[None]:
    token = _cache.set({})
    try:
        yield
    finally:
        _cache.reset(token)


def sru_layer(
    x: Tensor, weight: Tensor, projection: Tensor | None, bias: Tensor, scale: float,
    rate: float, site: int, rows: Packing,
) -> Tensor:  # fmt: skip
    cuts = _blocks(rows.offsets.numpy().tobytes(), thread_count())
    layout = cuts, rows.offsets.numpy(), *_mask(rate, site, rows), float(scale)
    return _SRULayer.apply(x, weight, projection, bias, _matrix(weight, projection), layout)


def dropout(x: Tensor, rate: float, site: int, rows: Packing) -> Tensor:
    return _Dropout.apply(x, _mask(rate, site, rows))


def dropped_linear(x: Tensor, weight: Tensor, rate: float, site: int, rows: Packing) -> Tensor:
    return _DroppedLinear.apply(x, weight, _mask(rate, site, rows))


def attend(a: Tensor, b: Tensor, a_rows: Packing, b_rows: Packing) -> tuple[Tensor, Tensor]:
    return _Attend.apply(a, b, a_rows, b_rows)


def pool(x: Tensor, salience: Tensor, bonus: Tensor, rows: Packing) -> Tensor:
    return _Pool.apply(x, salience, bonus, rows)


def max_pool(x: Tensor, rows: Packing) -> Tensor:
    return _MaxPool.apply(x, rows)


def adadelta(state: list[list[Tensor]], lr: float, rho: float, eps: float) -> None:
    *tensors, counts = state
    torch._foreach_add_(counts, 1)
    for weight, gradient, squares, steps in zip(*tensors, strict=True):
        flat = weight.detach().view(-1), gradient.reshape(-1), squares.view(-1), steps.view(-1)
        _run(loops.adadelta, *flat, float(lr), rho, eps)


def _matrix(weight: Tensor, projection: Tensor | None) -> "_Matrix":
    if (cache := _cache.get(None)) is None:
        return _Matrix(weight, projection)
    # A checksum of the bits, as a tensor's version misses what is written through `.data`.
    parts = [part.detach().view(torch.int32) for part in (weight, projection) if part is not None]
    checksum = [int(part.sum(dtype=torch.int32)) for part in parts]
    if weight not in cache or cache[weight][0] != checksum:
        cache[weight] = checksum, _Matrix(weight, projection)
    return cache[weight][1]


class _Matrix:
    """An SRU layer's weight and projection side by side, packed for the products each way."""

    def __init__(self, weight: Tensor, projection: Tensor | None) -> None:
        joined = weight if projection is None else torch.cat([weight, projection], dim=1)
        self.values = joined.contiguous().numpy(force=True)
        self.panels = _run(cpu_product.pack_together, self.values, False)

    @cached_property
    def transposed_panels(self) -> np.ndarray:
        return _run(cpu_product.pack_together, self.values, True)


class _SRULayer(Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, projection: Tensor | None, bias: Tensor,
        matrix: _Matrix, layout: tuple,
    ) -> Tensor:  # fmt: skip
        u, c = x.new_empty(len(x), matrix.values.shape[1]), x.new_empty(len(x), 2 * bias.shape[2])
        h, ctx.matrix, ctx.layout = _like(c), matrix, layout
        _run(cpu_sru.forward, *layout, x, matrix.panels, bias, u, c, h, _counter())
        ctx.save_for_backward(x, weight, bias, u, c)
        return h

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dh: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, u, c = ctx.saved_tensors
        dx, dweight, dbias = _like(x), _like(weight), _like(bias)
        rest = x.new_empty(len(weight), u.shape[1] - weight.shape[1])
        panels = ctx.matrix.transposed_panels
        _run(cpu_sru.backward, *ctx.layout, x, panels, u, c, dh, dx, dweight, rest, dbias)
        return dx, dweight, rest if rest.numel() else None, dbias, None, None


class _Dropout(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: tuple) -> Tensor:
        ctx.mask, out = mask, _like(x)
        _run(cpu_dropout.dropout, *mask, x, out)
        return out

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        return _Dropout.apply(dout, ctx.mask), None


class _DroppedLinear(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, mask: tuple) -> Tensor:
        ctx.mask, out = mask, x.new_empty(len(x), len(weight))
        _run(cpu_dropout.linear_forward, *mask, x, _run(cpu_product.pack_transposed, weight), out)
        ctx.save_for_backward(x, weight)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        dx, parts = _like(x), x.new_empty(-(-len(x) // cpu_dropout.LINEAR_ROWS), *weight.shape)
        panels = _run(cpu_product.pack, weight)
        _run(cpu_dropout.linear_backward, *ctx.mask, x, panels, dout, dx, parts)
        return dx, parts.sum(0), None


class _Attend(Function):
    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, a_rows: Packing, b_rows: Packing
    ) -> tuple[Tensor, Tensor]:
        areas = np.diff(a_rows.offsets.numpy()) * np.diff(b_rows.offsets.numpy())
        cells = np.concatenate([[0], np.cumsum(areas)])
        weights, mean, top = a.new_empty(int(cells[-1])), _like(a), a.new_empty(len(a))
        ctx.layout = np.argsort(-areas), a_rows.offsets, b_rows.offsets, cells
        _run(loops.attend_forward, *ctx.layout, a, b, weights, mean, top, _counter())
        ctx.save_for_backward(a, b, weights)
        return mean, top

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dmean: Tensor, dtop: Tensor) -> tuple[Tensor | None, ...]:
        a, b, weights = ctx.saved_tensors
        da, db = _like(a), _like(b)
        _run(loops.attend_backward, *ctx.layout, a, b, weights, dmean, dtop, da, db, _counter())
        return da, db, None, None


class _Pool(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, salience: Tensor, bonus: Tensor, rows: Packing) -> Tensor:
        weights, mean = _like(bonus), x.new_empty(len(rows), x.shape[1])
        _run(loops.pool_forward, rows.offsets, x, salience, bonus, weights, mean)
        ctx.save_for_backward(rows.offsets, x, salience, weights, mean)
        return rows.tile(mean)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        _, x, _, weights, mean = saved = ctx.saved_tensors
        dx, dsalience, dbonus = _like(x), _like(mean), _like(weights)
        _run(loops.pool_backward, *saved, dout, dx, dsalience, dbonus)
        return dx, dsalience.sum(0), dbonus, None


class _MaxPool(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Packing) -> Tensor:
        top = x.new_empty(len(rows), x.shape[1])
        best = _like(top)
        _run(loops.max_pool_forward, rows.offsets, x, top, best)
        ctx.save_for_backward(rows.offsets, best)
        ctx.shape = x.shape
        return top

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dtop: Tensor) -> tuple[Tensor, None]:
        offsets, best = ctx.saved_tensors
        dx = dtop.new_empty(ctx.shape)
        _run(loops.max_pool_backward, offsets, best, dtop, dx)
        return dx, None


def _like(x: Tensor) -> Tensor:
    return x.new_empty(x.shape)  # contiguous, whatever x is


def _mask(rate: float, site: int, rows: Packing) -> tuple[np.ndarray, int, float]:
    return rows.keys.numpy(), derive(rows.salt, site), float(rate)


@lru_cache(maxsize=4)  # every layer of a step asks
def _blocks(offset_bytes: bytes, threads: int) -> np.ndarray:
    """[threads, blocks + 1] sequences at which to cut, for blocks of about the same size."""
    offsets = np.frombuffer(offset_bytes, np.int64)
    total = int(offsets[-1])
    threads = min(threads, len(offsets) - 1)
    each = -(-total // (threads * _BLOCK_ROWS))
    ideal = (np.arange(threads)[:, None] + np.arange(each + 1) / each) * (total / threads)
    return np.searchsorted((offsets[:-1] + offsets[1:]) / 2, ideal)


def _counter() -> np.ndarray:
    return np.zeros(1, np.int64)


def _run(loop: Callable[..., Any], *arguments: object) -> Any:
    """Call a loop on the tensors' own memory."""
    return loop(*[x.contiguous().numpy() if isinstance(x, Tensor) else x for x in arguments])
