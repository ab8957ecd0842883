"""The CPU's loops for attention, pooling and AdaDelta.

Arrays are contiguous, and `load` and `store` index them flat. One thread handles a whole sequence,
so results do not depend on the thread count. Threads take the next in `order` as they come free.
"""

import numpy as np
from numba import prange
from numpy import ndarray as Array

from a3net.nn.kernels.cpu import simd
from a3net.nn.kernels.cpu.compiling import parallel, serial
from a3net.nn.kernels.cpu.product import multiply, multiply_transposed, pack, pack_transposed
from a3net.nn.kernels.cpu.simd import WIDTH, load, store, where_less
from a3net.nn.kernels.cpu.vector_math import EXP_LIMIT, add, clear, dot, exp, take


@serial
def _spans(k: int, a_offsets: Array, b_offsets: Array, cells: Array) -> tuple[slice, slice, slice]:
    """Sequence k's rows of `a`, its rows of `b`, and its cells of `weights`."""
    i, j = slice(a_offsets[k], a_offsets[k + 1]), slice(b_offsets[k], b_offsets[k + 1])
    return i, j, slice(cells[k], cells[k + 1])


@serial
def _attend(a: Array, b: Array, cells: Array, mean: Array, top: Array) -> None:
    m = len(b)
    weights = cells.reshape(len(a), m)
    multiply(a, pack_transposed(b), weights)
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
    multiply(weights, pack(b), mean)


@parallel
def attend_forward(
    order: Array, a_offsets: Array, b_offsets: Array, cells: Array, a: Array, b: Array,
    weights: Array, mean: Array, top: Array, taken: Array,
) -> None:  # fmt: skip
    for _ in prange(len(order)):
        while True:
            place = take(taken)
            if place >= len(order):
                break
            i, j, own = _spans(order[place], a_offsets, b_offsets, cells)
            _attend(a[i], b[j], weights[own], mean[i], top[i])


@serial
def _attend_back(
    a: Array, b: Array, cells: Array, dmean: Array, dtop: Array, da: Array, db: Array
) -> None:
    m = len(b)
    weights, dscores = cells.reshape(len(a), m), np.empty((len(a), m), np.float32)
    multiply(dmean, pack_transposed(b), dscores)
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
    multiply(dscores, pack(b), da)
    multiply_transposed(dscores, pack(a), db, False)
    multiply_transposed(weights, pack(dmean), db, True)


@parallel
def attend_backward(
    order: Array, a_offsets: Array, b_offsets: Array, cells: Array, a: Array, b: Array,
    weights: Array, dmean: Array, dtop: Array, da: Array, db: Array, taken: Array,
) -> None:  # fmt: skip
    for _ in prange(len(order)):
        while True:
            place = take(taken)
            if place >= len(order):
                break
            i, j, own = _spans(order[place], a_offsets, b_offsets, cells)
            _attend_back(a[i], b[j], weights[own], dmean[i], dtop[i], da[i], db[j])


@serial
def pool_forward(
    offsets: Array, x: Array, salience: Array, bonus: Array, weights: Array, mean: Array
) -> None:
    width = x.shape[1]
    clear(mean)
    for k in range(len(mean)):
        first, stop, top, total = offsets[k], offsets[k + 1], -np.inf, 0.0
        for t in range(first, stop):
            weights[t] = dot(x, t, salience, 0, width) + bonus[t]
            top = max(top, weights[t])
        for t in range(first, stop):
            weights[t] = np.exp(max(weights[t] - top, -EXP_LIMIT))
            total += weights[t]
        for t in range(first, stop):
            weights[t] /= total
            for j in range(0, width, WIDTH):
                add(mean, k * width + j, load(x, t * width + j, width - j) * weights[t], width - j)


@serial
def pool_backward(
    offsets: Array, x: Array, salience: Array, weights: Array, mean: Array, dout: Array,
    dx: Array, dsalience: Array, dbonus: Array,
) -> None:  # fmt: skip
    """`dout` is the gradient of the tiled means. `dsalience[k]` gets what sequence k adds."""
    width, dmean = x.shape[1], np.zeros_like(mean)
    clear(dsalience)
    for k in range(len(mean)):
        for t in range(offsets[k], offsets[k + 1]):
            for j in range(0, width, WIDTH):
                add(dmean, k * width + j, load(dout, t * width + j, width - j), width - j)
        expected = dot(mean, k, dmean, k, width)
        for t in range(offsets[k], offsets[k + 1]):
            dbonus[t] = dscore = weights[t] * (dot(x, t, dmean, k, width) - expected)
            for j in range(0, width, WIDTH):
                at, own, n = t * width + j, k * width + j, width - j
                store(dx, at, n, load(dmean, own, n) * weights[t] + load(salience, j, n) * dscore)
                add(dsalience, own, load(x, at, n) * dscore, n)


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


@parallel
def adadelta(
    weight: Array, gradient: Array, squares: Array, steps: Array,
    rate: float, rho: float, floor: float,
) -> None:  # fmt: skip
    for i in prange(-(-len(weight) // WIDTH)):
        at, n = i * WIDTH, len(weight) - i * WIDTH
        slope, past = load(gradient, at, n), load(steps, at, n)
        square = load(squares, at, n) * rho + slope * slope * (1 - rho)
        step = slope * simd.root((past + floor) / (square + floor))
        store(squares, at, n, square)
        store(steps, at, n, past * rho + step * step * (1 - rho))
        store(weight, at, n, load(weight, at, n) - step * rate)
