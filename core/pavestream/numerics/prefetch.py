"""Asking the CPU for memory ahead of its use."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pavestream.numerics.arrays import Floats
from pavestream.numerics.jit import inline
from pavestream.numerics.vectors import call


def emit_prefetch(builder: Any, data: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)
    call(builder, "prefetch.p0", ir.VoidType(), address, *map(cgutils.int32_t, (0, 3, 1)))  # read, keep close, data


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Start loading the element at a flat index."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, context.make_array(array)(context, builder, arguments[0]).data, arguments[1])

    return types.void(array, types.intp), emit


@inline
def prefetch_row(table: Floats, row: int) -> None:
    """Start loading a row, or the first 2 KiB of a long one. A row past the end does no harm."""
    width = table.shape[1]
    offset, last = row * width, row * width + min(width, 256) - 1
    prefetch(table, last)
    while offset < last:
        prefetch(table, offset)
        offset += 8
