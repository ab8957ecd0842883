"""The CPU's loops for a whole SRU layer: dropout, projections and scan.

A thread takes a block of whole sequences through all three while it is in the cache. Thread k's
block i is sequences `cuts[k, i]` to `cuts[k, i + 1]`. A row of `u` holds the candidate, forget gate
and reset gate of each direction, and then the highway if that is projected.
"""

import numpy as np
from numba import prange
from numpy import ndarray as Array

from a3net.kernels import simd
from a3net.kernels.cpu_math import add, drop_row, inline, parallel, serial, sigmoid, tanh
from a3net.kernels.simd import WIDTH, load, prefetch, store

# A scan hops through its rows in a way that processors do not foresee, and would wait for memory
# most of the time. So it asks for the row this many steps ahead.
_AHEAD = 2


@parallel
def forward(
    cuts: Array, offsets: Array, keys: Array, salt: int, rate: float, scale: float,
    x: Array, weight: Array, bias: Array, u: Array, c: Array, h: Array,
) -> None:  # fmt: skip
    for k in prange(len(cuts)):
        for i in range(cuts.shape[1] - 1):
            bounds = offsets[cuts[k, i] : cuts[k, i + 1] + 1]
            rows = slice(bounds[0], bounds[-1])
            if len(bounds) > 1:
                np.dot(_dropped(x[rows], keys[rows], salt, rate), weight, u[rows])
            for b in range(len(bounds) - 1):
                _scan(bounds[b], bounds[b + 1], x, u, bias, scale, c, h)


@parallel
def backward(
    cuts: Array, offsets: Array, keys: Array, salt: int, rate: float, scale: float,
    x: Array, weight: Array, bias: Array, u: Array, c: Array, dh: Array,
    dx: Array, dweight: Array, dbias: Array,
) -> None:  # fmt: skip
    """`dweight[k]` and `dbias[k]` get what thread k's sequences contribute."""
    for k in prange(len(cuts)):
        _clear(dweight[k])
        _clear(dbias[k])
        for i in range(cuts.shape[1] - 1):
            bounds = offsets[cuts[k, i] : cuts[k, i + 1] + 1]
            rows = slice(bounds[0], bounds[-1])
            if len(bounds) > 1:
                _block_back(
                    bounds, keys[rows], salt, rate, scale, x[rows], weight, bias, u[rows],
                    c[rows], dh[rows], dx[rows], dweight[k], dbias[k],
                )  # fmt: skip


@serial
def _block_back(
    bounds: Array, keys: Array, salt: int, rate: float, scale: float,
    x: Array, weight: Array, bias: Array, u: Array, c: Array, dh: Array,
    dx: Array, dweight: Array, dbias: Array,
) -> None:  # fmt: skip
    du = np.empty_like(u)
    for b in range(len(bounds) - 1):
        first, stop = bounds[b] - bounds[0], bounds[b + 1] - bounds[0]
        _scan_back(first, stop, x, u, bias, scale, c, dh, dx, du, dbias)
    ddropped, holds_highway = np.dot(du, weight.T), u.shape[1] == 6 * bias.shape[2]
    for row in range(len(x)):
        drop_row(ddropped, dx, row, keys[row] ^ salt, rate, holds_highway)
    part = np.dot(_dropped(x, keys, salt, rate).T, du)
    for at in range(0, part.size, WIDTH):
        add(dweight, at, load(part, at, part.size - at), part.size - at)


@serial
def _clear(array: Array) -> None:
    for at in range(0, array.size, WIDTH):
        store(array, at, array.size - at, simd.spread(0.0))


@serial
def _dropped(x: Array, keys: Array, salt: int, rate: float) -> Array:
    if rate == 0:
        return x
    out = np.empty_like(x)
    for row in range(len(x)):
        drop_row(x, out, row, keys[row] ^ salt, rate, False)
    return out


@inline
def _prefetch_gates(u: Array, index: int, d: int) -> None:
    for gate in range(3):
        prefetch(u, index + 2 * d * gate)


