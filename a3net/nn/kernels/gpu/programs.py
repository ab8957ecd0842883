"""The Triton programs behind the GPU kernels. Tensors are contiguous, and indices 64 bits wide.

A thread owns one feature and walks along one sequence, so no thread waits for another, nothing is
added atomically, and results are the same on every run.
"""

import inspect
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl
from triton.language import tensor as Block
from triton.language import tensor as Pointer

from a3net.nn import hashing

FEATURES = tl.constexpr(128)  # of a program: one for each thread of Triton's default four warps
DROPOUT_ROWS = tl.constexpr(8)

# A program can read no other kind of global.
MASK, STRIDE = tl.constexpr(hashing.MASK), tl.constexpr(hashing.STRIDE)
MIX_1, MIX_2 = tl.constexpr(hashing.MIX_1), tl.constexpr(hashing.MIX_2)
SPARE_BITS = tl.constexpr(32 - hashing.UNIFORM_BITS)


def _program(function: Callable[..., None]) -> Any:
    """One binary for all sizes, salts and alignments, where Triton would compile several. So no
    step stalls to compile, and the binary that was checked at first use is the one that trains."""
    return triton.jit(function, do_not_specialize=list(inspect.signature(function).parameters))


@triton.jit
def _tanh(x: Block) -> Block:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _mix(x: Block) -> Block:
    x = x & MASK
    x = ((x ^ (x >> 16)) * MIX_1) & MASK
    x = ((x ^ (x >> 15)) * MIX_2) & MASK
    return x ^ (x >> 15)


@_program
def sru_forward(
    offsets: Pointer, u: Pointer, highway: Pointer, bias: Pointer, c: Pointer, h: Pointer,
    scale: float, d: int,
) -> None:  # fmt: skip
    """The grid is [sequences, blocks of features, directions]."""
    sequence, side = tl.program_id(0), tl.program_id(2)
    feature = tl.program_id(1) * FEATURES + tl.arange(0, FEATURES)
    real, column, width = feature < d, side * d + feature, 2 * d
    first, end = tl.load(offsets + sequence), tl.load(offsets + sequence + 1)
    forget_bias = tl.load(bias + column, real, 0.0)
    reset_bias = tl.load(bias + width + column, real, 0.0)

    state = tl.zeros([FEATURES], tl.float32)
    for step in range(end - first):
        row = tl.where(side == 0, first + step, end - 1 - step)
        here, gates = row * width + column, 3 * row * width + column
        candidate = tl.load(u + gates, real, 0.0)
        forget = tl.sigmoid(tl.load(u + gates + width, real, 0.0) + forget_bias)
        reset = tl.sigmoid(tl.load(u + gates + 2 * width, real, 0.0) + reset_bias)
        skip = tl.load(highway + here, real, 0.0) * scale

        state = candidate + forget * (state - candidate)
        tl.store(c + here, state, real)
        tl.store(h + here, skip + reset * (_tanh(state) - skip), real)


@_program
def sru_backward(
    offsets: Pointer, u: Pointer, highway: Pointer, bias: Pointer, c: Pointer, dh: Pointer,
    du: Pointer, dhighway: Pointer, dbias: Pointer, scale: float, d: int,
) -> None:  # fmt: skip
    """`dbias` has an entry for each sequence."""
    sequence, side = tl.program_id(0), tl.program_id(2)
    feature = tl.program_id(1) * FEATURES + tl.arange(0, FEATURES)
    real, column, width = feature < d, side * d + feature, 2 * d
    first, end = tl.load(offsets + sequence), tl.load(offsets + sequence + 1)
    forget_bias = tl.load(bias + column, real, 0.0)
    reset_bias = tl.load(bias + width + column, real, 0.0)

    dstate = tl.zeros([FEATURES], tl.float32)
    dforget_bias = tl.zeros([FEATURES], tl.float32)
    dreset_bias = tl.zeros([FEATURES], tl.float32)
    for step in range(end - first):
        row = tl.where(side == 0, end - 1 - step, first + step)
        here, gates = row * width + column, 3 * row * width + column
        candidate = tl.load(u + gates, real, 0.0)
        forget = tl.sigmoid(tl.load(u + gates + width, real, 0.0) + forget_bias)
        reset = tl.sigmoid(tl.load(u + gates + 2 * width, real, 0.0) + reset_bias)
        skip = tl.load(highway + here, real, 0.0) * scale
        state = tl.load(c + here, real, 0.0)
        upstream = tl.load(dh + here, real, 0.0)

        squashed, around = _tanh(state), upstream * (1 - reset)
        dreset = around * reset * (squashed - skip)
        dstate += upstream * reset * (1 - squashed * squashed)
        dcandidate = dstate * (1 - forget)
        # forget · (previous c − candidate) is c − candidate, so no neighbour is read.
        dforget = dcandidate * (state - candidate)
        dstate *= forget
        dforget_bias += dforget
        dreset_bias += dreset
        tl.store(du + gates, dcandidate, real)
        tl.store(du + gates + width, dforget, real)
        tl.store(du + gates + 2 * width, dreset, real)
        tl.store(dhighway + here, around * scale, real)

    own = dbias + 2 * sequence.to(tl.int64) * width + column
    tl.store(own, dforget_bias, real)
    tl.store(own + width, dreset_bias, real)


@_program
def dropout(
    keys: Pointer, x: Pointer, out: Pointer, salt: int, threshold: int, gain: float,
    height: int, width: int,
) -> None:  # fmt: skip
    """The grid is [blocks of rows, blocks of features]."""
    row = tl.program_id(0).to(tl.int64) * DROPOUT_ROWS + tl.arange(0, DROPOUT_ROWS)[:, None]
    feature = tl.program_id(1).to(tl.int64) * FEATURES + tl.arange(0, FEATURES)[None, :]
    real, here = (row < height) & (feature < width), row * width + feature
    key = _mix(tl.load(keys + row, row < height, 0) ^ salt)
    keep = (_mix(key + feature * STRIDE) >> SPARE_BITS) >= threshold
    tl.store(out + here, tl.load(x + here, real, 0.0) * tl.where(keep, gain, 0.0), real)


@_program
def max_pool_forward(offsets: Pointer, x: Pointer, top: Pointer, best: Pointer, width: int) -> None:
    """The grid is [sequences, blocks of features]. `best` gets the row of each maximum."""
    sequence = tl.program_id(0).to(tl.int64)
    feature = tl.program_id(1) * FEATURES + tl.arange(0, FEATURES)
    real = feature < width
    first, end = tl.load(offsets + sequence), tl.load(offsets + sequence + 1)

    largest = tl.load(x + first * width + feature, real, 0.0)
    winner = tl.zeros([FEATURES], tl.int64) + first
    for step in range(1, end - first):
        value = tl.load(x + (first + step) * width + feature, real, 0.0)
        wins = (value > largest) | (value != value)  # NaN must survive
        largest = tl.where(wins, value, largest)
        winner = tl.where(wins, first + step, winner)
    tl.store(top + sequence * width + feature, largest, real)
    tl.store(best + sequence * width + feature, winner, real)


@_program
def max_pool_backward(
    owner: Pointer, best: Pointer, dtop: Pointer, dx: Pointer, width: int
) -> None:
    """The grid is [rows, blocks of features]."""
    row = tl.program_id(0).to(tl.int64)
    feature = tl.program_id(1) * FEATURES + tl.arange(0, FEATURES)
    real, pooled = feature < width, tl.load(owner + row) * width + feature
    won = tl.load(best + pooled, real, -1) == row
    tl.store(dx + row * width + feature, tl.load(dtop + pooled, real & won, 0.0), real)
