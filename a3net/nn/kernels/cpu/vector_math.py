"""Functions of `simd`'s vectors that the CPU loops share."""

from typing import Any

from numba.extending import register_jitable
from numpy import ndarray as Array

from a3net.nn.kernels.cpu import simd
from a3net.nn.kernels.cpu.compiling import serial
from a3net.nn.kernels.cpu.simd import WIDTH, load, store, where_less

Vector = Any
inline = register_jitable(forceinline=True)

_ROUNDER = 1.5 * 2**23  # adding it rounds a float32 to a whole number
EXP_LIMIT = 60.0  # keeps results far from the denormals, which are slow


@inline
def exp(x: Vector) -> Vector:
    """2ⁿ · eʳ with |r| ≤ ln(2) / 2, to about one float32 rounding."""
    x = where_less(x, -EXP_LIMIT, -EXP_LIMIT, x)
    x = where_less(EXP_LIMIT, x, EXP_LIMIT, x)
    exponent = x * 1.4426950408889634 + _ROUNDER
    n = exponent - _ROUNDER
    r = x + n * -0.693359375 + n * 2.1219444005469057e-4  # ln(2), in two parts
    square = r * r
    high = (1 / 24 + r * (1 / 120)) + square * (1 / 720)
    series = (1.0 + r) + square * ((1 / 2 + r * (1 / 6)) + square * high)
    return simd.times_power_of_two(series, exponent)


@inline
def sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp(0.0 - x))


@inline
def tanh(x: Vector) -> Vector:
    return 1.0 - 2.0 / (1.0 + exp(x + x))


@inline
def add(array: Array, index: int, x: Vector, count: int = WIDTH) -> None:
    store(array, index, count, load(array, index, count) + x)


@inline
def dot(a: Array, i: int, b: Array, k: int, width: int) -> float:
    """Row i of `a` with row k of `b`."""
    sums = simd.spread(0.0)
    for j in range(0, width, WIDTH):
        sums = sums + load(a, i * width + j, width - j) * load(b, k * width + j, width - j)
    return simd.total(sums)


@serial
def take(counter: Array) -> int:
    """The next number from a counter that threads share."""
    return simd.count_up(counter)


@serial
def clear(array: Array) -> None:
    for at in range(0, array.size, WIDTH):
        store(array, at, array.size - at, simd.spread(0.0))
