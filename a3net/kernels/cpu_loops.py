"""The loops behind the CPU kernels, compiled by Numba at first use and cached on disk.

Arrays are contiguous, and `load` and `store` index them flat. One thread handles a whole sequence,
so results do not depend on the thread count. `lanes[k]` lists thread k's, padded with -1.
"""

from typing import Any

import numpy as np
from numba import njit, prange
from numba.extending import register_jitable
from numpy import ndarray as Array

from a3net.hashing import UNIFORM_BITS
from a3net.kernels import simd
from a3net.kernels.simd import WIDTH, load, prefetch, store, where_less

Vector = Any
_inline = register_jitable(forceinline=True)
_serial = njit(cache=True, nogil=True, error_model="numpy")
_parallel = njit(cache=True, nogil=True, error_model="numpy", parallel=True)

_ROUNDER = 1.5 * 2**23  # adding it rounds a float32 to a whole number
_EXP_LIMIT = 60.0  # keeps results far from the denormals, which are slow
# A scan hops through its rows in a way that processors do not foresee, and would wait for memory
# most of the time. So it asks for the row this many steps ahead.
_AHEAD = 2


@_inline
def _exp(x: Vector) -> Vector:
    """2ⁿ · eʳ with |r| ≤ ln(2) / 2, to about one float32 rounding."""
    x = where_less(x, -_EXP_LIMIT, -_EXP_LIMIT, x)
    x = where_less(_EXP_LIMIT, x, _EXP_LIMIT, x)
    exponent = x * 1.4426950408889634 + _ROUNDER
    n = exponent - _ROUNDER
    r = x + n * -0.693359375 + n * 2.1219444005469057e-4  # ln(2), in two parts
    square = r * r
    high = (1 / 24 + r * (1 / 120)) + square * (1 / 720)
    series = (1.0 + r) + square * ((1 / 2 + r * (1 / 6)) + square * high)
    return simd.times_power_of_two(series, exponent)


@_inline
def _sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + _exp(0.0 - x))


@_inline
def _tanh(x: Vector) -> Vector:
    return 1.0 - 2.0 / (1.0 + _exp(x + x))


@_inline
def _prefetch_gates(u: Array, index: int, d: int) -> None:
    for gate in range(3):
        prefetch(u, index + 2 * d * gate)


@_serial
def _scan(
    first: int, stop: int, u: Array, highway: Array, bias: Array, scale: float, c: Array, h: Array
) -> None:
    d = u.shape[3]
    for side in range(2):
        for step in range(stop - first):
            t = stop - 1 - step if side else first + step
            at, gates, back = (2 * t + side) * d, (6 * t + side) * d, (-2 * d if side else 2 * d)
            ahead = _AHEAD * back
            for j in range(0, d, WIDTH):
                n = d - j
                _prefetch_gates(u, gates + 3 * ahead + j, d)
                candidate = load(u, gates + j, n)
                forget = _sigmoid(load(u, gates + 2 * d + j, n) + load(bias, side * d + j, n))
                before = load(c, at + j - back, n) if step else simd.spread(0.0)
                store(c, at + j, n, candidate + forget * (before - candidate))
            for j in range(0, d, WIDTH):
                n = d - j
                reset = _sigmoid(load(u, gates + 4 * d + j, n) + load(bias, (2 + side) * d + j, n))
                skip = load(highway, at + j, n) * scale
                prefetch(highway, at + ahead + j)
                prefetch(c, at + ahead + j)
                prefetch(h, at + ahead + j)
                store(h, at + j, n, skip + reset * (_tanh(load(c, at + j, n)) - skip))


