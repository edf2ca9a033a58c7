"""Loads and stores. Offsets count elements from the start of a C-contiguous array, and are not checked."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .vectors import _I32, LANES, Lanes, _as_lanes, _call, _element, _first, _suffix


def _address(context: Any, builder: Any, kind: types.Array, array: Any, offset: Any, count: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _is_flat(array: types.Type) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@intrinsic
def offset(_: Any, array: Any, index: Any) -> Any:
    """The offset at which `array[index]` starts, for a tuple of indices into the leading axes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = cgutils.unpack_tuple(builder, context.make_array(array)(context, builder, args[0]).shape)
        values = cgutils.unpack_tuple(builder, args[1], len(index))
        position = shape[0].type(0)
        for axis, size in enumerate(shape):
            position = builder.mul(position, size)
            if axis < len(index):
                position = builder.add(position, context.cast(builder, values[axis], index[axis], types.intp))
        return position

    return types.intp(array, index), emit


@intrinsic
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """`count` elements from `offset` on; further lanes are zero and touch no memory. `LANES` needs no mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], LANES)
        vector = context.get_value_type(signature.return_type)
        name = f"llvm.masked.load.{_suffix(vector)}.p0"
        return _call(builder, name, vector, address, _I32(4), _first(builder, args[2]), vector(None))

    return (Lanes(array.dtype)(array, types.intp, types.int32), emit) if _is_flat(array) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, count: Any, value: Any) -> Any:
    """Write the first `count` lanes of `value` from `offset` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], LANES)
        vector = _as_lanes(context, builder, args[3], value, array.dtype)
        name = f"llvm.masked.store.{_suffix(vector.type)}.p0"
        _call(builder, name, ir.VoidType(), vector, address, _I32(4), _first(builder, args[2]))

    return (types.void(array, types.intp, types.int32, value), emit) if _is_flat(array) else None


@intrinsic(prefer_literal=True)
def scratch(_: Any, like: Any, count: Any) -> Any:
    """An uninitialised, aligned 1-D array on the stack, of the element type of `like`. `count` is a constant.

    Call it in the kernel that uses it: the array does not outlive the function.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = types.Array(_element(like), 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(context.get_data_type(kind.dtype), count.literal_value)
        data.align = 64
        array = context.make_array(kind)(context, builder)
        size = kind.dtype.bitwidth // 8
        shape, strides = ([context.get_constant(types.intp, n)] for n in (count.literal_value, size))
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(like, count), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring the element at `offset` into the cache. The offset may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, args[0], args[1], 1), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))

    return types.void(array, types.intp), emit
