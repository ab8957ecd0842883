"""Vectors of floats for Numba code, with + - * / and loads that stop at a row's end.

LLVM's own vectoriser gives up on the SRU's loops, which touch many arrays that might overlap. It
does lower explicit vectors well, to whatever the processor has.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function, unpack_tuple
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from a3net.nn.hashing import MIX_1, MIX_2, STRIDE, UNIFORM_BITS

_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
WIDTH = 16 if "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES) else 8

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INT, WIDTH)
_LANES = ir.Constant(_INTS, list(range(WIDTH)))
# Fused multiply-adds, but not all of fast-math: NaN must survive, so that divergence is noticed.
FLAGS = ("contract",)


class _Vector(types.Type):
    pass


_vector = _Vector(f"float32x{WIDTH}")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def operation(result: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from Numba. Arrays arrive as pointers to their data,
    integers as 64 bits, and floats spread over a vector."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(typing_context: Any, *kinds: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
                operands = zip(unpack_tuple(builder, arguments[0]), kinds, strict=True)
                value = emit(builder, *(_operand(context, builder, *pair) for pair in operands))
                return context.get_dummy_value() if value is None else value

            return result(types.StarArgTuple.from_types(kinds)), lower

        return intrinsic(typed)

    return define


def _operand(context: Any, builder: Any, value: Any, kind: types.Type) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.Integer):
        return context.cast(builder, value, kind, types.int64)
    if isinstance(kind, types.Float):
        return emit_spread(builder, context.cast(builder, value, kind, types.float32))
    return value


def emit_spread(builder: Any, scalar: Any, width: int = WIDTH) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, width), None)
    first = builder.insert_element(empty, scalar, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, width)(None))


def emit_shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    """A vector of these lanes, where `b`'s are numbered on from `a`'s."""
    return builder.shuffle_vector(a, b, _INTS(list(lanes)))


def _call(builder: Any, name: str, result: ir.Type, *arguments: Any, **options: Any) -> Any:
    """Call an LLVM intrinsic. `{}` in its name stands for the vector type."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = get_or_insert_function(builder.module, signature, name.format(f"v{WIDTH}f32"))
    return builder.call(function, arguments, **options)


def _define_arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        operands = (_operand(context, builder, *pair) for pair in pairs)
        return getattr(builder, instruction)(*operands, flags=FLAGS)

    pairs = [(_Vector, _Vector), (_Vector, types.Float), (types.Float, _Vector)]
    for pair in pairs:
        lower_builtin(symbol, *pair)(lower)
    type_callable(symbol)(lambda context: lambda a, b: _vector if _vector in (a, b) else None)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")


def _place(builder: Any, data: Any, index: Any, count: Any) -> tuple[Any, Any, Any]:
    """A vector's address, whether all its lanes count, and which do."""
    address = builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())
    mask = builder.icmp_signed("<", _LANES, emit_spread(builder, builder.trunc(count, _INT)))
    return address, builder.icmp_signed(">=", count, count.type(WIDTH)), mask


def emit_load(builder: Any, data: Any, index: Any, count: Any, fill: Any = None) -> Any:
    """`load(array, index, count[, fill])`: up to `count` floats from a flat index, then `fill`."""
    address, is_whole, mask = _place(builder, data, index, count)
    fill = fill or ir.Constant(_FLOATS, None)
    with builder.if_else(is_whole, likely=True) as (whole, partial):
        with whole:
            loaded = [(builder.load(address, align=4), builder.block)]
        with partial:
            part = _call(builder, "llvm.masked.load.{}.p0", _FLOATS, address, _INT(4), mask, fill)
            loaded.append((part, builder.block))
    result = builder.phi(_FLOATS)
    for value, block in loaded:
        result.add_incoming(value, block)
    return result


def emit_store(builder: Any, data: Any, index: Any, count: Any, value: Any) -> None:
    """`store(array, index, count, value)`: write up to `count` floats at a flat index."""
    address, is_whole, mask = _place(builder, data, index, count)
    with builder.if_else(is_whole, likely=True) as (whole, partial):
        with whole:
            builder.store(value, address, align=4)
        with partial:
            _call(builder, "llvm.masked.store.{}.p0", ir.VoidType(), value, address, _INT(4), mask)


def emit_prefetch(builder: Any, data: Any, index: Any) -> None:
    """Start fetching a flat index into the cache. One outside the array is harmless."""
    address = builder.gep(data, [index])
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


load = operation(_vector)(emit_load)
store = operation(types.none)(emit_store)
prefetch = operation(types.none)(emit_prefetch)


@operation(types.int64)
def count_up(builder: Any, counter: Any) -> Any:
    """Add 1 to `counter[0]` atomically, and return what it was."""
    return builder.atomic_rmw("add", counter, counter.type.pointee(1), "monotonic")


@operation(_vector)
def spread(builder: Any, x: Any) -> Any:
    """A float in every lane."""
    return x


@operation(_vector)
def where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@operation(_vector)
def root(builder: Any, x: Any) -> Any:
    return _call(builder, "llvm.sqrt.{}", _FLOATS, x)


@operation(types.float32)
def largest(builder: Any, x: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.fmax.{}", ir.FloatType(), x, fastmath=("nnan",))


@operation(types.float32)
def total(builder: Any, x: Any) -> Any:
    zero = ir.FloatType()(0)
    return _call(builder, "llvm.vector.reduce.fadd.{}", zero.type, zero, x, fastmath=("reassoc",))


@operation(_vector)
def times_power_of_two(builder: Any, x: Any, exponent: Any) -> Any:
    """x · 2ⁿ, where `exponent` is 1.5 · 2²³ + n: a float whose lowest bits are n."""
    shifted = builder.shl(builder.bitcast(exponent, _INTS), _INTS([23] * WIDTH))
    one = _INTS([127 << 23] * WIDTH)
    return builder.fmul(x, builder.bitcast(builder.add(shifted, one), _FLOATS), flags=FLAGS)


@operation(_vector)
def random_bits(builder: Any, key: Any, column: Any) -> Any:
    """`Packing.random_bits` of a row's salted key, from `column` on, as floats."""

    def constant(number: int) -> Any:
        return _INTS([number] * WIDTH)

    def mix(x: Any) -> Any:
        for shift, factor in (16, MIX_1), (15, MIX_2):
            x = builder.mul(builder.xor(x, builder.lshr(x, constant(shift))), constant(factor))
        return builder.xor(x, builder.lshr(x, constant(15)))

    row, first = (emit_spread(builder, builder.trunc(x, _INT)) for x in (key, column))
    bits = mix(builder.add(mix(row), builder.mul(builder.add(first, _LANES), constant(STRIDE))))
    return builder.sitofp(builder.lshr(bits, constant(32 - UNIFORM_BITS)), _FLOATS)