@serial
def _scan(
    first: int, stop: int, x: Array, u: Array, bias: Array, scale: float, c: Array, h: Array
) -> None:
    d, stride = bias.shape[2], u.shape[1]
    highway = x if stride == 6 * d else u
    for side in range(2):
        for step in range(stop - first):
            t = stop - 1 - step if side else first + step
            at, gates = (2 * t + side) * d, t * stride + side * d
            road = at if stride == 6 * d else gates + 6 * d
            back, rows_ahead = (-2 * d, -_AHEAD) if side else (2 * d, _AHEAD)
            ahead = rows_ahead * 2 * d
            for j in range(0, d, WIDTH):
                n = d - j
                _prefetch_gates(u, gates + rows_ahead * stride + j, d)
                candidate = load(u, gates + j, n)
                forget = sigmoid(load(u, gates + 2 * d + j, n) + load(bias, side * d + j, n))
                before = load(c, at + j - back, n) if step else simd.spread(0.0)
                store(c, at + j, n, candidate + forget * (before - candidate))
            for j in range(0, d, WIDTH):
                n = d - j
                reset = sigmoid(load(u, gates + 4 * d + j, n) + load(bias, (2 + side) * d + j, n))
                skip = load(highway, road + j, n) * scale
                prefetch(highway, road + rows_ahead * highway.shape[1] + j)
                prefetch(c, at + ahead + j)
                prefetch(h, at + ahead + j)
                store(h, at + j, n, skip + reset * (tanh(load(c, at + j, n)) - skip))


@serial
def _scan_back(
    first: int, stop: int, x: Array, u: Array, bias: Array, scale: float, c: Array,
    dh: Array, dx: Array, du: Array, dbias: Array,
) -> None:  # fmt: skip
    d, stride = bias.shape[2], u.shape[1]
    highway, dhighway = (x, dx) if stride == 6 * d else (u, du)
    whole = -(-d // WIDTH) * WIDTH
    for side in range(2):
        carried = np.zeros((3, whole), np.float32)  # dc, and the sums for the two biases
        for step in range(stop - first):
            t = first + step if side else stop - 1 - step
            at, gates = (2 * t + side) * d, t * stride + side * d
            road = at if stride == 6 * d else gates + 6 * d
            rows_ahead = _AHEAD if side else -_AHEAD
            ahead = rows_ahead * 2 * d
            for j in range(0, d, WIDTH):
                n = d - j
                _prefetch_gates(u, gates + rows_ahead * stride + j, d)
                _prefetch_gates(du, gates + rows_ahead * stride + j, d)
                reset = sigmoid(load(u, gates + 4 * d + j, n) + load(bias, (2 + side) * d + j, n))
                squashed, upstream = tanh(load(c, at + j, n)), load(dh, at + j, n)
                around = upstream * (1.0 - reset)
                dreset = around * reset * (squashed - load(highway, road + j, n) * scale)
                store(du, gates + 4 * d + j, n, dreset)
                store(dhighway, road + j, n, around * scale)
                add(carried, j, upstream * reset * (1.0 - squashed * squashed))
                add(carried, 2 * whole + j, dreset)
            for j in range(0, d, WIDTH):
                n = d - j
                forget = sigmoid(load(u, gates + 2 * d + j, n) + load(bias, side * d + j, n))
                prefetch(highway, road + rows_ahead * highway.shape[1] + j)
                prefetch(dhighway, road + rows_ahead * highway.shape[1] + j)
                prefetch(c, at + ahead + j)
                prefetch(dh, at + ahead + j)
                dc = load(carried, j, WIDTH)
                dcandidate = dc * (1.0 - forget)
                # forget · (previous c − candidate) is c − candidate, so no neighbour is read.
                dforget = dcandidate * (load(c, at + j, n) - load(u, gates + j, n))
                store(du, gates + j, n, dcandidate)
                store(du, gates + 2 * d + j, n, dforget)
                store(carried, j, WIDTH, dc * forget)
                add(carried, whole + j, dforget)
        for j in range(d):
            dbias[0, side, j] += carried[1, j]
            dbias[1, side, j] += carried[2, j]
