"""Flags by which kernels on several threads tell each other what is done."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def set_flag(_context: Any, flags: Any, index: Any, value: Any) -> Any:
    """Set one of an array of int64. Whoever then reads it also sees all that this thread wrote before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store_atomic(arguments[2], _address(context, builder, signature, arguments), "release", 8)

    return types.void(flags, types.intp, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def read_flag(_context: Any, flags: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)

    return types.int64(flags, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def claim(_context: Any, flags: Any, index: Any) -> Any:
    """Set a flag from 0 to 1. Of all threads that try, one gets True."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, number = _address(context, builder, signature, arguments), ir.IntType(64)
        return builder.extract_value(builder.cmpxchg(address, number(0), number(1), "monotonic"), 1)

    return types.boolean(flags, types.intp), emit
