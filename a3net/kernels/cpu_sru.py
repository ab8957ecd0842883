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

from a3net.kernels.cpu_math import add, clear, drop_row, parallel, serial, sigmoid, take, tanh
from a3net.kernels.cpu_product import add_transposed, multiply, pack
from a3net.kernels.simd import WIDTH, load, prefetch, store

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
            multiply(_dropped(x[rows], keys[rows], salt, rate), panels, u[rows])
            for b in range(len(bounds) - 1):
                _scan(bounds[b], bounds[b + 1], x, u, bias, scale, c, h)


@parallel
def backward(
    cuts: Array, offsets: Array, keys: Array, salt: int, rate: float, scale: float,
    x: Array, panels: Array, u: Array, c: Array, dh: Array,
    dx: Array, dweight: Array, dbias: Array,
) -> None:  # fmt: skip
    """`dweight[k]` and `dbias[k]` get what thread k's sequences contribute. Each thread keeps to
    its own blocks, so that the sums are the same every time."""
    for k in prange(len(cuts)):
        clear(dweight[k])
        clear(dbias[k])
        for i in range(cuts.shape[1] - 1):
            bounds = offsets[cuts[k, i] : cuts[k, i + 1] + 1]
            rows = slice(bounds[0], bounds[-1])
            if len(bounds) > 1:
                _block_back(
                    bounds, keys[rows], salt, rate, scale, x[rows], panels, u[rows],
                    c[rows], dh[rows], dx[rows], dweight[k], dbias[k],
                )  # fmt: skip


@serial
def _block_back(
    bounds: Array, keys: Array, salt: int, rate: float, scale: float,
    x: Array, panels: Array, u: Array, c: Array, dh: Array,
    dx: Array, dweight: Array, dbias: Array,
) -> None:  # fmt: skip
    du = np.empty_like(u)
    for b in range(len(bounds) - 1):
        first, stop = bounds[b] - bounds[0], bounds[b + 1] - bounds[0]
        _scan_back(first, stop, x, u, scale, c, dh, dx, du, dbias)
    ddropped, holds_highway = np.empty_like(x), u.shape[1] == 3 * c.shape[1]
    multiply(du, panels, ddropped)
    for row in range(len(x)):
        drop_row(ddropped, dx, row, keys[row] ^ salt, rate, holds_highway)
    add_transposed(_dropped(x, keys, salt, rate), pack(du), dweight)


@serial
def _dropped(x: Array, keys: Array, salt: int, rate: float) -> Array:
    if rate == 0:
        return x
    out = np.empty_like(x)
    for row in range(len(x)):
        drop_row(x, out, row, keys[row] ^ salt, rate, False)
    return out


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
    for t in range(first, stop):
        for j in range(0, 4 * d, WIDTH):
            add(dbias, j, load(du, t * stride + 2 * d + j, 4 * d - j), 4 * d - j)


@serial
def _zeros(size: int) -> Array:
    return np.zeros(size + WIDTH, np.float32)  # with room for whole vectors
