"""The kernels on a CPU: torch operators, with their own backward, over Numba loops."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
import torch
from threadpoolctl import LibController, ThreadpoolController
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from a3net.hashing import derive
from a3net.kernels import cpu_loops as loops
from a3net.kernels import cpu_sru
from a3net.packing import Packing

# Rows that a thread takes through an SRU layer at once. Fewer would slow the matrix products.
_BLOCK_ROWS = 400


def sru_layer(
    x: Tensor, weight: Tensor, projection: Tensor | None, bias: Tensor, scale: float,
    rate: float, site: int, rows: Packing,
) -> Tensor:  # fmt: skip
    weight = weight if projection is None else torch.cat([weight, projection], dim=1)
    mask = rows.keys, derive(rows.salt, site), float(rate)
    return _SRULayer.apply(x, weight, bias, (_blocks(rows), rows.offsets, *mask, float(scale)))


def dropout(x: Tensor, rate: float, site: int, rows: Packing) -> Tensor:
    return _Dropout.apply(x, rows.keys, derive(rows.salt, site), float(rate))


def attend(a: Tensor, b: Tensor, a_rows: Packing, b_rows: Packing) -> tuple[Tensor, Tensor]:
    return _Attend.apply(a, b, a_rows, b_rows)


def max_pool(x: Tensor, rows: Packing) -> Tensor:
    return _MaxPool.apply(x, rows)


class _SRULayer(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, layout: tuple) -> Tensor:
        u, c = x.new_empty(len(x), weight.shape[1]), x.new_empty(len(x), 2 * bias.shape[2])
        h, ctx.layout = _like(c), layout
        with _one_blas_thread():
            _run(cpu_sru.forward, *layout, x, weight, bias, u, c, h)
        ctx.save_for_backward(x, weight, bias, u, c)
        return h

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dh: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, u, c = ctx.saved_tensors
        dx, threads = _like(x), len(ctx.layout[0])
        dweight, dbias = (p.new_empty(threads, *p.shape) for p in (weight, bias))
        with _one_blas_thread():
            _run(cpu_sru.backward, *ctx.layout, x, weight, bias, u, c, dh, dx, dweight, dbias)
        return dx, dweight.sum(0), dbias.sum(0), None


class _Dropout(Function):
    """No mask is stored: hashing it again is cheaper than reading it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, keys: Tensor, salt: int, rate: float) -> Tensor:
        ctx.mask = keys, salt, rate
        out = _like(x)
        _run(loops.dropout, x, *ctx.mask, out)
        return out

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        return _Dropout.apply(dout, *ctx.mask), None, None, None


class _Attend(Function):
    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, a_rows: Packing, b_rows: Packing
    ) -> tuple[Tensor, Tensor]:
        areas = np.diff(a_rows.offsets.numpy()) * np.diff(b_rows.offsets.numpy())
        cells = np.concatenate([[0], np.cumsum(areas)])
        weights, mean, top = a.new_empty(int(cells[-1])), _like(a), a.new_empty(len(a))
        ctx.layout = _deal(areas), a_rows.offsets, b_rows.offsets, cells
        with _one_blas_thread():
            _run(loops.attend_forward, *ctx.layout, a, b, weights, mean, top)
        ctx.save_for_backward(a, b, weights)
        return mean, top

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dmean: Tensor, dtop: Tensor) -> tuple[Tensor | None, ...]:
        a, b, weights = ctx.saved_tensors
        da, db = _like(a), _like(b)
        with _one_blas_thread():
            _run(loops.attend_backward, *ctx.layout, a, b, weights, dmean, dtop, da, db)
        return da, db, None, None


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


def _threads() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def _blocks(rows: Packing) -> np.ndarray:
    """[threads, blocks + 1] sequences at which to cut, for blocks of about the same size."""
    offsets = rows.offsets.numpy()
    total = int(offsets[-1])
    threads = min(_threads(), len(rows))
    each = -(-total // (threads * _BLOCK_ROWS))
    ideal = (np.arange(threads)[:, None] + np.arange(each + 1) / each) * (total / threads)
    return np.searchsorted((offsets[:-1] + offsets[1:]) / 2, ideal)


def _deal(costs: np.ndarray) -> np.ndarray:
    """Deal sequences to the threads, dearest first and back and forth, to even out the work."""
    threads = _threads()
    hands = np.full((-(-len(costs) // threads), threads), -1)
    hands.flat[: len(costs)] = np.argsort(-costs)
    hands[1::2] = hands[1::2, ::-1]
    return hands.T.copy()


def _run(loop: Callable[..., None], *arguments: object) -> None:
    """Call a loop on the tensors' own memory, with as many threads as torch has."""
    torch_threads = torch.get_num_threads()
    numba.set_num_threads(_threads())
    if torch.get_num_threads() != torch_threads:  # Numba's first start resets OpenMP's count
        torch.set_num_threads(torch_threads)
    loop(*(x.detach().contiguous().numpy() if isinstance(x, Tensor) else x for x in arguments))


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The BLAS under Numba's `np.dot` has threads of its own, which would fight the loop's."""
    counts = {library: library.get_num_threads() for library in _blas_libraries()}
    for library in counts:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in counts.items():
            library.set_num_threads(count)


@functools.cache
def _blas_libraries() -> list[LibController]:
    import scipy.linalg.cython_blas  # noqa: F401

    return ThreadpoolController().select(internal_api="openblas").lib_controllers