@_parallel
def sru_forward(
    lanes: Array, offsets: Array, u: Array, highway: Array, bias: Array, scale: float,
    c: Array, h: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for b in lanes[lane]:
            if b >= 0:
                _scan(offsets[b], offsets[b + 1], u, highway, bias, scale, c, h)


@_serial
def _scan_back(
    first: int, stop: int, u: Array, highway: Array, bias: Array, scale: float, c: Array,
    dh: Array, du: Array, dhighway: Array, dbias: Array,
) -> None:  # fmt: skip
    d = u.shape[3]
    whole = -(-d // WIDTH) * WIDTH
    for side in range(2):
        carried = np.zeros((3, whole), np.float32)  # dc, and the sums for the two biases
        for step in range(stop - first):
            t = first + step if side else stop - 1 - step
            at, gates = (2 * t + side) * d, (6 * t + side) * d
            ahead = _AHEAD * (2 * d if side else -2 * d)
            for j in range(0, d, WIDTH):
                n = d - j
                _prefetch_gates(u, gates + 3 * ahead + j, d)
                _prefetch_gates(du, gates + 3 * ahead + j, d)
                reset = _sigmoid(load(u, gates + 4 * d + j, n) + load(bias, (2 + side) * d + j, n))
                squashed, upstream = _tanh(load(c, at + j, n)), load(dh, at + j, n)
                around = upstream * (1.0 - reset)
                dreset = around * reset * (squashed - load(highway, at + j, n) * scale)
                store(du, gates + 4 * d + j, n, dreset)
                store(dhighway, at + j, n, around * scale)
                _add(carried, j, upstream * reset * (1.0 - squashed * squashed))
                _add(carried, 2 * whole + j, dreset)
            for j in range(0, d, WIDTH):
                n = d - j
                forget = _sigmoid(load(u, gates + 2 * d + j, n) + load(bias, side * d + j, n))
                prefetch(highway, at + ahead + j)
                prefetch(dhighway, at + ahead + j)
                prefetch(c, at + ahead + j)
                prefetch(dh, at + ahead + j)
                dc = load(carried, j, WIDTH)
                dcandidate = dc * (1.0 - forget)
                # forget · (previous c − candidate) is c − candidate, so no neighbour is read.
                dforget = dcandidate * (load(c, at + j, n) - load(u, gates + j, n))
                store(du, gates + j, n, dcandidate)
                store(du, gates + 2 * d + j, n, dforget)
                store(carried, j, WIDTH, dc * forget)
                _add(carried, whole + j, dforget)
        for j in range(d):
            dbias[0, side, j], dbias[1, side, j] = carried[1, j], carried[2, j]


@_inline
def _add(array: Array, index: int, x: Vector, count: int = WIDTH) -> None:
    store(array, index, count, load(array, index, count) + x)


@_parallel
def sru_backward(
    lanes: Array, offsets: Array, u: Array, highway: Array, bias: Array, scale: float,
    c: Array, dh: Array, du: Array, dhighway: Array, dbias: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for b in lanes[lane]:
            if b >= 0:
                first, stop = offsets[b], offsets[b + 1]
                _scan_back(first, stop, u, highway, bias, scale, c, dh, du, dhighway, dbias[b])


@_parallel
def dropout(x: Array, keys: Array, salt: int, rate: float, out: Array) -> None:
    threshold, gain, width = np.floor(rate * 2**UNIFORM_BITS), 1 / (1 - rate), x.shape[1]
    for i in prange(len(x)):
        _drop_row(x, i * width, width, keys[i] ^ salt, threshold, gain, out)


@_inline
def _drop_row(
    x: Array, at: int, width: int, key: int, threshold: float, gain: float, out: Array
) -> None:
    for j in range(0, width, WIDTH):
        mask = where_less(simd.random_bits(key, j), threshold, 0.0, gain)
        store(out, at + j, width - j, load(x, at + j, width - j) * mask)


@_serial
def _attend(a: Array, b: Array, cells: Array, mean: Array, top: Array) -> None:
    m = len(b)
    weights = np.dot(a, b.T, cells.reshape(len(a), m))
    for i in range(len(a)):
        peaks, sums = simd.spread(-np.inf), simd.spread(0.0)
        for j in range(0, m, WIDTH):
            scores = load(weights, i * m + j, m - j, -np.inf)
            peaks = where_less(peaks, scores, scores, peaks)
        top[i] = simd.largest(peaks)
        for j in range(0, m, WIDTH):
            raised = _exp(load(weights, i * m + j, m - j, -np.inf) - top[i])
            store(weights, i * m + j, m - j, raised)
            sums = sums + raised
        share = 1 / simd.total(sums)
        for j in range(0, m, WIDTH):
            store(weights, i * m + j, m - j, load(weights, i * m + j, m - j) * share)
    np.dot(weights, b, mean)


@_parallel
def attend_forward(
    lanes: Array, a_offsets: Array, b_offsets: Array, cells: Array, a: Array, b: Array,
    weights: Array, mean: Array, top: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for k in lanes[lane]:
            if k >= 0:
                i, j = slice(a_offsets[k], a_offsets[k + 1]), slice(b_offsets[k], b_offsets[k + 1])
                _attend(a[i], b[j], weights[cells[k] : cells[k + 1]], mean[i], top[i])


@_serial
def _attend_back(
    a: Array, b: Array, cells: Array, dmean: Array, dtop: Array, da: Array, db: Array
) -> None:
    m = len(b)
    weights, dscores = cells.reshape(len(a), m), np.dot(dmean, b.T)
    for i in range(len(a)):
        sums = simd.spread(0.0)
        for j in range(0, m, WIDTH):
            sums = sums + load(dscores, i * m + j, m - j) * load(weights, i * m + j, m - j)
        expected = simd.total(sums)
        for j in range(0, m, WIDTH):
            at, n = i * m + j, m - j
            store(dscores, at, n, (load(dscores, at, n) - expected) * load(weights, at, n))
        if dtop[i] != 0:
            dscores[i, np.argmax(weights[i])] += dtop[i]
    np.dot(dscores, b, da)
    np.dot(dscores.T, a, db)
    as_values = np.dot(weights.T, dmean)
    for at in range(0, db.size, WIDTH):
        _add(db, at, load(as_values, at, db.size - at), db.size - at)


@_parallel
def attend_backward(
    lanes: Array, a_offsets: Array, b_offsets: Array, cells: Array, a: Array, b: Array,
    weights: Array, dmean: Array, dtop: Array, da: Array, db: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for k in lanes[lane]:
            if k >= 0:
                i, j = slice(a_offsets[k], a_offsets[k + 1]), slice(b_offsets[k], b_offsets[k + 1])
                own = weights[cells[k] : cells[k + 1]]
                _attend_back(a[i], b[j], own, dmean[i], dtop[i], da[i], db[j])


@_serial
def max_pool_forward(offsets: Array, x: Array, top: Array, best: Array) -> None:
    """`best` gets the place, in its sequence, of each largest value."""
    width = x.shape[1]
    for k in range(len(top)):
        for j in range(0, width, WIDTH):
            n = width - j
            peaks, places = load(x, offsets[k] * width + j, n), simd.spread(0.0)
            for place in range(1, offsets[k + 1] - offsets[k]):
                values = load(x, (offsets[k] + place) * width + j, n)
                places = where_less(peaks, values, float(place), places)
                peaks = where_less(peaks, values, values, peaks)
            store(top, k * width + j, n, peaks)
            store(best, k * width + j, n, places)


@_serial
def max_pool_backward(offsets: Array, best: Array, dtop: Array, dx: Array) -> None:
    width = dx.shape[1]
    for k in range(len(dtop)):
        for place in range(offsets[k + 1] - offsets[k]):
            for j in range(0, width, WIDTH):
                n = width - j
                away = load(best, k * width + j, n) - float(place)
                gradient = where_less(away * away, 0.5, load(dtop, k * width + j, n), 0.0)
                store(dx, (offsets[k] + place) * width + j, n, gradient)
