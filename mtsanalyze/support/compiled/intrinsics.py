"""The few operations that are written as LLVM instructions, because numba has no quick form of them.

Only `slicer` checks its arguments. The callers of the others have compared them with the array's length.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT64 = ir.IntType(64)
_INT128 = ir.IntType(128)


def _operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., int]]:
    """Marks a function that writes instructions. It gets LLVM's builder, and then arrays and 64-bit integers."""

    def declare(write: Callable[..., Any]) -> Any:
        def typed(_: Any, *given: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
                operands = []
                for kind, value in zip(given, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
                    if isinstance(kind, types.Array):
                        operands.append(context.make_array(kind)(context, builder, value))
                    else:
                        operands.append(context.cast(builder, value, kind, types.int64))
                return write(builder, *operands)

            return result(types.StarArgTuple.from_types(given)), generate

        return intrinsic(typed)

    return declare


@_operation(types.int64)
def unchecked_byte(builder: Any, data: Any, at: Any) -> Any:
    return builder.zext(builder.load(builder.gep(data.data, [at])), _INT64)


@_operation(types.int64)
def word(builder: Any, data: Any, at: Any) -> Any:
    """Returns the eight bytes from `at` as an integer."""
    return builder.load(builder.bitcast(builder.gep(data.data, [at]), _INT64.as_pointer()), align=1)


@_operation(types.int64)
def as_integer(builder: Any, data: Any) -> Any:
    """Returns a whole array of at most eight bytes as an integer."""
    value = cgutils.alloca_once_value(builder, _INT64(0))
    cgutils.raw_memcpy(builder, value, data.data, data.nitems, 1)
    return builder.load(value)


@_operation(types.void)
def move(builder: Any, target: Any, source: Any) -> None:
    """Fills `target` with the bytes of `source`, which may overlap it."""
    cgutils.raw_memmove(builder, target.data, source.data, target.nitems, 1)


@_operation(types.uint64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """Returns the place of the lowest bit that is set."""
    return builder.cttz(bits, cgutils.false_bit)


@_operation(types.int64)
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """Returns the exclusive or of the two halves of the 128-bit product."""
    product = builder.mul(builder.zext(left, _INT128), builder.zext(right, _INT128))
    return builder.xor(builder.trunc(product, _INT64), builder.trunc(builder.lshr(product, _INT128(64)), _INT64))


@_operation(types.int64)
def multiply_add(builder: Any, value: Any, factor: Any, added: Any) -> Any:
    """The result wraps around. numba's own operators let the compiler assume that nothing overflows."""
    return builder.add(builder.mul(value, factor), added)


def slicer(error: type[Exception]) -> Callable[[np.ndarray, int, int], Any]:
    """Returns a function that gives `size` elements of an array from `at`, or raises `error`.

    Without reference counts, only an intrinsic can return an array. It is cheaper than a slice too, and a fixed size
    spares its elements' checks.
    """

    def typed(_: Any, data: Any, at: Any, size: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            whole, start, length = arguments
            array = context.make_array(data)(context, builder, whole)
            negative = builder.icmp_signed("<", builder.or_(start, length), start.type(0))
            too_long = builder.icmp_unsigned(">", builder.add(start, length), array.nitems)
            with builder.if_then(builder.or_(negative, too_long), likely=False):
                context.call_conv.return_user_exc(builder, error, ())
            array.data = builder.gep(array.data, [start])
            array.nitems = length
            array.shape = builder.insert_value(array.shape, length, 0)
            return array._getvalue()

        return data(data, types.int64, types.int64), generate

    return intrinsic(typed)
