"""The CPU's loops for dropout, alone and before a matrix product.

No mask is stored: hashing it again is cheaper than reading it.
"""

import numpy as np
from numba import prange
from numpy import ndarray as Array

from a3net.nn.hashing import UNIFORM_BITS
from a3net.nn.kernels.cpu import simd
from a3net.nn.kernels.cpu.compiling import parallel, serial
from a3net.nn.kernels.cpu.product import multiply, multiply_transposed, pack
from a3net.nn.kernels.cpu.simd import WIDTH, load, store, where_less
from a3net.nn.kernels.cpu.vector_math import Vector, inline

LINEAR_ROWS = 64  # that a thread takes through a linear layer at once


@parallel
def dropout(keys: Array, salt: int, rate: float, x: Array, out: Array) -> None:
    for row in prange(len(x)):
        _drop_row(x, out, row, keys[row] ^ salt, rate)


@parallel
def linear_forward(
    keys: Array, salt: int, rate: float, x: Array, panels: Array, out: Array
) -> None:
    for block in prange(-(-len(x) // LINEAR_ROWS)):
        rows = slice(block * LINEAR_ROWS, (block + 1) * LINEAR_ROWS)
        product(keys[rows], salt, rate, x[rows], panels, out[rows])


@parallel
def linear_backward(
    keys: Array, salt: int, rate: float, x: Array, panels: Array, dout: Array,
    dx: Array, dweight: Array,
) -> None:  # fmt: skip
    """`dweight[k]` gets what block k contributes."""
    for block in prange(len(dweight)):
        rows = slice(block * LINEAR_ROWS, (block + 1) * LINEAR_ROWS)
        dropped = product_back(keys[rows], salt, rate, x[rows], panels, dout[rows], dx[rows], False)
        multiply_transposed(dout[rows], pack(dropped), dweight[block], False)


@serial
def product(keys: Array, salt: int, rate: float, x: Array, panels: Array, out: Array) -> None:
    """Write `dropout(x) @ b` to `out`, given `pack(b)`."""
    dropped = x
    if rate:
        dropped = np.empty_like(x)
        for row in range(len(x)):
            _drop_row(x, dropped, row, keys[row] ^ salt, rate)
    multiply(dropped, panels, out)


@serial
def product_back(
    keys: Array, salt: int, rate: float, x: Array, panels: Array, dout: Array,
    dx: Array, adding: bool,
) -> Array:  # fmt: skip
    """Write or add the gradient of `product` to `dx`, given `pack(b.T)`. Returns dropout(x)."""
    work, width = np.empty_like(x), x.shape[1]
    multiply(dout, panels, work)
    for row in range(len(x)):
        key = keys[row] ^ salt
        for j in range(0, width, WIDTH):
            at, n, mask = row * width + j, width - j, _mask(key, j, rate)
            gradient = load(work, at, n) * mask
            store(dx, at, n, load(dx, at, n) + gradient if adding else gradient)
            store(work, at, n, load(x, at, n) * mask)
    return work


@inline
def _drop_row(x: Array, out: Array, row: int, key: int, rate: float) -> None:
    width = x.shape[1]
    for j in range(0, width, WIDTH):
        at, n = row * width + j, width - j
        store(out, at, n, load(x, at, n) * _mask(key, j, rate))


@inline
def _mask(key: int, column: int, rate: float) -> Vector:
    threshold = np.floor(rate * 2**UNIFORM_BITS)
    return where_less(simd.random_bits(key, column), threshold, 0.0, 1 / (1 - rate))
