"""Matrix products on one thread, for Numba code.

A BLAS rearranges both matrices at every call, which costs about a sixth of the time at our sizes.
Here the right one is packed once, for many products, and the left one is read where it lies.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core.cgutils import alloca_once_value, for_range
from numpy import ndarray as Array

from a3net.nn.kernels.cpu import simd
from a3net.nn.kernels.cpu.compiling import parallel, serial
from a3net.nn.kernels.cpu.simd import WIDTH, load, store
from a3net.nn.kernels.cpu.vector_math import inline

# A tile of the result stays in twelve vector registers while it is summed.
_ROWS, _COLUMNS = 6, 2 * WIDTH
_CACHED = 25_000  # floats of the right matrix that serve all rows before the next are read


@serial
def pack(b: Array) -> Array:
    """[K, M] to panels of a tile's width, [panels, K, columns]."""
    panels = _empty_panels(b.shape[0], b.shape[1])
    for k in range(len(b)):
        _pack_row(b, k, panels)
    return panels


@serial
def pack_transposed(b: Array) -> Array:
    """`pack(b.T)`."""
    panels = _empty_panels(b.shape[1], b.shape[0])
    for panel in range(len(panels)):
        _transpose_panel(b, panel, panels)
    return panels


@parallel
def pack_together(b: Array, transposed: bool) -> Array:
    """`pack` or `pack_transposed`, on all threads."""
    if transposed:
        panels = _empty_panels(b.shape[1], b.shape[0])
        for panel in prange(len(panels)):
            _transpose_panel(b, panel, panels)
    else:
        panels = _empty_panels(b.shape[0], b.shape[1])
        for k in prange(len(b)):
            _pack_row(b, k, panels)
    return panels


@serial
def _pack_row(b: Array, k: int, panels: Array) -> None:
    depth, width = b.shape
    for j in range(0, len(panels) * _COLUMNS, WIDTH):
        store(panels, _packed_at(k, j, depth), WIDTH, load(b, k * width + j, width - j))


@serial
def _transpose_panel(b: Array, panel: int, panels: Array) -> None:
    width, depth = b.shape
    for j in range(panel * _COLUMNS, (panel + 1) * _COLUMNS, WIDTH):
        for k in range(0, depth, WIDTH):
            _transpose(
                b, j * depth + k, depth, width - j, depth - k, panels, _packed_at(k, j, depth)
            )


