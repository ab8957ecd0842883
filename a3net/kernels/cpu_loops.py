"""The CPU's loops for dropout, attention and pooling. Numba compiles and caches them at first use.

Arrays are contiguous, and `load` and `store` index them flat. One thread handles a whole sequence,
so results do not depend on the thread count. `lanes[k]` lists thread k's, padded with -1.
"""

import numpy as np
from numba import prange
from numpy import ndarray as Array

from a3net.kernels import simd
from a3net.kernels.cpu_math import add, drop_row, exp, parallel, serial
from a3net.kernels.simd import WIDTH, load, store, where_less


@parallel
def dropout(x: Array, keys: Array, salt: int, rate: float, out: Array) -> None:
    for i in prange(len(x)):
        drop_row(x, out, i, keys[i] ^ salt, rate, False)


@serial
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
            raised = exp(load(weights, i * m + j, m - j, -np.inf) - top[i])
            store(weights, i * m + j, m - j, raised)
            sums = sums + raised
        share = 1 / simd.total(sums)
        for j in range(0, m, WIDTH):
            store(weights, i * m + j, m - j, load(weights, i * m + j, m - j) * share)
    np.dot(weights, b, mean)


@parallel
def attend_forward(
    lanes: Array, a_offsets: Array, b_offsets: Array, cells: Array, a: Array, b: Array,
    weights: Array, mean: Array, top: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for k in lanes[lane]:
            if k >= 0:
                i, j = slice(a_offsets[k], a_offsets[k + 1]), slice(b_offsets[k], b_offsets[k + 1])
                _attend(a[i], b[j], weights[cells[k] : cells[k + 1]], mean[i], top[i])


@serial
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
        add(db, at, load(as_values, at, db.size - at), db.size - at)


@parallel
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


@serial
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


@serial
def max_pool_backward(offsets: Array, best: Array, dtop: Array, dx: Array) -> None:
    width = dx.shape[1]
    for k in range(len(dtop)):
        for place in range(offsets[k + 1] - offsets[k]):
            for j in range(0, width, WIDTH):
                n = width - j
                away = load(best, k * width + j, n) - float(place)
                gradient = where_less(away * away, 0.5, load(dtop, k * width + j, n), 0.0)
                store(dx, (offsets[k] + place) * width + j, n, gradient)
