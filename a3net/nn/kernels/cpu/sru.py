"""The CPU's loops for a whole SRU layer: dropout, projections and scan.

A thread takes a block of whole sequences through all three while it is in the cache. Thread k's
block i is sequences `cuts[k, i]` to `cuts[k, i + 1]`. `panels` is the packed weight, transposed for
the backward pass. A row of `u` holds the candidate, forget gate and reset gate of each direction,
and then the highway if that is projected. The forward scan leaves what the backward one needs: the
gates after their sigmoid, c − candidate in the candidate's place, and tanh(c) in `c`.
"""

import numpy as np
from numba import prange
from numpy import ndarray as Array

from a3net.nn.kernels.cpu.compiling import parallel, serial
from a3net.nn.kernels.cpu.dropout import product, product_back
from a3net.nn.kernels.cpu.product import multiply_transposed, pack
from a3net.nn.kernels.cpu.simd import WIDTH, load, prefetch, spread, store
from a3net.nn.kernels.cpu.vector_math import add, clear, inline, sigmoid, take, tanh

_AHEAD = 2  # rows that the backward scan asks memory for before it needs them


@parallel
def forward(
    cuts: Array, offsets: Array, keys: Array, salt: int, rate: float, scale: float,
    x: Array, panels: Array, bias: Array, u: Array, c: Array, h: Array, taken: Array,
) -> None:  # fmt: skip
    """Threads take the next block as they come free, whoever's it is."""
    each = cuts.shape[1] - 1
    for _ in prange(len(cuts)):
        while True:
            block = take(taken)
            if block >= len(cuts) * each:
                break
            k, i = divmod(block, each)
            bounds = offsets[cuts[k, i] : cuts[k, i + 1] + 1]
            rows = slice(bounds[0], bounds[-1])
            product(keys[rows], salt, rate, x[rows], panels, u[rows])
            for b in range(len(bounds) - 1):
                _scan(bounds[b], bounds[b + 1], x, u, bias, scale, c, h)


@parallel
def backward(
    cuts: Array, offsets: Array, keys: Array, salt: int, rate: float, scale: float,
    x: Array, panels: Array, u: Array, c: Array, dh: Array,
    dx: Array, dweight: Array, dprojection: Array, dbias: Array,
) -> None:  # fmt: skip
    """Each thread keeps to its own blocks, so that the sums are the same every time."""
    dmatrices = np.empty((len(cuts), x.shape[1], u.shape[1]), np.float32)
    dbiases = np.empty((len(cuts), *dbias.shape), np.float32)
    for k in prange(len(cuts)):
        _blocks_back(
            cuts[k], offsets, keys, salt, rate, scale, x, panels, u, c, dh,
            dx, dmatrices[k], dbiases[k],
        )  # fmt: skip
    for row in prange(len(dweight)):
        _add_up(dmatrices, row * u.shape[1], dweight[row])
        _add_up(dmatrices, row * u.shape[1] + dweight.shape[1], dprojection[row])
    _add_up(dbiases, 0, dbias)


@serial
def _blocks_back(
    cuts: Array, offsets: Array, keys: Array, salt: int, rate: float, scale: float,
    x: Array, panels: Array, u: Array, c: Array, dh: Array,
    dx: Array, dmatrix: Array, dbias: Array,
) -> None:  # fmt: skip
    clear(dbias)
    holds_highway = u.shape[1] == 3 * c.shape[1]
    for i in range(len(cuts) - 1):
        bounds = offsets[cuts[i] : cuts[i + 1] + 1] - offsets[cuts[i]]
        rows = slice(offsets[cuts[i]], offsets[cuts[i + 1]])
        du = np.empty_like(u[rows])
        for b in range(len(bounds) - 1):
            _scan_back(
                bounds[b], bounds[b + 1], x[rows], u[rows], scale, c[rows], dh[rows],
                dx[rows], du, dbias,
            )  # fmt: skip
        dropped = product_back(keys[rows], salt, rate, x[rows], panels, du, dx[rows], holds_highway)
        multiply_transposed(dropped, pack(du), dmatrix, i > 0)