@inline
def _packed_at(k: int, j: int, depth: int) -> int:
    """The flat index, in the panels, of row k and column j."""
    return (j // _COLUMNS * depth + k) * _COLUMNS + j % _COLUMNS


@simd.operation(types.none)
def _transpose(
    builder: Any, b: Any, b_at: Any, depth: Any, rows: Any, columns: Any, panels: Any, at: Any
) -> None:
    """Emit the code for one square of `b`, of which `rows` and `columns` are left from `b_at`."""
    number, half = depth.type, WIDTH // 2

    def if_below(i: int, limit: Any, count: Any) -> Any:
        return builder.select(builder.icmp_signed("<", number(i), limit), count, number(0))

    starts = [builder.add(b_at, builder.mul(number(i), depth)) for i in range(WIDTH)]
    lines = [
        simd.emit_load(builder, b, starts[i], if_below(i, rows, columns)) for i in range(WIDTH)
    ]
    riffles = [[first + i // 2 + i % 2 * WIDTH for i in range(WIDTH)] for first in (0, half)]
    for _ in range(WIDTH.bit_length() - 1):  # this many riffle shuffles transpose a square
        pairs = zip(lines[:half], lines[half:], strict=True)
        lines = [simd.emit_shuffle(builder, *pair, lanes) for pair in pairs for lanes in riffles]
    for i, line in enumerate(lines):
        place = builder.add(at, number(i * _COLUMNS))
        simd.emit_store(builder, panels, place, if_below(i, columns, number(WIDTH)), line)


@serial
def _empty_panels(depth: int, width: int) -> Array:
    count = -(-width // _COLUMNS)
    memory = np.empty(count * depth * _COLUMNS + 16, np.float32)
    start = -np.int64(memory.ctypes.data // 4) % 16  # of a cache line
    return memory[start : start + count * depth * _COLUMNS].reshape(count, depth, _COLUMNS)


@inline
def multiply(a: Array, panels: Array, out: Array) -> None:
    """Write `a @ b` to `out`, given `pack(b)`."""
    _product(a, a.shape[1], np.int64(1), panels, out, np.int64(0))


@inline
def multiply_transposed(a: Array, panels: Array, out: Array, adding: bool) -> None:
    """Write or add `a.T @ b` to `out`, given `pack(b)`."""
    _product(a, np.int64(1), a.shape[1], panels, out, np.int64(adding))


@serial
def _product(a: Array, down: int, along: int, panels: Array, out: Array, adding: int) -> None:
    """The left matrix has `a[i * down + k * along]` in row i and column k."""
    (height, width), depth = out.shape, panels.shape[1]
    band = _COLUMNS * (1 + _CACHED // (1 + depth * _COLUMNS))
    for first in range(0, width, band):
        for i in range(0, height, _ROWS):
            for j in range(first, min(first + band, width), _COLUMNS):
                _tile(
                    a, i * down, down, along, panels, j * depth, depth,
                    out, i * width + j, width, height - i, width - j, adding,
                )  # fmt: skip


@simd.operation(types.none)
def _tile(
    builder: Any, a: Any, a_at: Any, down: Any, along: Any, panels: Any, panel_at: Any, depth: Any,
    out: Any, out_at: Any, width: Any, rows: Any, columns: Any, adding: Any,
) -> None:  # fmt: skip
    """Emit one tile's code. `rows` and `columns` say how much of `out` is left from its corner."""
    number = depth.type

    def step(start: Any, count: Any, size: Any) -> Any:
        return builder.gep(start, [builder.mul(count, size)])

    a, out = builder.gep(a, [a_at]), builder.gep(out, [out_at])
    panel = builder.gep(panels, [panel_at])
    exists = [builder.icmp_signed("<", number(i), rows) for i in range(_ROWS)]
    # Rows past the end repeat the first, and are not stored.
    sources = [builder.select(exists[i], step(a, number(i), down), a) for i in range(_ROWS)]
    targets = [step(out, number(i), width) for i in range(_ROWS)]
    for target in targets:
        simd.emit_prefetch(builder, target, number(_COLUMNS - 1))

    def emit(lanes: int) -> None:
        line = ir.VectorType(ir.FloatType(), lanes)
        sums = [alloca_once_value(builder, line(None)) for _ in range(_ROWS)]
        with for_range(builder, depth) as loop:
            address = step(panel, loop.index, number(_COLUMNS))
            right = builder.load(builder.bitcast(address, line.as_pointer()), align=4)
            for source, total in zip(sources, sums, strict=True):
                left = builder.load(step(source, loop.index, along))
                term = builder.fmul(simd.emit_spread(builder, left, lanes), right, flags=simd.FLAGS)
                builder.store(builder.fadd(builder.load(total), term, flags=simd.FLAGS), total)
        for target, total, is_row in zip(targets, sums, exists, strict=True):
            with builder.if_then(is_row, likely=True):
                _emit_row(builder, builder.load(total), target, columns, adding)

    with builder.if_else(builder.icmp_signed(">", columns, number(_COLUMNS // 2))) as (whole, half):
        with whole:
            emit(_COLUMNS)
        with half:
            emit(_COLUMNS // 2)


def _emit_row(builder: Any, sums: Any, target: Any, columns: Any, adding: Any) -> None:
    number = columns.type
    for j in range(0, sums.type.count, WIDTH):
        value = simd.emit_shuffle(builder, sums, sums, range(j, j + WIDTH))
        place = target, number(j), builder.sub(columns, number(j))
        with builder.if_else(builder.icmp_signed("!=", adding, number(0))) as (add, write):
            with add:
                before = simd.emit_load(builder, *place)
                simd.emit_store(builder, *place, builder.fadd(before, value))
            with write:
                simd.emit_store(builder, *place, value)
