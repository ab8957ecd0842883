"""The loops behind the CPU kernels, compiled by Numba at first use and cached on disk.

Each innermost loop runs over features, without a branch or a library call, so that LLVM turns it
into SIMD code. One thread handles a whole sequence, so results do not depend on the thread count.
`lanes[k]` lists the sequences of thread k, padded with -1.
"""

import numpy as np
from numba import njit, prange
from numpy import float32 as f32
from numpy import ndarray as Array
from numpy import uint32 as u32

from a3net.hashing import MIX_1, MIX_2, STRIDE, UNIFORM_BITS

# Not all of fast-math: NaN must survive, so that a diverged run is noticed.
_OPTIONS = {"fastmath": {"contract", "nsz"}, "error_model": "numpy", "cache": True, "nogil": True}
_scalar = njit(inline="always", **_OPTIONS)  # type: ignore[call-overload]
_serial = njit(**_OPTIONS)  # type: ignore[call-overload]
_parallel = njit(parallel=True, **_OPTIONS)  # type: ignore[call-overload]
_reduction = njit(**{**_OPTIONS, "fastmath": {"contract", "nsz", "reassoc"}})  # type: ignore[call-overload]

ONE = f32(1)


@_scalar
def _exp(x: f32) -> f32:
    """2ⁿ · eʳ with |r| ≤ ln(2) / 2, to about one float32 rounding."""
    x = f32(-60) if x < f32(-60) else x  # far enough from the denormals, which are slow
    x = f32(60) if x > f32(60) else x
    n = np.rint(x * f32(1.4426950408889634))
    r = x - n * f32(0.693359375) + n * f32(2.1219444005469057e-4)  # ln(2), in two parts
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = ONE + r * (ONE + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return series * np.int32((np.int32(n) + 127) << 23).view(np.float32)


@_scalar
def _sigmoid(x: f32) -> f32:
    return ONE / (ONE + _exp(-x))


@_scalar
def _tanh(x: f32) -> f32:
    return ONE - f32(2) / (ONE + _exp(x + x))


@_scalar
def _mix(x: u32) -> u32:
    x = u32(u32(x ^ (x >> u32(16))) * u32(MIX_1))
    x = u32(u32(x ^ (x >> u32(15))) * u32(MIX_2))
    return u32(x ^ (x >> u32(15)))


@_serial
def _scan(u: Array, highway: Array, bias: Array, scale: f32, c: Array, h: Array) -> None:
    length, _, _, d = u.shape
    state = np.empty(d, f32)
    for side in range(2):
        state[:] = 0
        for step in range(length):
            t = length - 1 - step if side else step
            for j in range(d):
                forget = _sigmoid(u[t, 1, side, j] + bias[0, side, j])
                state[j] = u[t, 0, side, j] + forget * (state[j] - u[t, 0, side, j])
                c[t, side, j] = state[j]
            for j in range(d):
                reset = _sigmoid(u[t, 2, side, j] + bias[1, side, j])
                skip = highway[t, side, j] * scale
                h[t, side, j] = skip + reset * (_tanh(state[j]) - skip)


@_parallel
def sru_forward(
    lanes: Array, offsets: Array, u: Array, highway: Array, bias: Array, scale: f32,
    c: Array, h: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for b in lanes[lane]:
            if b >= 0:
                rows = slice(offsets[b], offsets[b + 1])
                _scan(u[rows], highway[rows], bias, scale, c[rows], h[rows])


@_serial
def _scan_back(
    u: Array, highway: Array, bias: Array, scale: f32, c: Array, dh: Array,
    du: Array, dhighway: Array, dbias: Array,
) -> None:  # fmt: skip
    length, _, _, d = u.shape
    dc = np.empty(d, f32)
    for side in range(2):
        dc[:] = 0
        for step in range(length):
            t = step if side else length - 1 - step
            for j in range(d):
                reset = _sigmoid(u[t, 2, side, j] + bias[1, side, j])
                squashed = _tanh(c[t, side, j])
                through, around = dh[t, side, j] * reset, dh[t, side, j] * (ONE - reset)
                du[t, 2, side, j] = around * reset * (squashed - highway[t, side, j] * scale)
                dhighway[t, side, j] = around * scale
                dc[j] += through * (ONE - squashed * squashed)
            for j in range(d):
                forget = _sigmoid(u[t, 1, side, j] + bias[0, side, j])
                dcandidate = dc[j] * (ONE - forget)
                du[t, 0, side, j] = dcandidate
                # forget · (previous c − candidate) is c − candidate, so no neighbour is read.
                du[t, 1, side, j] = dcandidate * (c[t, side, j] - u[t, 0, side, j])
                dc[j] *= forget
            for gate in range(2):
                for j in range(d):
                    dbias[gate, side, j] += du[t, gate + 1, side, j]


@_parallel
def sru_backward(
    lanes: Array, offsets: Array, u: Array, highway: Array, bias: Array, scale: f32,
    c: Array, dh: Array, du: Array, dhighway: Array, dbias: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for b in lanes[lane]:
            if b >= 0:
                rows = slice(offsets[b], offsets[b + 1])
                _scan_back(
                    u[rows], highway[rows], bias, scale, c[rows], dh[rows],
                    du[rows], dhighway[rows], dbias[b],
                )  # fmt: skip


@_parallel
def dropout(x: Array, keys: Array, salt: int, rate: float, out: Array) -> None:
    threshold, gain = np.int32(rate * 2**UNIFORM_BITS), f32(1 / (1 - rate))
    for i in prange(len(x)):
        row = _mix(u32(keys[i] ^ salt))
        for j in range(x.shape[1]):
            bits = np.int32(_mix(u32(row + u32(j) * u32(STRIDE))) >> u32(32 - UNIFORM_BITS))
            out[i, j] = x[i, j] * (gain if bits >= threshold else f32(0))


@_reduction
def _row_sum(x: Array, i: int) -> f32:
    total = f32(0)
    for j in range(x.shape[1]):
        total += x[i, j]
    return total


@_serial
def _attend(a: Array, b: Array, weights: Array, mean: Array, top: Array, best: Array) -> None:
    np.dot(a, b.T, weights)
    for i in range(len(a)):
        largest, where = weights[i, 0], 0
        for j in range(len(b)):
            if weights[i, j] > largest:
                largest, where = weights[i, j], j
        top[i], best[i] = largest, where
        for j in range(len(b)):
            weights[i, j] = _exp(weights[i, j] - largest)
        share = ONE / _row_sum(weights, i)
        for j in range(len(b)):
            weights[i, j] *= share
    np.dot(weights, b, mean)


@_parallel
def attend_forward(
    lanes: Array, a_offsets: Array, b_offsets: Array, cells: Array, a: Array, b: Array,
    weights: Array, mean: Array, top: Array, best: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for k in lanes[lane]:
            if k >= 0:
                i, j = slice(a_offsets[k], a_offsets[k + 1]), slice(b_offsets[k], b_offsets[k + 1])
                _attend(a[i], b[j], _block(weights, cells, a_offsets, k), mean[i], top[i], best[i])


@_serial
def _block(weights: Array, cells: Array, a_offsets: Array, k: int) -> Array:
    return weights[cells[k] : cells[k + 1]].reshape(a_offsets[k + 1] - a_offsets[k], -1)


@_serial
def _attend_back(
    a: Array, b: Array, weights: Array, best: Array, dmean: Array, dtop: Array, da: Array, db: Array
) -> None:
    dscores = np.dot(dmean, b.T)
    for i in range(len(a)):
        for j in range(len(b)):
            dscores[i, j] *= weights[i, j]
        expected = _row_sum(dscores, i)
        for j in range(len(b)):
            dscores[i, j] -= weights[i, j] * expected
        dscores[i, best[i]] += dtop[i]
    np.dot(dscores, b, da)
    np.dot(dscores.T, a, db)
    as_values = np.dot(weights.T, dmean)
    for i in range(len(b)):
        for j in range(b.shape[1]):
            db[i, j] += as_values[i, j]


@_parallel
def attend_backward(
    lanes: Array, a_offsets: Array, b_offsets: Array, cells: Array, a: Array, b: Array,
    weights: Array, best: Array, dmean: Array, dtop: Array, da: Array, db: Array,
) -> None:  # fmt: skip
    for lane in prange(len(lanes)):
        for k in lanes[lane]:
            if k >= 0:
                i, j = slice(a_offsets[k], a_offsets[k + 1]), slice(b_offsets[k], b_offsets[k + 1])
                block = _block(weights, cells, a_offsets, k)
                _attend_back(a[i], b[j], block, best[i], dmean[i], dtop[i], da[i], db[j])


@_serial
def max_pool_forward(offsets: Array, x: Array, top: Array, best: Array) -> None:
    for k in range(len(top)):
        first = offsets[k]
        for j in range(x.shape[1]):
            top[k, j], best[k, j] = x[first, j], first
        for i in range(first + 1, offsets[k + 1]):
            for j in range(x.shape[1]):
                wins = x[i, j] > top[k, j]
                best[k, j] = np.int32(i) if wins else best[k, j]
                top[k, j] = x[i, j] if wins else top[k, j]


@_serial
def max_pool_backward(owner: Array, best: Array, dtop: Array, dx: Array) -> None:
    for i in range(len(dx)):
        k = owner[i]
        for j in range(dx.shape[1]):
            dx[i, j] = dtop[k, j] * f32(best[k, j] == np.int32(i))