@inline
def _add_up(parts: Array, first: int, out: Array) -> None:
    """Fill `out` with the sum of the parts, each from its flat index `first` on."""
    for j in range(0, out.size, WIDTH):
        total, n = spread(0.0), out.size - j
        for at in range(first + j, parts.size, parts.size // len(parts)):
            total = total + load(parts, at, n)
        store(out, j, n, total)


@serial
def _scan(
    first: int, stop: int, x: Array, u: Array, bias: Array, scale: float, c: Array, h: Array
) -> None:
    d, stride = bias.shape[2], u.shape[1]
    highway, road = (x, 0) if stride == 6 * d else (u, 6 * d)
    for t in range(first, stop):
        for j in range(0, 4 * d, WIDTH):
            at, n = t * stride + 2 * d + j, 4 * d - j
            prefetch(c, 2 * t * d + j // 2)  # while the sigmoids keep the core busy
            prefetch(h, 2 * t * d + j // 2)
            store(u, at, n, sigmoid(load(u, at, n) + load(bias, j, n)))
    for side in range(2):
        state = _zeros(d)
        for step in range(stop - first):
            t = stop - 1 - step if side else first + step
            for j in range(0, d, WIDTH):
                at, n = t * stride + side * d + j, d - j
                candidate, forget = load(u, at, n), load(u, at + 2 * d, n)
                kept = forget * (load(state, j, WIDTH) - candidate)
                store(u, at, n, kept)
                store(state, j, WIDTH, candidate + kept)
                store(c, (2 * t + side) * d + j, n, candidate + kept)
    for t in range(first, stop):
        for j in range(0, 2 * d, WIDTH):
            at, n = 2 * t * d + j, 2 * d - j
            reset = load(u, t * stride + 4 * d + j, n)
            skip = load(highway, t * highway.shape[1] + road + j, n) * scale
            squashed = tanh(load(c, at, n))
            store(c, at, n, squashed)
            store(h, at, n, skip + reset * (squashed - skip))


@serial
def _scan_back(
    first: int, stop: int, x: Array, u: Array, scale: float, c: Array,
    dh: Array, dx: Array, du: Array, dbias: Array,
) -> None:  # fmt: skip
    d, stride = dbias.shape[2], u.shape[1]
    highway, dhighway, road = (x, dx, 0) if stride == 6 * d else (u, du, 6 * d)
    for t in range(first, stop):
        for j in range(0, 2 * d, WIDTH):
            at, gates, n = 2 * t * d + j, t * stride + j, 2 * d - j
            skip = t * highway.shape[1] + road + j
            for gate in range(3):
                prefetch(u, gates + 2 * d * gate + _AHEAD * stride)
            prefetch(c, at + _AHEAD * 2 * d)
            prefetch(dh, at + _AHEAD * 2 * d)
            prefetch(highway, skip + _AHEAD * highway.shape[1])
            prefetch(dhighway, skip + _AHEAD * highway.shape[1])
            reset, squashed, upstream = load(u, gates + 4 * d, n), load(c, at, n), load(dh, at, n)
            around = upstream * (1.0 - reset)
            dreset = around * reset * (squashed - load(highway, skip, n) * scale)
            store(dhighway, skip, n, around * scale)
            store(du, gates + 4 * d, n, dreset)
            store(du, gates, n, upstream * reset * (1.0 - squashed * squashed))  # h's part of dc
    for side in range(2):
        carried = _zeros(d)
        for step in range(stop - first):
            t = first + step if side else stop - 1 - step
            for j in range(0, d, WIDTH):
                at, n = t * stride + side * d + j, d - j
                dc, forget = load(carried, j, WIDTH) + load(du, at, n), load(u, at + 2 * d, n)
                dcandidate = dc * (1.0 - forget)
                store(carried, j, WIDTH, dc * forget)
                store(du, at + 2 * d, n, dcandidate * load(u, at, n))
                store(du, at, n, dcandidate)
    for j in range(0, 4 * d, WIDTH):
        total = spread(0.0)
        for t in range(first, stop):
            total = total + load(du, t * stride + 2 * d + j, 4 * d - j)
        add(dbias, j, total, 4 * d - j)


@serial
def _zeros(size: int) -> Array:
    return np.zeros(size + WIDTH, np.float32)  # with room for whole vectors
