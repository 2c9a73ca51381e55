"""Passes a named tuple to kernels as the address of a table of words.

numba passes tuples by value, and the scanner's workspace has over thirty arrays of seven words each. Copying those at
every call would take longer than the decoding, and longer still to compile. In the table, an array has its address and
its length, a record has its address, and an integer its value.
"""

from collections.abc import Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, unbox

T = TypeVar("T")

_WORD = ir.IntType(64)
_LONGEST_ARRAY = 1 << 48


def borrow(value: T) -> T:
    """The result serves any number of calls to kernels. There it has the tuple's attributes, but not in Python."""
    return cast(T, _Borrowed(value))


class _BorrowedType(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.members = {}
        self.places = {}
        self.words = 0
        for name, member in zip(target.fields, target, strict=True):
            is_tuple = isinstance(member, types.BaseNamedTuple)
            self.members[name] = _BorrowedType(member) if is_tuple else member
            self.places[name] = self.words
            self.words += self.members[name].words if is_tuple else 1 + isinstance(member, types.Array)
        super().__init__(f"borrowed {target.instance_class.__name__}")


_TYPES: dict[type, _BorrowedType] = {}  # all tuples of one class have members of the same types


class _Borrowed:
    def __init__(self, target: Any) -> None:
        if type(target) not in _TYPES:
            _TYPES[type(target)] = _BorrowedType(numba.typeof(target))
        self._numba_type_ = _TYPES[type(target)]
        self._target = target  # keeps the memory in use
        self._words = np.fromiter(_words_of(target), np.int64)
        self.address = self._words.ctypes.data


def _words_of(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for member in value:
            yield from _words_of(member)
    elif isinstance(value, np.ndarray):
        assert value.ndim == 1 and value.flags.c_contiguous
        yield value.ctypes.data
        yield len(value)
    elif isinstance(value, np.void):
        yield np.frombuffer(value.data, np.uint8).ctypes.data
    else:
        yield value


@register_model(_BorrowedType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, borrowed: _BorrowedType) -> None:
        super().__init__(manager, borrowed, _WORD.as_pointer())


@unbox(_BorrowedType)  # type: ignore[untyped-decorator]
def _unbox(_: _BorrowedType, borrowed: Any, c: Any) -> Any:
    number = c.pyapi.object_getattr_string(borrowed, "address")
    address = c.pyapi.long_as_voidptr(number)
    c.pyapi.decref(number)
    return NativeValue(c.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = _BorrowedType

    def generic_resolve(self, borrowed: _BorrowedType, name: str) -> Any:
        return borrowed.members[name]


@lower_getattr_generic(_BorrowedType)  # type: ignore[untyped-decorator]
def _member(context: Any, builder: Any, borrowed: _BorrowedType, words: Any, name: str) -> Any:
    member = borrowed.members[name]
    place = cgutils.gep_inbounds(builder, words, borrowed.places[name])
    if isinstance(member, _BorrowedType):
        return place
    if isinstance(member, types.Array):
        return _array(context, builder, member, place)
    if isinstance(member, types.Record):
        return _load(builder, place, context.get_value_type(member))
    return context.cast(builder, _load(builder, place, _WORD), types.int64, member)


def _array(context: Any, builder: Any, kind: Any, place: Any) -> Any:
    model = context.data_model_manager[kind]
    item = context.get_data_type(kind.dtype)
    item_size = _WORD(context.get_abi_sizeof(item))
    length = _load(builder, cgutils.gep_inbounds(builder, place, 1), _WORD)
    # If the length is known not to be negative, one comparison checks an index against it.
    length.set_metadata("range", builder.module.add_metadata([_WORD(0), _WORD(_LONGEST_ARRAY)]))
    array = model.get_value_type()(None)
    array = builder.insert_value(array, _load(builder, place, item.as_pointer()), model.get_field_position("data"))
    array = builder.insert_value(array, length, model.get_field_position("nitems"))
    array = builder.insert_value(array, item_size, model.get_field_position("itemsize"))
    array = builder.insert_value(array, length, [model.get_field_position("shape"), 0])
    return builder.insert_value(array, item_size, [model.get_field_position("strides"), 0])


def _load(builder: Any, place: Any, kind: Any) -> Any:
    """The table never changes, so neither a load nor a check of it need be repeated after a store."""
    value = builder.load(builder.bitcast(place, kind.as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value
